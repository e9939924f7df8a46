#include "keeper/job_rows.h"

#include <string.h>

static const char MISSED[] = "missed";

static const enum job_state BY_URGENCY[JOB_STATE_COUNT] = {
    JOB_FAILING, JOB_HELD_BACK, JOB_RESTING, JOB_OPEN, JOB_DUE, JOB_WAITING,
};

enum job_state job_state_by_urgency(int64_t urgency) {
    return urgency >= 0 && urgency < JOB_STATE_COUNT ? BY_URGENCY[urgency] : JOB_WAITING;
}

int64_t job_state_urgency(enum job_state state) {
    int64_t urgency = 0;
    while (BY_URGENCY[urgency] != state) urgency++;
    return urgency;
}

struct job_status job_row_read(const struct sql_value *row) {
    return (struct job_status){
        .action = row[0].text,
        .job = row[1].text,
        .state = job_state_by_urgency(row[2].integer),
        .reason = row[3].text,
        .since_ms = row[4].integer,
        .undone_ms = row[5].integer,
        .overdue_after_ms = row[6].integer,
        .was_due = row[7].integer,
        .last_run = {row[8].integer, row[9].integer},
        .next_run = {row[10].integer, row[11].integer},
    };
}

bool job_rows_counts(const struct state *state, struct arena *arena, struct job_counts *out,
                     struct error *err) {
    struct sql_rows rows;
    *out = (struct job_counts){0};
    if (!store_query(state->store, arena, &rows,
                     "SELECT changes, missed, nonce FROM job_count WHERE state_id = $1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    if (rows.count)
        *out = (struct job_counts){rows.items[0][0].integer, rows.items[0][1].integer,
                                   rows.items[0][2].integer};
    return true;
}

bool job_rows_load(const struct state *state, struct job_table *out, struct job_counts *counts,
                   struct error *err) {
    struct arena arena = {0};
    struct sql_rows jobs;
    bool ok = store_query(state->store, &arena, &jobs,
                          "SELECT " JOB_COLUMNS " FROM job j WHERE state_id = $1 ORDER BY job",
                          SQL_VALUES(sql_integer(state->id)), err) &&
              job_rows_counts(state, &arena, counts, err);
    job_table_reset(out, ok ? jobs.count : 0);
    for (size_t i = 0; ok && i < jobs.count; i++) {
        struct job_status status = job_row_read(jobs.items[i]);
        job_table_add(out, &status);
    }
    arena_free(&arena);
    return ok;
}

static bool save_status(const struct state *state, const struct job_status *status, int64_t block,
                        struct error *err) {
    return store_exec(
        state->store,
        "INSERT INTO job (state_id, job, action, urgency, reason, since_ms, undone_ms, "
        "overdue_after_ms, was_due, last_block, last_time, next_block, next_time, block) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) "
        "ON CONFLICT (state_id, job) DO UPDATE SET action = $3, urgency = $4, reason = $5, "
        "since_ms = $6, undone_ms = $7, overdue_after_ms = $8, was_due = $9, last_block = $10, "
        "last_time = $11, next_block = $12, next_time = $13, block = $14",
        SQL_VALUES(sql_integer(state->id), sql_text(status->job), sql_text(status->action),
                   sql_integer(job_state_urgency(status->state)), sql_text(status->reason),
                   sql_integer(status->since_ms), sql_integer(status->undone_ms),
                   sql_integer(status->overdue_after_ms), sql_integer(status->was_due),
                   sql_integer(status->last_run.block), sql_integer(status->last_run.time),
                   sql_integer(status->next_run.block), sql_integer(status->next_run.time),
                   sql_integer(block)),
        err);
}

static bool save_change(const struct state *state, const struct job_change *change, int64_t id,
                        int64_t block, int64_t now_ms, struct error *err) {
    const struct job_status *status = change->status;
    const char *name = change->kind == CHANGE_MISSED ? MISSED : job_state_name(status->state);
    return store_exec(state->store,
                      "INSERT INTO job_change (state_id, id, job, action, state, reason, block, "
                      "at_ms) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
                      SQL_VALUES(sql_integer(state->id), sql_integer(id), sql_text(status->job),
                                 sql_text(status->action), sql_text(name), sql_text(status->reason),
                                 sql_integer(block), sql_integer(now_ms)),
                      err);
}

static bool save_changes(const struct state *state, const struct job_table *table, int64_t last_id,
                         int64_t block, int64_t now_ms, struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < table->change_count; i++) {
        const struct job_change *change = &table->changes[i];
        if (change->kind == CHANGE_GONE)
            ok = store_exec(state->store, "DELETE FROM job WHERE state_id = $1 AND job = $2",
                            SQL_VALUES(sql_integer(state->id), sql_text(change->status->job)), err);
        else if (change->kind != CHANGE_MISSED)
            ok = save_status(state, change->status, block, err);
        if (ok && (change->kind == CHANGE_STATE || change->kind == CHANGE_MISSED))
            ok = save_change(state, change, ++last_id, block, now_ms, err);
    }
    return ok;
}

static bool save_whole(const struct state *state, const struct job_table *table, int64_t block,
                       struct error *err) {
    bool ok = store_exec(state->store, "DELETE FROM job WHERE state_id = $1",
                         SQL_VALUES(sql_integer(state->id)), err);
    for (size_t i = 0; ok && i < table->count; i++)
        ok = save_status(state, &table->items[i], block, err);
    return ok;
}

static bool save_counts(const struct state *state, const struct job_counts *counts,
                        struct error *err) {
    return store_exec(
               state->store,
               "INSERT INTO job_count (state_id, changes, missed, nonce) VALUES ($1, $2, $3, $4) "
               "ON CONFLICT (state_id) DO UPDATE SET changes = $2, missed = $3, nonce = $4",
               SQL_VALUES(sql_integer(state->id), sql_integer(counts->changes),
                          sql_integer(counts->missed), sql_integer(counts->nonce)),
               err) &&
           store_exec(
               state->store, "DELETE FROM job_change WHERE state_id = $1 AND id <= $2",
               SQL_VALUES(sql_integer(state->id), sql_integer(counts->changes - JOB_CHANGES_KEPT)),
               err);
}

bool job_rows_save(struct state *state, const struct job_table *table, struct job_counts *counts,
                   bool whole, int64_t block, int64_t now_ms, struct error *err) {
    if (!whole && table->change_count == 0) return true;
    /* Counted before the commit, which may happen even though it fails. */
    int64_t last_id = counts->changes;
    for (size_t i = 0; i < table->change_count; i++) {
        counts->missed += table->changes[i].kind == CHANGE_MISSED;
        counts->changes +=
            table->changes[i].kind == CHANGE_MISSED || table->changes[i].kind == CHANGE_STATE;
    }
    struct arena arena = {0};
    struct history_entry missed = {state->id, now_ms, MISSED, job_rows_missed_text(&arena, table),
                                   .routine = true};
    bool ok = state_begin(state, COMMIT_RELAXED, err) &&
              (!whole || save_whole(state, table, block, err)) &&
              save_changes(state, table, last_id, block, now_ms, err) &&
              save_counts(state, counts, err) &&
              (!missed.detail || history_add(state->store, &missed, err));
    ok = store_end(state->store, ok, err);
    arena_free(&arena);
    return ok;
}

const char *job_rows_missed_text(struct arena *arena, const struct job_table *table) {
    const struct job_status *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->change_count; i++)
        if (table->changes[i].kind == CHANGE_MISSED && count++ == 0)
            first = table->changes[i].status;
    if (!first) return NULL;
    return arena_printf(
        arena, "%s%s missed a run: it is no longer due, and was %s since %s (%s)", first->job,
        count > 1 ? arena_printf(arena, ", like %zu other jobs,", count - 1) : "",
        job_state_name(first->state), clock_text(arena, first->since_ms), first->reason);
}

bool job_rows_last_missed(const struct state *state, struct arena *arena, const char **out,
                          struct error *err) {
    struct history_entry *entry;
    if (!history_latest(state, arena, &entry, MISSED, err)) return false;
    *out = entry ? arena_printf(arena, "at %s, %s", clock_text(arena, entry->at_ms), entry->detail)
                 : NULL;
    return true;
}

/* clang-format off */
const struct listing JOB_LISTING = {
    "mode wallet time block action job state reason",
    "SELECT t.id, " LISTING_MODE ", s.wallet, t.at_ms, t.block, t.action, t.job, t.state, "
    "t.reason FROM job_change t" LISTING_WITH_STATE
    LISTING_PAGE("job_change", "state_id", "id"),
};
/* clang-format on */
