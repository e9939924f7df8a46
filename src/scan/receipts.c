#include "scan/receipts.h"

#include <inttypes.h>

struct block_logs {
    struct arena *arena;
    struct arena scratch;
    struct header header;
    struct log_query query;
    struct log_list logs;
    bool unsupported;
};

static bool add_receipt(struct block_logs *block, const cJSON *receipt, struct error *err) {
    struct log_list logs;
    struct hash block_hash;
    if (!hash_parse(&block_hash, json_text(receipt, "blockHash")) ||
        !hash_equal(&block_hash, &block->header.hash))
        return failure(err, ERROR_FAULT, "a receipt is missing, or is of another block");
    if (!read_logs(&block->scratch, &logs.items, &logs.count, json_member(receipt, "logs"), err))
        return false;
    logs_tidy(&logs, &block->query);
    for (size_t i = 0; i < logs.count; i++) {
        struct evm_log log = logs.items[i];
        log.data.data = arena_copy(block->arena, log.data.data, log.data.size);
        *ARENA_PUSH(block->arena, block->logs.items, block->logs.count) = log;
    }
    return true;
}

/* For nodes without eth_getBlockReceipts. */
static bool add_each_receipt(struct rpc *rpc, struct block_logs *block, const cJSON *transactions,
                             struct error *err) {
    struct arena *scratch = &block->scratch;
    struct rpc_call **calls = NULL;
    size_t count = 0;
    const cJSON *transaction;
    cJSON_ArrayForEach(transaction, transactions) {
        struct rpc_call *call = ARENA_NEW(scratch, struct rpc_call, 1);
        call->method = "eth_getTransactionReceipt";
        call->params = arena_printf(scratch, "[%s]", json_print(scratch, transaction));
        *ARENA_PUSH(scratch, calls, count) = call;
    }
    if (!rpc_batch(rpc, scratch, calls, count, err)) return false;
    block->unsupported = count > 0 && calls[0]->status != RPC_OK && calls[0]->status != RPC_LAGGING;
    for (size_t i = 0; i < count; i++)
        if (!rpc_succeeded(calls[i], err) || !add_receipt(block, calls[i]->result, err))
            return false;
    return true;
}

static bool add_receipts(struct rpc *rpc, struct block_logs *block, struct error *err) {
    struct rpc_call header = header_call(&block->scratch, block->query.from);
    struct rpc_call receipts = {
        .method = "eth_getBlockReceipts",
        .params = arena_printf(&block->scratch, "[\"0x%" PRIx64 "\"]", block->query.from),
    };
    /* Some providers refuse a whole batch for one method that they do not serve. */
    bool answered =
        rpc_batch(rpc, &block->scratch, (struct rpc_call *[]){&header, &receipts}, 2, err);
    if (((!answered || header.status != RPC_OK) && !rpc_one(rpc, &block->scratch, &header, err)) ||
        !read_header(&block->header, &header, err))
        return false;
    const cJSON *transactions = json_member(header.result, "transactions");
    if (cJSON_GetArraySize(receipts.result) < cJSON_GetArraySize(transactions))
        return add_each_receipt(rpc, block, transactions, err);
    block->unsupported = !cJSON_IsArray(receipts.result);
    if (block->unsupported)
        return failure(err, ERROR_FAULT, "the node gives none; use an RPC_URL that does");
    const cJSON *receipt;
    cJSON_ArrayForEach(receipt, receipts.result) {
        if (!add_receipt(block, receipt, err)) return false;
    }
    return true;
}

bool receipts_fetch_logs(struct fetch *fetch, struct log_list *out, bool *unsupported,
                         const struct log_filter *filter, int64_t block, struct error *err) {
    struct block_logs found = {.arena = fetch->arena, .query = {block, block, *filter}};
    pthread_mutex_lock(&fetch->provider->receipts_turn);
    bool ok = add_receipts(fetch->rpc, &found, err);
    arena_free(&found.scratch);
    pthread_mutex_unlock(&fetch->provider->receipts_turn);
    logs_tidy(&found.logs, &found.query);
    *out = found.logs;
    *unsupported = found.unsupported;
    for (size_t i = 0; ok && i < out->count; i++)
        if (logs_is_doubtful(*out, i))
            return failure(err, ERROR_FAULT,
                           "the node's receipts of block %" PRId64 " hold a removed log, or two "
                           "logs with one index; use another endpoint",
                           block);
    return ok || failure_in(err, "cannot settle block %" PRId64 " by its receipts", block);
}
