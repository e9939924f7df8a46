/* The items of one feed, in memory and in the store. Recent changes are stored with what they
 * replaced, so that a reorg can undo them. Writers run inside the caller's transaction, and after
 * one has failed the items must be loaded again. */
#pragma once

#include "base/map.h"
#include "profile/feed.h"
#include "scan/cursor.h"

enum { MEMBERS_MAX = 100000, MEMBERS_BYTES_MAX = 64 << 20 };

struct member {
    const char *key;
    const char *cells;    /* NULL while there is no such item. */
    int64_t block;        /* In which it was added. */
    const void *unpacked; /* The caller's, in the arena; NULL after each change. */
    bool is_unsaved;
    size_t room;         /* How many bytes at `cells` a change may overwrite. */
    size_t guess_number; /* Of its last row in `before_guesses`, from 1; or 0. */
    int64_t undo_block;  /* The last block for which it has stored what undoes it. */
    /* For a log: */
    int64_t mined_block; /* Of its call; 0 if none is known. */
    bool is_dismissed;
};

/* Zeroed, it is empty. */
struct members {
    const struct cursor *cursor;
    struct arena arena;
    struct arena scratch; /* For one change. */
    struct map by_key;
    struct member **items; /* The oldest first. */
    size_t count;
    size_t live_count; /* Those that have cells, and their size. */
    size_t live_bytes;
    struct member **unsaved;
    size_t unsaved_count;
    struct member *before_guesses;
    size_t guess_count;
};

MUST_USE bool members_load(struct members *members, const struct cursor *cursor, struct error *err);
void members_free(struct members *members);
/* Frees what has been replaced or taken back, once that outweighs the rest. It may move every
 * member, and needs the guesses taken back. */
void members_compact(struct members *members);

/* Applies notes in memory alone, until members_unguess. No writer may run in between. */
void members_guess(struct members *members, const struct feed_notes *notes);
void members_unguess(struct members *members);

struct members_mark {
    size_t count;
    size_t guess_count;
};

/* Takes back the guesses since the mark, and leaves no trace of them. */
void members_return(struct members *members, struct members_mark mark);

/* members_save completes these two. */
MUST_USE bool members_apply(struct members *members, const struct feed_notes *notes,
                            bool is_undoable, struct error *err);
void members_remove(struct members *members, struct member *member);
/* It also compacts. */
MUST_USE bool members_save(struct members *members, struct error *err);

/* Undoes what came after the block, in the store alone. */
MUST_USE bool members_rewind(const struct cursor *cursor, int64_t block, struct error *err);
