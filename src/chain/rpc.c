/* Handles, and reads: one attempt puts a whole batch to one endpoint, and rpc_batch decides who is
 * asked next. broadcast.c has the sends. */
#include "chain/rpc.h"

#include <stdlib.h>
#include <string.h>

#include "base/backoff.h"
#include "base/log.h"
#include "chain/lanes.h"

enum {
    TIMEOUT_MS_MIN = 10,
    TIMEOUT_MS_MAX = 10 * MS_PER_MINUTE,
    RETRY_PAUSE_MS_MIN = 25,
    RETRY_PAUSE_MS_MAX = 400,
    OUTAGE_ROUNDS_MAX = 2,
    LAG_ROUNDS_MAX = 6,
    CHECK_AGE_MS_MAX = 2 * MS_PER_MINUTE,
};

/* Worst first. From OUTCOME_LAGGING on, every call has an answer. */
enum outcome {
    OUTCOME_NONE,
    OUTCOME_WRONG_CHAIN,
    OUTCOME_FAILED,
    OUTCOME_THROTTLED,
    OUTCOME_LAGGING,
    OUTCOME_WEAK, /* An unknown error, or nothing found: another endpoint may do better. */
    OUTCOME_ANSWERED,
};

struct attempt {
    struct endpoint *endpoint;
    enum outcome outcome;
    struct rpc_call *calls;
    const struct rpc_call *unanswered; /* The first, if any. */
};

struct batch {
    struct rpc *rpc;
    struct arena *arena;
    struct rpc_call *const *calls;
    size_t count;
    struct attempt best;
    struct endpoint *only; /* NULL if any may answer. */
};

bool rpc_options_read(struct rpc_options *out, struct settings *settings, int64_t chain_id,
                      struct error *err) {
    *out = (struct rpc_options){
        .chain_id = chain_id, .ca_file = http_ca_file(settings), .clock = clock_system()};
    const char *whole;
    if (!settings_require(settings, &whole, "RPC_URL", err) ||
        !settings_list(settings, &out->urls, "RPC_URL", err) ||
        !settings_text(settings, &out->send_url, "SEND_URL", err) ||
        !settings_integer(settings, &out->timeout_ms, "RPC_TIMEOUT_MS", TIMEOUT_MS_MIN,
                          TIMEOUT_MS_MAX, err))
        return false;
    if (out->urls.count == 0 || out->urls.count > ENDPOINTS_MAX)
        return failure(err, ERROR_USAGE, "RPC_URL must name 1 to %d endpoints", ENDPOINTS_MAX);
    for (size_t i = 0; i < out->urls.count; i++)
        if (!url_check(out->urls.items[i], "RPC_URL", "http, https", err)) return false;
    return !out->send_url || url_check(out->send_url, "SEND_URL", "http, https", err);
}

static struct rpc *create_handle(struct pool *pool, bool is_clone) {
    struct rpc *rpc = malloc(sizeof *rpc);
    INVARIANT(rpc);
    *rpc =
        (struct rpc){pool, pool->options.http, .is_clone = is_clone, .answerer = pool->endpoints};
    if (!rpc->http) rpc->http = http_create(pool->options.clock->stop, pool->options.ca_file);
    return rpc;
}

static void name_endpoint(struct arena *arena, struct endpoint *endpoint, const char *url) {
    endpoint->url = arena_strdup(arena, url);
    endpoint->name = url_origin(arena, url);
}

struct rpc *rpc_create(const struct rpc_options *options) {
    struct pool *pool = calloc(1, sizeof *pool);
    INVARIANT(pool && options->urls.count > 0 && options->urls.count <= ENDPOINTS_MAX);
    pool->options = *options;
    pthread_mutex_init(&pool->rate_lock, NULL);
    pool->count = options->urls.count;
    for (size_t i = 0; i < pool->count; i++)
        name_endpoint(&pool->arena, &pool->endpoints[i], options->urls.items[i]);
    if (options->send_url) name_endpoint(&pool->arena, &pool->private_endpoint, options->send_url);
    pool->in_use = &pool->endpoints[0];
    pool->checked_ms = pool_now_ms(pool);
    return create_handle(pool, false);
}

