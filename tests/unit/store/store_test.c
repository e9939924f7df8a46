/* What a store does, whichever driver is behind it. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "places.h"

static struct store_place (*new_place)(void);

static struct store *open_with_table(void) {
    struct store *store = test_open(new_place());
    test_exec(store, "CREATE TABLE item (number BIGINT PRIMARY KEY, name TEXT)");
    return store;
}

static bool add_item(struct store *store, int64_t number, struct error *err) {
    return store_exec(store, "INSERT INTO item (number) VALUES ($1)",
                      SQL_VALUES(sql_integer(number)), err);
}

static int64_t item_count(struct store *store) {
    return test_cell(store, "SELECT COUNT(*) FROM item").integer;
}

TEST(values_come_back_as_they_went_in) {
    struct store *store = open_with_table();
    const char *insert = "INSERT INTO item (name, number) VALUES ($2, $1)";
    const char *text = "it's \"$1\" \\ \n é 🐄";
    assert_ok(
        store_exec(store, insert, SQL_VALUES(sql_integer(INT64_MIN), sql_text(NULL)), &test_error));
    assert_ok(
        store_exec(store, insert, SQL_VALUES(sql_integer(INT64_MAX), sql_text(text)), &test_error));
    struct sql_rows rows;
    assert_ok(store_query(store, &test_arena, &rows,
                          "SELECT number, name, number > 0 FROM item ORDER BY 1", SQL_NO_VALUES,
                          &test_error));
    assert_int_equal(rows.count, 2);
    assert_int_equal(rows.items[0][0].integer, INT64_MIN);
    assert_int_equal(rows.items[0][1].type, SQL_NULL);
    assert_string_equal(rows.items[0][1].text, "");
    assert_int_equal(rows.items[1][0].integer, INT64_MAX);
    assert_string_equal(rows.items[1][1].text, text);
    assert_int_equal(rows.items[1][2].integer, 1);
    assert_int_equal(test_cell(store, "SELECT SUM(number) FROM item").integer, -1);
    assert_ok(store_exec(store, insert, SQL_VALUES(sql_integer(0), sql_text("cut \xF0\x9F")),
                         &test_error));
    store_close(store);
}

TEST(each_of_many_queries_gets_its_own_rows) {
    enum { COUNT = 3000 }; /* More than one round trip holds. */
    static const char *const SQL[] = {"SELECT $1 + number FROM item ORDER BY 1",
                                      "SELECT number FROM item WHERE number = $1"};
    struct store *store = open_with_table();
    test_exec(store, "INSERT INTO item (number) VALUES (1), (2)");
    struct sql_query *queries = ARENA_NEW(&test_arena, struct sql_query, COUNT);
    for (int64_t i = 0; i < COUNT; i++)
        queries[i] = sql_query(&test_arena, SQL[i % 2], SQL_VALUES(sql_integer(i)));
    assert_ok(store_query_all(store, &test_arena, queries, COUNT, &test_error));
    for (int64_t i = 0; i < COUNT; i += 2) {
        assert_int_equal(queries[i].rows.count, 2);
        assert_int_equal(queries[i].rows.items[1][0].integer, i + 2);
        assert_int_equal(queries[i + 1].rows.count, i == 0);
    }

    queries[COUNT / 2].sql = "SELECT $1 FROM no_such_table";
    assert_false(store_query_all(store, &test_arena, queries, COUNT, &test_error));
    assert_non_null(strstr(test_error.message, "no_such_table"));
    assert_int_equal(item_count(store), 2);
    store_close(store);
}

TEST(insert_takes_any_number_of_rows) {
    static const size_t COUNTS[] = {0, 1, 7, 8, 63, 64, 65, 20000};
    struct store *store = open_with_table();
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++) {
        struct sql_value *values = ARENA_NEW(&test_arena, struct sql_value, 2 * COUNTS[i]);
        for (size_t row = 0; row < COUNTS[i]; row++) {
            values[2 * row] = sql_integer((int64_t)row);
            values[2 * row + 1] = sql_text(arena_printf(&test_arena, "%zu", row));
        }
        test_exec(store, "DELETE FROM item");
        assert_ok(store_begin(store, &test_error));
        bool ok = store_insert(store, "item (number, name)", 2,
                               (struct sql_values){values, 2 * COUNTS[i]}, &test_error);
        assert_ok(store_end(store, ok, &test_error));
        assert_int_equal(
            test_cell(store, "SELECT COUNT(*) FROM item WHERE name = CAST(number AS TEXT)").integer,
            COUNTS[i]);
    }
    store_close(store);
}

