#include "chain/pool.h"

#include <inttypes.h>

#include "base/backoff.h"
#include "base/log.h"

enum {
    THROTTLE_PAUSE_MS_MIN = 125,
    THROTTLE_PAUSE_MS_MAX = 4000,
    /* How much slower than the fastest an endpoint may answer a check. */
    CHECK_PATIENCE_MS = 1000,
    DOUBTED_CHECK_PATIENCE_MS = 250,
};

int64_t pool_now_ms(const struct pool *pool) {
    return pool->options.clock->now_ms(pool->options.clock);
}

void pool_rank(struct pool *pool, struct endpoint *out[ENDPOINTS_MAX]) {
    enum endpoint_standing standings[ENDPOINTS_MAX]; /* A copy, as other threads may change them. */
    size_t count = pool->count;
    for (size_t i = 0; i < count; i++) standings[i] = pool->endpoints[i].standing;
    for (enum endpoint_standing wanted = ENDPOINT_GOOD; wanted <= ENDPOINT_WRONG_CHAIN; wanted++)
        for (size_t i = 0; i < count; i++)
            if (standings[i] == wanted) *out++ = &pool->endpoints[i];
}

struct endpoint *pool_best(struct pool *pool) {
    struct endpoint *ranked[ENDPOINTS_MAX] = {0};
    pool_rank(pool, ranked);
    return ranked[0];
}

int64_t endpoint_wait_ms(const struct pool *pool, const struct endpoint *endpoint) {
    return endpoint->quiet_until_ms - pool_now_ms(pool);
}

/* While a good endpoint has no known limit, it takes what the others refuse, and nothing waits. */
static bool is_rationed(const struct pool *pool, int64_t now_ms) {
    for (size_t i = 0; i < pool->count; i++)
        if (pool->endpoints[i].standing == ENDPOINT_GOOD &&
            !rate_is_limited(&pool->endpoints[i].rate, now_ms))
            return false;
    return true;
}

void endpoint_await_turn(struct rpc *rpc, struct endpoint *endpoint) {
    struct pool *pool = rpc->pool;
    while (rpc->is_paced && endpoint_wait_ms(pool, endpoint) <= 0) {
        rpc->turn_ms = pool_now_ms(pool);
        pthread_mutex_lock(&pool->rate_lock);
        int64_t wait_ms =
            is_rationed(pool, rpc->turn_ms) ? rate_claim(&endpoint->rate, rpc->turn_ms) : 0;
        pthread_mutex_unlock(&pool->rate_lock);
        if (wait_ms == 0 || !pool->options.clock->sleep_ms(pool->options.clock, wait_ms)) return;
    }
}

void endpoint_end_turn(struct rpc *rpc, struct endpoint *endpoint, bool was_throttled) {
    if (!rpc->is_paced) return;
    pthread_mutex_lock(&rpc->pool->rate_lock);
    if (was_throttled)
        rate_note_refused(&endpoint->rate, rpc->turn_ms, pool_now_ms(rpc->pool));
    else
        rate_note_served(&endpoint->rate, rpc->turn_ms);
    pthread_mutex_unlock(&rpc->pool->rate_lock);
}

size_t endpoint_batch_limit(const struct pool *pool, const struct endpoint *endpoint) {
    bool is_known = pool_now_ms(pool) < endpoint->batch_limit_until_ms;
    return is_known ? endpoint->batch_limit : BATCH_CALLS_MAX;
}

enum support endpoint_support(const struct pool *pool, const struct endpoint *endpoint,
                              enum override override) {
    bool is_known = pool_now_ms(pool) < endpoint->supports_until_ms[override];
    return is_known ? endpoint->supports[override] : SUPPORT_UNKNOWN;
}

void endpoint_note(const struct pool *pool, struct endpoint *endpoint, enum override override,
                   enum support support) {
    endpoint->supports[override] = support;
    endpoint->supports_until_ms[override] = pool_now_ms(pool) + REFUSAL_KEPT_MS;
}

struct http_request endpoint_request(const struct rpc *rpc, const struct endpoint *endpoint,
                                     struct arena *arena, const struct rpc_call *calls,
                                     size_t count) {
    struct http_request request =
        wire_request(arena, endpoint->url, rpc->pool->options.timeout_ms, calls, count);
    if (rpc->reply_bytes_max) request.reply_bytes_max = rpc->reply_bytes_max;
    return request;
}

