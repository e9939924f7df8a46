#include "chain/heads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/backoff.h"
#include "base/log.h"
#include "chain/classify.h"
#include "chain/pool.h"
#include "net/websocket.h"

enum {
    POLL_MS_MAX = MS_PER_HOUR,
    REMEMBERED_HASHES = 128,
    SILENCE_MS_MAX = 30000,
    /* How long the stream may lack a block that polling has found. */
    FROZEN_AFTER_MS = 3000,
    /* A lower head is usually a balancer's slow backend, and counts only if it lasts this long. */
    STEP_BACK_AFTER_MS = 3000,
    CHECK_EVERY_MS = MS_PER_MINUTE,
    TROUBLED_CHECK_EVERY_POLLS = 10,
    HURRIED_POLLS = 2, /* Each after half of POLL_MS, so together they add one request. */
    RECONNECT_MS_MIN = 250,
    RECONNECT_MS_MAX = 30000,
    SUBSCRIBE_WAIT_MS = 15000,
    STEADY_AFTER_MS = 30000, /* A connection that lasted this long resets the back-off. */
    LOGS_REQUEST_ID = 3,
    LOGS_WAIT_DIVISOR = 8, /* Of a round trip, which is what the logs save. */
    LOGS_WAIT_MS_MAX = 10,
    LOGS_GAP_MS = 1, /* A node sends one block's logs without a pause. */
};

enum stage { STAGE_DOWN, STAGE_CHECKING_CHAIN, STAGE_SUBSCRIBING, STAGE_SUBSCRIBED };

enum logs_stage { LOGS_UNASKED, LOGS_ASKED, LOGS_SUBSCRIBED, LOGS_REFUSED };

/* A newHeads subscription that checks its chain and reconnects with back-off. Its failures are
 * warnings: polling serves meanwhile. */
struct stream {
    const char *url; /* NULL without WS_URL. */
    const struct rpc_options *options;
    struct websocket *socket;
    enum stage stage;
    int64_t connect_at_ms; /* When the next connection starts, or this one did. */
    struct backoff reconnect;
    bool has_warned;
    struct arena scratch;
    struct error problem; /* Found in a message; the socket closes once the pump has returned. */
    struct header head;
    bool has_head; /* That has not been given yet. */
    int64_t asked_ms;
    int64_t round_trip_ms;

    char *logs_params; /* From malloc; NULL while no logs are wanted. */
    enum logs_stage logs_stage;
    struct log_hints hints;
    struct hash awaited_block;
};

struct heads {
    struct rpc *rpc;
    struct stream stream;
    int64_t poll_ms;
    int64_t polled_ms; /* 0 when a poll is due at once. */
    int hurried_polls; /* How many are left. */
    int64_t given_ms;
    int64_t given_number;
    int64_t lower_ms; /* Since when only lower heads have come; or 0. */
    bool just_gave;
    int64_t block_gap_ms; /* A running mean; 0 until known. */
    int64_t streamed_ms;  /* 0 unless the stream has given a head on this connection. */
    int64_t missed_ms;    /* When polling found a block that the stream has not given; or 0. */
    struct hash seen[REMEMBERED_HASHES];
    size_t seen_count;
};

bool heads_options_read(struct heads_options *out, struct settings *settings, struct error *err) {
    return settings_integer(settings, &out->poll_ms, "POLL_MS", 1, POLL_MS_MAX, err) &&
           settings_text(settings, &out->stream_url, "WS_URL", err) &&
           (!out->stream_url || url_check(out->stream_url, "WS_URL", "ws, wss", err));
}

struct heads *heads_create(struct rpc *rpc, const struct heads_options *options) {
    struct heads *heads = malloc(sizeof *heads);
    INVARIANT(heads);
    *heads = (struct heads){.rpc = rpc, .poll_ms = options->poll_ms};
    heads->stream =
        (struct stream){options->stream_url, &rpc->pool->options,
                        .reconnect = {.min_ms = RECONNECT_MS_MIN, .max_ms = RECONNECT_MS_MAX}};
    return heads;
}

void heads_destroy(struct heads *heads) {
    if (heads->stream.socket) websocket_close(heads->stream.socket);
    arena_free(&heads->stream.scratch);
    arena_free(&heads->stream.hints.arena);
    free(heads->stream.logs_params);
    free(heads);
}

void heads_hurry(struct heads *heads) {
    heads->hurried_polls = HURRIED_POLLS;
}

