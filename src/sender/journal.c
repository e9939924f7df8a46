#include "sender/journal.h"

#include <stdlib.h>

#include "base/clock.h"

static bool load_summary(struct journal *journal, struct error *err) {
    struct sql_rows rows;
    if (!store_query(journal->state->store, &journal->arena, &rows,
                     "SELECT nonce, final_block, paused_ms, receipts, gas_paid, bounties, "
                     "tip_floor, tip_floor_end_ms FROM keeper WHERE state_id = $1",
                     SQL_VALUES(sql_integer(journal->state->id)), err))
        return false;
    struct journal_summary *summary = &journal->summary;
    *summary = (struct journal_summary){.nonce = NONCE_UNKNOWN};
    if (rows.count == 0) return true;
    const struct sql_value *row = rows.items[0];
    summary->nonce = row[0].integer;
    summary->final_block = row[1].integer;
    summary->paused_ms = row[2].integer;
    summary->receipts = row[3].integer;
    summary->tip_floor_end_ms = row[7].integer;
    return sql_read_wei(&summary->tip_floor, row[6], err) &&
           sql_read_wei(&summary->gas_paid, row[4], err) &&
           sql_read_wei(&summary->bounties, row[5], err);
}

static bool load_spending(struct journal *journal, struct error *err) {
    struct sql_rows rows;
    if (!store_query(journal->state->store, &journal->arena, &rows,
                     "SELECT period, net, peak FROM spend WHERE state_id = $1 ORDER BY period",
                     SQL_VALUES(sql_integer(journal->state->id)), err))
        return false;
    journal->spending = ARENA_NEW(&journal->arena, struct spend, rows.count);
    journal->spending_count = rows.count;
    for (size_t i = 0; i < rows.count; i++) {
        struct spend *spend = &journal->spending[i];
        spend->period = rows.items[i][0].integer;
        if (!sql_read_wei(&spend->net, rows.items[i][1], err) ||
            !sql_read_wei(&spend->peak, rows.items[i][2], err))
            return false;
    }
    return true;
}

bool journal_refresh(struct journal *journal, struct error *err) {
    if (journal->fresh) return true;
    struct state *state = journal->state;
    struct arena *arena = &journal->arena;
    arena_reset(arena);
    *journal = (struct journal){.state = state, .arena = *arena};
    size_t settled;
    /* The halt comes first: an operator ends it and changes the rest in one commit. */
    if (!halt_current(state, arena, &journal->halt, err) || !load_summary(journal, err) ||
        !attempts_from(state, arena, &journal->open, &journal->open_count, journal->summary.nonce,
                       err) ||
        !settlements_newest(state, arena, &journal->newest, &settled, 1, err) ||
        !load_spending(journal, err))
        return false;
    while (journal->current_count < journal->open_count &&
           journal->open[journal->current_count].tx.nonce == journal->summary.nonce)
        journal->current_count++;
    journal->fresh = true;
    return true;
}

void journal_close(struct journal *journal) {
    arena_free(&journal->arena);
}

const struct attempt *journal_current(const struct journal *journal) {
    return journal->current_count ? &journal->open[journal->current_count - 1] : NULL;
}

wei journal_spent(const struct journal *journal, int64_t now_ms) {
    wei spent = budget_spent(journal->spending, journal->spending_count, now_ms), worst = 0;
    for (size_t i = journal->current_count; i < journal->open_count; i++) {
        const struct attempt *attempt = &journal->open[i];
        /* A private call that was reorged away may never return, and must not block for ever. */
        if (llabs(now_ms - attempt->at_ms) < MS_PER_DAY)
            worst = wei_max(worst, attempt_worst_cost(attempt));
        if (i + 1 < journal->open_count && attempt[1].tx.nonce == attempt->tx.nonce) continue;
        spent += worst;
        worst = 0;
    }
    return spent;
}

bool journal_begin(struct journal *journal, enum durability durability, struct error *err) {
    return state_begin(journal->state, durability, err);
}

bool journal_end(struct journal *journal, bool ok, struct error *err) {
    journal->fresh = false;
    return store_end(journal->state->store, ok, err);
}

bool journal_save_summary(struct journal *journal, const struct journal_summary *summary,
                          struct error *err) {
    journal->fresh = false;
    return store_exec(
        journal->state->store,
        "INSERT INTO keeper (state_id, nonce, final_block, paused_ms, receipts, gas_paid, "
        "bounties, tip_floor, tip_floor_end_ms) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
        "ON CONFLICT (state_id) DO UPDATE SET nonce = $2, final_block = $3, paused_ms = $4, "
        "receipts = $5, gas_paid = $6, bounties = $7, tip_floor = $8, tip_floor_end_ms = $9",
        SQL_VALUES(sql_integer(journal->state->id), sql_integer(summary->nonce),
                   sql_integer(summary->final_block), sql_integer(summary->paused_ms),
                   sql_integer(summary->receipts), sql_wei(&journal->arena, summary->gas_paid),
                   sql_wei(&journal->arena, summary->bounties),
                   sql_wei(&journal->arena, summary->tip_floor),
                   sql_integer(summary->tip_floor_end_ms)),
        err);
}

