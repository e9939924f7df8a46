#include "keeper/keeper.h"

#include <stdlib.h>

#include "keeper/choose.h"
#include "keeper/market.h"
#include "keeper/pending.h"
#include "keeper/send.h"
#include "keeper/settle.h"
#include "keeper/track.h"
#include "keeper/trust.h"

struct keeper *keeper_create(const struct keeper_options *options) {
    struct keeper *keeper = malloc(sizeof *keeper);
    INVARIANT(keeper);
    *keeper = (struct keeper){.options = *options, .journal = {.state = options->state}};
    return keeper;
}

void keeper_destroy(struct keeper *keeper) {
    journal_close(&keeper->journal);
    schedule_clear(&keeper->schedule);
    arena_free(&keeper->trust.arena);
    arena_free(&keeper->arena);
    free(keeper);
}

const struct journal *keeper_journal(struct keeper *keeper, struct error *err) {
    return journal_refresh(&keeper->journal, err) ? &keeper->journal : NULL;
}

static bool start_action(struct keeper *keeper, struct error *err) {
    struct keeper_report *report = &keeper->report;
    struct offer offer;
    if (!choose_offer(keeper, &offer, err)) return false;
    if (!report->chosen || !keeper->options.signer) {
        report->status = report->chosen ? KEEPER_WOULD_SEND : KEEPER_IDLE;
        return true;
    }
    if (!track_wallet(keeper, err) ||
        !send_call(keeper, &offer, fees_clamp(offer.quote.fees, offer.terms.cap_max), err))
        return false;
    report->status = KEEPER_SENT;
    return true;
}

/* A rival may take the bounty and leave dust that the same call would collect. */
static bool stopped_paying(const struct limits *limits, const struct attempt *attempt,
                           const struct offer *offer) {
    wei bounty = offer->verdict.bounty, price = wei_min(offer->quote.price, attempt->tx.fees.cap);
    wei profit = bounty - wei_times(price, offer->verdict.gas) - offer->extra_fee;
    return bounty < attempt->bounty && (bounty < limits->bounty_min || profit < limits->profit_min);
}

static enum validity validity_of(const struct limits *limits, const struct attempt *attempt,
                                 const struct offer *offer) {
    if (offer->verdict.standing < STANDING_BLOCKED || stopped_paying(limits, attempt, offer))
        return CALL_STALE;
    bool same = address_equal(&offer->call.to, &attempt->tx.call.to) &&
                bytes_equal(offer->call.data, attempt->tx.call.data);
    /* Lowering MAX_GAS is the way out when nodes refuse the attempt's gas limit. */
    bool gas_fits = offer->verdict.gas <= attempt->tx.gas && attempt->tx.gas <= limits->gas_max;
    return same && gas_fits ? CALL_VALID : CALL_CHANGED;
}

static enum eval quote_step(struct keeper *keeper, void *quote, struct error *err) {
    return market_quote(keeper->reader, quote, err);
}

static bool mark_passed_on(struct keeper *keeper, struct error *err) {
    struct journal_summary summary = keeper->journal.summary;
    summary.passed_on_block = keeper->report.head.number;
    return journal_commit_summary(&keeper->journal, &summary, err);
}

/* Leaves the status KEEPER_PENDING unless the nonce is free for another action. */
static bool tend_pending(struct keeper *keeper, bool trusted, struct error *err) {
    const struct attempt *last = journal_current(&keeper->journal);
    struct pending_facts facts = {
        .last = last,
        .block = keeper->report.head.number,
        .sent_privately = rpc_sends_privately(keeper->options.rpc),
        .passed_on = last->block < keeper->journal.summary.passed_on_block,
        .underpriced =
            keeper->hints.sent_underpriced && hash_equal(&keeper->hints.sent, &last->hash),
        .later_nonces_open = keeper->journal.open_count > keeper->journal.current_count,
        .validity = CALL_UNTRUSTED,
    };
    struct offer offer = {0};
    if (trusted && last->kind == ATTEMPT_CALL) {
        if (!choose_again(keeper, &offer, last, err)) return false;
        facts.validity = validity_of(&keeper->options.limits, last, &offer);
        facts.cap_max = offer.terms.cap_max;
    }
    if (pass_complete(keeper, quote_step, &facts.quote, err) != EVAL_DONE) return false;

    struct move move = pending_move(&keeper->options.limits, &facts);
    switch (move.kind) {
    case MOVE_PASS_ON: return facts.passed_on || mark_passed_on(keeper, err);
    case MOVE_WAIT: break;
    case MOVE_RESEND: send_again(keeper, last); break;
    case MOVE_REPLACE:
        if (!send_call(keeper, &offer, move.fees, err)) return false;
        break;
    case MOVE_CANCEL:
        if (!send_cancel(keeper, last, move.fees, err)) return false;
        break;
    }
    keeper->report.status = KEEPER_PENDING;
    return true;
}

/* A reorg can take a foreign transaction away from under the journal's later nonces. A new call in
 * its place could repeat one of theirs. */
