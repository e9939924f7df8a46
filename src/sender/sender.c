#include "sender/sender.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chain/classify.h"
#include "deployment/halt.h"

enum {
    STATED_FLOOR_KEPT_MS = MS_PER_DAY,
    GUESSED_FLOOR_KEPT_MS = MS_PER_HOUR,
};

struct sender {
    struct sender_options options;
    struct journal journal;
    struct tracker tracker;
    struct hash sent; /* The last attempt sent, and the answers to it: */
    enum broadcast_state delivery;
    char refusal[ERROR_MESSAGE_BYTES_MAX];
};

static void forget_answers(struct sender *sender) {
    sender->tracker = (struct tracker){sender->options.tracking, .journal = &sender->journal};
    sender->sent = (struct hash){0};
}

struct sender *sender_create(const struct sender_options *options) {
    struct sender *sender = malloc(sizeof *sender);
    INVARIANT(sender);
    *sender = (struct sender){.options = *options, .journal = {.state = options->state}};
    forget_answers(sender);
    return sender;
}

void sender_destroy(struct sender *sender) {
    journal_close(&sender->journal);
    free(sender);
}

const struct journal *sender_journal(struct sender *sender, struct error *err) {
    return journal_refresh(&sender->journal, err) ? &sender->journal : NULL;
}

enum sender_status sender_resume(struct sender *sender, int64_t now_ms, struct error *err) {
    struct journal *journal = &sender->journal;
    if (journal->halt) { /* Only now may an operator change the journal. */
        journal->fresh = false;
        forget_answers(sender);
    }
    if (!journal_refresh(journal, err)) return SENDER_FAILED;
    if (!journal->halt)
        return journal_correct_clock(journal, now_ms, err) ? SENDER_READY : SENDER_FAILED;
    halt_describe(journal->halt, err);
    return SENDER_HALTED;
}

void sender_ask_ahead(struct sender *sender, struct round *round) {
    tracker_ask_ahead(&sender->tracker, round);
}

enum sender_status sender_follow(struct sender *sender, struct round *round, struct error *err) {
    return tracker_follow(&sender->tracker, round, err);
}

bool sender_tidy(struct sender *sender, struct round *round, bool recheck, struct error *err) {
    if (recheck) sender->tracker.wallet_checked = false;
    return journal_refresh(&sender->journal, err) &&
           tracker_note_finality(&sender->tracker, round, err);
}

static bool sends_privately(const struct sender *sender) {
    return rpc_sends_privately(sender->options.tracking.rpc);
}

static enum broadcast_state delivery_of(const struct sender *sender,
                                        const struct attempt *attempt) {
    return hash_equal(&sender->sent, &attempt->hash) ? sender->delivery : DELIVERY_UNKNOWN;
}

const struct attempt *sender_awaited(const struct sender *sender) {
    const struct attempt *last = journal_current(&sender->journal);
    bool is_withdrawn = last && last->kind == ATTEMPT_CANCEL && sends_privately(sender) &&
                        delivery_of(sender, last) != DELIVERY_UNKNOWN;
    return is_withdrawn ? NULL : last;
}

const char *sender_refusal(const struct sender *sender) {
    const struct attempt *last = journal_current(&sender->journal);
    return last && hash_equal(&sender->sent, &last->hash) && *sender->refusal ? sender->refusal
                                                                              : NULL;
}

bool sender_has_gap(const struct sender *sender) {
    return sender->journal.open_count && !sender->journal.current_count && !sends_privately(sender);
}

wei sender_tip_floor(const struct sender *sender, int64_t now_ms) {
    const struct journal_summary *summary = &sender->journal.summary;
    int64_t left_ms = summary->tip_floor_end_ms - now_ms;
    return left_ms > 0 && left_ms <= STATED_FLOOR_KEPT_MS ? summary->tip_floor : 0;
}

bool sender_can_meet_floor(const struct sender *sender, const struct round *round) {
    const struct attempt *awaited = sender_awaited(sender);
    return awaited && round->sent_count && delivery_of(sender, awaited) == DELIVERY_UNDERPRICED &&
           awaited->tx.fees.tip < sender_tip_floor(sender, round->now_ms);
}

