#include "keeper/timeline.h"

#include <stdlib.h>
#include <string.h>

/* So that a keeper that restarts often does not crowd out its job. */
enum { KEEPER_EVENTS_MAX = 3 };

static const struct {
    const char *table;
    const char *order;
    const char *columns;
    const char *condition;
} SOURCES[EVENT_KIND_COUNT] = {
    [EVENT_KEEPER] = {"history", "id", "0, '', kind, detail, '0'", " AND routine = 0"},
    [EVENT_RECEIPT] = {"receipt", "nonce", "block, job, outcome, hash, cost", ""},
    [EVENT_CHANGE] = {"job_change", "id", "block, job, state, reason, '0'", ""},
};

static int compare_events(const void *left, const void *right) {
    const struct job_event *a = left, *b = right;
    if (a->at_ms != b->at_ms) return a->at_ms < b->at_ms ? -1 : 1;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool add_events(const struct state *state, struct arena *arena, struct timeline *out,
                       const struct timeline_question *question, enum event_kind kind,
                       bool is_after, struct error *err) {
    size_t limit = is_after ? question->after : question->before;
    const char *column = question->job ? "job" : "action";
    struct sql_value owner = sql_text(question->job ? question->job : question->action);
    if (kind == EVENT_KEEPER) {
        column = "deployment";
        owner = sql_deployment(state->store);
        if (limit > KEEPER_EVENTS_MAX) limit = KEEPER_EVENTS_MAX;
    }
    const char *table = SOURCES[kind].table, *order = SOURCES[kind].order;
    const char *own = arena_printf(arena, "state_id = $1 AND %s = $2", column);
    /* Without the inner query, SQLite passes over a job's index and reads every row. */
    const char *sql =
        arena_printf(arena,
                     "SELECT at_ms, place, %s FROM (SELECT %s AS place FROM %s WHERE %s) AS places "
                     "CROSS JOIN %s "
                     "WHERE %s AND %s = place%s AND at_ms %s $3 ORDER BY place %s LIMIT $4",
                     SOURCES[kind].columns, order, table, own, table, own, order,
                     SOURCES[kind].condition, is_after ? ">" : "<=", is_after ? "ASC" : "DESC");
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows, sql,
                     SQL_VALUES(sql_integer(state->id), owner, sql_integer(question->at_ms),
                                sql_integer((int64_t)limit)),
                     err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        struct job_event *event = ARENA_PUSH(arena, out->events, out->count);
        *event =
            (struct job_event){kind,        row[0].integer, row[1].integer,       row[2].integer,
                               row[3].text, row[4].text,    .detail = row[5].text};
        if (!sql_read_wei(&event->cost, row[6], err)) return false;
    }
    if (!is_after) out->before_count += rows.count;
    return true;
}

bool timeline_load(const struct state *state, struct arena *arena, struct timeline *out,
                   const struct timeline_question *question, struct error *err) {
    *out = (struct timeline){0};
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (!add_events(state, arena, out, question, kind, false, err) ||
            !add_events(state, arena, out, question, kind, true, err))
            return false;
    if (!out->count) return true;
    qsort(out->events, out->count, sizeof *out->events, compare_events);
    for (const struct job_event *it = out->events; it < out->events + out->before_count; it++)
        if (it->kind == EVENT_CHANGE && strcmp(it->what, "missed") != 0) out->in_force = it;
    size_t early = out->before_count > question->before ? out->before_count - question->before : 0;
    if (out->count > out->before_count + question->after)
        out->count = out->before_count + question->after;
    out->events += early;
    out->count -= early;
    out->before_count -= early;
    return true;
}
