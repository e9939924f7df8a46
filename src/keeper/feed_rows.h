/* All the rows of a feed at once: its cursor, checkpoints, children and items.
 *
 * The rows of an action with `on` belong to one live keeper of the deployment at a time, so that no
 * two wallets serve one log. A keeper takes them over from one that is not running. If that
 * one's wallet has sent what its journal lacks, the store may be a backup, and the keeper halts. */
#pragma once

#include "scan/cursor.h"

/* Each commits. */
MUST_USE bool feed_rows_erase(struct state *state, const char *consumer, struct error *err);
MUST_USE bool feed_rows_keep_only(struct state *state, struct text_list consumers,
                                  struct error *err);

struct claim {
    const char *holder; /* The wallet of a running keeper that has the rows, or NULL. */
    bool has_moved;     /* This state's rows have changed. */
    bool has_halted;    /* It may have raised a halt. The claim then fails. */
};

MUST_USE bool feed_rows_claim(struct state *state, struct rpc *rpc, struct arena *arena,
                              struct claim *out, const char *consumer, struct error *err);

/* Inside a transaction: no reorg may take the cursor back to before this block. */
MUST_USE bool feed_rows_seal(const struct cursor *cursor, int64_t block, const struct hash *hash,
                             struct error *err);