struct clock *rpc_clock(const struct rpc *rpc) {
    return rpc->pool->options.clock;
}

bool rpc_is_stopping(const struct rpc *rpc) {
    return stop_requested(rpc_clock(rpc)->stop);
}

struct rpc *rpc_clone(struct rpc *rpc) {
    return create_handle(rpc->pool, true);
}

void rpc_destroy(struct rpc *rpc) {
    if (!rpc) return;
    if (!rpc->pool->options.http) rpc->http->destroy(rpc->http);
    arena_free(&rpc->call_notes.arena);
    if (!rpc->is_clone) {
        arena_free(&rpc->pool->arena);
        free(rpc->pool);
    }
    free(rpc);
}

void rpc_limit_replies(struct rpc *rpc, size_t bytes_max) {
    rpc->reply_bytes_max = bytes_max;
}

void rpc_pace(struct rpc *rpc, bool is_paced) {
    rpc->is_paced = is_paced;
}

size_t rpc_received_bytes(const struct rpc *rpc) {
    return rpc->received_bytes;
}

int64_t rpc_server_ms(const struct rpc *rpc) {
    return rpc->pool->server_ms;
}

int64_t rpc_call_count(const struct rpc *rpc) {
    return rpc->pool->call_count;
}

int64_t rpc_error_count(const struct rpc *rpc, enum rpc_status status) {
    return rpc->pool->error_counts[status];
}

bool rpc_can_fail_over(const struct rpc *rpc) {
    return rpc->pool->count > 1;
}

const char *rpc_endpoint_name(const struct rpc *rpc) {
    const struct endpoint *endpoint = rpc->pool->in_use;
    return endpoint->name;
}

static bool pause_ms(struct pool *pool, int64_t duration_ms) {
    return pool->options.clock->sleep_ms(pool->options.clock, duration_ms);
}

static struct wire_verdict exchange(struct batch *batch, struct endpoint *endpoint,
                                    struct rpc_call *calls, size_t count) {
    struct rpc *rpc = batch->rpc;
    struct http_request request = endpoint_request(rpc, endpoint, batch->arena, calls, count);
    struct http_response response;
    rpc->http->send(rpc->http, batch->arena, &response, &request, 1);
    rpc_count_reply(rpc, &request, &response);
    return endpoint_read(rpc->pool, endpoint, batch->arena, calls, count, &response);
}

/* Whether the endpoint may be asked now, after waiting for it if that ends by `deadline_ms`. */
static bool await_endpoint(struct batch *batch, struct endpoint *endpoint, struct rpc_call *next,
                           int64_t deadline_ms) {
    struct pool *pool = batch->rpc->pool;
    for (;;) {
        endpoint_await_turn(batch->rpc, endpoint);
        int64_t wait_ms = endpoint_wait_ms(pool, endpoint);
        if (wait_ms <= 0) return true;
        if (pool_now_ms(pool) + wait_ms <= deadline_ms && pause_ms(pool, wait_ms)) continue;
        if (next->status == RPC_PENDING || rpc_is_answered(next))
            wire_mark(next, 1, RPC_THROTTLED,
                      arena_printf(batch->arena, "it wants no request for another %s",
                                   clock_duration_text(batch->arena, wait_ms + MS_PER_SECOND / 2)));
        return false;
    }
}

/* Gives how many calls, from the first on, were answered. Each request starts at the first call
 * that lacks an answer, so no answer is older than one before it. calls[0] is the chain check. */
