/* What a scan keeps in the store: how far it has read, the checkpoints that a reorg is traced back
 * to, and the children that it follows. Each consumer of a state has these for itself. Writers run
 * inside the caller's transaction. */
#pragma once

#include "scan/children.h"
#include "store/state.h"

/* A reorg is traced back over at least this many blocks. */
enum { REORG_DEPTH_BLOCKS = 4096 };

struct cursor {
    const struct state *state;
    const char *consumer;
    bool exists;
    int64_t start_block; /* The first block whose logs the consumer wants. */
    int64_t block;
    bool has_hash; /* False before the first range, and after an operator's rewind. */
    struct hash hash;
    int64_t settled_block;  /* Later blocks gave no log so far, and are read again: lookback.h. */
    int64_t topics_digest;  /* Of the kinds of events that they were read for; 0 if unknown. */
    int64_t final_block;    /* The newest block that was finalized when it was read, or -1. */
    int64_t children_block; /* Children are known up to here. */
};

struct checkpoint {
    int64_t block;
    bool has_hash;
    struct hash hash;
};

MUST_USE bool cursor_load(const struct state *state, struct cursor *out, const char *consumer,
                          struct error *err);
/* Also makes its block a checkpoint, and drops those that have grown too old. */
MUST_USE bool cursor_save(const struct cursor *cursor, struct arena *arena, struct error *err);
/* Goes back to the target, forgets what was found after it, and saves the cursor. */
MUST_USE bool cursor_rewind(struct cursor *cursor, struct arena *arena,
                            const struct checkpoint *target, struct error *err);

MUST_USE bool cursor_add_checkpoint(const struct cursor *cursor, struct arena *arena, int64_t block,
                                    const struct hash *hash, struct error *err);
/* Those before the cursor's block, oldest first. */
MUST_USE bool cursor_load_checkpoints(const struct cursor *cursor, struct arena *arena,
                                      struct checkpoint **out, size_t *count, struct error *err);

MUST_USE bool cursor_add_child(const struct cursor *cursor, struct arena *arena,
                               const struct followed *item, struct error *err);
MUST_USE bool cursor_load_children(const struct cursor *cursor, struct arena *arena,
                                   struct children *out, struct error *err);