TEST(a_transaction_is_all_or_nothing) {
    struct store *store = open_with_table();
    assert_ok(store_begin(store, &test_error) && add_item(store, 1, &test_error));
    assert_int_equal(item_count(store), 1);
    assert_false(store_end(store, false, &test_error));
    assert_int_equal(item_count(store), 0);

    /* Even a caller that overlooks the failure commits nothing. */
    const char *later = "UPDATE item SET name = 'later'";
    assert_ok(store_begin(store, &test_error) && add_item(store, 1, &test_error));
    add_item(store, 1, &test_error);
    (void)!store_exec(store, later, SQL_NO_VALUES, &test_error);
    assert_fails(store_end(store, true, &test_error), "constraint");
    assert_int_equal(item_count(store), 0);
    test_exec(store, later);
    store_close(store);
}

static void *count_up(void *store) {
    struct arena arena = {0};
    struct error err;
    bool ok = true;
    for (int i = 0; ok && i < 20; i++) {
        struct sql_rows rows;
        ok = store_end(store,
                       store_begin(store, &err) &&
                           store_query(store, &arena, &rows, "SELECT COUNT(*) FROM item",
                                       SQL_NO_VALUES, &err) &&
                           add_item(store, rows.items[0][0].integer, &err),
                       &err);
    }
    arena_free(&arena);
    return NULL;
}

TEST(writers_take_turns_within_and_across_connections) {
    struct store_place place = new_place();
    struct store *stores[] = {test_open(place), test_open(place)};
    test_exec(stores[0], "CREATE TABLE item (number BIGINT PRIMARY KEY)");
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, count_up, stores[i % 2]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    assert_int_equal(item_count(stores[0]), 80);
    store_close(stores[0]);
    store_close(stores[1]);
}

TEST(looking_creates_nothing) {
    struct store_place place = new_place(), other = test_neighbour(place, 1, 2);
    struct store *store;
    assert_ok(store_open(&store, &place, STORE_EXISTING, &test_error));
    assert_null(store);
    assert_int_equal(access(place.folder, F_OK), -1);
    store_close(test_open(place));
    assert_ok(store_open(&store, &other, STORE_EXISTING, &test_error));
    assert_null(store);
    assert_ok(store_open(&store, &place, STORE_EXISTING, &test_error));
    assert_non_null(store);
    store_close(store);
}

TEST(many_first_starts_at_once_all_succeed) {
    struct store_place place = new_place();
    pid_t children[6];
    for (int i = 0; i < 6; i++) {
        if ((children[i] = fork()) != 0) continue;
        struct store_place own = test_neighbour(place, 1, i % 2);
        struct store *store;
        bool ok = store_open(&store, &own, STORE_CREATE, &test_error);
        if (!ok) print_error("%s\n", test_error.message);
        store_close(store);
        _exit(!ok);
    }
    for (int i = 0; i < 6; i++) {
        int status;
        waitpid(children[i], &status, 0);
        assert_int_equal(status, 0);
    }
}

TEST(a_newer_format_is_refused) {
    struct store_place place = new_place();
    struct store *store = test_open(place), *again;
    test_exec(store, "UPDATE schema_version SET version = version + 1");
    assert_fails(store_open(&again, &place, STORE_CREATE, &test_error), "upgrade keepwatch");
    assert_int_equal(test_error.kind, ERROR_USAGE);
    struct state state;
    assert_fails(state_lead(&state, store, &TEST_RELAY, &test_error), "upgrade keepwatch");
    store_close(store);
}

static struct state_summary only_state(struct store *store) {
    struct state_summary *states;
    size_t count;
    assert_ok(state_list(store, &test_arena, &states, &count, &test_error));
    assert_int_equal(count, 1);
    return states[0];
}

