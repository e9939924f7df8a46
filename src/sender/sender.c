#include "sender/sender.h"

#include <stdlib.h>
#include <string.h>

#include "chain/classify.h"
#include "deployment/halt.h"

enum {
    STATED_FLOOR_KEPT_MS = MS_PER_DAY,
    GUESSED_FLOOR_KEPT_MS = MS_PER_HOUR,
    POOL_LIMIT_KEPT_MS = MS_PER_HOUR,
};

/* What nodes have answered to the last attempt that was sent at a nonce. */
struct answer {
    struct hash hash;
    enum broadcast_state delivery;
    char *refusal; /* From malloc; NULL if all is well. */
    bool lacked_room;
    int64_t lowest_nonce; /* That was open then. */
};

struct sender {
    struct sender_options options;
    struct journal journal;
    struct tracker tracker;
    struct answer answers[SENDER_PLACES_MAX]; /* By the nonce's remainder. */
    size_t pool_limit;                        /* How many of the wallet's a pool has taken. */
    int64_t pool_limit_end_ms;
};

static void forget_answers(struct sender *sender) {
    sender->tracker = (struct tracker){sender->options.tracking, .journal = &sender->journal};
    for (struct answer *it = sender->answers; it < sender->answers + SENDER_PLACES_MAX; it++) {
        free(it->refusal);
        *it = (struct answer){0};
    }
}

struct sender *sender_create(const struct sender_options *options) {
    struct sender *sender = malloc(sizeof *sender);
    INVARIANT(sender);
    *sender = (struct sender){.options = *options, .journal = {.state = options->state}};
    forget_answers(sender);
    return sender;
}

void sender_destroy(struct sender *sender) {
    forget_answers(sender);
    journal_close(&sender->journal);
    free(sender);
}

const struct journal *sender_journal(struct sender *sender, struct error *err) {
    return journal_refresh(&sender->journal, err) ? &sender->journal : NULL;
}

