#include <string.h>

#include "chain/pool.h"
#include "chain/rpc.h"

/* How long a send waits for the other endpoints once one has answered. */
enum { SEND_PATIENCE_MS = 100 };

/* Lower is more hopeful. An answer that says what to do next comes before silence. */
static size_t rank_of(enum rpc_status status) {
    static const enum rpc_status ORDER[] = {
        RPC_OK,         RPC_KNOWN,    RPC_NONCE_LOW, RPC_UNDERPRICED, RPC_POOL_FULL,
        RPC_NONCE_HIGH, RPC_NO_FUNDS, RPC_REFUSED,   RPC_UNKNOWN,     RPC_NO_ANSWER};
    size_t rank = 0;
    while (rank < COUNT_OF(ORDER) && ORDER[rank] != status) rank++;
    return rank;
}

/* A node may quote the signed bytes, which belong in the journal alone. Hashes are shorter. */
static const char *without_long_hex(struct arena *arena, const char *message) {
    enum { HASH_DIGITS = 64 };
    struct buffer out = {.arena = arena};
    while (*message) {
        size_t digits = strspn(message, "0123456789abcdefABCDEF"), step = digits ? digits : 1;
        if (digits > HASH_DIGITS)
            buffer_puts(&out, "...");
        else
            buffer_append(&out, message, step);
        message += step;
    }
    return buffer_text(&out);
}

bool rpc_sends_privately(const struct rpc *rpc) {
    return rpc->pool->private_endpoint.url;
}

/* The private endpoint needs no check: the signature binds a transaction to its chain. */
static size_t list_targets(struct rpc *rpc, struct endpoint *out[ENDPOINTS_MAX]) {
    struct pool *pool = rpc->pool;
    size_t count = 0;
    if (rpc_sends_privately(rpc))
        out[count++] = &pool->private_endpoint;
    else
        for (size_t i = 0; i < pool->count; i++)
            if (pool->endpoints[i].chain_passed) out[count++] = &pool->endpoints[i];
    return count;
}

/* One endpoint's way through the transactions. */
struct delivery {
    struct endpoint *endpoint;
    struct rpc_call *calls;
    size_t done;
    size_t size; /* Of the request under way. */
};

/* Gives each endpoint that has any left its next batch. False if there was none. */
static bool send_next(struct rpc *rpc, struct arena *arena, struct delivery *deliveries,
                      size_t delivery_count, size_t count) {
    struct pool *pool = rpc->pool;
    struct http_request requests[ENDPOINTS_MAX];
    struct http_response responses[ENDPOINTS_MAX];
    struct delivery *active[ENDPOINTS_MAX];
    size_t asked = 0;
    for (struct delivery *it = deliveries; it < deliveries + delivery_count; it++) {
        if (it->done == count || endpoint_wait_ms(pool, it->endpoint) > 0) continue;
        size_t limit = endpoint_batch_limit(pool, it->endpoint);
        it->size = count - it->done < limit ? count - it->done : limit;
        requests[asked] = wire_request(arena, it->endpoint->url, pool->options.timeout_ms,
                                       it->calls + it->done, it->size);
        requests[asked].patience_ms = SEND_PATIENCE_MS;
        active[asked++] = it;
    }
    if (asked) rpc->http->send(rpc->http, arena, responses, requests, asked);
    for (size_t i = 0; i < asked; i++) {
        struct delivery *it = active[i];
        struct wire_verdict verdict =
            endpoint_read(pool, it->endpoint, arena, it->calls + it->done, it->size, &responses[i]);
        if (verdict.refused_batch && endpoint_batch_limit(pool, it->endpoint) < it->size) continue;
        it->done = responses[i].outcome == HTTP_ANSWERED ? it->done + it->size : count;
    }
    return asked > 0;
}

struct rpc_call *rpc_broadcast(struct rpc *rpc, struct arena *arena, const struct bytes *raws,
                               size_t count) {
    struct endpoint *targets[ENDPOINTS_MAX];
    size_t listed = list_targets(rpc, targets);
    if (!listed && pool_check(rpc)) listed = list_targets(rpc, targets);
    struct rpc_call *best = ARENA_NEW(arena, struct rpc_call, count);
    for (size_t i = 0; i < count; i++)
        best[i] =
            (struct rpc_call){.method = "eth_sendRawTransaction",
                              .params = arena_printf(arena, "[\"%s\"]", hex_text(arena, raws[i]))};
    wire_mark(best, count, listed ? RPC_THROTTLED : RPC_NO_ANSWER,
              listed ? "the endpoint has asked for a pause, or failed on an earlier transaction"
                     : "no endpoint has confirmed the chain id");

    struct delivery deliveries[ENDPOINTS_MAX];
    for (size_t i = 0; i < listed; i++)
        deliveries[i] =
            (struct delivery){targets[i], .calls = arena_copy(arena, best, count * sizeof *best)};
    while (send_next(rpc, arena, deliveries, listed, count)) continue;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < listed; j++)
            if (j == 0 || rank_of(deliveries[j].calls[i].status) < rank_of(best[i].status))
                best[i] = deliveries[j].calls[i];
        if (best[i].message) best[i].message = without_long_hex(arena, best[i].message);
    }
    return best;
}
