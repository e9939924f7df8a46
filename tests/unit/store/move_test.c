#include "store/move.h"

#include <sys/stat.h>

#include "places.h"
#include "store/backup.h"
#include "store/driver.h"

enum { ROWS_PER_TABLE = 3, HISTORY_ROWS = 5000 };

static struct store_place local_of(struct store_place place) {
    place.database_url = NULL;
    return place;
}

static struct move_report report;

static bool move(struct store_place place) {
    return store_move(&test_arena, &report, &place, &test_error);
}

static struct text_list names(struct store *store, const char *sql, struct sql_values values) {
    struct sql_rows rows;
    struct text_list list = {0};
    assert_ok(store_query(store, &test_arena, &rows, sql, values, &test_error));
    for (size_t i = 0; i < rows.count; i++)
        text_list_add(&test_arena, &list, rows.items[i][0].text);
    return list;
}

static void fill_table(struct state *state, const char *table, int row_count) {
    struct store *store = state->store;
    struct sql_values name = SQL_VALUES(sql_text(table));
    struct text_list columns = names(store, "SELECT name FROM pragma_table_info($1)", name);
    struct text_list key = names(store, "SELECT name FROM pragma_table_info($1) WHERE pk", name);
    const char *into =
        arena_printf(&test_arena, "%s (%s)", table, text_join(&test_arena, columns, ", "));
    for (int row = 1; row <= row_count; row++) {
        struct sql_value *values = ARENA_NEW(&test_arena, struct sql_value, columns.count);
        for (size_t i = 0; i < columns.count; i++) {
            const char *column = columns.items[i];
            values[i] = strcmp(column, "state_id") == 0     ? sql_integer(state->id)
                        : strcmp(column, "deployment") == 0 ? sql_text(store->place.deployment)
                                                            : sql_integer(row * 100 + (int)i);
        }
        assert_ok(store_insert(store, into, columns.count,
                               (struct sql_values){values, columns.count}, &test_error));
        if (key.count == 1) return; /* Perhaps one row a state. */
    }
}

/* Rows in every table of today's schema, and more than a page of them in one. */
static struct text_list fill(struct store_place place) {
    struct store *store = test_open(local_of(place));
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_RELAY, &test_error));
    struct text_list tables = names(store,
                                    "SELECT name FROM sqlite_schema WHERE type = 'table' "
                                    "AND name NOT LIKE 'sqlite%' AND name <> 'schema_version'",
                                    SQL_NO_VALUES);
    assert_ok(state_begin(&state, COMMIT_RELAXED, &test_error));
    for (size_t i = 0; i < tables.count; i++) {
        const char *table = tables.items[i];
        if (strcmp(table, "state") != 0 && strcmp(table, "deployment") != 0)
            fill_table(&state, table,
                       strcmp(table, "history") == 0 ? HISTORY_ROWS : ROWS_PER_TABLE);
    }
    test_exec(store, "UPDATE history SET detail = NULL, kind = 'é''\xFF' WHERE id = 101");
    assert_ok(store_end(store, true, &test_error));
    state_resign(&state);
    store_close(store);
    return tables;
}

static int64_t row_count(struct store *store, const char *table) {
    return test_cell(store, arena_printf(&test_arena, "SELECT COUNT(*) FROM %s", table)).integer;
}

static struct store *connect_unchecked(struct store_place place) {
    struct store *store;
    assert_ok(store_connect(&store, &place, STORE_EXISTING, &test_error));
    return store;
}

static void exec_unchecked(struct store_place place, const char *sql) {
    struct store *store = connect_unchecked(place);
    test_exec(store, sql);
    store_close(store);
}

static void assert_cannot_open(struct store_place place, const char *why) {
    struct store *store;
    assert_fails(store_open(&store, &place, STORE_CREATE, &test_error), why);
    assert_int_equal(test_error.kind, ERROR_USAGE);
}