/* A later wait makes a new connection. A node that hangs up on a request for logs gets no other. */
static void stream_close(struct stream *stream) {
    websocket_close(stream->socket);
    stream->socket = NULL;
    stream->stage = STAGE_DOWN;
    if (stream->logs_stage == LOGS_ASKED) stream->logs_stage = LOGS_REFUSED;
    if (stream->logs_stage == LOGS_SUBSCRIBED) stream->logs_stage = LOGS_UNASKED;
}

static void stream_drop(struct stream *stream, const char *cause) {
    if (!stream->socket) return;
    if (!stream->has_warned)
        log_warning("no heads from WS_URL (%s): %s; polling meanwhile",
                    url_origin(&stream->scratch, stream->url), cause);
    stream->has_warned = true;
    stream_close(stream);
    int64_t now_ms = clock_steady_ms();
    if (now_ms - stream->connect_at_ms >= STEADY_AFTER_MS) backoff_reset(&stream->reconnect);
    stream->connect_at_ms = now_ms + backoff_next_ms(&stream->reconnect);
}

static bool take_chain_id(struct stream *stream, const char *text, struct error *err) {
    int64_t chain_id;
    if (!hex_parse_quantity(&chain_id, text))
        return failure(err, ERROR_FAULT, "malformed chain id");
    if (chain_id != stream->options->chain_id)
        return failure(err, ERROR_FAULT,
                       "it is on chain %" PRId64 ", the deployment on chain %" PRId64, chain_id,
                       stream->options->chain_id);
    websocket_send(stream->socket, "{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"eth_subscribe\","
                                   "\"params\":[\"newHeads\"]}");
    stream->stage = STAGE_SUBSCRIBING;
    stream->asked_ms = clock_steady_ms();
    return true;
}

static void ask_for_logs(struct stream *stream) {
    if (stream->stage != STAGE_SUBSCRIBED || stream->logs_stage != LOGS_UNASKED ||
        !stream->logs_params)
        return;
    websocket_send(stream->socket,
                   arena_printf(&stream->scratch,
                                "{\"jsonrpc\":\"2.0\",\"id\":%d,\"method\":\"eth_subscribe\","
                                "\"params\":%s}",
                                LOGS_REQUEST_ID, stream->logs_params));
    stream->logs_stage = LOGS_ASKED;
}

/* False if the message is not about logs. Heads go on whatever becomes of those. */
static bool take_logs(struct stream *stream, const cJSON *message) {
    const cJSON *log = json_member(json_member(message, "params"), "result");
    if (json_member(log, "topics")) {
        log_hints_add(&stream->hints, &stream->scratch, log);
        return true;
    }
    if (cJSON_GetNumberValue(json_member(message, "id")) != LOGS_REQUEST_ID) return false;
    bool is_granted = json_text(message, "result");
    stream->logs_stage = is_granted ? LOGS_SUBSCRIBED : LOGS_REFUSED;
    log_info(is_granted
                 ? "subscribed to logs at %s"
                 : "%s refuses a subscription to logs, so their calls take a round trip more",
             url_origin(&stream->scratch, stream->url));
    return true;
}

static bool take_message(struct stream *stream, const cJSON *message, struct error *err) {
    const cJSON *error = json_member(message, "error");
    if (take_logs(stream, message)) return true;
    if (error && !cJSON_IsNull(error)) {
        struct rpc_call call = {.method = "eth_subscribe"};
        classify_error(&stream->scratch, &call, error);
        return failure(err, ERROR_FAULT, "%s", call.message);
    }
    const cJSON *head = json_member(json_member(message, "params"), "result");
    if (head && stream->stage == STAGE_SUBSCRIBED) {
        stream->has_head = header_parse(&stream->head, head);
        return stream->has_head || failure(err, ERROR_FAULT, "malformed head");
    }
    if (!json_member(message, "result")) return true;
    if (stream->stage == STAGE_CHECKING_CHAIN)
        return take_chain_id(stream, json_text(message, "result"), err);
    stream->stage = STAGE_SUBSCRIBED;
    stream->round_trip_ms = clock_steady_ms() - stream->asked_ms;
    ask_for_logs(stream);
    log_info("subscribed to new heads at %s", url_origin(&stream->scratch, stream->url));
    stream->has_warned = false;
    return true;
}

static void on_message(void *context, struct bytes text) {
    struct stream *stream = context;
    if (stream->problem.kind != ERROR_NONE) return;
    arena_reset(&stream->scratch);
    take_message(stream, json_parse(&stream->scratch, (const char *)text.data, text.size),
                 &stream->problem);
}

static void start_connection(struct stream *stream) {
    stream->socket = websocket_open(stream->url, stream->options->ca_file,
                                    stream->options->clock->stop, on_message, stream);
    websocket_send(stream->socket,
                   "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"eth_chainId\",\"params\":[]}");
    stream->stage = STAGE_CHECKING_CHAIN;
    stream->connect_at_ms = clock_steady_ms();
    stream->problem.kind = ERROR_NONE;
}

