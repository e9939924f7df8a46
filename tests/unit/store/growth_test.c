/* What a pass or a question asks of the store must not grow with its history. The databases count
 * their own work: SQLite its steps, and PostgreSQL the rows that it reads. */
#include <sqlite3.h>

#include "keeper/job_queries.h"
#include "keeper/schedule.h"
#include "keeper/timeline.h"
#include "outbox/operator.h"
#include "outbox/post.h"
#include "places.h"

enum { NONCES = 20000, WORK_MAX = 1000, PLAN_KEPT_AFTER = 6 };

#define TABLES "attempt, receipt, job, post, outbox_delivery, outbox_queue"

static int64_t steps;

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

static int64_t steps_taken(struct store *store) {
    (void)store;
    return steps;
}

static int64_t rows_read(struct store *store) {
    return test_cell(store, "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "
                            "WHERE relnamespace = 'keepwatch'::regnamespace")
        .integer;
}

/* Closed nonces, each in the block of its number. The job "rare" has the first, "often" the rest.
 */
static void fill_journal(const struct state *state) {
    struct store *store = state->store;
    const char *own =
        arena_printf(&test_arena, "(SELECT %jd AS state_id) AS own", (intmax_t)state->id);
    static const char *const INSERTS[] = {
        "INSERT INTO attempt SELECT state_id, n, 0, 'call', job, job, '', '', 0, '', '', '', "
        "'', n, 0, '', '', job, '0', ''",
        "INSERT INTO receipt SELECT state_id, n, '', job, job, 'success', 0, n, '', n, 0, '0', "
        "'0', '0', 0, '0', job, '0'",
    };
    for (size_t i = 0; i < COUNT_OF(INSERTS); i++)
        test_exec(store, arena_printf(&test_arena,
                                      "WITH RECURSIVE nonces (n, job) AS (SELECT 1, 'rare' UNION "
                                      "ALL SELECT n + 1, 'often' FROM "
                                      "nonces WHERE n < %d) %s FROM nonces, %s",
                                      NONCES, INSERTS[i], own));
    test_exec(store,
              arena_printf(
                  &test_arena,
                  "INSERT INTO job SELECT state_id, job, job, 0, '', 0, 0, 0, 0, 0, 0, 0, 0, 0 "
                  "FROM %s, (SELECT 'rare' AS job UNION SELECT 'often' UNION SELECT 'new') AS jobs",
                  own));
    test_exec(store, arena_printf(&test_arena,
                                  "INSERT INTO keeper (state_id, nonce, final_block, paused_ms, "
                                  "receipts, gas_paid, bounties) "
                                  "SELECT state_id, %d, 0, 0, 0, '0', '0' FROM %s",
                                  NONCES + 1, own));
}

/* As many posts, all delivered but the first, which was skipped. */
static void fill_outbox(const struct state *state) {
    static const char *const INSERTS[] = {
        "INSERT INTO post (state_id, seq, key, block, block_time, stored_ms, fingerprint, event, "
        "text) SELECT state_id, n, '', n, n, n, n, '', '' FROM numbers",
        "INSERT INTO outbox_delivery SELECT state_id, n, 'x', NULLIF(n, 1), '', "
        "CASE WHEN n = 1 THEN 1 END, '' FROM numbers",
        "INSERT INTO outbox_queue (state_id, destination, active, start_seq, start_block, "
        "taken_seq, problem) SELECT state_id, 'x', 1, 0, 0, max(n), '' FROM numbers GROUP BY "
        "state_id",
    };
    for (size_t i = 0; i < COUNT_OF(INSERTS); i++)
        test_exec(state->store,
                  arena_printf(&test_arena,
                               "WITH RECURSIVE numbers (state_id, n) AS (SELECT %jd, 1 UNION ALL "
                               "SELECT state_id, n + 1 FROM numbers WHERE n < %d) %s",
                               (intmax_t)state->id, NONCES, INSERTS[i]));
}

static enum eval ask_runs(void *context, struct error *err) {
    (void)err;
    schedule_ask(context, "often");
    schedule_ask(context, "rare");
    schedule_ask(context, "new");
    schedule_ask_old(context, &test_arena, "often", NULL);
    return EVAL_DONE;
}

/* Each question gives a figure that is 1 once the journal is filled. */

