/* A move is three commits: the copy, marked as arriving; the original, marked as moved; the copy,
 * released. Neither mark can be run, and a token in both says that they belong together. */
#include "store/move.h"

#include <string.h>

#include "store/driver.h"
#include "store/lineage.h"
#include "store/tables.h"

struct move {
    struct arena *arena;
    struct store *from, *to;
    struct move_report *report;
    struct tables tables;
    int64_t token;
};

static bool check_stopped(struct move *move, struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!state_list(move->from, move->arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (states[i].running)
            return failure(err, ERROR_LOCKED, "the %s is running (%s); stop it first",
                           service_name(states[i].state.key.service), states[i].holder);
    return true;
}

/* Makes way, unless that would lose anything but an unfinished copy of the same original. */
static bool clear_destination(struct move *move, struct error *err) {
    struct sql_rows unfinished, rows;
    struct sql_values deployment = SQL_VALUES(sql_deployment(move->from));
    if (!store_exec(move->to, move->to->driver->lock_deployment_sql, deployment, err) ||
        !store_query(move->to, move->arena, &unfinished,
                     "DELETE FROM deployment WHERE deployment = $1 "
                     "RETURNING presence = 'arriving' AND move_token = $2",
                     SQL_VALUES(sql_deployment(move->from), sql_integer(move->token)), err))
        return false;
    bool replaceable = unfinished.count > 0 && unfinished.items[0][0].integer;
    for (size_t i = 0; i < move->tables.count; i++) {
        const struct table *table = &move->tables.items[i];
        const char *sql =
            arena_printf(move->arena, "%s FROM %s WHERE %s %s", replaceable ? "DELETE" : "SELECT",
                         table->name, table->filter, replaceable ? "" : "LIMIT 1");
        if (!store_query(move->to, move->arena, &rows, sql, deployment, err)) return false;
        if (rows.count > 0)
            return failure(err, ERROR_USAGE,
                           "%s already has state of this deployment, which a move never "
                           "overwrites; use that state, or move to another database",
                           move->to->name);
    }
    return true;
}

static bool copy_tables(struct move *move, struct error *err) {
    for (size_t i = move->tables.count; i-- > 0;)
        if (!table_copy(move->from, move->to, &move->report->row_count, &move->tables.items[i],
                        err))
            return false;
    move->report->table_count = (int64_t)move->tables.count;
    move->report->copied = true;
    return lineage_hand_over(move->from, move->to, err) &&
           store_exec(move->to, "UPDATE deployment SET presence = 'arriving' WHERE deployment = $1",
                      SQL_VALUES(sql_deployment(move->from)), err);
}

/* The original's transaction keeps services and operators from changing it meanwhile. */
static bool copy_and_retire(struct move *move, struct error *err) {
    bool ok = store_begin(move->from, err) && check_stopped(move, err) &&
              tables_find(move->from, move->arena, &move->tables, err) &&
              store_begin_as(move->to, NULL, COMMIT_DURABLE, err) &&
              store_end(move->to, clear_destination(move, err) && copy_tables(move, err), err) &&
              store_exec(move->from, "UPDATE state SET token = 0", SQL_NO_VALUES, err) &&
              store_exec(move->from, "UPDATE deployment SET presence = 'moved', moved_to = $1",
                         SQL_VALUES(sql_text(move->to->name)), err);
    return store_end(move->from, ok, err);
}

static bool run_move(struct move *move, struct error *err) {
    struct sql_rows original = {0}, released;
    bool ok = store_begin_as(move->from, NULL, COMMIT_DURABLE, err) &&
              store_query(move->from, move->arena, &original,
                          "UPDATE deployment SET move_token = COALESCE(NULLIF(move_token, 0), $1) "
                          "RETURNING move_token, presence = 'moved', moved_to",
                          SQL_VALUES(sql_integer(number_at_random())), err);
    if (!store_end(move->from, ok, err)) return false;
    if (original.count == 0) return failure(err, ERROR_USAGE, "%s is empty", move->from->name);
    move->token = original.items[0][0].integer;
    if (!original.items[0][1].integer && !copy_and_retire(move, err)) return false;

    if (!store_query(move->to, move->arena, &released,
                     "UPDATE deployment SET presence = 'here' "
                     "WHERE deployment = $1 AND move_token = $2 RETURNING 1",
                     SQL_VALUES(sql_deployment(move->from), sql_integer(move->token)), err))
        return failure_in(err, "%s", "the move is not finished; run it again");
    return released.count > 0 ||
           failure(err, ERROR_USAGE, "the state in %s has already moved to %s, and is not in %s",
                   move->from->name, original.items[0][2].text, move->to->name);
}

bool store_move(struct arena *arena, struct move_report *out, const struct store_place *place,
                struct error *err) {
    if (!place->database_url)
        return failure(err, ERROR_USAGE,
                       "set DATABASE_URL to the database that the state moves to");
    if (!place->folder)
        return failure(err, ERROR_USAGE, "set STATE_DIR to the folder that the state moves from");
    struct store_place local = *place;
    local.database_url = NULL;
    *out = (struct move_report){.from = store_place_name(arena, &local),
                                .to = store_place_name(arena, place)};
    struct move move = {.arena = arena, .report = out};
    bool ok = store_connect(&move.from, &local, STORE_EXISTING, err) &&
              (move.from ||
               failure(err, ERROR_USAGE, "there is no store at %s; check STATE_DIR and DEPLOYMENT",
                       out->from)) &&
              store_connect(&move.to, place, STORE_CREATE, err) && run_move(&move, err);
    store_close(move.from);
    store_close(move.to);
    return ok;
}