int64_t sender_open_nonces(const struct sender *sender, int64_t *since_ms) {
    const struct journal *journal = &sender->journal;
    *since_ms = 0;
    if (!sender_awaited(sender) && !sender_has_gap(sender)) return 0;
    const struct attempt *first = journal->open, *last = &journal->open[journal->open_count - 1];
    /* A private nonce passes from job to job, and only the last of them waits. */
    *since_ms = sends_privately(sender) ? last->at_ms : first->at_ms;
    return last->tx.nonce - first->tx.nonce + 1;
}

bool sender_balance(const struct sender *sender, wei *out) {
    *out = sender->tracker.balance;
    return sender->tracker.has_balance;
}

struct remedy sender_remedy(const struct sender *sender, const struct round *round,
                            enum validity validity, const struct quote *quote, wei cap_max) {
    const struct journal *journal = &sender->journal;
    const struct attempt *last = journal_current(journal), *first = last;
    while (first > journal->open && strcmp(first[-1].job.id, last->job.id) == 0) first--;
    return pending_remedy(&(struct pending_facts){
        .last = last,
        .first_block = first->block,
        .block = reader_block(round->reader)->number,
        .delivery = delivery_of(sender, last),
        .sent_privately = sends_privately(sender),
        .later_nonces_open = journal->open_count > journal->current_count,
        .validity = validity,
        .quote = *quote,
        .tip_floor = sender_tip_floor(sender, round->now_ms),
        .cap_max = cap_max,
        .fee_max = sender->options.fee_max,
        .bump_after_blocks = sender->options.bump_after_blocks,
    });
}

bool sender_fees(const struct sender *sender, struct tx_fees *out, const struct quote *quote,
                 wei cap_max) {
    const struct attempt *awaited = sender_awaited(sender);
    *out = fees_clamp(quote->fees, cap_max);
    return !awaited || sends_privately(sender) ||
           fees_outbid(out, awaited->tx.fees, quote, cap_max);
}

/* Where a pool names no minimum, twice the tip is tried. */
static bool learn_tip_floor(struct sender *sender, const struct round *round, wei refused_tip,
                            const struct rpc_call *reply, struct error *err) {
    wei stated;
    if (!classify_is_tip_floor(&stated, reply) ||
        sender_tip_floor(sender, round->now_ms) > refused_tip)
        return true;
    struct journal_summary summary = sender->journal.summary;
    bool is_stated = stated > refused_tip;
    summary.tip_floor = is_stated ? stated : wei_max(2 * refused_tip, 1);
    summary.tip_floor_end_ms =
        round->now_ms + (is_stated ? STATED_FLOOR_KEPT_MS : GUESSED_FLOOR_KEPT_MS);
    return journal_commit_summary(&sender->journal, &summary, err);
}

static enum broadcast_state delivery_after(enum broadcast_state before, enum rpc_status status) {
    if (before == DELIVERY_TAKEN || status == RPC_OK || status == RPC_KNOWN) return DELIVERY_TAKEN;
    if (status == RPC_UNDERPRICED) return DELIVERY_UNDERPRICED;
    /* The statuses from RPC_KNOWN on are a pool's own answers. */
    return status > RPC_KNOWN ? DELIVERY_REFUSED : before;
}

static void broadcast(struct sender *sender, struct round *round, const struct attempt *attempt,
                      struct rpc_call *reply) {
    enum broadcast_state before = delivery_of(sender, attempt);
    *reply = rpc_broadcast(sender->options.tracking.rpc, round->arena, attempt->raw);
    sender->sent = attempt->hash;
    sender->delivery = delivery_after(before, reply->status);
    /* The next round finds the receipt behind a low nonce. After a restart, a private endpoint
     * may refuse a cancel that it has had before. */
    bool is_repeated_withdrawal = attempt->at_ms != round->now_ms && sends_privately(sender) &&
                                  attempt->kind == ATTEMPT_CANCEL && reply->status > RPC_KNOWN;
    bool is_fine = is_repeated_withdrawal || reply->status == RPC_OK ||
                   reply->status == RPC_KNOWN || reply->status == RPC_NONCE_LOW ||
                   (reply->status == RPC_UNDERPRICED && before == DELIVERY_TAKEN);
    snprintf(sender->refusal, sizeof sender->refusal, "%s", is_fine ? "" : reply->message);
    if (is_fine) return;
    const char *hash = hash_text(round->arena, &attempt->hash);
    if (reply->status != RPC_UNDERPRICED)
        error_set(&round->trouble, ERROR_FAULT,
                  "no node confirmed that it has %s (%s); it is journaled and will be sent again",
                  hash, reply->message);
    else if (before == DELIVERY_UNDERPRICED)
        error_set(&round->trouble, ERROR_FAULT,
                  "the node still refuses %s as underpriced (%s); its fees rise once a block, as "
                  "far as the limits allow. If this lasts, raise those or try another RPC_URL",
                  hash, reply->message);
}