static size_t ask_in_order(struct batch *batch, struct endpoint *endpoint, struct rpc_call *calls,
                           size_t count, bool is_under_way) {
    struct pool *pool = batch->rpc->pool;
    size_t done = endpoint->chain_passed && endpoint->standing == ENDPOINT_GOOD ? 1 : 0;
    size_t window = BATCH_CALLS_MAX;
    /* Only a batch that is under way waits for its endpoint. */
    int64_t deadline_ms = is_under_way ? pool_now_ms(pool) + pool->options.timeout_ms : 0;
    while (done < count && await_endpoint(batch, endpoint, &calls[done], deadline_ms)) {
        size_t limit = endpoint_batch_limit(pool, endpoint), start = done;
        if (window > limit) window = limit;
        size_t size =
            wire_count_fitting(calls + done, count - done < window ? count - done : window);
        if (done == 0 && count - 1 == limit) size = 1; /* The batch fits without the check. */
        struct wire_verdict verdict = exchange(batch, endpoint, calls + done, size);
        while (done < start + size && rpc_is_answered(&calls[done])) done++;
        endpoint_end_turn(batch->rpc, endpoint,
                          done < start + size && calls[done].status == RPC_THROTTLED);
        if (start == 0 && size > 1 && calls[0].status != RPC_OK && done > 0) {
            done = 0; /* The whole request was refused, and the check with it. */
            window = 1;
            continue;
        }
        if (start == 0 && done > 0 && !endpoint_check_chain(pool, endpoint, batch->arena, calls))
            return 0;
        if (done > start && done > 1) deadline_ms = pool_now_ms(pool) + pool->options.timeout_ms;

        if (done == start + size)
            window = start == 0 ? BATCH_CALLS_MAX : 2 * window;
        else if (verdict.try_fewer && size > 1)
            window = verdict.refused_batch ? size : size / 2;
        else if (calls[done].status != RPC_THROTTLED)
            break;
    }
    return done;
}

static bool found_nothing(const struct rpc_call *call, const char *method) {
    return cJSON_IsNull(call->result) && strcmp(call->method, method) == 0;
}

static enum outcome judge_answers(const struct rpc_call *calls, size_t count) {
    bool weak = false, only_missing_receipts = true;
    for (size_t i = 0; i < count; i++) {
        if (calls[i].status == RPC_LAGGING) return OUTCOME_LAGGING;
        weak |= calls[i].status == RPC_UNKNOWN || calls[i].status == RPC_TIMED_OUT ||
                found_nothing(&calls[i], "eth_getBlockByNumber");
        only_missing_receipts &= found_nothing(&calls[i], "eth_getTransactionReceipt");
    }
    return weak || only_missing_receipts ? OUTCOME_WEAK : OUTCOME_ANSWERED;
}

static const struct rpc_call CHAIN_CHECK = {"eth_chainId", .params = "[]"};

/* Asks the pending calls in order. Once one has failed, the others take its status unasked. */
static void ask_pending(struct batch *batch, struct endpoint *endpoint, struct rpc_call *calls) {
    struct rpc_call *rest = NULL;
    const struct rpc_call *failed = NULL;
    size_t count = 0, done = 0;
    *ARENA_PUSH(batch->arena, rest, count) = CHAIN_CHECK;
    for (const struct rpc_call *call = calls; call < calls + batch->count; call++) {
        if (call->status == RPC_PENDING)
            *ARENA_PUSH(batch->arena, rest, count) = *call;
        else if (!rpc_is_answered(call))
            failed = call;
    }
    if (count == 1) return;
    if (!failed) done = ask_in_order(batch, endpoint, rest, count, count <= batch->count);
    if (!failed && done < count) failed = &rest[done];
    if (failed) wire_mark(rest + done, count - done, failed->status, failed->message);
    for (struct rpc_call *call = calls; call < calls + batch->count; call++)
        if (call->status == RPC_PENDING) *call = *++rest;
}

static const char *params_by_number(struct arena *arena, const struct rpc_call *call) {
    const char *block = strstr(call->params, BLOCK_BY_HASH);
    INVARIANT(block);
    return arena_printf(arena, "%.*s%s%s", (int)(block - call->params), call->params,
                        call->block_by_number, strchr(block, '}') + 1);
}