static bool fill_gap(struct keeper *keeper, struct error *err) {
    struct quote quote;
    if (pass_complete(keeper, quote_step, &quote, err) != EVAL_DONE ||
        !send_cancel(keeper, &keeper->journal.open[0],
                     fees_clamp(quote.fees, keeper->options.limits.fee_max), err))
        return false;
    keeper->report.status = KEEPER_PENDING;
    return true;
}

static bool check_halt(struct keeper *keeper, struct error *err) {
    struct journal *journal = &keeper->journal;
    if (journal->halt) { /* Only now may an operator change the journal. */
        journal->fresh = false;
        keeper->hints = (struct hints){0};
        schedule_clear(&keeper->schedule);
    }
    if (!journal_refresh(journal, err)) return false;
    if (!journal->halt) return true;
    keeper->report.status = KEEPER_HALTED;
    halt_describe(journal->halt, err);
    return false;
}

static bool run_pass(struct keeper *keeper, bool may_start, struct error *err) {
    struct keeper_report *report = &keeper->report;
    bool live = keeper->options.signer;
    if (!check_halt(keeper, err) || (!keeper->trust.identity && !trust_resolve(keeper, err)))
        return false;
    trust_open_scope(keeper);
    choose_ask_ahead(keeper);
    if (live) track_ask_ahead(keeper);
    if (!live && keeper->options.owns_wallet) track_balance(keeper);
    if (!reader_fetch(keeper->reader, err) || (live && !track_chain(keeper, err))) return false;

    struct error distrust;
    bool trusted = trust_confirm(keeper, &distrust);
    if (!trusted) report->problem = distrust;
    if (!trusted && distrust.kind == ERROR_FAULT) return true;
    bool resumes = journal_current(&keeper->journal);
    if (!resumes && keeper->journal.open_count && !rpc_sends_privately(keeper->options.rpc))
        return fill_gap(keeper, err);
    if (resumes && !tend_pending(keeper, trusted, err)) return false;
    if (report->status == KEEPER_PENDING) return true;
    if (trusted && (may_start || resumes)) return start_action(keeper, err);
    report->status = trusted ? KEEPER_IDLE : KEEPER_STOPPED;
    return true;
}

static void report_open_nonces(struct keeper *keeper) {
    const struct journal *journal = &keeper->journal;
    struct keeper_report *report = &keeper->report;
    /* A stale private call leaves its nonce open, but nothing waits for it. */
    if (!journal->open_count || report->status == KEEPER_IDLE || report->status == KEEPER_STOPPED)
        return;
    const struct attempt *first = &journal->open[0],
                         *last = &journal->open[journal->open_count - 1];
    report->open_nonces = last->tx.nonce - first->tx.nonce + 1;
    report->open_since_ms = rpc_sends_privately(keeper->options.rpc) ? last->at_ms : first->at_ms;
}

static void finish_report(struct keeper *keeper) {
    struct keeper_report *report = &keeper->report;
    struct hints *hints = &keeper->hints;
    struct error unreadable; /* The next pass meets it again. */
    if (journal_refresh(&keeper->journal, &unreadable)) {
        report_open_nonces(keeper);
        if (!hints->action_cost && keeper->journal.newest)
            hints->action_cost = keeper->journal.newest->cost;
    }
    for (size_t i = 0; report->verdicts && i < keeper->options.profile->action_count; i++)
        if (report->verdicts[i].cost) hints->action_cost = report->verdicts[i].cost;
    report->identity = keeper->trust.identity;
    report->accepted = keeper->trust.accepted;
    report->drifted = keeper->trust.drift.kind != ERROR_NONE;
    report->has_balance = hints->has_balance;
    report->balance = hints->balance;
    report->action_cost = hints->action_cost;
}

const struct keeper_report *keeper_pass(struct keeper *keeper, const struct header *head,
                                        int64_t now_ms, bool may_start) {
    arena_reset(&keeper->arena);
    keeper->report = (struct keeper_report){.head = *head, .status = KEEPER_FAILED};
    keeper->now_ms = now_ms;
    keeper->nonce = NONCE_UNKNOWN;
    keeper->reader = reader_create(&keeper->arena, keeper->options.rpc, &keeper->report.head);
    struct error err;
    if (!run_pass(keeper, may_start, &err)) {
        keeper->report.problem = err;
        keeper->report.verdicts = NULL;
        keeper->report.chosen = NULL;
    }
    finish_report(keeper);
    return &keeper->report;
}

bool keeper_tidy(struct keeper *keeper, int64_t now_ms, struct error *err) {
    struct trust *trust = &keeper->trust;
    if (!trust->identity || keeper->report.status == KEEPER_FAILED) return true;
    if (!journal_refresh(&keeper->journal, err) || !settle_finality(keeper, err)) return false;
    if (llabs(now_ms - trust->checked_ms) < keeper->options.check_every_ms) return true;
    keeper->now_ms = trust->checked_ms = now_ms;
    keeper->hints.wallet_checked = false;
    return rpc_check_endpoints(keeper->options.rpc, err) && trust_resolve(keeper, err);
}
