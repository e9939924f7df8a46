/* One wallet's transactions, and the only way out for them: sign, commit, send. The sender knows no
 * profile. It takes calls with their fees, and reports in each round what became of them.
 *
 * At each block, call sender_resume, sender_ask_ahead, fetch, and sender_follow. If an attempt is
 * still open, sender_remedy says what it needs. Then send or cancel. */
#pragma once

#include "sender/pending.h"
#include "sender/tracker.h"
#include "signer/signer.h"

struct sender_options {
    struct tracker_options tracking;
    struct state *state;
    struct signer *signer;
    int64_t chain_id;
    int64_t gas_max; /* These two bound a cancel. */
    wei fee_max;
    int64_t bump_after_blocks;
};

/* A call that is ready to be signed. */
struct order {
    struct job_ref job;
    struct evm_call call;
    int64_t gas;
    struct tx_fees fees;
    wei extra_fee;
    wei bounty;
};

struct sender;

struct sender *sender_create(const struct sender_options *options);
void sender_destroy(struct sender *sender);

/* NULL if it cannot be read. It holds until the next call on this sender. */
const struct journal *sender_journal(struct sender *sender, struct error *err);
/* Reads the journal, and asks the node nothing. */
enum sender_status sender_resume(struct sender *sender, int64_t now_ms, struct error *err);
void sender_ask_ahead(struct sender *sender, struct round *round);
enum sender_status sender_follow(struct sender *sender, struct round *round, struct error *err);
/* Between blocks. With `recheck`, the next round also compares the wallet with the journal. */
MUST_USE bool sender_tidy(struct sender *sender, struct round *round, bool recheck,
                          struct error *err);

/* The attempt that holds the next nonce and is expected to be mined, or NULL. A private endpoint
 * never mines a cancel, so one that it has taken frees the nonce. */
const struct attempt *sender_awaited(const struct sender *sender);
/* What nodes last answered to that attempt, unless one took it. */
const char *sender_refusal(const struct sender *sender);
/* A reorg can take a foreign transaction away from under the journal's later nonces. Only a cancel
 * may fill that gap, as a new call could repeat one of theirs. */
bool sender_has_gap(const struct sender *sender);
/* The least tip that a pool has lately asked for; 0 if none has. */
wei sender_tip_floor(const struct sender *sender, int64_t now_ms);
/* Whether the awaited attempt, decided in this round's block, was refused for a tip that the next
 * round would raise. */
bool sender_can_meet_floor(const struct sender *sender, const struct round *round);
/* How many nonces are expected to be mined, and since when the first; 0 for none. */
int64_t sender_open_nonces(const struct sender *sender, int64_t *since_ms);
/* As last seen; false if it has not been. */
bool sender_balance(const struct sender *sender, wei *out);

/* For the awaited attempt. `cap_max` is the highest fee cap that its job's call may have now. */
struct remedy sender_remedy(const struct sender *sender, const struct round *round,
                            enum validity validity, const struct quote *quote, wei cap_max);
/* The fees at which a call can have the next nonce; false if none are within `cap_max`. */
MUST_USE bool sender_fees(const struct sender *sender, struct tx_fees *out,
                          const struct quote *quote, wei cap_max);

/* Each is SENDER_READY once the attempt is journaled. What nodes answer is only a hint. */
enum sender_status sender_send(struct sender *sender, struct round *round,
                               const struct order *order, struct error *err);
enum sender_status sender_cancel(struct sender *sender, struct round *round, struct tx_fees fees,
                                 struct error *err);
enum sender_status sender_resend(struct sender *sender, struct round *round, struct error *err);