static struct attempt attempt_once(struct batch *batch, struct endpoint *endpoint, bool by_number) {
    struct rpc_call *calls = ARENA_NEW(batch->arena, struct rpc_call, batch->count);
    bool has_lanes = false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct rpc_call *call = batch->calls[i];
        bool swaps = by_number && call->block_by_number;
        calls[i] = (struct rpc_call){call->method,
                                     swaps ? params_by_number(batch->arena, call) : call->params,
                                     .lane = call->lane};
        has_lanes |= call->lane.number != 0;
    }
    struct rpc_call check = CHAIN_CHECK;
    if (has_lanes && ask_in_order(batch, endpoint, &check, 1, false))
        lanes_send(batch->rpc, endpoint, batch->arena, calls, batch->count);
    else if (has_lanes)
        wire_mark(calls, batch->count, check.status, check.message);
    ask_pending(batch, endpoint, calls);

    const struct rpc_call *first = calls;
    while (first < calls + batch->count && rpc_is_answered(first)) first++;
    if (first == calls + batch->count)
        return (struct attempt){endpoint, judge_answers(calls, batch->count), calls, NULL};
    struct attempt attempt = {endpoint, OUTCOME_FAILED, calls, first};
    if (endpoint->standing == ENDPOINT_WRONG_CHAIN)
        attempt.outcome = OUTCOME_WRONG_CHAIN;
    else if (first->status == RPC_THROTTLED)
        attempt.outcome = OUTCOME_THROTTLED;
    else
        endpoint_doubt(batch->rpc->pool, endpoint, first->message);
    return attempt;
}

static bool was_served(const struct rpc_call *call) {
    return call->status == RPC_OK || call->status == RPC_REVERT;
}

static bool may_refuse_hash(const struct endpoint *endpoint, enum rpc_status status) {
    return status == RPC_INVALID ||
           (!endpoint->takes_hashes && (status == RPC_UNSUPPORTED || status == RPC_UNKNOWN));
}

/* Asks again, by number, whatever may have failed only because its block went by hash. An endpoint
 * that has served hashes must refuse them twice in a row before it gets numbers. */
static void retry_by_number(struct batch *batch, struct attempt *attempt) {
    struct endpoint *endpoint = attempt->endpoint;
    bool served_hash = false, served_number = false;
    for (size_t i = 0; i < batch->count; i++)
        served_hash |= batch->calls[i]->block_by_number && was_served(&attempt->calls[i]);
    if (served_hash) endpoint->takes_hashes = true;

    struct rpc_call **suspects = NULL;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct rpc_call *call = &attempt->calls[i];
        call->block_by_number = batch->calls[i]->block_by_number;
        call->lane = batch->calls[i]->lane;
        if (call->block_by_number && may_refuse_hash(endpoint, call->status))
            *ARENA_PUSH(batch->arena, suspects, count) = call;
    }
    if (count == 0) return;
    struct batch again = {batch->rpc, batch->arena, suspects, count, .best = {0}};
    struct attempt second = attempt_once(&again, endpoint, true);
    for (size_t i = 0; i < count; i++) {
        *suspects[i] = second.calls[i];
        served_number |= was_served(suspects[i]);
    }
    attempt->unanswered = second.unanswered;
    attempt->outcome =
        second.unanswered ? second.outcome : judge_answers(attempt->calls, batch->count);
    if (served_number && !served_hash && !atomic_exchange(&endpoint->takes_hashes, false))
        endpoint->by_number_until_ms = pool_now_ms(batch->rpc->pool) + REFUSAL_KEPT_MS;
}

static struct attempt attempt_at(struct batch *batch, struct endpoint *endpoint) {
    bool by_number = pool_now_ms(batch->rpc->pool) < endpoint->by_number_until_ms;
    struct attempt attempt = attempt_once(batch, endpoint, by_number);
    if (!by_number && !attempt.unanswered) retry_by_number(batch, &attempt);
    return attempt;
}

/* Asks the endpoints, best first, until one answers well. Gives this round's best outcome. */
static enum outcome ask_around(struct batch *batch) {
    struct pool *pool = batch->rpc->pool;
    struct endpoint *ranked[ENDPOINTS_MAX];
    pool_rank(pool, ranked);
    enum outcome best = OUTCOME_NONE;
    for (size_t i = 0; i < pool->count; i++) {
        if (batch->only && ranked[i] != batch->only) continue;
        /* One that may hang is not worth asking for a second opinion. */
        if (best >= OUTCOME_LAGGING && ranked[i]->standing != ENDPOINT_GOOD) break;
        struct attempt attempt = attempt_at(batch, ranked[i]);
        if (attempt.outcome > best) best = attempt.outcome;
        if (attempt.outcome > batch->best.outcome) batch->best = attempt;
        if (best == OUTCOME_ANSWERED || rpc_is_stopping(batch->rpc)) break;
    }
    return best;
}