static void stream_pump(struct stream *stream, int64_t timeout_ms) {
    struct error err;
    bool is_open = websocket_pump(stream->socket, timeout_ms, &err);
    if (stream->problem.kind != ERROR_NONE)
        stream_drop(stream, stream->problem.message);
    else if (!is_open)
        stream_drop(stream, err.message);
    else if (stream->stage != STAGE_SUBSCRIBED &&
             clock_steady_ms() - stream->connect_at_ms > SUBSCRIBE_WAIT_MS)
        stream_drop(stream, "the subscription was not confirmed in time");
}

/* Waits at most that long, and may return sooner. True with the newest head, if any has come. */
static bool stream_wait(struct stream *stream, struct header *out, int64_t timeout_ms) {
    if (!stream->socket) {
        int64_t due_in_ms = stream->connect_at_ms - clock_steady_ms();
        if (due_in_ms > 0) {
            struct clock *clock = stream->options->clock;
            clock->sleep_ms(clock, MIN(due_in_ms, timeout_ms));
            return false;
        }
        start_connection(stream);
    }
    stream_pump(stream, stream->has_head ? 0 : timeout_ms);
    bool has_head = stream->has_head;
    stream->has_head = false;
    *out = stream->head;
    return has_head;
}

void heads_watch_logs(struct heads *heads, const struct log_filter *filter) {
    struct stream *stream = &heads->stream;
    if (!stream->url || !filter) return;
    arena_reset(&stream->scratch);
    const char *params = logs_subscription_params(&stream->scratch, filter);
    if (stream->logs_params && strcmp(stream->logs_params, params) == 0) return;
    free(stream->logs_params);
    stream->logs_params = strdup(params);
    INVARIANT(stream->logs_params);
    /* A new connection ends the old subscription. Filters change only with the contracts. */
    if (stream->logs_stage == LOGS_ASKED || stream->logs_stage == LOGS_SUBSCRIBED)
        stream_close(stream);
    stream->logs_stage = LOGS_UNASKED;
    ask_for_logs(stream);
}

const struct log_hints *heads_await_logs(struct heads *heads, const struct header *head) {
    struct stream *stream = &heads->stream;
    int64_t left_ms = MIN(stream->round_trip_ms / LOGS_WAIT_DIVISOR, LOGS_WAIT_MS_MAX);
    int64_t end_ms = clock_steady_ms() + left_ms;
    if (hash_equal(&stream->awaited_block, &head->hash) || !head->has_bloom) left_ms = 0;
    stream->awaited_block = head->hash;
    while (stream->logs_stage == LOGS_SUBSCRIBED) {
        size_t count = log_hints_count(&stream->hints, head);
        stream_pump(stream, count ? MIN(left_ms, LOGS_GAP_MS) : left_ms);
        left_ms = MIN(left_ms, end_ms - clock_steady_ms());
        if (left_ms <= 0 || (count && count == log_hints_count(&stream->hints, head))) break;
    }
    return &stream->hints;
}

static bool is_subscribed(const struct heads *heads) {
    return heads->stream.stage == STAGE_SUBSCRIBED;
}

void heads_poll_now(struct heads *heads) {
    if (!is_subscribed(heads)) heads->polled_ms = 0;
}

/* Whether the head is news, and remembers it. One that a slower source repeats is not, unless it
 * leads back from a lagging node's head. */
static bool admit(struct heads *heads, const struct header *head) {
    int64_t now_ms = pool_now_ms(heads->rpc->pool);
    if (head->number >= heads->given_number)
        heads->lower_ms = 0;
    else if (!heads->lower_ms)
        heads->lower_ms = now_ms;
    if (heads->lower_ms && now_ms - heads->lower_ms < STEP_BACK_AFTER_MS) return false;
    for (size_t i = 0; i < REMEMBERED_HASHES && head->number <= heads->given_number; i++)
        if (hash_equal(&heads->seen[i], &head->hash)) return false;
    heads->given_number = head->number;
    heads->seen[heads->seen_count++ % REMEMBERED_HASHES] = head->parent;
    heads->seen[heads->seen_count++ % REMEMBERED_HASHES] = head->hash;
    if (heads->given_ms) {
        int64_t gap_ms = MIN(now_ms - heads->given_ms, SILENCE_MS_MAX);
        int64_t mean_ms = heads->block_gap_ms;
        heads->block_gap_ms = mean_ms ? (mean_ms + gap_ms) / 2 : gap_ms;
    }
    heads->given_ms = now_ms;
    heads->just_gave = true;
    return true;
}