bool journal_commit_summary(struct journal *journal, const struct journal_summary *summary,
                            struct error *err) {
    return journal_begin(journal, COMMIT_RELAXED, err) &&
           journal_end(journal, journal_save_summary(journal, summary, err), err) &&
           journal_refresh(journal, err);
}

bool journal_add_attempt(struct journal *journal, const struct attempt *attempt,
                         struct error *err) {
    struct journal_summary summary = journal->summary;
    if (summary.nonce == NONCE_UNKNOWN) {
        summary.nonce = attempt->tx.nonce;
        if (!journal_save_summary(journal, &summary, err)) return false;
    }
    INVARIANT(attempt->tx.nonce == summary.nonce);
    return attempt_insert(journal->state, &journal->arena, attempt, err);
}

static struct spend spend_at(const struct journal *journal, int64_t wall_ms) {
    int64_t period = budget_period(wall_ms);
    for (size_t i = 0; i < journal->spending_count; i++)
        if (journal->spending[i].period == period) return journal->spending[i];
    return (struct spend){.period = period};
}

static bool save_spend(struct journal *journal, struct spend spend, struct error *err) {
    return store_exec(journal->state->store,
                      "INSERT INTO spend (state_id, period, net, peak) VALUES ($1, $2, $3, $4) "
                      "ON CONFLICT (state_id, period) DO UPDATE SET net = $3, peak = $4",
                      SQL_VALUES(sql_integer(journal->state->id), sql_integer(spend.period),
                                 sql_wei(&journal->arena, spend.net),
                                 sql_wei(&journal->arena, spend.peak)),
                      err);
}

/* By count and not by age, so that a clock that jumps ahead and back loses nothing. */
static bool forget_old_spending(struct journal *journal, struct error *err) {
    if (journal->spending_count <= 2 * BUDGET_PERIODS_A_DAY) return true;
    return store_exec(
        journal->state->store, "DELETE FROM spend WHERE state_id = $1 AND period <= $2",
        SQL_VALUES(sql_integer(journal->state->id), sql_integer(journal->spending[0].period)), err);
}

bool journal_correct_clock(struct journal *journal, int64_t now_ms, struct error *err) {
    /* A standby's clock may be a little behind the last leader's. */
    int64_t latest = budget_period(now_ms) + 1;
    size_t count = journal->spending_count;
    if (count == 0 || journal->spending[count - 1].period <= latest) return true;
    struct spend present = spend_at(journal, now_ms);
    for (size_t i = 0; i < count; i++)
        if (journal->spending[i].period > present.period)
            present = budget_join(present, journal->spending[i]);
    if (!journal_begin(journal, COMMIT_RELAXED, err)) return false;
    bool ok =
        store_exec(journal->state->store, "DELETE FROM spend WHERE state_id = $1 AND period > $2",
                   SQL_VALUES(sql_integer(journal->state->id), sql_integer(present.period)), err) &&
        save_spend(journal, present, err);
    return journal_end(journal, ok, err) && journal_refresh(journal, err);
}

bool journal_settle(struct journal *journal, struct settlement *settlement, struct error *err) {
    struct journal_summary summary = journal->summary;
    INVARIANT(settlement->nonce == summary.nonce);
    summary.nonce++;
    summary.paused_ms = 0;
    summary.receipts++;
    summary.gas_paid += settlement->cost;
    summary.bounties += settlement->bounty;
    struct spend spend = spend_at(journal, settlement->at_ms);
    settlement->peak_before = spend.peak;
    if (settlement->outcome != OUTCOME_SUCCESS &&
        !settlement_failures(journal->state, &journal->arena, &settlement->failures,
                             settlement->job.id, err))
        return false;
    settlement->failures += outcome_is_failure(settlement->outcome);
    return settlement_insert(journal->state, &journal->arena, settlement, err) &&
           save_spend(journal, budget_add(spend, settlement->cost - settlement->income), err) &&
           forget_old_spending(journal, err) && journal_save_summary(journal, &summary, err);
}

bool journal_reopen(struct journal *journal, struct error *err) {
    const struct settlement *undone = journal->newest;
    struct journal_summary summary = journal->summary;
    summary.nonce = undone->nonce;
    summary.receipts--;
    summary.gas_paid -= undone->cost;
    summary.bounties -= undone->bounty;
    struct spend spend =
        budget_add(spend_at(journal, undone->at_ms), undone->income - undone->cost);
    spend.peak = undone->peak_before;
    return store_exec(
               journal->state->store, "DELETE FROM receipt WHERE state_id = $1 AND nonce = $2",
               SQL_VALUES(sql_integer(journal->state->id), sql_integer(undone->nonce)), err) &&
           save_spend(journal, spend, err) && journal_save_summary(journal, &summary, err);
}
