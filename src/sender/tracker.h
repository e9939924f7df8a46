/* Holds the journal against the chain. A receipt on the head's chain closes a nonce, and a reorg
 * opens it again. Where journal and chain disagree the sender pauses. It halts only on a proven
 * foreign transaction, or after an hour. */
#pragma once

#include "chain/chains.h"
#include "chain/reader.h"
#include "sender/journal.h"

enum { FRESH_CALL_MS = 1000 }; /* So long a call may simply be on its way into a block. */

#define HALT_FOREIGN_NONCE "foreign_nonce"
#define HALT_UNEXPLAINED_NONCE "unexplained_nonce"

/* Unless SENDER_READY, the caller's error says why. */
enum sender_status { SENDER_READY, SENDER_FAILED, SENDER_PAUSED, SENDER_HALTED };

struct sent {
    struct attempt attempt;
    const char *refusal; /* What the nodes answered, unless one took it. */
};

/* The sender's work at one block. The caller fills in the first part; the rest is what happened. */
struct round {
    struct arena *arena;
    struct reader *reader;
    int64_t now_ms;
    const char *digest; /* These two go into the history. */
    const char *revision;

    struct settlement *settled;
    size_t settled_count;
    struct settlement *reorged;
    size_t reorged_count;
    struct sent *sent;
    size_t sent_count;
    struct error trouble; /* With a send, if it is more than a low price. */
};

/* What a successful call achieved, which only its sender's caller can tell. */
struct yield {
    bool had_effect;
    wei bounty;
    enum { PAID_NOT_IN_COIN, PAID_AS_LOGGED, PAID_UNSEEN } payment;
};

struct tracker_options {
    struct rpc *rpc;
    const struct chain *chain;
    struct address wallet;
    struct finality finality; /* Used only where the node has no finalized block. */
    struct yield (*read_yield)(void *context, const struct attempt *attempt,
                               const struct receipt *receipt);
    void *context;
    /* The journal takes the wallet's nonce at once, and not with its first attempt. So even a
     * backup from before that attempt shows that it is out of date. */
    bool pins_nonce;
};

/* Fill in the first two, and leave the rest zeroed. Losing that costs only requests. */
struct tracker {
    struct tracker_options options;
    struct journal *journal;

    struct hash verified_head; /* The newest receipt is on this block's chain. */
    int64_t finality_asked_block;
    int64_t followed_block;
    bool wallet_checked;
    int64_t confirmed; /* The wallet's nonces, as last seen. */
    int64_t pending;
    bool has_balance;
    wei balance;
    struct hash balance_block;
    int64_t searched_nonce; /* The last nonce whose transaction was looked for, and when. */
    int64_t searched_ms;
};

/* Asks for what tracker_follow will probably need. */
void tracker_ask_ahead(struct tracker *tracker, struct round *round);
/* Follows reorgs and receipts. An idle wallet spares the node its questions. */
enum sender_status tracker_follow(struct tracker *tracker, struct round *round, struct error *err);
/* The lowest open nonce, or the next, if chain and journal agree on it. */
enum sender_status tracker_next_nonce(struct tracker *tracker, struct round *round, int64_t *out,
                                      struct error *err);
/* Notes how far receipts are final, so that they are followed no longer. */
MUST_USE bool tracker_note_finality(struct tracker *tracker, struct round *round,
                                    struct error *err);
