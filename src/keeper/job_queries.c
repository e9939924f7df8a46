#include "keeper/job_queries.h"

#include <string.h>

#include "sender/entries.h"

/* A statement whose conditions depend on what is asked. */
struct statement {
    struct buffer sql;
    struct sql_value *values;
    size_t count;
};

/* Gives the number of its placeholder. */
static size_t bind(struct statement *statement, struct sql_value value) {
    *ARENA_PUSH(statement->sql.arena, statement->values, statement->count) = value;
    return statement->count;
}

static bool run(const struct state *state, struct statement *statement, struct sql_rows *out,
                struct error *err) {
    return store_query(state->store, statement->sql.arena, out, buffer_text(&statement->sql),
                       (struct sql_values){statement->values, statement->count}, err);
}

const struct action_tally *job_tally_of(const struct job_tally *tally, const char *action) {
    for (size_t i = 0; i < tally->action_count; i++)
        if (strcmp(tally->actions[i].action, action) == 0) return &tally->actions[i];
    return NULL;
}

bool jobs_tally(const struct state *state, struct arena *arena, struct job_tally *out,
                struct error *err) {
    struct sql_rows rows;
    *out = (struct job_tally){0};
    if (!store_query(state->store, arena, &rows,
                     "SELECT urgency, action, COUNT(*) FROM job WHERE state_id = $1 "
                     "GROUP BY urgency, action ORDER BY urgency, action",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        struct action_tally *action = (struct action_tally *)job_tally_of(out, row[1].text);
        if (!action) {
            action = ARENA_PUSH(arena, out->actions, out->action_count);
            *action = (struct action_tally){.action = row[1].text};
        }
        action->counts[job_state_by_urgency(row[0].integer)] += row[2].integer;
        out->counts[job_state_by_urgency(row[0].integer)] += row[2].integer;
    }
    return true;
}

#define NOT_WAITING " FROM job j WHERE state_id = $1 AND urgency < $2"
#define HAS_DEADLINE "undone_ms > 0 AND overdue_after_ms >= 0"

bool jobs_urgent(const struct state *state, struct arena *arena, struct job_summary *out,
                 int64_t now_ms, struct error *err) {
    struct sql_value id = sql_integer(state->id),
                     waiting = sql_integer(job_state_urgency(JOB_WAITING));
    struct sql_rows rows, overdue;
    if (!store_query(state->store, arena, &rows,
                     "SELECT " JOB_COLUMNS NOT_WAITING " ORDER BY CASE WHEN " HAS_DEADLINE
                     " THEN undone_ms + overdue_after_ms ELSE $3 END, urgency, job LIMIT $4",
                     SQL_VALUES(id, waiting, sql_integer(INT64_MAX), sql_integer(URGENT_JOBS_MAX)),
                     err) ||
        !store_query(state->store, arena, &overdue,
                     "SELECT COUNT(*)" NOT_WAITING " AND " HAS_DEADLINE
                     " AND undone_ms + overdue_after_ms <= $3",
                     SQL_VALUES(id, waiting, sql_integer(now_ms)), err))
        return false;
    *out = (struct job_summary){.overdue = overdue.items[0][0].integer, .urgent_count = rows.count};
    for (size_t i = 0; i < rows.count; i++) {
        struct job_status status = job_row_read(rows.items[i]);
        out->urgent[i] = arena_copy(arena, &status, sizeof status);
    }
    return true;
}

static struct sql_value holding(struct arena *arena, const char *text) {
    struct buffer pattern = {.arena = arena};
    buffer_char(&pattern, '%');
    for (const char *at = text_lower(arena, text); *at; at++) {
        if (strchr("%_!", *at)) buffer_char(&pattern, '!');
        buffer_char(&pattern, *at);
    }
    buffer_char(&pattern, '%');
    return sql_text(buffer_text(&pattern));
}

/* A name holds a contract's text in hex, where the search finds it by its start. */
static void add_search(struct statement *statement, const char *search) {
    struct arena *arena = statement->sql.arena;
    char *upper = arena_strdup(arena, search);
    for (char *at = upper; *at; at++)
        if (*at >= 'a' && *at <= 'z') *at = (char)(*at - 'a' + 'A');
    size_t text = bind(statement, holding(arena, search));
    buffer_printf(&statement->sql,
                  " AND (lower(replace(job, '[', ' ')) LIKE replace($%zu, '[', ' ') ESCAPE '!' "
                  "OR lower(reason) LIKE $%zu ESCAPE '!'",
                  text, text);
    const char *spellings[] = {search, upper};
    for (size_t i = 0; i < COUNT_OF(spellings) && strlen(search) > 1; i++) {
        const char *hex = hex_text(arena, bytes_of_text(spellings[i]));
        buffer_printf(&statement->sql, " OR job LIKE $%zu",
                      bind(statement, sql_text(arena_printf(arena, "%%[%s%%", hex))));
    }
    buffer_char(&statement->sql, ')');
}

static void add_filter(struct statement *statement, const struct state *state,
                       const struct job_filter *filter) {
    struct buffer *sql = &statement->sql;
    buffer_printf(sql, " FROM job WHERE state_id = $%zu", bind(statement, sql_integer(state->id)));
    if (filter->state)
        buffer_printf(sql, " AND urgency = $%zu",
                      bind(statement, sql_integer(job_state_urgency(*filter->state))));
    if (filter->action)
        buffer_printf(sql, " AND action = $%zu", bind(statement, sql_text(filter->action)));
    if (filter->job) buffer_printf(sql, " AND job = $%zu", bind(statement, sql_text(filter->job)));
    if (filter->search) add_search(statement, filter->search);
}

bool jobs_count(const struct state *state, struct arena *arena, int64_t *out,
                const struct job_filter *filter, struct error *err) {
    struct statement statement = {.sql.arena = arena};
    struct sql_rows rows;
    buffer_puts(&statement.sql, "SELECT COUNT(*)");
    add_filter(&statement, state, filter);
    if (!run(state, &statement, &rows, err)) return false;
    *out = rows.items[0][0].integer;
    return true;
}

#define OF_LAST_RUN(cell)                                                                          \
    OF_NEWEST_RECEIPT(cell, "$1", "job", "j.job", " AND outcome IN ('success', 'no_effect')")

bool jobs_find(const struct state *state, struct arena *arena, struct found_job **out,
               size_t *count, const struct job_filter *filter, struct error *err) {
    struct statement statement = {.sql.arena = arena};
    struct buffer *sql = &statement.sql;
    /* The page is cut from the index alone, and only its own rows are read whole. */
    buffer_puts(sql, "SELECT " JOB_COLUMNS ", j.block, " OF_LAST_RUN("block") ", " OF_LAST_RUN(
                         "block_time") " FROM (SELECT job");
    add_filter(&statement, state, filter);
    size_t limit = bind(&statement, sql_integer(filter->limit ? filter->limit : INT64_MAX));
    buffer_printf(sql,
                  " ORDER BY urgency, action, length(job), job LIMIT $%zu OFFSET $%zu) AS page "
                  "CROSS JOIN job j WHERE j.state_id = $1 AND j.job = page.job "
                  "ORDER BY j.urgency, j.action, length(j.job), j.job",
                  limit, bind(&statement, sql_integer(filter->offset)));
    struct sql_rows rows;
    if (!run(state, &statement, &rows, err)) return false;
    *out = ARENA_NEW(arena, struct found_job, rows.count);
    *count = rows.count;
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *more = rows.items[i] + JOB_COLUMN_COUNT;
        struct found_job *job = &(*out)[i];
        *job = (struct found_job){job_row_read(rows.items[i]), more[0].integer};
        if (more[2].integer > job->status.last_run.time)
            job->status.last_run = (struct moment){more[1].integer, more[2].integer};
    }
    return true;
}

bool jobs_named(const struct state *state, struct arena *arena, struct text_list *out,
                const char *action, struct error *err) {
    struct sql_rows rows;
    *out = (struct text_list){0};
    if (!store_query(state->store, arena, &rows,
                     "SELECT job FROM job WHERE state_id = $1 AND action = $2 UNION "
                     "SELECT job FROM job_change WHERE state_id = $1 AND action = $2",
                     SQL_VALUES(sql_integer(state->id), sql_text(action)), err))
        return false;
    for (size_t i = 0; i < rows.count; i++) text_list_add(arena, out, rows.items[i][0].text);
    return true;
}