TEST(every_table_moves_and_the_original_cannot_run) {
    struct store_place place = test_postgres_place();
    struct text_list tables = fill(place);
    assert_cannot_open(place, "run `keepwatch move`");
    struct store *opened_before = test_open(local_of(place));
    assert_ok(move(place));

    struct store *copy = test_open(place);
    int64_t total = 0;
    for (size_t i = 0; i < tables.count; i++) {
        int64_t count = row_count(opened_before, tables.items[i]);
        assert_int_equal(row_count(copy, tables.items[i]), count);
        total += count;
    }
    assert_true(total > HISTORY_ROWS);
    assert_int_equal(report.row_count, total);
    assert_string_equal(test_cell(copy, "SELECT kind FROM history WHERE detail IS NULL").text,
                        "é'\uFFFD");

    struct state state;
    assert_ok(state_lead(&state, copy, &TEST_RELAY, &test_error));
    assert_int_equal(state.takeover, TAKEOVER_FREE);
    assert_int_equal(test_cell(copy, "SELECT state_id FROM post").integer, state.id);
    state_resign(&state);
    assert_cannot_open(local_of(place), "has moved to PostgreSQL database db");
    assert_fails(state_lead(&state, opened_before, &TEST_RELAY, &test_error), "has moved");
    assert_fails(store_begin(opened_before, &test_error), "has moved");

    assert_ok(move(place));
    assert_false(report.copied);
    place.database_url = test_postgres_place().database_url;
    assert_fails(move(place), "has already moved");
    store_close(opened_before);
    store_close(copy);
}

TEST(a_move_cut_short_is_finished_by_the_next) {
    struct store_place place = test_postgres_place(), neighbour = test_neighbour(place, 1, 2);
    fill(neighbour);
    assert_ok(move(neighbour));
    fill(place);
    assert_ok(move(place));
    const char *unrelease = arena_printf(
        &test_arena, "UPDATE deployment SET presence = 'arriving' WHERE deployment = '%s'",
        place.deployment);

    exec_unchecked(place, unrelease);
    assert_cannot_open(place, "run `keepwatch move` again");
    assert_ok(move(place));
    assert_false(report.copied);

    /* Before the original was retired: it may have run on since. */
    exec_unchecked(place, unrelease);
    exec_unchecked(local_of(place), "UPDATE deployment SET presence = 'here'");
    exec_unchecked(local_of(place), "DELETE FROM history WHERE id = 101");
    assert_ok(move(place));
    struct store *copy = test_open(place);
    assert_int_equal(row_count(copy, "history"), 2 * HISTORY_ROWS - 1);
    store_close(copy);
}

TEST(a_refused_move_leaves_the_original_in_use) {
    struct store_place place = test_postgres_place(), elsewhere = place;
    assert_fails(move(place), "there is no store at");
    elsewhere.folder = test_folder();
    struct store *taken = test_open(elsewhere);
    fill(place);

    struct store *original = test_open(local_of(place));
    struct state state;
    assert_ok(state_lead(&state, original, &TEST_KEEPER, &test_error));
    assert_fails(move(place), "the keeper is running (pid ");
    assert_int_equal(test_error.kind, ERROR_LOCKED);
    state_resign(&state);

    test_exec(taken,
              "CREATE RULE lossy AS ON INSERT TO post WHERE NEW.seq = 101 DO INSTEAD NOTHING");
    assert_fails(move(place), "the copy of the table post differs");
    assert_int_equal(row_count(taken, "history"), 0);

    assert_ok(state_lead(&state, taken, &TEST_KEEPER, &test_error));
    state_resign(&state);
    assert_fails(move(place), "already has state");
    assert_ok(state_lead(&state, original, &TEST_KEEPER, &test_error));
    state_resign(&state);
    store_close(original);
    store_close(taken);
}

TEST(a_backup_holds_what_was_committed_and_overwrites_nothing) {
    struct store_place place = test_sqlite_place(), restored = place;
    struct store *writer = test_open(place), *reader = test_open(place);
    struct history_entry entry = {.kind = "accept"};
    assert_ok(store_end(
        writer, store_begin(writer, &test_error) && history_add(writer, &entry, &test_error),
        &test_error));
    assert_ok(store_begin(writer, &test_error) && history_add(writer, &entry, &test_error));

    restored.folder = test_folder();
    const char *path = store_place_name(&test_arena, &restored);
    assert_ok(store_back_up(reader, path, &test_error));
    assert_ok(store_end(writer, true, &test_error));
    assert_fails(store_back_up(reader, path, &test_error), "overwrites nothing");
    assert_fails(
        store_back_up(reader, arena_printf(&test_arena, "%s/no/such", test_folder()), &test_error),
        "No such file");

    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & ALLPERMS, 0600);
    struct store *copy = test_open(restored);
    assert_int_equal(row_count(copy, "history"), 1);
    assert_string_equal(test_cell(copy, "PRAGMA journal_mode").text, "wal");
    store_close(copy);
    store_close(reader);
    store_close(writer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_moves_and_the_original_cannot_run),
        cmocka_unit_test(a_move_cut_short_is_finished_by_the_next),
        cmocka_unit_test(a_refused_move_leaves_the_original_in_use),
        cmocka_unit_test(a_backup_holds_what_was_committed_and_overwrites_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