TEST(one_leads_at_a_time) {
    struct store_place place = new_place();
    struct store *first = test_open(place), *second = test_open(place);
    struct state leader, other;
    assert_ok(state_lead(&leader, first, &TEST_KEEPER, &test_error));
    assert_true(state_still_leads(&leader));
    const char *me = arena_printf(&test_arena, "pid %d on ", getpid());
    assert_fails(state_lead(&other, second, &TEST_KEEPER, &test_error), me);
    assert_int_equal(test_error.kind, ERROR_LOCKED);
    assert_false(other.wallet_taken);
    assert_true(only_state(second).running);
    assert_true(only_state(first).running);
    assert_contains(only_state(second).holder, me);
    assert_int_equal(only_state(second).state.id, leader.id);

    state_resign(&leader);
    assert_false(state_still_leads(&leader));
    assert_false(only_state(second).running);
    assert_ok(state_lead(&other, second, &TEST_KEEPER, &test_error));
    assert_int_equal(other.takeover, TAKEOVER_FREE);

    struct state_key dry_run = {SERVICE_KEEPER, false, TEST_KEEPER.wallet};
    assert_ok(state_lead(&leader, first, &dry_run, &test_error));
    assert_int_not_equal(leader.id, other.id);
    state_resign(&leader);
    state_resign(&other);
    store_close(first);
    store_close(second);
}

static void lead_and_write(struct store_place place) {
    static struct state state;
    struct store *store = test_open(place);
    assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
    assert_ok(state_begin(&state, COMMIT_RELAXED, &test_error));
    assert_ok(store_end(store, add_item(store, 1, &test_error), &test_error));
    assert_ok(state_begin(&state, COMMIT_DURABLE, &test_error) && add_item(store, 2, &test_error));
    assert_int_equal(item_count(store), 2);
}

TEST(a_killed_leader_leaves_its_commits_and_no_lock) {
    struct store_place place = new_place();
    place.lease_s = 3600;
    struct store *store = test_open(place);
    test_exec(store, "CREATE TABLE item (number BIGINT PRIMARY KEY)");
    store_close(store);
    test_kill(test_frozen_child(lead_and_write, place));

    struct state state;
    store = test_open(place);
    assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
    assert_int_equal(state.takeover, TAKEOVER_FREE);
    assert_int_equal(item_count(store), 1);
    state_resign(&state);
    store_close(store);
}

TEST(a_replaced_leader_commits_nothing) {
    struct store *store = open_with_table();
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_RELAY, &test_error));
    test_exec(store, "UPDATE state SET token = 1");
    bool ok = state_begin(&state, COMMIT_DURABLE, &test_error) && add_item(store, 1, &test_error);
    assert_fails(store_end(store, ok, &test_error), "lost the lead");
    assert_int_equal(test_error.kind, ERROR_LOCKED);
    assert_false(state_still_leads(&state));
    assert_int_equal(item_count(store), 0);
    state_resign(&state);
    store_close(store);
}

TEST(a_live_wallet_serves_one_deployment_on_a_chain) {
    struct store_place place = new_place();
    struct store *first = test_open(place), *same_chain = test_open(test_neighbour(place, 1, 2)),
                 *other_chain = test_open(test_neighbour(place, 10, 2));
    struct state leader, other;
    struct state_key key = {SERVICE_KEEPER, true, text_lower(&test_arena, TEST_KEEPER.wallet)};
    assert_ok(state_lead(&leader, first, &TEST_KEEPER, &test_error));
    assert_fails(state_lead(&other, same_chain, &key, &test_error), place.deployment);
    assert_int_equal(test_error.kind, ERROR_LOCKED);
    assert_true(other.wallet_taken);

    assert_ok(state_lead(&other, other_chain, &key, &test_error));
    state_resign(&other);
    assert_ok(state_lead(&other, same_chain, &(struct state_key){SERVICE_KEEPER, false, key.wallet},
                         &test_error));
    state_resign(&other);
    state_resign(&leader);
    assert_ok(state_lead(&other, same_chain, &key, &test_error));
    state_resign(&other);
    store_close(first);
    store_close(same_chain);
    store_close(other_chain);
}

