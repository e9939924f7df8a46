/* Judgements about the logs that a node gave. No I/O. */
#pragma once

#include "evm/types.h"

struct log_query {
    int64_t from;
    int64_t to;
    struct log_filter filter; /* Its addresses are sorted by address_compare. */
    bool any_address;         /* Only its topics count. */
};

struct log_list {
    struct evm_log *items;
    size_t count;
};

/* For qsort and bsearch, also over structs that begin with an address. */
int address_compare(const void *a, const void *b);
bool filter_has_address(const struct log_filter *filter, const struct address *address);
/* The filter with these addresses too, all sorted and without repeats. */
struct log_filter filter_add(struct arena *arena, struct log_filter filter,
                             const struct address *addresses, size_t count);

/* Into chain order. */
void logs_sort(struct log_list *logs);
/* Drops what the query did not ask for, and repeats; puts the rest in chain order. */
void logs_tidy(struct log_list *logs, const struct log_query *query);
void logs_append(struct arena *arena, struct log_list *logs, struct log_list more);
/* In a tidy list: whether this log is marked as removed, or shares its key with the one before. */
bool logs_is_doubtful(struct log_list logs, size_t index);
/* In a tidy list: the logs of one block. */
struct log_list logs_of_block(struct log_list logs, int64_t block);
/* In a tidy list: the block of the newest log, or -1. */
int64_t logs_last_block(struct log_list logs);
/* A copy of those that the query asks for. */
struct log_list logs_pick(struct arena *arena, struct log_list logs, const struct log_query *query);
size_t logs_count_asked(struct log_list logs, const struct log_query *query);
/* What tells a log from those with the same index: its transaction's hash, or its block's for the
 * system logs of zkSync, which belong to no transaction. */
const struct hash *log_origin(const struct evm_log *log);

/* A 63-bit hash, the same on every machine. */
int64_t fingerprint_of(struct bytes bytes);
/* For each log of a tidy list, a number that stays the same when a reorg moves its transaction:
 * a hash of transaction, address, topic and its ordinal among the logs that share these. */
int64_t *logs_fingerprints(struct arena *arena, struct log_list logs);

/* What the sizes of an endpoint's replies have shown. */
struct reply_counts {
    size_t largest;
    size_t cap; /* At which a reply was found cut short; 0 if none was. */
};

enum truncation { TRUNCATION_NONE, TRUNCATION_POSSIBLE, TRUNCATION_LIKELY };

/* Whether nodes are known to cut replies at such a count: 25, 100, 256 and their like. */
bool count_is_usual_cap(size_t count);
/* Whether a reply of `count` logs may have been cut short in silence. */
enum truncation logs_suspect(const struct reply_counts *counts, size_t count);

/* A question whose answer has more than `expected` logs only if an earlier reply was cut short. */
struct log_probe {
    int64_t from;
    int64_t to;
    size_t expected;
    int64_t block; /* Of the expected logs, if there are any. */
};

enum { LOG_PROBES_MAX = 2 };

/* The probes for a tidy, suspect reply: it may have lost either end. They cannot see into a reply
 * that lies in one block, which takes that block's receipts. */
size_t logs_plan_probes(struct log_probe out[LOG_PROBES_MAX], struct log_list logs,
                        const struct log_query *query);