void rpc_count_reply(struct rpc *rpc, const struct http_request *request,
                     const struct http_response *response) {
    rpc->received_bytes +=
        response->outcome == HTTP_TOO_LARGE ? request->reply_bytes_max : response->body_size;
}

static void keep_quiet(struct pool *pool, struct endpoint *endpoint, int64_t duration_ms) {
    int64_t until_ms = pool_now_ms(pool) + duration_ms + 1; /* The clock rounds down. */
    int64_t known_ms = endpoint->quiet_until_ms;
    while (known_ms < until_ms &&
           !atomic_compare_exchange_weak(&endpoint->quiet_until_ms, &known_ms, until_ms)) {
    }
}

static int64_t next_throttle_pause_ms(struct pool *pool, struct endpoint *endpoint) {
    int64_t throttles = endpoint->throttles + 1;
    /* Requests that were in flight together count as one. */
    if (endpoint_wait_ms(pool, endpoint) <= 0) endpoint->throttles = throttles;
    return backoff_after(throttles, THROTTLE_PAUSE_MS_MIN, THROTTLE_PAUSE_MS_MAX);
}

struct wire_verdict endpoint_read(struct pool *pool, struct endpoint *endpoint, struct arena *arena,
                                  struct rpc_call *calls, size_t count,
                                  const struct http_response *response) {
    struct wire_verdict verdict = wire_read(arena, calls, count, response);
    if (response->outcome != HTTP_NOT_SENT) pool->call_count += (int64_t)count;
    pool->server_ms = http_date_ms(response);
    if (verdict.refused_batch) {
        bool is_stated = verdict.stated_limit > 0 && verdict.stated_limit < count;
        endpoint->batch_limit = is_stated ? verdict.stated_limit : count / 2;
        endpoint->batch_limit_until_ms = pool_now_ms(pool) + REFUSAL_KEPT_MS;
        return verdict;
    }
    bool failed = false, throttled = false;
    for (size_t i = 0; i < count; i++) {
        if (calls[i].status == RPC_OK) continue;
        pool->error_counts[calls[i].status]++;
        failed = true;
        throttled |= calls[i].status == RPC_THROTTLED;
    }
    if (throttled) {
        int64_t pause_ms = next_throttle_pause_ms(pool, endpoint);
        keep_quiet(pool, endpoint, verdict.retry_after_ms ? verdict.retry_after_ms : pause_ms);
    } else {
        endpoint->throttles = 0;
        if (failed && verdict.retry_after_ms) keep_quiet(pool, endpoint, verdict.retry_after_ms);
    }
    return verdict;
}

/* With one endpoint there is nothing to pass over to, and the caller's error says it all. */
static void warn_passed_over(const struct pool *pool, const struct endpoint *endpoint,
                             const char *cause) {
    if (pool->count > 1 && !stop_requested(pool->options.clock->stop))
        log_warning("passing over endpoint %td (%s): %s", endpoint - pool->endpoints + 1,
                    endpoint->name, cause);
}

void endpoint_doubt(struct pool *pool, struct endpoint *endpoint, const char *cause) {
    enum endpoint_standing good = ENDPOINT_GOOD;
    if (atomic_compare_exchange_strong(&endpoint->standing, &good, ENDPOINT_DOUBTED))
        warn_passed_over(pool, endpoint, cause);
}

bool endpoint_check_chain(struct pool *pool, struct endpoint *endpoint, struct arena *arena,
                          struct rpc_call *call) {
    int64_t chain_id;
    if (!hex_parse_quantity(&chain_id, cJSON_GetStringValue(call->result))) {
        if (call->status != RPC_THROTTLED && call->status != RPC_QUOTA)
            wire_mark(call, 1, RPC_NO_ANSWER, call->message ? call->message : "malformed chain id");
        return false;
    }
    bool passed = !pool->options.chain_id || chain_id == pool->options.chain_id;
    endpoint->chain_passed = passed;
    if (passed) {
        if (endpoint->standing == ENDPOINT_WRONG_CHAIN) endpoint->standing = ENDPOINT_DOUBTED;
        return true;
    }
    wire_mark(call, 1, RPC_NO_ANSWER,
              arena_printf(arena, "it is on chain %" PRId64 ", the deployment on chain %" PRId64,
                           chain_id, pool->options.chain_id));
    if (atomic_exchange(&endpoint->standing, ENDPOINT_WRONG_CHAIN) != ENDPOINT_WRONG_CHAIN)
        warn_passed_over(pool, endpoint, call->message);
    return false;
}

