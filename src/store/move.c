/* A move is three commits: the copy, marked as arriving; the original, marked as moved; the copy,
 * released. Neither mark can be run, and a token in both says that they belong together. */
#include "store/move.h"

#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "store/driver.h"
#include "store/lineage.h"

enum { PAGE_ROWS = 2048 };

/* As the migrations have made it. */
struct table {
    const char *name;
    struct text_list columns; /* Those of the primary key come first. */
    size_t key_count;
    const char *filter; /* True for the rows of the deployment $1. */
};

/* Of a set of rows, in whatever order. */
struct checksum {
    int64_t row_count;
    uint64_t sum;
};

struct move {
    struct arena *arena;
    struct store *from, *to;
    struct move_report *report;
    struct table *tables; /* `state` is last, because the filters of others read it. */
    size_t table_count;
    int64_t token;
};

static bool describe(struct store *sqlite, struct arena *arena, struct table *table,
                     struct error *err) {
    struct sql_rows rows;
    if (!store_query(sqlite, arena, &rows,
                     "SELECT name, pk FROM pragma_table_info($1) ORDER BY pk = 0, pk, cid",
                     SQL_VALUES(sql_text(table->name)), err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const char *column = rows.items[i][0].text;
        text_list_add(arena, &table->columns, column);
        table->key_count += rows.items[i][1].integer > 0;
        if (strcmp(column, "deployment") == 0) table->filter = "deployment = $1";
        if (strcmp(column, "state_id") == 0 && !table->filter)
            table->filter = "state_id IN (SELECT state_id FROM state WHERE deployment = $1)";
    }
    return (table->filter && table->key_count > 0) ||
           failure(err, ERROR_USAGE, "the table %s in %s is not keepwatch's; drop it first",
                   table->name, sqlite->name);
}

static bool find_tables(struct move *move, struct error *err) {
    struct sql_rows rows;
    if (!store_query(move->from, move->arena, &rows,
                     "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE "
                     "'sqlite%' AND name <> 'schema_version' ORDER BY name = 'state', name",
                     SQL_NO_VALUES, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        struct table *table = ARENA_PUSH(move->arena, move->tables, move->table_count);
        table->name = rows.items[i][0].text;
        if (!describe(move->from, move->arena, table, err)) return false;
    }
    return true;
}

static void add_rows(struct arena *arena, struct checksum *checksum, struct sql_rows rows,
                     size_t column_count) {
    struct buffer line = {.arena = arena};
    for (size_t row = 0; row < rows.count; row++) {
        line.size = 0;
        for (size_t i = 0; i < column_count; i++) {
            struct sql_value cell = rows.items[row][i];
            const char *text = text_valid(arena, cell.text); /* As PostgreSQL is sent it. */
            buffer_printf(&line, "%d %" PRId64 " %zu %s", (int)cell.type, cell.integer,
                          strlen(text), text);
        }
        checksum->sum += (uint64_t)number_from_text(buffer_text(&line));
        checksum->row_count++;
    }
}

/* The page after the key in `after`, or the first if that is empty. */
static bool read_page(struct store *sqlite, struct arena *arena, struct sql_rows *out,
                      const struct table *table, struct sql_values after, struct error *err) {
    const char *key =
        text_join(arena, (struct text_list){table->columns.items, table->key_count}, ", ");
    struct buffer sql = {.arena = arena};
    buffer_printf(&sql, "SELECT %s FROM %s", text_join(arena, table->columns, ", "), table->name);
    if (after.count > 0) {
        buffer_printf(&sql, " WHERE (%s) > ($1", key);
        for (size_t i = 2; i <= after.count; i++) buffer_printf(&sql, ", $%zu", i);
        buffer_char(&sql, ')');
    }
    buffer_printf(&sql, " ORDER BY %s LIMIT %d", key, PAGE_ROWS);
    return store_query(sqlite, arena, out, buffer_text(&sql), after, err);
}

static bool write_page(struct store *postgres, struct arena *arena, const struct table *table,
                       struct sql_rows rows, struct error *err) {
    size_t width = table->columns.count;
    struct sql_value *values = ARENA_NEW(arena, struct sql_value, rows.count * width);
    for (size_t row = 0; row < rows.count; row++)
        memcpy(values + row * width, rows.items[row], width * sizeof *values);
    const char *into =
        arena_printf(arena, "%s (%s)", table->name, text_join(arena, table->columns, ", "));
    return store_insert(postgres, into, width, (struct sql_values){values, rows.count * width},
                        err);
}

static bool write_all(struct move *move, struct checksum *out, const struct table *table,
                      struct error *err) {
    struct arena arenas[2] = {0}; /* A page's last key is needed for the next one. */
    struct sql_values after = SQL_NO_VALUES;
    bool ok;
    for (size_t page = 0;; page++) {
        struct arena *arena = &arenas[page % 2];
        arena_reset(arena);
        struct sql_rows rows;
        ok = read_page(move->from, arena, &rows, table, after, err) &&
             write_page(move->to, arena, table, rows, err);
        if (!ok || rows.count == 0) break;
        add_rows(arena, out, rows, table->columns.count);
        after = (struct sql_values){rows.items[rows.count - 1], table->key_count};
    }
    arena_free(&arenas[0]);
    arena_free(&arenas[1]);
    return ok;
}

static bool read_back(struct store *postgres, struct checksum *out, const struct table *table,
                      struct error *err) {
    struct arena *scratch = &postgres->scratch, arena = {0};
    const char *declare =
        arena_printf(scratch, "DECLARE all_%s CURSOR FOR SELECT %s FROM %s WHERE %s", table->name,
                     text_join(scratch, table->columns, ", "), table->name, table->filter);
    const char *fetch = arena_printf(scratch, "FETCH %d FROM all_%s", PAGE_ROWS, table->name);
    bool ok = store_exec(postgres, declare, SQL_VALUES(sql_deployment(postgres)), err);
    for (struct sql_rows rows; ok; arena_reset(&arena)) {
        ok = store_query(postgres, &arena, &rows, fetch, SQL_NO_VALUES, err);
        if (rows.count == 0) break;
        add_rows(&arena, out, rows, table->columns.count);
    }
    arena_free(&arena);
    return ok;
}

/* Copies the rows a page at a time, and reads them back to compare. */
static bool copy_table(struct move *move, const struct table *table, struct error *err) {
    struct checksum sent = {0}, stored = {0};
    if (!write_all(move, &sent, table, err) || !read_back(move->to, &stored, table, err))
        return false;
    move->report->row_count += sent.row_count;
    return (sent.row_count == stored.row_count && sent.sum == stored.sum) ||
           failure(err, ERROR_FAULT,
                   "the copy of the table %s differs from the original (%" PRId64
                   " rows for %" PRId64 "); nothing has moved",
                   table->name, stored.row_count, sent.row_count);
}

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
    for (size_t i = 0; i < move->table_count; i++) {
        const struct table *table = &move->tables[i];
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
    for (size_t i = move->table_count; i-- > 0;)
        if (!copy_table(move, &move->tables[i], err)) return false;
    move->report->table_count = (int64_t)move->table_count;
    move->report->copied = true;
    return lineage_hand_over(move->from, move->to, err) &&
           store_exec(move->to, "UPDATE deployment SET presence = 'arriving' WHERE deployment = $1",
                      SQL_VALUES(sql_deployment(move->from)), err);
}

/* The original's transaction keeps services and operators from changing it meanwhile. */
static bool copy_and_retire(struct move *move, struct error *err) {
    bool ok = store_begin(move->from, err) && check_stopped(move, err) && find_tables(move, err) &&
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
