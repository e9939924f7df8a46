/* What a pass asks of the store must not grow with the journal. SQLite counts its own steps. */
#include <sqlite3.h>

#include "keeper/schedule.h"
#include "places.h"

enum { STEPS_MAX = 1000 };

static int steps;

static int count_step(void *context) {
    (void)context;
    steps++;
    return 0;
}

static int watch_connection(sqlite3 *db, char **error, const struct sqlite3_api_routines *api) {
    (void)error, (void)api;
    sqlite3_progress_handler(db, 1, count_step, NULL);
    return SQLITE_OK;
}

/* 20,000 closed nonces of the job "old", each in the block of its number. */
static void fill_journal(struct state *state) {
    static const char *const INSERTS[] = {
        "INSERT INTO attempt SELECT state_id, n, 0, 'call', 'old', 'old', '', '', 0, '', '', '', "
        "'', n, 0, '', '', 'old', '0', ''",
        "INSERT INTO receipt SELECT state_id, n, '', 'old', 'old', 'success', 0, n, '', n, 0, '', "
        "'', '', 0, '', 'old', '0'",
    };
    for (size_t i = 0; i < COUNT_OF(INSERTS); i++)
        test_exec(state->store,
                  arena_printf(&test_arena,
                               "WITH RECURSIVE nonces (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM "
                               "nonces WHERE n < 20000) %s FROM nonces, state",
                               INSERTS[i]));
}

struct lookup {
    struct schedule schedule;
    const struct last_run *old, *new, *by_name;
};

static enum eval look_up(void *context, struct error *err) {
    (void)err;
    struct lookup *it = context;
    it->old = schedule_ask(&it->schedule, "old");
    it->new = schedule_ask(&it->schedule, "new");
    it->by_name = schedule_ask_old(&it->schedule, &test_arena, "old", NULL);
    return EVAL_DONE;
}

TEST(a_last_run_is_found_without_reading_the_journal) {
    sqlite3_auto_extension((void (*)(void))watch_connection);
    struct store *store = test_open(test_sqlite_place());
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
    fill_journal(&state);

    struct lookup lookup = {.schedule.state_id = state.id};
    steps = 0;
    assert_int_equal(schedule_run(&lookup.schedule, store, look_up, &lookup, &test_error),
                     EVAL_DONE);
    assert_in_range(steps, 1, STEPS_MAX);
    assert_int_equal(lookup.old->block, 20000);
    assert_false(lookup.new->has_run || lookup.by_name->has_run);
    schedule_clear(&lookup.schedule);
    state_resign(&state);
    store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_last_run_is_found_without_reading_the_journal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
