/* What only the PostgreSQL driver does: leases, takeovers and connections that fail. */
#include "store/postgres.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "places.h"
#include "store/succession.h"

enum { SHORT_LEASE_S = 1, LONG_LEASE_S = 3600 };

static struct store_place place_with_lease(int64_t lease_s) {
    struct store_place place = test_postgres_place();
    place.lease_s = lease_s;
    return place;
}

static bool write_history(struct state *state) {
    bool ok = state_begin(state, COMMIT_DURABLE, &test_error) &&
              history_add(state->store, &(struct history_entry){.kind = "start"}, &test_error);
    return store_end(state->store, ok, &test_error);
}

static void finish(struct state *state) {
    state_resign(state);
    store_close(state->store);
}

static void await_loss(const struct state *state) {
    for (int i = 0; i < 6000 && state_still_leads(state); i++)
        clock_system()->sleep_ms(clock_system(), 10);
    assert_false(state_still_leads(state));
}

static struct state child_state;

static void lead(struct store_place place) {
    test_await_lead(&child_state, test_open(place), &TEST_KEEPER);
}

static void lead_and_lock_rows(struct store_place place) {
    lead(place);
    assert_ok(state_begin(&child_state, COMMIT_DURABLE, &test_error) &&
              halt_add(&child_state, &(struct halt){.kind = "", .detail = ""}, &test_error));
}

