#include "monitor/health.h"

#include "base/clock.h"
#include "testing.h"

static const int64_t NOW_MS = 1800000000000;

struct seen {
    const char *health;
    const char *metrics;
};

static struct service_facts working(void) {
    return (struct service_facts){
        .role = ROLE_LEADER, .block = 7, .block_ms = NOW_MS, .block_age_max_ms = MS_PER_HOUR};
}

static struct seen examine(const struct service_facts *facts, int64_t later_ms) {
    struct health health = {
        .arena = &test_arena, .now_ms = NOW_MS + later_ms, .metrics.arena = &test_arena};
    struct buffer text = {.arena = &test_arena}, metrics = {.arena = &test_arena};
    health_examine(&health, facts);
    health_write(&health, &text, facts);
    metrics_write(&health.metrics, &metrics);
    return (struct seen){buffer_text(&text), buffer_text(&metrics)};
}

TEST(health_ages_without_any_update) {
    struct service_facts facts = working();
    assert_string_equal(examine(&facts, MS_PER_HOUR).health, "ok\n");
    assert_contains(examine(&facts, MS_PER_HOUR + 1).health, "unhealthy\nstalled");
    assert_contains(examine(&facts, 1500).metrics, "\nkeepwatch_last_block_age_seconds 1.5\n");
    assert_contains(examine(&facts, -1500).metrics, "\nkeepwatch_last_block_age_seconds 0\n");
}

TEST(a_service_that_never_saw_a_block_ages_too) {
    struct service_facts facts = {.role = ROLE_LEADER, .role_since_ms = NOW_MS};
    assert_contains(examine(&facts, 0).health, "unhealthy\nno block");
    assert_contains(examine(&facts, 9000).metrics, "\nkeepwatch_last_block_age_seconds 9\n");
}

TEST(a_pause_warns_and_then_fails) {
    struct service_facts facts = working();
    facts.pause_since_ms = NOW_MS;
    note_set(facts.pause_note, "paused:\nwhy");
    note_set(facts.fault_note, "paused:\nwhy");
    assert_string_equal(examine(&facts, LONG_PAUSE_MS).health, "ok\nwarning: paused: why\n");
    assert_string_equal(examine(&facts, LONG_PAUSE_MS + 1).health, "unhealthy\npaused: why\n");
}

TEST(a_problem_has_a_name_a_cause_and_a_command) {
    struct service_facts facts = working();
    struct health health = {.arena = &test_arena, .now_ms = NOW_MS, .metrics.arena = &test_arena};
    note_set(facts.acceptance_note, "not accepted");
    health_add(&health, WARNING_DESTINATION_FAILING, "slack", "HTTP %d", 500);
    health_examine(&health, &facts);
    assert_int_equal(health.problem_count, 2);
    const struct problem *warning = &health.problems[0], *problem = &health.problems[1];
    assert_true(warning->is_warning && !problem->is_warning);
    assert_string_equal(warning->subject, "slack");
    assert_string_equal(warning->cause, "HTTP 500");
    assert_string_equal(problem->name, "unaccepted");
    assert_string_equal(problem->command, "keepwatch accept");
}

TEST(a_label_stays_a_label) {
    struct metrics metrics = {.arena = &test_arena};
    struct buffer out = {.arena = &test_arena};
    metrics_add(&metrics, METRIC_ACTION_WAIT, LABELS("a\"} 1\nb\\\xFF"), 2);
    metrics_write(&metrics, &out);
    assert_contains(buffer_text(&out), "{action=\"a\\\"} 1 b\\\\\xEF\xBF\xBD\"} 2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(health_ages_without_any_update),
        cmocka_unit_test(a_service_that_never_saw_a_block_ages_too),
        cmocka_unit_test(a_pause_warns_and_then_fails),
        cmocka_unit_test(a_problem_has_a_name_a_cause_and_a_command),
        cmocka_unit_test(a_label_stays_a_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