/* How long no new block is nothing to wonder about. */
static int64_t usual_silence_ms(const struct heads *heads) {
    return MAX(MIN(2 * heads->block_gap_ms, SILENCE_MS_MAX), heads->poll_ms);
}

static int64_t poll_due_ms(const struct heads *heads) {
    if (!heads->polled_ms) return 0;
    int64_t due_ms = heads->polled_ms + heads->poll_ms / (heads->hurried_polls ? HURRIED_POLLS : 1);
    if (!is_subscribed(heads) || !heads->streamed_ms || heads->missed_ms) return due_ms;
    int64_t silent_ms = heads->streamed_ms + usual_silence_ms(heads);
    return MAX(due_ms, silent_ms);
}

/* Sooner while another endpoint may serve better: the preferred one, or one that is not stuck. */
static void check_endpoints_if_due(const struct heads *heads, int64_t now_ms) {
    const struct pool *pool = heads->rpc->pool;
    bool troubled = pool->count > 1 && (pool->endpoints[0].standing == ENDPOINT_DOUBTED ||
                                        now_ms - heads->given_ms > usual_silence_ms(heads));
    int64_t every_ms = troubled ? TROUBLED_CHECK_EVERY_POLLS * heads->poll_ms : CHECK_EVERY_MS;
    if (now_ms - pool->checked_ms >= MIN(every_ms, CHECK_EVERY_MS)) pool_check(heads->rpc);
}

static bool await_stream(struct heads *heads, struct header *out, int64_t timeout_ms) {
    if (!heads->stream.url) {
        struct clock *clock = rpc_clock(heads->rpc);
        if (timeout_ms > 0) clock->sleep_ms(clock, timeout_ms);
        return false;
    }
    bool was_subscribed = is_subscribed(heads);
    bool has_head = stream_wait(&heads->stream, out, timeout_ms);
    if (!was_subscribed) {
        heads->streamed_ms = heads->missed_ms = 0;
        /* A block may have come between the last poll and the subscription. */
        if (is_subscribed(heads)) heads->polled_ms = 0;
    }
    int64_t now_ms = pool_now_ms(heads->rpc->pool);
    bool is_behind = has_head && out->number < heads->rpc->pool->known_head - LAG_BLOCKS_MAX;
    if (has_head && !is_behind) {
        heads->streamed_ms = now_ms;
        heads->missed_ms = 0;
        return admit(heads, out);
    }
    if (is_behind && !heads->missed_ms) heads->missed_ms = now_ms;
    if (is_subscribed(heads) && heads->missed_ms && now_ms - heads->missed_ms > FROZEN_AFTER_MS)
        stream_drop(&heads->stream, "it lacks blocks that RPC_URL has");
    return false;
}

static enum heads_result poll_head(struct heads *heads, struct header *out, struct error *err) {
    bool stream_had_its_chance = is_subscribed(heads) && heads->polled_ms;
    bool ok = header_fetch(heads->rpc, out, "latest", err);
    heads->polled_ms = pool_now_ms(heads->rpc->pool);
    if (heads->hurried_polls) heads->hurried_polls--;
    if (!ok) return rpc_is_stopping(heads->rpc) ? HEADS_NONE : HEADS_FAILED;
    heads->rpc->pool->known_head = out->number;
    if (!admit(heads, out)) return HEADS_NONE;
    if (stream_had_its_chance && !heads->missed_ms) heads->missed_ms = heads->polled_ms;
    return HEADS_NEW;
}

enum heads_result heads_next(struct heads *heads, struct header *out, int64_t timeout_ms,
                             struct error *err) {
    int64_t now_ms = pool_now_ms(heads->rpc->pool), end_ms = now_ms + timeout_ms;
    /* A block has just been dealt with, so the next race is as far off as it gets. */
    if (heads->just_gave) check_endpoints_if_due(heads, now_ms);
    heads->just_gave = false;
    while (!rpc_is_stopping(heads->rpc)) {
        int64_t wake_ms = MIN(end_ms, poll_due_ms(heads));
        if (await_stream(heads, out, wake_ms - pool_now_ms(heads->rpc->pool))) return HEADS_NEW;
        now_ms = pool_now_ms(heads->rpc->pool);
        if (now_ms >= poll_due_ms(heads) && !rpc_is_stopping(heads->rpc)) {
            check_endpoints_if_due(heads, now_ms);
            enum heads_result result = poll_head(heads, out, err);
            if (result != HEADS_NONE) return result;
        }
        if (now_ms >= end_ms) break;
    }
    return HEADS_NONE;
}