TEST(succession_follows_what_is_known_of_the_last_leader) {
    static const struct {
        struct predecessor last;
        enum succession expected;
    } CASES[] = {
        {{.resigned = true, .process = PROCESS_ALIVE, .lease_runs = true}, SUCCESSION_CLEAR},
        {{.resigned = true, .has_standbys = true}, SUCCESSION_WAIT},
        {{.resigned = true, .promised = true}, SUCCESSION_WAIT},
        {{.process = PROCESS_DEAD, .lease_runs = true, .connected = true}, SUCCESSION_CLEAR},
        {{.process = PROCESS_DEAD}, SUCCESSION_CLEAR},
        {{.process = PROCESS_ALIVE, .lease_runs = true}, SUCCESSION_WAIT},
        {{.process = PROCESS_ALIVE}, SUCCESSION_IN_DOUBT},
        {{.lease_runs = true, .connected = true}, SUCCESSION_WAIT},
        {{.lease_runs = true, .server_restarted = true}, SUCCESSION_WAIT},
        {{.lease_runs = true}, SUCCESSION_IN_DOUBT},
        {{.connected = true}, SUCCESSION_IN_DOUBT},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_int_equal(succession_decide(CASES[i].last), CASES[i].expected);
}

TEST(a_leader_frozen_in_a_transaction_is_replaced_and_stays_in_doubt) {
    struct store_place place = place_with_lease(SHORT_LEASE_S);
    int frozen = test_frozen_child(lead_and_lock_rows, place);
    place.lease_s = LONG_LEASE_S;
    test_kill(test_frozen_child(lead, place));

    struct state third;
    struct store *store = test_open(place);
    assert_ok(state_lead(&third, store, &TEST_KEEPER, &test_error));
    assert_int_equal(third.takeover, TAKEOVER_EXPIRED);
    assert_int_equal(test_cell(store, "SELECT COUNT(*) FROM halt").integer, 0);
    assert_ok(state_begin(&third, COMMIT_DURABLE, &test_error));
    assert_ok(store_end(store, state_settle_takeover(&third, &test_error), &test_error));
    state_resign(&third);
    assert_ok(state_lead(&third, store, &TEST_KEEPER, &test_error));
    assert_int_equal(third.takeover, TAKEOVER_FREE);
    finish(&third);
    test_kill(frozen);
}

TEST(a_death_on_another_machine_is_followed_at_once_but_in_doubt) {
    struct store_place place = place_with_lease(LONG_LEASE_S);
    int child = test_frozen_child(lead, place);
    struct store *store = test_open(place);
    test_exec(store, "UPDATE state SET machine = 'another'");
    struct state state;
    assert_fails(state_lead(&state, store, &TEST_KEEPER, &test_error), "another instance");
    test_kill(child);
    test_await_lead(&state, store, &TEST_KEEPER);
    assert_int_equal(state.takeover, TAKEOVER_EXPIRED);
    finish(&state);
}

TEST(the_lease_renews_itself_and_ends_by_the_local_clock_first) {
    struct store_place place = place_with_lease(2);
    struct store *other = test_open(place);
    struct state leader, successor;
    assert_ok(state_lead(&leader, test_open(place), &TEST_KEEPER, &test_error));
    const char *end_sql = "SELECT lease_end_ms FROM state";
    for (int64_t first = test_cell(other, end_sql).integer;
         test_cell(other, end_sql).integer == first;) {
        assert_true(state_still_leads(&leader));
        clock_system()->sleep_ms(clock_system(), 10);
    }

    /* Holding the store keeps the renewals from it. */
    store_enter(leader.store);
    test_await_lead(&successor, other, &TEST_KEEPER);
    assert_true(clock_steady_ms() >= leader.lead->until_ms);
    assert_fails(write_history(&leader), "lost the lead");
    store_leave(leader.store);
    assert_int_equal(successor.takeover, TAKEOVER_EXPIRED);
    finish(&leader);
    assert_ok(write_history(&successor));
    finish(&successor);
}

TEST(a_lease_that_the_database_sees_as_over_commits_nothing) {
    struct state state;
    struct store *store = test_open(place_with_lease(LONG_LEASE_S));
    assert_ok(state_lead(&state, store, &TEST_RELAY, &test_error));
    test_exec(store, "UPDATE state SET lease_end_ms = 1");
    assert_fails(write_history(&state), "lost the lead");
    assert_int_equal(test_cell(store, "SELECT COUNT(*) FROM history").integer, 0);
    finish(&state);
}

TEST(a_leader_comes_back_after_a_restart_or_a_cut_connection) {
    struct store_place place = place_with_lease(LONG_LEASE_S);
    struct store *store = test_open(place);
    struct state leader, standby;
    assert_ok(state_lead(&leader, store, &TEST_KEEPER, &test_error));
    for (int restart = 0; restart <= 1; restart++) {
        if (restart) {
            test_exec(store, "UPDATE state SET machine = 'another'");
            test_restart_postgres();
        } else {
            shutdown(PQsocket(store->postgres->server), SHUT_RDWR);
        }
        await_loss(&leader);
        assert_fails(state_lead(&standby, test_open(place), &TEST_KEEPER, &test_error), "another");
        finish(&standby);
        state_resign(&leader);
        test_await_lead(&leader, store, &TEST_KEEPER);
        assert_int_equal(leader.takeover, TAKEOVER_FREE);
        assert_ok(write_history(&leader));
    }
    finish(&leader);
}

TEST(a_transaction_never_goes_on_over_a_new_connection) {
    struct store *store = test_open(test_postgres_place());
    struct history_entry entry = {.kind = "accept"};
    struct acceptance *found;
    assert_ok(store_begin(store, &test_error));
    shutdown(PQsocket(store->postgres->server), SHUT_RDWR);
    assert_fails(acceptance_latest(store, &test_arena, &found, NULL, &test_error), "cannot reach");
    assert_false(history_add(store, &entry, &test_error));
    assert_fails(store_end(store, true, &test_error), "cannot reach");
    assert_int_equal(test_error.kind, ERROR_FAULT);
    assert_int_equal(test_cell(store, "SELECT COUNT(*) FROM history").integer, 0);
    store_close(store);
}

TEST(a_session_that_changes_under_a_connection_is_blamed_on_a_pooler) {
    struct store *store = test_open(test_postgres_place());
    test_exec(store, "SELECT 1");
    test_exec(store, "DEALLOCATE ALL");
    assert_fails(store_exec(store, "SELECT 1", SQL_NO_VALUES, &test_error), "transaction mode");
    store_close(store);
}

static size_t standby_count(struct store *store) {
    struct state_summary *states;
    size_t count;
    assert_ok(state_list(store, &test_arena, &states, &count, &test_error));
    if (states[0].standbys.count) assert_memory_equal(states[0].standbys.items[0], "pid ", 4);
    return states[0].standbys.count;
}

TEST(standbys_are_listed_and_keep_the_wallet_between_leaders) {
    struct store_place place = place_with_lease(LONG_LEASE_S);
    struct store *second = test_open(place);
    struct state leader, standby, foreign;
    assert_ok(state_lead(&leader, test_open(place), &TEST_KEEPER, &test_error));
    assert_int_equal(standby_count(leader.store), 0);
    for (int i = 0; i < 2; i++)
        assert_false(state_lead(&standby, second, &TEST_KEEPER, &test_error));
    assert_int_equal(standby_count(leader.store), 1);

    state_resign(&leader);
    assert_fails(
        state_lead(&foreign, test_open(test_neighbour(place, 1, 2)), &TEST_KEEPER, &test_error),
        "uses wallet");
    assert_ok(state_lead(&standby, second, &TEST_KEEPER, &test_error));
    assert_int_equal(standby_count(leader.store), 0);
    finish(&foreign);
    finish(&standby);
    finish(&leader);
}

TEST(tables_keep_to_their_own_schema) {
    struct store_place place = test_postgres_place();
    PGconn *neighbour = PQconnectdb(place.database_url);
    PQclear(PQexec(neighbour, "CREATE TABLE state (name TEXT); INSERT INTO state VALUES ('Ohio')"));
    PQfinish(neighbour);
    struct state state;
    assert_ok(state_lead(&state, test_open(place), &TEST_RELAY, &test_error));
    assert_string_equal(test_cell(state.store, "SELECT name FROM public.state").text, "Ohio");
    assert_int_equal(
        test_cell(state.store, "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'")
            .integer,
        1);
    finish(&state);
}

TEST(a_role_needs_no_right_but_its_own_schema) {
    struct store_place place = test_postgres_place();
    PGconn *admin = PQconnectdb(place.database_url);
    PQclear(PQexec(admin, "CREATE ROLE modest LOGIN PASSWORD 'modest';"
                          "CREATE SCHEMA keepwatch AUTHORIZATION modest"));
    PQfinish(admin);
    place.database_url =
        arena_printf(&test_arena, "%s?user=modest&password=modest", place.database_url);
    place.lease_s = SHORT_LEASE_S;
    int frozen = test_frozen_child(lead_and_lock_rows, place);
    place.lease_s = LONG_LEASE_S;
    struct state state;
    test_await_lead(&state, test_open(place), &TEST_KEEPER);
    assert_string_equal(test_cell(state.store, "SELECT current_user").text, "modest");
    assert_ok(write_history(&state));
    finish(&state);
    test_kill(frozen);
}

TEST(no_message_shows_a_password) {
    static const char *const MALFORMED[] = {
        "postgres://u:pw@rest@127.0.0.1/db", "postgres://u:pw/rest@127.0.0.1/db",
        "postgres://u:rest%zz@127.0.0.1/db", "mysql://u:rest@127.0.0.1/db", "rest"};
    for (size_t i = 0; i < COUNT_OF(MALFORMED); i++) {
        assert_fails(postgres_check_url(MALFORMED[i], &test_error), "DATABASE_URL must look like");
        assert_null(strstr(test_error.message, "rest"));
    }
    assert_string_equal(postgres_name(&test_arena, "postgres://u:pw@127.0.0.1:6/db?password=x"),
                        "PostgreSQL database db on 127.0.0.1:6");

    struct store *store;
    struct store_place place = test_postgres_place();
    place.database_url = arena_printf(&test_arena, "%s?password=wrong1", place.database_url);
    assert_fails(store_open(&store, &place, STORE_CREATE, &test_error), "authentication failed");
    assert_null(strstr(test_error.message, "wrong1"));
    assert_null(strstr(test_error.message, "Swordfish"));
}

TEST(only_the_credentials_of_a_url_are_masked) {
    assert_ok(postgres_check_url("postgres://role_0123:first%40pw1@127.0.0.1/keepwatch_prod"
                                 "?sslrootcert=/etc/own-ca.pem&sslpassword=second-pw",
                                 &test_error));
    assert_ok(postgres_check_url("sslkey=/etc/own-key.pem password='third pw'", &test_error));
    error_set(&test_error, ERROR_FAULT,
              "role_0123 first@pw1 second-pw third pw keepwatch_prod own-ca.pem own-key.pem");
    assert_string_equal(
        test_error.message,
        "********* ********* ********* ******** keepwatch_prod own-ca.pem own-key.pem");
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(succession_follows_what_is_known_of_the_last_leader),
        cmocka_unit_test(a_leader_frozen_in_a_transaction_is_replaced_and_stays_in_doubt),
        cmocka_unit_test(a_death_on_another_machine_is_followed_at_once_but_in_doubt),
        cmocka_unit_test(the_lease_renews_itself_and_ends_by_the_local_clock_first),
        cmocka_unit_test(a_lease_that_the_database_sees_as_over_commits_nothing),
        cmocka_unit_test(a_leader_comes_back_after_a_restart_or_a_cut_connection),
        cmocka_unit_test(a_transaction_never_goes_on_over_a_new_connection),
        cmocka_unit_test(a_session_that_changes_under_a_connection_is_blamed_on_a_pooler),
        cmocka_unit_test(standbys_are_listed_and_keep_the_wallet_between_leaders),
        cmocka_unit_test(tables_keep_to_their_own_schema),
        cmocka_unit_test(a_role_needs_no_right_but_its_own_schema),
        cmocka_unit_test(no_message_shows_a_password),
        cmocka_unit_test(only_the_credentials_of_a_url_are_masked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