void sender_forget_journal(struct sender *sender) {
    sender->journal.fresh = false;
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

static struct answer answer_to(const struct sender *sender, const struct attempt *attempt) {
    struct answer answer = sender->answers[attempt->tx.nonce % SENDER_PLACES_MAX];
    /* A private endpoint still has the call whose cancel found no room. Each closed nonce makes
     * some. */
    bool may_fit_now = sends_privately(sender) && answer.lacked_room &&
                       answer.lowest_nonce < sender->journal.summary.nonce;
    return hash_equal(&answer.hash, &attempt->hash) && !may_fit_now ? answer : (struct answer){0};
}

static bool is_withdrawn(const struct sender *sender, size_t place) {
    const struct attempt *last = journal_last(&sender->journal, place);
    return sends_privately(sender) &&
           (!last ||
            (last->kind == ATTEMPT_CANCEL && answer_to(sender, last).delivery != DELIVERY_UNKNOWN));
}

size_t sender_awaited(const struct sender *sender) {
    size_t count = sender->journal.nonce_count;
    while (count > 0 && is_withdrawn(sender, count - 1)) count--;
    return count;
}

size_t sender_places(const struct sender *sender, size_t wanted, int64_t now_ms) {
    if (sends_privately(sender)) return 1;
    bool is_limited = now_ms < sender->pool_limit_end_ms && sender->pool_limit < wanted;
    return is_limited ? sender->pool_limit : wanted;
}

const char *sender_refusal(const struct sender *sender, const struct attempt *attempt) {
    return answer_to(sender, attempt).refusal;
}

wei sender_tip_floor(const struct sender *sender, int64_t now_ms) {
    const struct journal_summary *summary = &sender->journal.summary;
    int64_t left_ms = summary->tip_floor_end_ms - now_ms;
    return left_ms > 0 && left_ms <= STATED_FLOOR_KEPT_MS ? summary->tip_floor : 0;
}

bool sender_can_meet_floor(const struct sender *sender, const struct round *round) {
    const struct attempt *first = sender_awaited(sender) ? journal_last(&sender->journal, 0) : NULL;
    return first && round->sent_count &&
           answer_to(sender, first).delivery == DELIVERY_UNDERPRICED &&
           first->tx.fees.tip < sender_tip_floor(sender, round->now_ms);
}

int64_t sender_open_since_ms(const struct sender *sender) {
    if (!sender_awaited(sender)) return 0;
    /* A private nonce passes from job to job, and only the last of them waits. */
    const struct attempt *last = journal_last(&sender->journal, sender_awaited(sender) - 1);
    return (sends_privately(sender) ? last : sender->journal.open)->at_ms;
}

bool sender_balance(const struct sender *sender, wei *out, const struct header *block) {
    *out = sender->tracker.balance;
    return sender->tracker.has_balance && hash_equal(&sender->tracker.balance_block, &block->hash);
}

static bool recurs_later(const struct journal *journal, const struct attempt *attempt) {
    for (const struct attempt *it = attempt + 1; it < journal->open + journal->open_count; it++)
        if (strcmp(it->job.id, attempt->job.id) == 0) return true;
    return false;
}

struct remedy sender_remedy(const struct sender *sender, const struct round *round, size_t place,
                            enum validity validity, const struct quote *quote, wei cap_max) {
    const struct journal *journal = &sender->journal;
    const struct attempt *last = journal_last(journal, place), *first = last;
    bool is_beyond = place >= sender_places(sender, SENDER_PLACES_MAX, round->now_ms);
    if (sends_privately(sender) ? is_withdrawn(sender, place) : is_beyond)
        return (struct remedy){.kind = REMEDY_WAIT};
    /* A private call that a reorg has left at a later nonce could be mined besides its job's next.
     */
    if (is_beyond && last->kind == ATTEMPT_CALL)
        return (struct remedy){REMEDY_CANCEL,
                               .fees = fees_cancel(last->tx.fees, quote, sender->options.fee_max)};
    /* No private call starts there, so only its cancel is left to deliver. */
    if (is_beyond) return (struct remedy){.kind = REMEDY_RESEND};
    /* Only a cancel may fill a gap, as a new call could repeat one at a later nonce. */
    if (!last)
        return (struct remedy){REMEDY_CANCEL,
                               .fees = fees_clamp(quote->fees, sender->options.fee_max)};
    while (first > journal->nonces[place].attempts && strcmp(first[-1].job.id, last->job.id) == 0)
        first--;
    enum broadcast_state delivery = answer_to(sender, last).delivery;
    struct remedy remedy = pending_remedy(&(struct pending_facts){
        .last = last,
        .first_block = first->block,
        .block = reader_block(round->reader)->number,
        .delivery = delivery,
        .sent_privately = sends_privately(sender),
        .job_recurs = validity == CALL_CHANGED && recurs_later(journal, last),
        .validity = validity,
        .quote = *quote,
        .tip_floor = sender_tip_floor(sender, round->now_ms),
        .cap_max = cap_max,
        .fee_max = sender->options.fee_max,
        .bump_after_blocks = sender->options.bump_after_blocks,
    });
    bool is_pooled = delivery == DELIVERY_TAKEN && sender->tracker.pending > last->tx.nonce;
    if (remedy.kind == REMEDY_RESEND && place > 0 && is_pooled) remedy.kind = REMEDY_WAIT;
    return remedy;
}

bool sender_fees(const struct sender *sender, struct tx_fees *out, size_t place,
                 const struct quote *quote, wei cap_max) {
    const struct attempt *last = journal_last(&sender->journal, place);
    *out = fees_clamp(quote->fees, cap_max);
    return !last || sends_privately(sender) || fees_outbid(out, last->tx.fees, quote, cap_max);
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

static enum broadcast_state delivery_after(enum broadcast_state before,
                                           const struct rpc_call *reply, wei tip) {
    enum rpc_status status = reply->status;
    wei floor = 0;
    /* A pool that once took it may have lost it since, and raised its least tip. */
    if (classify_is_tip_floor(&floor, reply) && floor > tip) return DELIVERY_UNDERPRICED;
    if (before == DELIVERY_TAKEN || status == RPC_OK || status == RPC_KNOWN) return DELIVERY_TAKEN;
    if (status == RPC_UNDERPRICED) return DELIVERY_UNDERPRICED;
    /* The statuses from RPC_KNOWN on are a pool's own answers. */
    return status > RPC_KNOWN ? DELIVERY_REFUSED : before;
}

static void report_trouble(struct round *round, const struct attempt *attempt,
                           const struct rpc_call *reply, enum broadcast_state before) {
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

/* Gives the refusal, or NULL if all is well. */
static const char *note_answer(struct sender *sender, struct round *round,
                               const struct order *order, const struct attempt *attempt,
                               const struct rpc_call *reply) {
    enum broadcast_state before = answer_to(sender, attempt).delivery;
    enum rpc_status status = reply->status;
    /* After a restart, a private endpoint may refuse a cancel that it has had before. */
    bool is_repeated_withdrawal = order->kind == ORDER_RESEND && sends_privately(sender) &&
                                  attempt->kind == ATTEMPT_CANCEL && status > RPC_KNOWN;
    /* The next round finds the receipt behind a low nonce. */
    bool is_fine = is_repeated_withdrawal || status == RPC_OK || status == RPC_KNOWN ||
                   status == RPC_NONCE_LOW ||
                   (status == RPC_UNDERPRICED && before == DELIVERY_TAKEN);
    bool lacks_room = order->place > 0 && (status == RPC_POOL_FULL || status == RPC_NONCE_HIGH);
    /* It goes out again once those before it have made room, which private cancels never do. */
    bool waits_its_turn = lacks_room && !sends_privately(sender);
    if (waits_its_turn && status == RPC_POOL_FULL &&
        order->place < sender_places(sender, SENDER_PLACES_MAX, round->now_ms)) {
        sender->pool_limit = order->place;
        sender->pool_limit_end_ms = round->now_ms + POOL_LIMIT_KEPT_MS;
    }
    struct answer *answer = &sender->answers[attempt->tx.nonce % SENDER_PLACES_MAX];
    free(answer->refusal);
    *answer = (struct answer){attempt->hash,
                              waits_its_turn ? before
                                             : delivery_after(before, reply, attempt->tx.fees.tip),
                              is_fine ? NULL : strdup(reply->message), lacks_room,
                              attempt->tx.nonce - (int64_t)order->place};
    if (!is_fine && !waits_its_turn && !round->trouble.kind)
        report_trouble(round, attempt, reply, before);
    return is_fine ? NULL : reply->message;
}

/* A transfer costs more on some chains. Without an estimate, the call's own gas is plenty. */
static int64_t cancel_gas(const struct sender *sender, struct round *round,
                          const struct attempt *cancelled) {
    const struct address *wallet = &sender->options.tracking.wallet;
    const struct rpc_call *call =
        reader_estimate(round->reader, wallet, &(struct evm_call){.to = *wallet});
    int64_t estimate;
    struct error unknown;
    if (!reader_fetch(round->reader, &unknown) || !read_quantity(&estimate, call, &unknown))
        return cancelled->tx.gas;
    if (estimate <= TX_TRANSFER_GAS) return TX_TRANSFER_GAS;
    return (int64_t)wei_min(estimate + estimate / 4, sender->options.gas_max);
}

static void draft_attempt(struct sender *sender, struct round *round, struct attempt *out,
                          const struct order *order, int64_t lowest_nonce) {
    const struct header *head = reader_block(round->reader);
    const struct attempt *last = journal_last(&sender->journal, order->place);
    *out = (struct attempt){
        .kind = ATTEMPT_CALL,
        .job = order->job,
        .ordinal = last ? last->ordinal + 1 : 0,
        .tx = {!head->has_base_fee, sender->options.chain_id, lowest_nonce + (int64_t)order->place,
               order->gas, order->fees, order->call},
        .extra_fee = order->extra_fee,
        .bounty = order->bounty,
        .block = head->number,
        .at_ms = round->now_ms,
    };
    if (order->kind == ORDER_CANCEL) {
        const struct attempt *cancelled =
            last ? last : sender->journal.open; /* Or it fills a gap. */
        out->kind = ATTEMPT_CANCEL;
        out->job = job_ref_copy(round->arena, cancelled->job);
        out->tx.gas = cancel_gas(sender, round, cancelled);
        out->tx.call = (struct evm_call){.to = sender->options.tracking.wallet};
        out->extra_fee = cancelled->extra_fee;
    } else if (sends_privately(sender)) {
        /* A private endpoint ignores bytes that it has seen, so each call must differ. */
        out->tx.gas -= out->ordinal % ATTEMPT_GAS_VARIANTS;
    }
}

static bool sign(struct signer *signer, struct arena *arena, struct attempt *attempts, size_t count,
                 struct error *err) {
    struct tx *txs = ARENA_NEW(arena, struct tx, count);
    struct bytes *raws = ARENA_NEW(arena, struct bytes, count);
    for (size_t i = 0; i < count; i++) txs[i] = attempts[i].tx;
    if (!signer_sign(signer, arena, raws, txs, count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        attempts[i].raw = raws[i];
        attempts[i].hash = keccak256(raws[i]);
    }
    return true;
}

static bool commit(struct journal *journal, const struct attempt *attempts, size_t count,
                   struct error *err) {
    bool ok = journal_begin(journal, COMMIT_DURABLE, err) &&
              journal_end(journal, journal_add_attempts(journal, attempts, count, err), err);
    return ok || failure_in(err, "%s", "nothing was sent, as the journal cannot be written");
}

static bool broadcast(struct sender *sender, struct round *round, const struct order *orders,
                      const struct attempt *const *attempts, size_t count, struct error *err) {
    struct bytes *raws = ARENA_NEW(round->arena, struct bytes, count);
    for (size_t i = 0; i < count; i++) raws[i] = attempts[i]->raw;
    const struct rpc_call *replies =
        rpc_broadcast(sender->options.tracking.rpc, round->arena, raws, count);
    const struct rpc_call *underpriced = NULL;
    wei refused_tip = 0;
    for (size_t i = 0; i < count; i++) {
        const char *refusal = note_answer(sender, round, &orders[i], attempts[i], &replies[i]);
        if (orders[i].kind != ORDER_RESEND)
            *ARENA_PUSH(round->arena, round->sent, round->sent_count) =
                (struct sent){*attempts[i], refusal};
        if (underpriced || answer_to(sender, attempts[i]).delivery != DELIVERY_UNDERPRICED)
            continue;
        underpriced = &replies[i];
        refused_tip = attempts[i]->tx.fees.tip;
    }
    return journal_refresh(&sender->journal, err) &&
           (!underpriced || learn_tip_floor(sender, round, refused_tip, underpriced, err));
}

enum sender_status sender_submit(struct sender *sender, struct round *round,
                                 const struct order *orders, size_t count, struct error *err) {
    if (count == 0) return SENDER_READY;
    int64_t lowest_nonce;
    enum sender_status status = tracker_next_nonce(&sender->tracker, round, &lowest_nonce, err);
    if (status != SENDER_READY) return status;
    const struct attempt **attempts = ARENA_NEW(round->arena, const struct attempt *, count);
    struct attempt *fresh = ARENA_NEW(round->arena, struct attempt, count);
    size_t fresh_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_fresh = orders[i].kind != ORDER_RESEND;
        attempts[i] =
            is_fresh ? &fresh[fresh_count] : journal_last(&sender->journal, orders[i].place);
        if (is_fresh) draft_attempt(sender, round, &fresh[fresh_count++], &orders[i], lowest_nonce);
    }
    if (fresh_count && !sign(sender->options.signer, round->arena, fresh, fresh_count, err))
        return SENDER_FAILED;
    if (fresh_count && !commit(&sender->journal, fresh, fresh_count, err)) return SENDER_FAILED;
    return broadcast(sender, round, orders, attempts, count, err) ? SENDER_READY : SENDER_FAILED;
}
