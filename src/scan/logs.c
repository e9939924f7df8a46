#include "scan/logs.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

int address_compare(const void *a, const void *b) {
    return memcmp(a, b, ADDRESS_BYTES);
}

bool filter_has_address(const struct log_filter *filter, const struct address *address) {
    return filter->address_count > 0 && bsearch(address, filter->addresses, filter->address_count,
                                                sizeof *address, address_compare);
}

/* The list itself if it is sorted, as long ones are. */
static const struct address *sorted(struct arena *arena, const struct address *list, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (address_compare(&list[i - 1], &list[i]) <= 0) continue;
        struct address *copy = arena_copy(arena, list, count * sizeof *list);
        qsort(copy, count, sizeof *copy, address_compare);
        return copy;
    }
    return list;
}

struct log_filter filter_add(struct arena *arena, struct log_filter filter,
                             const struct address *addresses, size_t count) {
    size_t own_count = filter.address_count, kept = 0;
    const struct address *own = sorted(arena, filter.addresses, own_count);
    const struct address *more = sorted(arena, addresses, count);
    struct address *all = ARENA_NEW(arena, struct address, own_count + count);
    for (size_t i = 0, j = 0; i < own_count || j < count;) {
        bool is_own = j == count || (i < own_count && address_compare(&own[i], &more[j]) < 0);
        const struct address *next = is_own ? &own[i++] : &more[j++];
        if (kept == 0 || !address_equal(&all[kept - 1], next)) all[kept++] = *next;
    }
    return (struct log_filter){all, kept, filter.topics, filter.topic_count};
}

static bool was_asked_for(const struct evm_log *log, const struct log_query *query) {
    if (log->block_number < query->from || log->block_number > query->to || log->topic_count == 0)
        return false;
    for (size_t i = 0; i < query->filter.topic_count; i++)
        if (hash_equal(&log->topics[0], &query->filter.topics[i]))
            return query->any_address || filter_has_address(&query->filter, &log->address);
    return false;
}

