#include "chain/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/backoff.h"
#include "base/log.h"
#include "chain/classify.h"
#include "net/websocket.h"

enum {
    RECONNECT_MS_MIN = 250,
    RECONNECT_MS_MAX = 30000,
    SUBSCRIBE_WAIT_MS = 15000,
    STEADY_AFTER_MS = 30000, /* A connection that lasted this long resets the back-off. */
};

enum stage { STAGE_DOWN, STAGE_CHECKING_CHAIN, STAGE_SUBSCRIBING, STAGE_SUBSCRIBED };

struct stream {
    const char *url;
    const struct rpc_options *options;
    struct websocket *socket;
    enum stage stage;
    int64_t connect_at_ms; /* When the next connection starts, or this one did. */
    struct backoff reconnect;
    bool has_warned;
    struct arena scratch;
    struct error problem; /* Found in a message; the socket closes once the pump has returned. */
    struct header head;
    bool has_head;
};

struct stream *stream_create(const char *url, const struct rpc_options *options) {
    struct stream *stream = malloc(sizeof *stream);
    INVARIANT(stream);
    *stream =
        (struct stream){.url = url,
                        .options = options,
                        .reconnect = {.min_ms = RECONNECT_MS_MIN, .max_ms = RECONNECT_MS_MAX}};
    return stream;
}

void stream_destroy(struct stream *stream) {
    if (stream->socket) websocket_close(stream->socket);
    arena_free(&stream->scratch);
    free(stream);
}

bool stream_is_subscribed(const struct stream *stream) {
    return stream->stage == STAGE_SUBSCRIBED;
}

void stream_drop(struct stream *stream, const char *cause) {
    if (!stream->socket) return;
    if (!stream->has_warned)
        log_warning("no heads from WS_URL (%s): %s; polling meanwhile",
                    url_origin(&stream->scratch, stream->url), cause);
    stream->has_warned = true;
    websocket_close(stream->socket);
    stream->socket = NULL;
    stream->stage = STAGE_DOWN;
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
    return true;
}

static bool take_message(struct stream *stream, const cJSON *message, struct error *err) {
    const cJSON *error = json_member(message, "error");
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

bool stream_wait(struct stream *stream, struct header *out, int64_t timeout_ms) {
    if (!stream->socket) {
        int64_t due_in_ms = stream->connect_at_ms - clock_steady_ms();
        if (due_in_ms > 0) {
            struct clock *clock = stream->options->clock;
            clock->sleep_ms(clock, MIN(due_in_ms, timeout_ms));
            return false;
        }
        start_connection(stream);
    }
    stream->has_head = false;
    struct error err;
    bool is_open = websocket_pump(stream->socket, timeout_ms, &err);
    if (stream->problem.kind != ERROR_NONE)
        stream_drop(stream, stream->problem.message);
    else if (!is_open)
        stream_drop(stream, err.message);
    else if (!stream_is_subscribed(stream) &&
             clock_steady_ms() - stream->connect_at_ms > SUBSCRIBE_WAIT_MS)
        stream_drop(stream, "the subscription was not confirmed in time");
    *out = stream->head;
    return stream->has_head;
}
