#include "scan/calls.h"

size_t provider_limit_addresses(struct provider *provider, size_t limit) {
    pthread_mutex_lock(&provider->lock);
    if (limit < provider->addresses_max) provider->addresses_max = limit;
    limit = provider->addresses_max;
    pthread_mutex_unlock(&provider->lock);
    return limit;
}

struct part part_for(struct arena *arena, struct log_query query) {
    const char *params =
        logs_params(arena, query.from, query.to, NULL, &query.filter, query.any_address);
    return (struct part){query, .call = {.method = "eth_getLogs", .params = params}};
}

void batch_add(struct fetch *fetch, struct batch *batch, struct rpc_call *call) {
    *ARENA_PUSH(fetch->arena, batch->calls, batch->count) = call;
}

bool batch_send(struct fetch *fetch, struct batch batch, struct error *err) {
    size_t before = rpc_received_bytes(fetch->rpc);
    rpc_limit_replies(fetch->rpc, fetch->bytes_max);
    bool answered = rpc_batch(fetch->rpc, fetch->arena, batch.calls, batch.count, err);
    rpc_limit_replies(fetch->rpc, 0);
    size_t received = rpc_received_bytes(fetch->rpc) - before;
    if (received > fetch->reply.bytes) fetch->reply.bytes = received;
    for (size_t i = 0; i < batch.count; i++) {
        enum rpc_status status = batch.calls[i]->status;
        fetch->unanswered |= status == RPC_NO_ANSWER;
        if (status == RPC_TOO_MUCH && fetch->bytes_max > 0 && received >= fetch->bytes_max) {
            fetch->result = PACE_TOO_LARGE;
            return rpc_succeeded(batch.calls[i], err);
        }
    }
    return answered;
}

bool anchor_needs_call(const struct fetch *fetch, int64_t block) {
    return fetch->anchor && fetch->anchor->number != block;
}

bool anchor_check(const struct fetch *fetch, const struct rpc_call *header, struct error *err) {
    return !fetch->anchor || header_is_null_round(header) ||
           header_check_fork(fetch->anchor, header, err);
}

/* Providers word their limits in too many ways to know them all, so an error of no known kind
 * counts as one too. */
bool call_is_refused(const struct rpc_call *call) {
    return call->status == RPC_TOO_MUCH || call->status == RPC_INVALID ||
           call->status == RPC_UNKNOWN;
}

bool part_read(struct fetch *fetch, struct part *part, struct error *err) {
    if (call_is_refused(&part->call)) fetch->result = PACE_REFUSED;
    if (!rpc_succeeded(&part->call, err) ||
        !read_logs(fetch->arena, &part->logs.items, &part->logs.count, part->call.result, err))
        return false;
    part->raw_count = part->logs.count;
    logs_tidy(&part->logs, &part->query);
    return true;
}