TEST(the_newest_acceptance_counts) {
    struct store_place place = new_place();
    struct store *store = test_open(place), *neighbour = test_open(test_neighbour(place, 1, 2));
    static const struct acceptance ADDED[] = {
        {"1", "a", "", 30}, {"2", "a", "", 20}, {"3", "b", "", 10}};
    for (size_t i = 0; i < COUNT_OF(ADDED); i++)
        assert_ok(store_end(
            store, store_begin(store, &test_error) && acceptance_add(store, &ADDED[i], &test_error),
            &test_error));
    struct acceptance *found;
    assert_ok(acceptance_latest(store, &test_arena, &found, NULL, &test_error));
    assert_string_equal(found->revision, "3");
    assert_ok(acceptance_latest(store, &test_arena, &found, "a", &test_error));
    assert_string_equal(found->revision, "2");
    assert_ok(acceptance_latest(store, &test_arena, &found, "c", &test_error));
    assert_null(found);
    assert_ok(acceptance_latest(neighbour, &test_arena, &found, NULL, &test_error));
    assert_null(found);
    store_close(store);
    store_close(neighbour);
}

static bool clear_halt(const struct state *state, int64_t id) {
    bool ok = store_begin(state->store, &test_error) && halt_clear(state, id, &test_error);
    return store_end(state->store, ok, &test_error);
}

TEST(a_halt_is_cleared_only_by_its_own_id) {
    struct store *store = test_open(new_place());
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
    for (int64_t id = 1; id <= 2; id++) {
        struct halt raised = {.kind = "foreign_nonce", .detail = "nonce 4"}, *current;
        assert_ok(state_begin(&state, COMMIT_DURABLE, &test_error));
        assert_ok(store_end(store, halt_add(&state, &raised, &test_error), &test_error));
        assert_int_equal(raised.id, id);
        assert_fails(clear_halt(&state, id - 1), "not the keeper's current halt");
        assert_ok(halt_current(&state, &test_arena, &current, &test_error));
        assert_string_equal(current->detail, "nonce 4");
        assert_ok(clear_halt(&state, id));
        assert_ok(halt_current(&state, &test_arena, &current, &test_error));
        assert_null(current);
    }
    state_resign(&state);
    store_close(store);
}

TEST(history_keeps_decisions_and_only_the_newest_routine) {
    enum { EXTRA = 5, TOTAL = 1 + HISTORY_ROUTINE_ROWS_MAX + EXTRA };
    struct store *store = test_open(new_place());
    assert_ok(store_begin(store, &test_error));
    for (int i = 1; i <= TOTAL; i++)
        assert_ok(history_add(
            store, &(struct history_entry){.kind = "start", .at_ms = i, .routine = i > 1},
            &test_error));
    assert_ok(store_end(store, true, &test_error));

    struct sql_rows rows;
    assert_ok(store_query(store, &test_arena, &rows,
                          "SELECT at_ms, version FROM history ORDER BY id", SQL_NO_VALUES,
                          &test_error));
    assert_int_equal(rows.count, 1 + HISTORY_ROUTINE_ROWS_MAX);
    assert_int_equal(rows.items[0][0].integer, 1);
    assert_int_equal(rows.items[1][0].integer, 2 + EXTRA);
    assert_int_equal(rows.items[rows.count - 1][0].integer, TOTAL);
    assert_string_equal(rows.items[0][1].text, KEEPWATCH_VERSION);
    store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_come_back_as_they_went_in),
        cmocka_unit_test(each_of_many_queries_gets_its_own_rows),
        cmocka_unit_test(insert_takes_any_number_of_rows),
        cmocka_unit_test(a_transaction_is_all_or_nothing),
        cmocka_unit_test(writers_take_turns_within_and_across_connections),
        cmocka_unit_test(looking_creates_nothing),
        cmocka_unit_test(many_first_starts_at_once_all_succeed),
        cmocka_unit_test(a_newer_format_is_refused),
        cmocka_unit_test(one_leads_at_a_time),
        cmocka_unit_test(a_killed_leader_leaves_its_commits_and_no_lock),
        cmocka_unit_test(a_replaced_leader_commits_nothing),
        cmocka_unit_test(a_live_wallet_serves_one_deployment_on_a_chain),
        cmocka_unit_test(the_newest_acceptance_counts),
        cmocka_unit_test(a_halt_is_cleared_only_by_its_own_id),
        cmocka_unit_test(history_keeps_decisions_and_only_the_newest_routine),
    };
    new_place = test_sqlite_place;
    int failed = cmocka_run_group_tests_name("SQLite", tests, NULL, NULL);
    new_place = test_postgres_place;
    return failed + cmocka_run_group_tests_name("PostgreSQL", tests, NULL, NULL);
}