/* Until the first throttled endpoint may be asked again. */
static int64_t shortest_wait_ms(const struct pool *pool) {
    int64_t shortest_ms = 0;
    for (size_t i = 0; i < pool->count; i++) {
        int64_t wait_ms = endpoint_wait_ms(pool, &pool->endpoints[i]);
        if (wait_ms > 0 && (!shortest_ms || wait_ms < shortest_ms)) shortest_ms = wait_ms;
    }
    return shortest_ms ? shortest_ms : RETRY_PAUSE_MS_MIN;
}

/* The pause before another round, or 0 if none is worth it. */
static int64_t retry_pause_ms(const struct pool *pool, enum outcome outcome, int rounds) {
    if (outcome == OUTCOME_THROTTLED) return shortest_wait_ms(pool);
    int rounds_max = outcome == OUTCOME_LAGGING  ? LAG_ROUNDS_MAX
                     : outcome == OUTCOME_FAILED ? OUTAGE_ROUNDS_MAX
                                                 : 0;
    return rounds < rounds_max ? backoff_after(rounds, RETRY_PAUSE_MS_MIN, RETRY_PAUSE_MS_MAX) : 0;
}

static void note_use(struct pool *pool, struct endpoint *endpoint) {
    if (pool->count == 1) endpoint->standing = ENDPOINT_GOOD;
    if (atomic_exchange(&pool->in_use, endpoint) != endpoint &&
        (endpoint == pool->endpoints || pool->endpoints[0].standing != ENDPOINT_GOOD))
        log_info("reading from endpoint %td (%s)", endpoint - pool->endpoints + 1, endpoint->name);
}

static bool explain(const struct pool *pool, const struct attempt *attempt, struct error *err) {
    const char *name = attempt->endpoint->name;
    const struct rpc_call *call = attempt->unanswered;
    if (attempt->outcome == OUTCOME_WRONG_CHAIN)
        return failure(err, ERROR_USAGE, "wrong network at %s: %s; check RPC_URL and DEPLOYMENT",
                       name, call->message);
    return failure(err, ERROR_FAULT, "no answer to %s from %s%s: %s%s", attempt->calls[0].method,
                   pool->count > 1 ? "any endpoint, such as " : "", name, call->message,
                   rpc_status_advice(call->status));
}

bool rpc_batch_at(struct rpc *rpc, struct endpoint *only, struct arena *arena,
                  struct rpc_call *const *calls, size_t count, struct error *err) {
    if (count == 0) return true;
    struct pool *pool = rpc->pool;
    bool is_stale = !pool->was_checked || pool_now_ms(pool) - pool->checked_ms > CHECK_AGE_MS_MAX;
    if (pool->count > 1 && is_stale) pool_check(rpc);
    struct batch batch = {rpc, arena, calls, count, .only = only};
    int64_t deadline_ms = pool_now_ms(pool) + pool->options.timeout_ms;
    for (int rounds = 1;; rounds++) {
        int64_t wait_ms = retry_pause_ms(pool, ask_around(&batch), rounds);
        if (!wait_ms || pool_now_ms(pool) + wait_ms > deadline_ms || !pause_ms(pool, wait_ms))
            break;
    }
    INVARIANT(batch.best.calls);
    for (size_t i = 0; i < count; i++) *calls[i] = batch.best.calls[i];
    rpc->answerer = batch.best.endpoint;
    if (batch.best.unanswered) return explain(pool, &batch.best, err);
    note_use(pool, batch.best.endpoint);
    return true;
}

bool rpc_batch(struct rpc *rpc, struct arena *arena, struct rpc_call *const *calls, size_t count,
               struct error *err) {
    return rpc_batch_at(rpc, NULL, arena, calls, count, err);
}

bool rpc_one(struct rpc *rpc, struct arena *arena, struct rpc_call *call, struct error *err) {
    return rpc_batch(rpc, arena, &call, 1, err) && rpc_succeeded(call, err);
}

bool rpc_check_endpoints(struct rpc *rpc, struct error *err) {
    if (pool_check(rpc)) return true;
    struct arena arena = {0}; /* An ordinary call retries, waits and explains. */
    bool ok = rpc_one(rpc, &arena, &(struct rpc_call){"eth_blockNumber", .params = "[]"}, err);
    arena_free(&arena);
    return ok;
}