/* Each call is a request of its own, so that no batch limit matters. */
enum { PROBE_CHAIN, PROBE_HEAD, PROBE_CALLS };

struct probe {
    struct endpoint *endpoint;
    struct rpc_call calls[PROBE_CALLS];
    int64_t head; /* -1 unless it passed. */
};

static void read_probe(struct pool *pool, struct arena *arena, struct probe *probe,
                       const struct http_response *responses) {
    struct rpc_call *chain = &probe->calls[PROBE_CHAIN], *head = &probe->calls[PROBE_HEAD];
    for (size_t i = 0; i < PROBE_CALLS; i++)
        endpoint_read(pool, probe->endpoint, arena, &probe->calls[i], 1, &responses[i]);
    bool on_chain = endpoint_check_chain(pool, probe->endpoint, arena, chain);
    if (on_chain && hex_parse_quantity(&probe->head, cJSON_GetStringValue(head->result))) return;
    probe->head = -1;
    const struct rpc_call *failed = on_chain ? head : chain;
    if (failed->status != RPC_THROTTLED)
        endpoint_doubt(pool, probe->endpoint, failed->message ? failed->message : "malformed head");
}

static size_t send_probes(struct rpc *rpc, struct arena *arena, struct probe *probes) {
    struct pool *pool = rpc->pool;
    struct http_request requests[ENDPOINTS_MAX * PROBE_CALLS], *request = requests;
    struct http_response responses[ENDPOINTS_MAX * PROBE_CALLS];
    size_t count = 0;
    for (size_t i = 0; i < pool->count; i++) {
        struct endpoint *endpoint = &pool->endpoints[i];
        if (endpoint_wait_ms(pool, endpoint) > 0) continue;
        struct probe *probe = &probes[count++];
        *probe = (struct probe){endpoint, .calls = {{"eth_chainId", .params = "[]"},
                                                    {"eth_blockNumber", .params = "[]"}}};
        for (size_t j = 0; j < PROBE_CALLS; j++, request++) {
            *request =
                wire_request(arena, endpoint->url, pool->options.timeout_ms, &probe->calls[j], 1);
            request->patience_ms =
                endpoint->standing == ENDPOINT_GOOD ? CHECK_PATIENCE_MS : DOUBTED_CHECK_PATIENCE_MS;
        }
    }
    if (count) rpc->http->send(rpc->http, arena, responses, requests, count * PROBE_CALLS);
    for (size_t i = 0; i < count; i++)
        read_probe(pool, arena, &probes[i], &responses[i * PROBE_CALLS]);
    return count;
}

bool pool_check(struct rpc *rpc) {
    struct pool *pool = rpc->pool;
    pool->checked_ms = pool_now_ms(pool); /* At once, so that other threads do not start one too. */
    pool->was_checked = true;
    struct arena arena = {0};
    struct probe probes[ENDPOINTS_MAX];
    size_t count = send_probes(rpc, &arena, probes);
    int64_t highest = -1;
    for (size_t i = 0; i < count; i++)
        if (probes[i].head > highest) highest = probes[i].head;
    for (size_t i = 0; i < count; i++) {
        if (probes[i].head < 0) continue;
        int64_t lag = highest - probes[i].head;
        if (lag <= LAG_BLOCKS_MAX)
            probes[i].endpoint->standing = ENDPOINT_GOOD;
        else
            endpoint_doubt(pool, probes[i].endpoint,
                           arena_printf(&arena, "it is %" PRId64 " blocks behind", lag));
    }
    pool->known_head = highest;
    pool->checked_ms = pool_now_ms(pool);
    arena_free(&arena);
    return highest >= 0;
}
