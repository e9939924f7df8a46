/* The sender's journal: the open end of it in memory, and the changes that move it on.
 *
 * Memory is only ever filled from the store. Each change leaves it stale, also a failed one, whose
 * commit may have happened; journal_refresh ends what was read before. */
#pragma once

#include "sender/budget.h"
#include "sender/entries.h"
#include "store/records.h"

enum { NONCE_UNKNOWN = -1 };

struct journal_summary {
    int64_t nonce; /* The lowest that is not closed; NONCE_UNKNOWN before the first attempt. */
    int64_t final_block; /* Receipts up to here are final. */
    int64_t paused_ms;   /* Since when the chain has disagreed with the journal, or 0. */
    int64_t receipts;
    wei gas_paid;
    wei value_paid;
    wei bounties;
    wei tip_floor; /* The least tip that a pool has asked for, and when that is forgotten. */
    int64_t tip_floor_end_ms;
};

/* Any of its attempts may be the one that is mined. It has none if a reorg has taken a foreign
 * transaction away from under the journal's later nonces. */
struct open_nonce {
    const struct attempt *attempts;
    size_t count;
};

/* Start with `struct journal journal = {.state = state};`. */
struct journal {
    struct state *state;
    bool fresh;
    struct arena arena;

    struct journal_summary summary;
    struct halt *halt;
    struct attempt *open; /* All attempts at open nonces. */
    size_t open_count;
    struct open_nonce *nonces; /* From summary.nonce on. An index into this is a "place". */
    size_t nonce_count;
    struct settlement *newest; /* NULL if there is none. */
    struct spend *spending;
    size_t spending_count;
};

MUST_USE bool journal_refresh(struct journal *journal, struct error *err);
void journal_close(struct journal *journal);

/* The newest attempt at that place, or NULL. */
const struct attempt *journal_last(const struct journal *journal, size_t place);
/* Spending that counts against the daily ceiling. */
wei journal_spent(const struct journal *journal, int64_t now_ms);
/* The most that the nonces from place `from` up to, and not including, `to` can cost. */
wei journal_reserved(const struct journal *journal, size_t from, size_t to, int64_t now_ms);

/* Changes go between these two, or into an operator's transaction. */
MUST_USE bool journal_begin(struct journal *journal, enum durability durability, struct error *err);
MUST_USE bool journal_end(struct journal *journal, bool ok, struct error *err);

MUST_USE bool journal_add_attempts(struct journal *journal, const struct attempt *attempts,
                                   size_t count, struct error *err);
/* Closes the lowest open nonces. The settlements share one `at_ms`. */
MUST_USE bool journal_settle(struct journal *journal, struct settlement *settlements, size_t count,
                             struct error *err);
/* Takes back the newest settlement, which opens its nonce again. */
MUST_USE bool journal_reopen(struct journal *journal, struct error *err);
MUST_USE bool journal_save_summary(struct journal *journal, const struct journal_summary *summary,
                                   struct error *err);

/* Moves spending that a wrong clock has dated in the future to the present; then refreshes. */
MUST_USE bool journal_correct_clock(struct journal *journal, int64_t now_ms, struct error *err);
/* Saves it in a transaction of its own, which a power cut may lose; then refreshes. */
MUST_USE bool journal_commit_summary(struct journal *journal, const struct journal_summary *summary,
                                     struct error *err);
