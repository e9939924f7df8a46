/* How far a relay has read, and its totals: the state's row of relay_cursor. */
#pragma once

#include "evm/types.h"
#include "store/state.h"

struct cursor {
    bool exists;
    const char *deployment;
    int64_t start_block; /* The first block that is announced. */
    int64_t block;
    bool has_hash; /* False before the first range, and after an operator's rewind. */
    struct hash hash;
    int64_t
        settled_block;   /* Later blocks gave no log so far, and are read again: see lookback.h. */
    int64_t sought;      /* A hash of the kinds of events that they were read for; 0 if unknown. */
    int64_t final_block; /* The newest block that was finalized when it was read; -1 for none. */
    int64_t children_block; /* Children are known up to here. */
    int64_t head;           /* The newest block that counted as final. */
    int64_t head_moved_ms;
    int64_t last_seq;
    int64_t post_count; /* Without those withdrawn. */
    int64_t withdrawn_count;
    int64_t undecodable_count;
    const char *revision; /* With `modules`: the identity that the cursor's block was read under. */
    const char *modules;
    int64_t changed_block; /* Where another identity was first seen since; else 0. */
};

MUST_USE bool cursor_load(const struct state *state, struct arena *arena, struct cursor *out,
                          struct error *err);
/* Inside the caller's transaction. */
MUST_USE bool cursor_save(const struct state *state, struct arena *arena,
                          const struct cursor *cursor, struct error *err);
