/* One wallet's transactions, and the only way out for them: sign, commit, send. The sender knows no
 * profile. It takes calls with their fees, and reports in each round what became of them.
 *
 * At each block, call sender_resume, sender_ask_ahead, fetch, and sender_follow. For each nonce
 * that is still open, sender_remedy says what it needs. Then submit all orders at once. A "place"
 * counts nonces from the lowest that is open, or else from the next. */
#pragma once

#include "sender/pending.h"
#include "sender/tracker.h"
#include "signer/signer.h"

enum { SENDER_PLACES_MAX = 1000 };

struct sender_options {
    struct tracker_options tracking;
    struct state *state;
    struct signer *signer;
    int64_t chain_id;
    int64_t gas_max; /* These two bound a cancel. */
    wei fee_max;
    int64_t bump_after_blocks;
};

enum order_kind { ORDER_CALL, ORDER_CANCEL, ORDER_RESEND };

/* What is to go out at one place. A cancel needs only fees, and a resend nothing more. */
struct order {
    enum order_kind kind;
    size_t place;
    struct tx_fees fees;
    struct job_ref job;
    struct evm_call call;
    int64_t gas;
    wei extra_fee;
    wei bounty;
};

struct sender;

struct sender *sender_create(const struct sender_options *options);
void sender_destroy(struct sender *sender);

/* NULL if it cannot be read. It holds until the next call on this sender. */
const struct journal *sender_journal(struct sender *sender, struct error *err);
/* For a caller that has raised a halt itself. */
void sender_forget_journal(struct sender *sender);
/* Reads the journal, and asks the node nothing. */
enum sender_status sender_resume(struct sender *sender, int64_t now_ms, struct error *err);
void sender_ask_ahead(struct sender *sender, struct round *round);
enum sender_status sender_follow(struct sender *sender, struct round *round, struct error *err);
/* Between blocks. With `recheck`, the next round also compares the wallet with the journal. */
MUST_USE bool sender_tidy(struct sender *sender, struct round *round, bool recheck,
                          struct error *err);

/* How many places are expected to be mined. A private endpoint never mines a cancel, so one that
 * it has taken frees the nonce. */
size_t sender_awaited(const struct sender *sender);
/* How many places may be open at once, of the `wanted`. Pools limit that for each account. A
 * private endpoint gets one, as a lost race there would block all later nonces. */
size_t sender_places(const struct sender *sender, size_t wanted, int64_t now_ms);
/* What nodes last answered to the attempt, unless one took it. */
const char *sender_refusal(const struct sender *sender, const struct attempt *attempt);
/* The least tip that a pool has lately asked for; 0 if none has. */
wei sender_tip_floor(const struct sender *sender, int64_t now_ms);
/* Whether the first awaited attempt, decided in this round's block, was refused for a tip that the
 * next round would raise. */
bool sender_can_meet_floor(const struct sender *sender, const struct round *round);
/* Since when the first awaited nonce is open; 0 for none. */
int64_t sender_open_since_ms(const struct sender *sender);
/* False unless it has read the balance at that block. */
bool sender_balance(const struct sender *sender, wei *out, const struct header *block);

/* For an awaited place. `cap_max` is the highest fee cap that its job's call may have now. */
struct remedy sender_remedy(const struct sender *sender, const struct round *round, size_t place,
                            enum validity validity, const struct quote *quote, wei cap_max);
/* The fees at which a call can have that place; false if none are within `cap_max`. */
MUST_USE bool sender_fees(const struct sender *sender, struct tx_fees *out, size_t place,
                          const struct quote *quote, wei cap_max);

/* Signs all, journals them in one commit, and sends them together. The orders go by rising places,
 * and new places leave no gap. SENDER_READY once they are journaled: nodes' answers are only hints.
 */
enum sender_status sender_submit(struct sender *sender, struct round *round,
                                 const struct order *orders, size_t count, struct error *err);
