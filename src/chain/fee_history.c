#include "chain/fee_history.h"

#include <stdlib.h>

#include "chain/objects.h"

enum { BLOCKS_MAX = 1024 }; /* The most that geth gives. */

static int compare_fees(const void *left, const void *right) {
    wei a = *(const wei *)left, b = *(const wei *)right;
    return (a > b) - (a < b);
}

/* Leaves `out` alone unless the node gave a well-formed history. */
static void read_base_fees(struct arena *arena, struct fee_history *out,
                           const struct rpc_call *call) {
    const cJSON *list = json_member(call->result, "baseFeePerGas");
    if (!list || !cJSON_IsArray(list)) return;
    wei *fees = ARENA_NEW(arena, wei, BLOCKS_MAX);
    size_t count = 0;
    /* The last entry is for the block to come. */
    for (const cJSON *item = list->child; item && item->next && count < BLOCKS_MAX;
         item = item->next)
        if (!wei_parse_quantity(&fees[count++], item->valuestring)) return;
    if (count == 0) return;
    qsort(fees, count, sizeof *fees, compare_fees);
    out->base_low = fees[0];
    out->base_median = fees[count / 2];
    out->base_high = fees[count - 1];
}

bool fee_history_fetch(struct rpc *rpc, struct arena *arena, struct fee_history *out,
                       struct error *err) {
    struct rpc_call block = {.method = "eth_getBlockByNumber", .params = "[\"latest\",false]"};
    struct rpc_call tip = {.method = "eth_maxPriorityFeePerGas", .params = "[]"};
    struct rpc_call price = {.method = "eth_gasPrice", .params = "[]"};
    struct rpc_call history = {
        .method = "eth_feeHistory",
        .params = arena_printf(arena, "[\"%s\",\"latest\",[]]", wei_quantity(arena, BLOCKS_MAX)),
    };
    struct rpc_call *const calls[] = {&block, &tip, &price, &history};
    struct header head;
    if (!rpc_batch(rpc, arena, calls, COUNT_OF(calls), err) || !read_header(&head, &block, err))
        return false;

    bool gives_tip = head.has_base_fee && cJSON_IsString(tip.result);
    wei suggested;
    if (!read_wei(&suggested, gives_tip ? &tip : &price, err)) return false;
    wei base = head.has_base_fee ? head.base_fee : suggested;
    *out = (struct fee_history){.base_low = base,
                                .base_median = base,
                                .base_high = base,
                                .tip = gives_tip ? suggested : wei_max(suggested - base, 0)};
    if (head.has_base_fee) read_base_fees(arena, out, &history);
    return true;
}
