#include "scan/receipts.h"

#include <inttypes.h>
#include <sys/param.h>

enum { HEADERS_AT_ONCE = 32, BUSY_BLOCKS_READ_MAX = 32 };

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

static bool add_receipts(const struct fetch *fetch, struct block_logs *block, struct error *err) {
    struct rpc *rpc = fetch->rpc;
    struct rpc_call header = header_call(&block->scratch, block->query.from);
    size_t extra = anchor_needs_call(fetch, block->query.from);
    struct rpc_call anchor = header_call(&block->scratch, extra ? fetch->anchor->number : 0);
    struct rpc_call receipts = {
        .method = "eth_getBlockReceipts",
        .params = arena_printf(&block->scratch, "[\"0x%" PRIx64 "\"]", block->query.from),
    };
    /* Some providers refuse a whole batch for one method that they do not serve. */
    bool answered = rpc_batch(rpc, &block->scratch,
                              (struct rpc_call *[]){&header, &receipts, &anchor}, 2 + extra, err);
    if (((!answered || header.status != RPC_OK) &&
         !rpc_batch(rpc, &block->scratch, (struct rpc_call *[]){&header, &anchor}, 1 + extra,
                    err)) ||
        !read_header(&block->header, &header, err) ||
        !anchor_check(fetch, extra ? &anchor : &header, err))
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
                         const struct log_query *query, int64_t block, struct error *err) {
    struct block_logs found = {.arena = fetch->arena,
                               .query = {block, block, query->filter, query->any_address}};
    pthread_mutex_lock(&fetch->provider->receipts_turn);
    bool ok = add_receipts(fetch, &found, err);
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

enum promise { PROMISE_NONE, PROMISE_MADE, PROMISE_UNKNOWN };

struct search {
    struct fetch *fetch;
    const struct log_query *query;
    struct log_list *logs;
    int64_t complete; /* No log is missing up to this block. */
    bool is_blocked;  /* The block after it cannot be cleared. */
    bool must_go_on;  /* There is no later chance, so it does what it can for each block. */
};

static bool bloom_has(const uint8_t bloom[BLOOM_BYTES], struct bytes item) {
    struct hash hash = keccak256(item);
    for (size_t i = 0; i < 6; i += 2) {
        int bit = (hash.bytes[i] << 8 | hash.bytes[i + 1]) % (8 * BLOOM_BYTES);
        if (!(bloom[BLOOM_BYTES - 1 - bit / 8] >> bit % 8 & 1)) return false;
    }
    return true;
}

static bool bloom_is_sparse(const uint8_t bloom[BLOOM_BYTES]) {
    int bits = 0;
    for (size_t i = 0; i < BLOOM_BYTES; i++) bits += __builtin_popcount(bloom[i]);
    return bits <= 8 * BLOOM_BYTES / 3;
}

/* False if the block has no log for this query. */
static bool bloom_may_hold(const uint8_t bloom[BLOOM_BYTES], const struct log_query *query) {
    const struct log_filter *filter = &query->filter;
    bool has_topic = false;
    for (size_t i = 0; i < filter->topic_count && !has_topic; i++)
        has_topic = bloom_has(bloom, BYTES_OF(filter->topics[i].bytes));
    if (query->any_address) return has_topic;
    for (size_t i = 0; i < filter->address_count && has_topic; i++)
        if (bloom_has(bloom, BYTES_OF(filter->addresses[i].bytes))) return true;
    return false;
}

bool header_may_hold(const struct header *header, const struct log_filter *filter) {
    return !header->has_bloom ||
           bloom_may_hold(header->bloom, &(struct log_query){.filter = *filter});
}

static bool read_bloom(uint8_t out[BLOOM_BYTES], const struct rpc_call *header) {
    return hex_parse_exact(out, BLOOM_BYTES, json_text(header->result, "logsBloom"));
}

bool receipts_can_recover(const struct rpc_call *header) {
    uint8_t bloom[BLOOM_BYTES];
    return read_bloom(bloom, header) && bloom_is_sparse(bloom);
}

static enum promise promise_of(const struct rpc_call *header, const struct log_query *query) {
    uint8_t bloom[BLOOM_BYTES];
    if (header_is_null_round(header)) return PROMISE_NONE;
    if (!read_bloom(bloom, header)) return PROMISE_UNKNOWN;
    if (!bloom_may_hold(bloom, query)) return PROMISE_NONE;
    return bloom_is_sparse(bloom) ? PROMISE_MADE : PROMISE_UNKNOWN;
}

static bool read_receipts(struct search *search, struct log_list *out, int64_t block,
                          struct error *err) {
    bool unsupported;
    if (receipts_fetch_logs(search->fetch, out, &unsupported, search->query, block, err))
        return true;
    search->is_blocked = true;
    return unsupported;
}

static void add_logs(struct search *search, struct log_list found) {
    logs_append(search->fetch->arena, search->logs, found);
    logs_tidy(search->logs, search->query);
}

static bool clear_next(struct search *search, const struct rpc_call *header, struct error *err) {
    enum promise promise = promise_of(header, search->query);
    struct log_list found = {0};
    if (promise == PROMISE_UNKNOWN && search->must_go_on) {
        /* A busy block's receipts are large, and it is the youngest that a backend lacks. */
        bool is_young = search->complete >= search->fetch->head->number - BUSY_BLOCKS_READ_MAX;
        if (!is_young && !read_header(&(struct header){0}, header, err)) return false;
        promise = is_young ? PROMISE_MADE : PROMISE_NONE;
    }
    search->is_blocked = promise == PROMISE_UNKNOWN;
    if (promise == PROMISE_MADE && !read_receipts(search, &found, search->complete + 1, err))
        return false;
    if (search->is_blocked) return true;
    add_logs(search, found);
    search->complete++;
    return true;
}

/* A log settles all blocks before it, and one from receipts does not vouch for them. */
static bool clear_until(struct search *search, int64_t block, struct error *err) {
    struct arena arena = {0};
    bool ok = true;
    while (ok && !search->is_blocked && search->complete + 1 < block) {
        struct rpc_call headers[HEADERS_AT_ONCE + 1], *calls[HEADERS_AT_ONCE + 1];
        size_t count = 0;
        arena_reset(&arena);
        for (int64_t next = search->complete + 1; next < block && count < HEADERS_AT_ONCE;
             count++) {
            headers[count] = header_call(&arena, next++);
            calls[count] = &headers[count];
        }
        const struct fetch *fetch = search->fetch;
        size_t extra = anchor_needs_call(fetch, search->complete + (int64_t)count);
        headers[count] = header_call(&arena, extra ? fetch->anchor->number : 0);
        calls[count] = &headers[count];
        ok = rpc_batch(fetch->rpc, &arena, calls, count + extra, err) &&
             anchor_check(fetch, calls[count + extra - 1], err);
        for (size_t i = 0; ok && !search->is_blocked && i < count; i++)
            ok = clear_next(search, calls[i], err);
    }
    arena_free(&arena);
    return ok;
}

bool receipts_clear_unvouched(struct fetch *fetch, struct log_list *logs,
                              const struct log_query *query, struct error *err) {
    int64_t complete = MAX(logs_last_block(*logs), MAX(query->from, fetch->unvouched.from) - 1);
    return clear_until(&(struct search){fetch, query, logs, complete, .must_go_on = true},
                       MIN(query->to, fetch->unvouched.to) + 1, err);
}

bool receipts_recover(struct fetch *fetch, struct log_list *logs, struct batch headers,
                      const struct log_query *query, struct error *err) {
    struct search search = {fetch, query, logs, .complete = logs_last_block(*logs)};
    if (search.complete < query->from - 1) search.complete = query->from - 1;
    if (search.complete < query->to - LAG_BLOCKS_MAX) search.complete = query->to - LAG_BLOCKS_MAX;
    for (size_t i = 0; i < headers.count && !search.is_blocked; i++) {
        struct header header;
        struct log_list found;
        if (promise_of(headers.calls[i], query) != PROMISE_MADE) continue;
        if (!read_header(&header, headers.calls[i], err)) return false;
        if (header.number < query->from || logs_of_block(*logs, header.number).count > 0) continue;
        if (!read_receipts(&search, &found, header.number, err) ||
            (found.count > 0 && !clear_until(&search, header.number, err)))
            return false;
        /* What is left here is found when the blocks are read again. */
        if (search.is_blocked || found.count == 0) continue;
        add_logs(&search, found);
        if (search.complete < header.number) search.complete = header.number;
    }
    return true;
}
