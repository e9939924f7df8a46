/* What a relay stores beside its scan's cursor: posts, undecodable logs and a summary. Writers run
 * inside the caller's transaction, and save the summary that they change. */
#pragma once

#include "base/map.h"
#include "relay/decode.h"

#define RELAY_CONSUMER "posts"

enum { UNDECODABLE_ROWS_MAX = 1000, WITHDRAWALS_LISTED_MAX = 1000 };

/* It exists whenever the cursor does, and carries the totals so that nothing needs to count them.
 */
struct relay_summary {
    const char *deployment;
    int64_t head; /* The newest block that counted as final. */
    int64_t head_moved_ms;
    int64_t last_seq;
    int64_t post_count; /* Without those withdrawn. */
    int64_t withdrawn_count;
    int64_t undecodable_count;
    const char *revision; /* With `modules`: the identity that the cursor's block was read under. */
    const char *modules;
    int64_t changed_block; /* Where another identity was first seen since; else 0. */
};

MUST_USE bool relay_summary_load(const struct state *state, struct arena *arena,
                                 struct relay_summary *out, struct error *err);
MUST_USE bool relay_summary_save(const struct state *state, const struct relay_summary *summary,
                                 struct error *err);
/* Orphans are events whose posts were withdrawn. Any later block may bring them back. */
MUST_USE bool relay_load_orphans(const struct state *state, struct arena *arena, struct map *out,
                                 struct error *err);
/* Numbers and stores the posts of these ranges, and their undecodable logs. */
MUST_USE bool relay_add_posts(const struct state *state, struct relay_summary *summary,
                              const struct map *orphans, struct range *const *ranges, size_t count,
                              int64_t now_ms, struct error *err);

struct withdrawal {
    struct post post;
    bool was_sent; /* To any destination, or possibly so. */
};

struct rewound {
    int64_t block;
    int64_t withdrawn_count;
    struct withdrawal *withdrawals; /* The oldest. */
    size_t listed_count;
};

/* Withdraws the posts after that block, and remembers their events as orphans. */
MUST_USE bool relay_withdraw_posts(const struct state *state, struct arena *arena,
                                   struct rewound *out, struct relay_summary *summary,
                                   int64_t block, struct error *err);
/* The newest log that could not be decoded, as "<key>: <reason>"; NULL if there is none. */
MUST_USE bool relay_last_undecodable(const struct state *state, struct arena *arena,
                                     const char **out, struct error *err);
