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

struct rpc_call rpc_broadcast(struct rpc *rpc, struct arena *arena, struct bytes raw) {
    struct pool *pool = rpc->pool;
    struct rpc_call best = {.method = "eth_sendRawTransaction",
                            .params = arena_printf(arena, "[\"%s\"]", hex_text(arena, raw))};
    struct endpoint *targets[ENDPOINTS_MAX];
    size_t listed = list_targets(rpc, targets), count = 0;
    if (!listed && pool_check(rpc)) listed = list_targets(rpc, targets);

    struct http_request requests[ENDPOINTS_MAX];
    for (size_t i = 0; i < listed; i++) {
        if (endpoint_wait_ms(pool, targets[i]) > 0) continue;
        requests[count] = wire_request(arena, targets[i]->url, pool->options.timeout_ms, &best, 1);
        requests[count].patience_ms = SEND_PATIENCE_MS;
        targets[count++] = targets[i];
    }
    if (!count) {
        wire_mark(&best, 1, listed ? RPC_THROTTLED : RPC_NO_ANSWER,
                  listed ? "the endpoint has asked for a pause"
                         : "no endpoint has confirmed the chain id");
        return best;
    }
    struct http_response responses[ENDPOINTS_MAX];
    rpc->http->send(rpc->http, arena, responses, requests, count);
    for (size_t i = 0; i < count; i++) {
        struct rpc_call answer = best;
        endpoint_read(pool, targets[i], arena, &answer, 1, &responses[i]);
        if (i == 0 || rank_of(answer.status) < rank_of(best.status)) best = answer;
    }
    if (best.message) best.message = without_long_hex(arena, best.message);
    return best;
}
