#include "store/tables.h"

#include <inttypes.h>
#include <string.h>

#include "store/driver.h"
#include "store/state.h"

enum { PAGE_ROWS = 2048 };

/* Of a set of rows, in whatever order. */
struct checksum {
    int64_t row_count;
    uint64_t sum;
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

bool tables_find(struct store *sqlite, struct arena *arena, struct tables *out, struct error *err) {
    struct sql_rows rows;
    if (!store_query(sqlite, arena, &rows,
                     "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE "
                     "'sqlite%' AND name <> 'schema_version' ORDER BY name = 'state', name",
                     SQL_NO_VALUES, err))
        return false;
    *out = (struct tables){ARENA_NEW(arena, struct table, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++) {
        out->items[i].name = rows.items[i][0].text;
        if (!describe(sqlite, arena, &out->items[i], err)) return false;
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

static bool write_all(struct store *sqlite, struct store *postgres, struct checksum *out,
                      const struct table *table, struct error *err) {
    struct arena arenas[2] = {0}; /* A page's last key is needed for the next one. */
    struct sql_values after = SQL_NO_VALUES;
    bool ok;
    for (size_t page = 0;; page++) {
        struct arena *arena = &arenas[page % 2];
        arena_reset(arena);
        struct sql_rows rows;
        ok = read_page(sqlite, arena, &rows, table, after, err) &&
             write_page(postgres, arena, table, rows, err);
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

bool table_copy(struct store *sqlite, struct store *postgres, int64_t *row_count,
                const struct table *table, struct error *err) {
    struct checksum sent = {0}, stored = {0};
    if (!write_all(sqlite, postgres, &sent, table, err) ||
        !read_back(postgres, &stored, table, err))
        return false;
    *row_count += sent.row_count;
    return (sent.row_count == stored.row_count && sent.sum == stored.sum) ||
           failure(err, ERROR_FAULT,
                   "the copy of the table %s differs from the original (%" PRId64
                   " rows for %" PRId64 "); nothing has moved",
                   table->name, stored.row_count, sent.row_count);
}