static enum sender_status after_send(struct sender *sender, const struct round *round, wei tip,
                                     const struct rpc_call *reply, struct error *err) {
    bool ok =
        journal_refresh(&sender->journal, err) && (sender->delivery != DELIVERY_UNDERPRICED ||
                                                   learn_tip_floor(sender, round, tip, reply, err));
    return ok ? SENDER_READY : SENDER_FAILED;
}

enum sender_status sender_resend(struct sender *sender, struct round *round, struct error *err) {
    const struct attempt *last = journal_current(&sender->journal);
    struct rpc_call reply;
    broadcast(sender, round, last, &reply);
    return after_send(sender, round, last->tx.fees.tip, &reply, err);
}

static bool commit(struct journal *journal, const struct attempt *attempt, struct error *err) {
    bool ok = journal_begin(journal, COMMIT_DURABLE, err) &&
              journal_end(journal, journal_add_attempt(journal, attempt, err), err);
    return ok || failure_in(err, "%s", "nothing was sent, as the journal cannot be written");
}

static enum sender_status sign_commit_send(struct sender *sender, struct round *round,
                                           struct attempt *attempt, struct error *err) {
    const struct header *head = reader_block(round->reader);
    struct tx *tx = &attempt->tx;
    enum sender_status status = tracker_next_nonce(&sender->tracker, round, &tx->nonce, err);
    if (status != SENDER_READY) return status;
    const struct attempt *last = journal_current(&sender->journal);
    attempt->ordinal = last ? last->ordinal + 1 : 0;
    attempt->block = head->number;
    attempt->at_ms = round->now_ms;
    tx->legacy = !head->has_base_fee;
    tx->chain_id = sender->options.chain_id;
    /* A private endpoint ignores bytes that it has seen, so each call must differ. */
    if (sends_privately(sender) && attempt->kind == ATTEMPT_CALL)
        tx->gas -= attempt->ordinal % ATTEMPT_GAS_VARIANTS;
    if (!signer_sign(sender->options.signer, round->arena, &attempt->raw, tx, err))
        return SENDER_FAILED;
    attempt->hash = keccak256(attempt->raw);

    struct rpc_call reply;
    if (!commit(&sender->journal, attempt, err)) return SENDER_FAILED;
    broadcast(sender, round, attempt, &reply);
    *ARENA_PUSH(round->arena, round->sent, round->sent_count) =
        (struct sent){*attempt, *sender->refusal ? reply.message : NULL};
    return after_send(sender, round, tx->fees.tip, &reply, err);
}

enum sender_status sender_send(struct sender *sender, struct round *round,
                               const struct order *order, struct error *err) {
    struct attempt attempt = {.kind = ATTEMPT_CALL,
                              .job = order->job,
                              .tx = {.gas = order->gas, .fees = order->fees, .call = order->call},
                              .extra_fee = order->extra_fee,
                              .bounty = order->bounty};
    return sign_commit_send(sender, round, &attempt, err);
}

enum sender_status sender_cancel(struct sender *sender, struct round *round, struct tx_fees fees,
                                 struct error *err) {
    const struct address *wallet = &sender->options.tracking.wallet;
    const struct attempt *last = journal_current(&sender->journal);
    if (!last) last = sender->journal.open; /* It fills a gap. */
    struct attempt attempt = {.kind = ATTEMPT_CANCEL,
                              .job = job_ref_copy(round->arena, last->job),
                              .tx = {.gas = last->tx.gas, .fees = fees, .call = {.to = *wallet}},
                              .extra_fee = last->extra_fee};
    /* A transfer costs more on some chains. Without an estimate, the call's own gas is plenty. */
    const struct rpc_call *call = reader_estimate(round->reader, wallet, &attempt.tx.call);
    int64_t estimate;
    struct error unknown;
    if (reader_fetch(round->reader, &unknown) && read_quantity(&estimate, call, &unknown))
        attempt.tx.gas = estimate <= TX_TRANSFER_GAS
                             ? TX_TRANSFER_GAS
                             : (int64_t)wei_min(estimate + estimate / 4, sender->options.gas_max);
    return sign_commit_send(sender, round, &attempt, err);
}
