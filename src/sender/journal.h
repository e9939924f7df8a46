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
    wei bounties;
    wei tip_floor; /* The least tip that a pool has asked for, and when that is forgotten. */
    int64_t tip_floor_end_ms;
};

/* Start with `struct journal journal = {.state = state};`. */
struct journal {
    struct state *state;
    bool fresh;
    struct arena arena;

    struct journal_summary summary;
    struct halt *halt;
    /* The attempts at open nonces. There are several such nonces only after a reorg; the first
     * `current_count` attempts are those at summary.nonce. */
    struct attempt *open;
    size_t open_count;
    size_t current_count;
    struct settlement *newest; /* NULL if there is none. */
    struct spend *spending;
    size_t spending_count;
};

MUST_USE bool journal_refresh(struct journal *journal, struct error *err);
void journal_close(struct journal *journal);

/* The newest attempt at the lowest open nonce, or NULL. */
const struct attempt *journal_current(const struct journal *journal);
/* Spending that counts against the daily ceiling, with the worst case of higher open nonces. */
wei journal_spent(const struct journal *journal, int64_t now_ms);

/* Changes go between these two, or into an operator's transaction. */
MUST_USE bool journal_begin(struct journal *journal, enum durability durability, struct error *err);
MUST_USE bool journal_end(struct journal *journal, bool ok, struct error *err);

MUST_USE bool journal_add_attempt(struct journal *journal, const struct attempt *attempt,
                                  struct error *err);
/* Closes the lowest open nonce. */
MUST_USE bool journal_settle(struct journal *journal, struct settlement *settlement,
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
