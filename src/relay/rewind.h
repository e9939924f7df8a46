/* Takes a relay back to an earlier block, after a reorg or at its operator's word. */
#pragma once

#include "chain/objects.h"
#include "outbox/post.h"
#include "relay/cursor.h"

struct checkpoint {
    int64_t block;
    bool has_hash;
    struct hash hash;
    int64_t last_seq; /* No post of a later block has this seq or a lower one. */
};

/* The newest checkpoint that is still on the node's chain, else the oldest without its hash.
 * The cursor's own block is known to be off the chain. */
MUST_USE bool rewind_find_fork(const struct state *state, struct rpc *rpc, struct checkpoint *out,
                               const struct cursor *cursor, struct error *err);

enum { WITHDRAWALS_LISTED_MAX = 1000 };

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

/* Inside the caller's transaction: withdraws the posts after that block, remembers their events,
 * forgets the children created since, and saves the cursor. */
MUST_USE bool rewind_to(const struct state *state, struct arena *arena, struct rewound *out,
                        struct cursor *cursor, const struct checkpoint *target, struct error *err);