static int order(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

/* Some nodes count log indexes within a transaction, so that comes first. */
static int log_compare(const void *left, const void *right) {
    const struct evm_log *a = left, *b = right;
    int result = order(a->block_number, b->block_number);
    if (result == 0) result = order(a->tx_index, b->tx_index);
    if (result == 0) result = order(a->log_index, b->log_index);
    return result == 0 ? memcmp(&a->tx_hash, &b->tx_hash, sizeof a->tx_hash) : result;
}

static bool is_repeat(const struct evm_log *a, const struct evm_log *b) {
    return log_compare(a, b) == 0 && a->removed == b->removed &&
           hash_equal(&a->block_hash, &b->block_hash) && address_equal(&a->address, &b->address) &&
           a->topic_count == b->topic_count &&
           memcmp(a->topics, b->topics, a->topic_count * sizeof *a->topics) == 0 &&
           bytes_equal(a->data, b->data);
}

void logs_sort(struct log_list *logs) {
    if (logs->count > 1) qsort(logs->items, logs->count, sizeof *logs->items, log_compare);
}

void logs_tidy(struct log_list *logs, const struct log_query *query) {
    struct evm_log *items = logs->items;
    size_t kept = 0;
    bool ascending = true;
    for (size_t i = 0; i < logs->count; i++) {
        if (!was_asked_for(&items[i], query)) continue;
        ascending = ascending && (kept == 0 || log_compare(&items[kept - 1], &items[i]) < 0);
        if (kept != i) items[kept] = items[i];
        kept++;
    }
    logs->count = kept;
    if (ascending) return;
    logs_sort(logs);
    logs->count = 1;
    for (size_t i = 1; i < kept; i++)
        if (!is_repeat(&items[logs->count - 1], &items[i])) items[logs->count++] = items[i];
}

void logs_append(struct arena *arena, struct log_list *logs, struct log_list more) {
    if (logs->count == 0)
        *logs = more;
    else if (more.count > 0) {
        struct evm_log *all = arena_alloc(arena, (logs->count + more.count) * sizeof *all);
        memcpy(all, logs->items, logs->count * sizeof *all);
        memcpy(all + logs->count, more.items, more.count * sizeof *all);
        *logs = (struct log_list){all, logs->count + more.count};
    }
}

bool logs_is_doubtful(struct log_list logs, size_t index) {
    const struct evm_log *log = &logs.items[index];
    return log->removed || (index > 0 && log_compare(log - 1, log) == 0);
}

struct log_list logs_of_block(struct log_list logs, int64_t block) {
    size_t start = 0, count = 0;
    while (start < logs.count && logs.items[start].block_number < block) start++;
    while (start + count < logs.count && logs.items[start + count].block_number == block) count++;
    return (struct log_list){count ? logs.items + start : NULL, count};
}

int64_t logs_last_block(struct log_list logs) {
    return logs.count ? logs.items[logs.count - 1].block_number : -1;
}

struct log_list logs_pick(struct arena *arena, struct log_list logs,
                          const struct log_query *query) {
    struct log_list picked = {0};
    for (size_t i = 0; i < logs.count; i++)
        if (was_asked_for(&logs.items[i], query))
            *ARENA_PUSH(arena, picked.items, picked.count) = logs.items[i];
    return picked;
}

size_t logs_count_asked(struct log_list logs, const struct log_query *query) {
    size_t count = 0;
    for (size_t i = 0; i < logs.count; i++) count += was_asked_for(&logs.items[i], query);
    return count;
}

const struct hash *log_origin(const struct evm_log *log) {
    return hash_is_zero(&log->tx_hash) ? &log->block_hash : &log->tx_hash;
}

static uint32_t ordinal_of(struct log_list logs, const uint32_t *ordinals, size_t index) {
    const struct evm_log *log = &logs.items[index];
    const struct hash *origin = log_origin(log);
    /* Transactions may stand between a block's system logs. */
    bool is_system = origin == &log->block_hash;
    for (size_t i = index;
         i-- > 0 &&
         hash_equal(is_system ? &logs.items[i].block_hash : &logs.items[i].tx_hash, origin);)
        if (hash_equal(log_origin(&logs.items[i]), origin) &&
            address_equal(&logs.items[i].address, &log->address) &&
            hash_equal(&logs.items[i].topics[0], &log->topics[0]))
            return ordinals[i] + 1;
    return 0;
}

int64_t fingerprint_of(struct bytes bytes) {
    static const uint8_t KEY[crypto_shorthash_KEYBYTES] = {0};
    uint64_t digest;
    crypto_shorthash((uint8_t *)&digest, bytes.data, bytes.size, KEY);
    return (int64_t)(le64toh(digest) >> 1);
}

int64_t *logs_fingerprints(struct arena *arena, struct log_list logs) {
    uint32_t *ordinals = ARENA_NEW(arena, uint32_t, logs.count);
    int64_t *fingerprints = ARENA_NEW(arena, int64_t, logs.count);
    for (size_t i = 0; i < logs.count; i++) {
        const struct evm_log *log = &logs.items[i];
        ordinals[i] = ordinal_of(logs, ordinals, i);
        struct {
            struct hash tx_hash, topic;
            struct address address;
            uint32_t ordinal;
        } event = {log->tx_hash, log->topics[0], log->address, htole32(ordinals[i])};
        /* A system log goes by its block's number, which a reorg leaves as it is. */
        uint64_t block = htole64((uint64_t)log->block_number);
        if (hash_is_zero(&log->tx_hash)) memcpy(event.tx_hash.bytes, &block, sizeof block);
        fingerprints[i] = fingerprint_of((struct bytes){(const uint8_t *)&event, sizeof event});
    }
    return fingerprints;
}

bool count_is_usual_cap(size_t count) {
    return count % 25 == 0 || count % 128 == 0;
}

static bool count_is_round(size_t count) {
    return count >= 10 && (count % 10 == 0 || count % 25 == 0 || !(count & (count - 1)));
}

enum truncation logs_suspect(const struct reply_counts *counts, size_t count) {
    if (count == 0) return TRUNCATION_NONE;
    if (count == counts->cap) return TRUNCATION_LIKELY;
    /* No cap lies below a reply that got through, unless several backends share the address. Their
     * caps are taken to be round numbers. */
    return count >= counts->largest || count_is_round(count) ? TRUNCATION_POSSIBLE
                                                             : TRUNCATION_NONE;
}

size_t logs_plan_probes(struct log_probe out[LOG_PROBES_MAX], struct log_list logs,
                        const struct log_query *query) {
    if (logs.count == 0) return 0;
    int64_t first = logs.items[0].block_number, last = logs.items[logs.count - 1].block_number;
    if (first < last) {
        out[0] = (struct log_probe){last, query->to, logs_of_block(logs, last).count, last};
        out[1] = (struct log_probe){query->from, first, logs_of_block(logs, first).count, first};
        return 2;
    }
    size_t count = 0;
    if (last < query->to) out[count++] = (struct log_probe){last + 1, query->to, .expected = 0};
    if (query->from < first)
        out[count++] = (struct log_probe){query->from, first - 1, .expected = 0};
    return count;
}
