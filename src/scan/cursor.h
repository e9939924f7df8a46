/* What a scan keeps in the store: how far it has read, the checkpoints that a reorg is traced back
 * to, and the children that it follows. Each consumer of a state has these for itself. Writers run
 * inside the caller's transaction. */
#pragma once

#include "scan/children.h"
#include "store/state.h"

/* A reorg is traced back over at least this many blocks. */
enum { REORG_DEPTH_BLOCKS = 4096 };

/* Picks a cursor's rows, also in a consumer's own tables. */
#define OF_CURSOR " WHERE state_id = $1 AND consumer = $2"
#define CURSOR_KEY(cursor) sql_integer((cursor)->state->id), sql_text((cursor)->consumer)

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

MUST_USE bool cursor_add_child(const struct cursor *cursor, struct arena *arena,
                               const struct followed *item, struct error *err);
MUST_USE bool cursor_load_children(const struct cursor *cursor, struct arena *arena,
                                   struct children *out, struct error *err);

enum cursor_check { CURSOR_UNCHECKED, CURSOR_ON_CHAIN, CURSOR_REPLACED };

/* *found is the hash that the node has at the cursor's height. A head at or just after the cursor
 * costs no call. */
enum cursor_check reorg_check(const struct cursor *cursor, struct rpc *rpc, struct hash *found,
                              const struct header *head, struct error *err);

/* For a cursor that is off the chain: the newest checkpoint that is still on it, else the oldest
 * without its hash. */
MUST_USE bool reorg_find_fork(const struct cursor *cursor, struct rpc *rpc, struct checkpoint *out,
                              struct error *err);

enum reorg_kind { REORG_ORDINARY, REORG_OF_FINALIZED_BLOCK, REORG_TOO_DEEP };

enum reorg_kind reorg_judge(const struct cursor *cursor, const struct checkpoint *fork,
                            int64_t deploy_block);