static int64_t last_runs(const struct state *state) {
    struct schedule schedule = {.state_id = state->id};
    assert_int_equal(schedule_run(&schedule, state->store, ask_runs, &schedule, &test_error),
                     EVAL_DONE);
    assert_false(schedule_ask(&schedule, "new")->has_run);
    assert_false(schedule_ask_old(&schedule, &test_arena, "often", NULL)->has_run);
    int64_t block = schedule_ask(&schedule, "rare")->block;
    assert_int_equal(schedule_ask(&schedule, "often")->block, block * NONCES);
    schedule_clear(&schedule);
    return block;
}

static int64_t failures(const struct state *state) {
    struct settlement reverted = {.job.id = "rare", .outcome = OUTCOME_REVERTED};
    assert_ok(settlements_count_failures(state, &test_arena, &reverted, 1, &test_error));
    return reverted.failures;
}

static int64_t jobs(const struct state *state) {
    struct found_job *found;
    size_t count;
    assert_ok(jobs_find(state, &test_arena, &found, &count, &(struct job_filter){0}, &test_error));
    return count ? found[count - 1].status.last_run.block : 0;
}

static int64_t timeline(const struct state *state) {
    struct timeline found;
    struct timeline_question question = {"rare", "rare", .at_ms = 1, .before = 5, .after = 5};
    assert_ok(timeline_load(state, &test_arena, &found, &question, &test_error));
    return (int64_t)found.count;
}

static int64_t last_skip(const struct state *state) {
    struct queue_status *queues;
    size_t count;
    assert_ok(outbox_status(state, &test_arena, &queues, &count, &test_error));
    return count ? queues->last_skip.seq : 0;
}

static int64_t recent_posts(const struct state *state) {
    struct dated_post *posts;
    size_t count;
    assert_ok(posts_before(state, &test_arena, &posts, &count, INT64_MAX, 1, &test_error));
    return (int64_t)count;
}

static const struct {
    const char *name;
    int64_t (*ask)(const struct state *state);
} QUESTIONS[] = {{"last runs", last_runs}, {"failures", failures},
                 {"jobs", jobs},           {"timeline", timeline},
                 {"last skip", last_skip}, {"recent posts", recent_posts}};

/* PostgreSQL keeps a statement's plan after a few runs, however much the tables then grow. */
static void settle_plans(const struct state *state) {
    for (size_t i = 0; i < PLAN_KEPT_AFTER * COUNT_OF(QUESTIONS); i++)
        QUESTIONS[i % COUNT_OF(QUESTIONS)].ask(state);
}

static void expect_little_work(const struct state *state, int64_t (*work_done)(struct store *)) {
    settle_plans(state);
    for (size_t i = 0; i < COUNT_OF(QUESTIONS); i++) {
        assert_ok(store_begin(state->store, &test_error));
        int64_t before = work_done(state->store);
        assert_int_equal(QUESTIONS[i].ask(state), 1);
        int64_t work = work_done(state->store) - before;
        if (work < 1 || work > WORK_MAX) fail_msg("%s: %jd", QUESTIONS[i].name, (intmax_t)work);
        assert_ok(store_end(state->store, true, &test_error));
    }
}

TEST(sqlite_reads_little_of_a_long_journal) {
    sqlite3_auto_extension((void (*)(void))watch_connection);
    struct store *store = test_open(test_sqlite_place());
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
    fill_journal(&state);
    fill_outbox(&state);
    expect_little_work(&state, steps_taken);
    state_resign(&state);
    store_close(store);
}

TEST(postgres_reads_little_whatever_it_knows_of_the_tables) {
    for (int knows_empty = false; knows_empty <= true; knows_empty++) {
        struct store *store = test_open(test_postgres_place());
        struct state state;
        assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
        if (knows_empty) test_exec(store, "TRUNCATE " TABLES);
        if (knows_empty) test_exec(store, "ANALYZE " TABLES);
        settle_plans(&state);
        fill_journal(&state);
        fill_outbox(&state);
        expect_little_work(&state, rows_read);
        test_exec(store, "ANALYZE " TABLES);
        expect_little_work(&state, rows_read);
        state_resign(&state);
        store_close(store);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sqlite_reads_little_of_a_long_journal),
        cmocka_unit_test(postgres_reads_little_whatever_it_knows_of_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
