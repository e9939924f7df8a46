#include "sender/journal.h"

#include <stdlib.h>

#include "base/clock.h"

static bool load_summary(struct journal *journal, struct error *err) {
    struct sql_rows rows;
    if (!store_query(journal->state->store, &journal->arena, &rows,
                     "SELECT nonce, final_block, paused_ms, receipts, gas_paid, bounties, "
                     "tip_floor, tip_floor_end_ms, value_paid FROM keeper WHERE state_id = $1",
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
           sql_read_wei(&summary->value_paid, row[8], err) &&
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

static void group_by_nonce(struct journal *journal) {
    int64_t lowest = journal->summary.nonce;
    if (journal->open_count == 0) return;
    journal->nonce_count = (size_t)(journal->open[journal->open_count - 1].tx.nonce - lowest) + 1;
    journal->nonces = ARENA_NEW(&journal->arena, struct open_nonce, journal->nonce_count);
    for (size_t i = 0; i < journal->open_count; i++) {
        struct open_nonce *nonce = &journal->nonces[journal->open[i].tx.nonce - lowest];
        if (nonce->count++ == 0) nonce->attempts = &journal->open[i];
    }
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
    group_by_nonce(journal);
    journal->fresh = true;
    return true;
}

void journal_close(struct journal *journal) {
    arena_free(&journal->arena);
}

const struct attempt *journal_last(const struct journal *journal, size_t place) {
    const struct open_nonce *nonce = place < journal->nonce_count ? &journal->nonces[place] : NULL;
    return nonce && nonce->count ? &nonce->attempts[nonce->count - 1] : NULL;
}

wei journal_spent(const struct journal *journal, int64_t now_ms) {
    return budget_spent(journal->spending, journal->spending_count, now_ms);
}

wei journal_reserved(const struct journal *journal, size_t from, size_t to, int64_t now_ms) {
    wei reserved = 0;
    for (size_t place = from; place < to && place < journal->nonce_count; place++) {
        wei worst = 0;
        for (size_t i = 0; i < journal->nonces[place].count; i++) {
            const struct attempt *attempt = &journal->nonces[place].attempts[i];
            /* A private call that was reorged away may never return, and must not block for ever.
             */
            if (llabs(now_ms - attempt->at_ms) < MS_PER_DAY)
                worst = wei_max(worst, attempt_worst_cost(attempt));
        }
        reserved += worst;
    }
    return reserved;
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
        "bounties, tip_floor, tip_floor_end_ms, value_paid) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) "
        "ON CONFLICT (state_id) DO UPDATE SET nonce = $2, final_block = $3, paused_ms = $4, "
        "receipts = $5, gas_paid = $6, bounties = $7, tip_floor = $8, tip_floor_end_ms = $9, "
        "value_paid = $10",
        SQL_VALUES(sql_integer(journal->state->id), sql_integer(summary->nonce),
                   sql_integer(summary->final_block), sql_integer(summary->paused_ms),
                   sql_integer(summary->receipts), sql_wei(&journal->arena, summary->gas_paid),
                   sql_wei(&journal->arena, summary->bounties),
                   sql_wei(&journal->arena, summary->tip_floor),
                   sql_integer(summary->tip_floor_end_ms),
                   sql_wei(&journal->arena, summary->value_paid)),
        err);
}

bool journal_commit_summary(struct journal *journal, const struct journal_summary *summary,
                            struct error *err) {
    return journal_begin(journal, COMMIT_RELAXED, err) &&
           journal_end(journal, journal_save_summary(journal, summary, err), err) &&
           journal_refresh(journal, err);
}

bool journal_add_attempts(struct journal *journal, const struct attempt *attempts, size_t count,
                          struct error *err) {
    struct journal_summary summary = journal->summary;
    bool ok = true;
    if (summary.nonce == NONCE_UNKNOWN) {
        summary.nonce = attempts->tx.nonce;
        ok = journal_save_summary(journal, &summary, err);
    }
    for (size_t i = 0; i < count; i++) INVARIANT(attempts[i].tx.nonce >= summary.nonce);
    return ok && attempts_insert(journal->state, &journal->arena, attempts, count, err);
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

bool journal_settle(struct journal *journal, struct settlement *settlements, size_t count,
                    struct error *err) {
    struct journal_summary summary = journal->summary;
    struct spend spend = spend_at(journal, settlements->at_ms);
    if (!settlements_count_failures(journal->state, &journal->arena, settlements, count, err))
        return false;
    for (struct settlement *it = settlements; it < settlements + count; it++) {
        INVARIANT(it->nonce == summary.nonce);
        summary.nonce++;
        summary.receipts++;
        summary.gas_paid += it->cost;
        summary.value_paid += it->value;
        summary.bounties += it->bounty;
        it->peak_before = spend.peak;
        spend = budget_add(spend, it->cost + it->value - it->income);
        if (!settlement_insert(journal->state, &journal->arena, it, err)) return false;
    }
    summary.paused_ms = 0;
    return save_spend(journal, spend, err) && forget_old_spending(journal, err) &&
           journal_save_summary(journal, &summary, err);
}

bool journal_reopen(struct journal *journal, struct error *err) {
    const struct settlement *undone = journal->newest;
    struct journal_summary summary = journal->summary;
    summary.nonce = undone->nonce;
    summary.receipts--;
    summary.gas_paid -= undone->cost;
    summary.value_paid -= undone->value;
    summary.bounties -= undone->bounty;
    struct spend spend =
        budget_add(spend_at(journal, undone->at_ms), undone->income - undone->cost - undone->value);
    spend.peak = undone->peak_before;
    return store_exec(
               journal->state->store, "DELETE FROM receipt WHERE state_id = $1 AND nonce = $2",
               SQL_VALUES(sql_integer(journal->state->id), sql_integer(undone->nonce)), err) &&
           save_spend(journal, spend, err) && journal_save_summary(journal, &summary, err);
}
