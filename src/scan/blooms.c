#include "scan/blooms.h"

#include "scan/lookback.h"
#include "scan/receipts.h"

enum { HEADERS_AT_ONCE = 32, BLOOM_BYTES = 256 };

enum promise { PROMISE_NONE, PROMISE_MADE, PROMISE_UNKNOWN };

struct search {
    struct fetch *fetch;
    const struct log_query *query;
    struct log_list *logs;
    int64_t complete; /* No log is missing up to this block. */
    bool is_blocked;  /* The block after it cannot be cleared. */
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

/* False if the block has no log of this filter. */
static bool bloom_may_hold(const uint8_t bloom[BLOOM_BYTES], const struct log_filter *filter) {
    bool has_topic = false;
    for (size_t i = 0; i < filter->topic_count && !has_topic; i++)
        has_topic = bloom_has(bloom, BYTES_OF(filter->topics[i].bytes));
    for (size_t i = 0; i < filter->address_count && has_topic; i++)
        if (bloom_has(bloom, BYTES_OF(filter->addresses[i].bytes))) return true;
    return false;
}

static bool read_bloom(uint8_t out[BLOOM_BYTES], const struct rpc_call *header) {
    return hex_parse_exact(out, BLOOM_BYTES, json_text(header->result, "logsBloom"));
}

bool blooms_tell(const struct rpc_call *header) {
    uint8_t bloom[BLOOM_BYTES];
    return read_bloom(bloom, header) && bloom_is_sparse(bloom);
}

static enum promise promise_of(const struct rpc_call *header, const struct log_filter *filter) {
    uint8_t bloom[BLOOM_BYTES];
    if (header_is_null_round(header)) return PROMISE_NONE;
    if (!read_bloom(bloom, header)) return PROMISE_UNKNOWN;
    if (!bloom_may_hold(bloom, filter)) return PROMISE_NONE;
    return bloom_is_sparse(bloom) ? PROMISE_MADE : PROMISE_UNKNOWN;
}

static bool read_receipts(struct search *search, struct log_list *out, int64_t block,
                          struct error *err) {
    bool unsupported;
    if (receipts_fetch_logs(search->fetch, out, &unsupported, &search->query->filter, block, err))
        return true;
    search->is_blocked = true;
    return unsupported;
}

static void add_logs(struct search *search, struct log_list found) {
    logs_append(search->fetch->arena, search->logs, found);
    logs_tidy(search->logs, search->query);
}

static bool clear_next(struct search *search, const struct rpc_call *header, struct error *err) {
    enum promise promise = promise_of(header, &search->query->filter);
    struct log_list found = {0};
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
        struct rpc_call headers[HEADERS_AT_ONCE], *calls[HEADERS_AT_ONCE];
        size_t count = 0;
        arena_reset(&arena);
        for (int64_t next = search->complete + 1; next < block && count < HEADERS_AT_ONCE;
             count++) {
            headers[count] = header_call(&arena, next++);
            calls[count] = &headers[count];
        }
        ok = rpc_batch(search->fetch->rpc, &arena, calls, count, err);
        for (size_t i = 0; ok && !search->is_blocked && i < count; i++)
            ok = clear_next(search, calls[i], err);
    }
    arena_free(&arena);
    return ok;
}

bool blooms_recover(struct fetch *fetch, struct log_list *logs, struct batch headers,
                    const struct log_query *query, struct error *err) {
    struct search search = {fetch, query, logs, .complete = logs_last_block(*logs)};
    if (search.complete < query->from - 1) search.complete = query->from - 1;
    if (search.complete < query->to - LAG_BLOCKS_MAX) search.complete = query->to - LAG_BLOCKS_MAX;
    for (size_t i = 0; i < headers.count && !search.is_blocked; i++) {
        struct header header;
        struct log_list found;
        if (promise_of(headers.calls[i], &query->filter) != PROMISE_MADE) continue;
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
