#include "monitor/vitals.h"

#include "base/clock.h"
#include "testing.h"

static const int64_t NOW_MS = 1800000000000;

struct seen {
    const char *health;
    const char *metrics;
};

static struct vitals working(void) {
    return (struct vitals){
        .role = ROLE_LEADER, .block = 7, .block_ms = NOW_MS, .block_age_max_ms = MS_PER_HOUR};
}

static struct seen look(const struct vitals *vitals, int64_t later_ms) {
    struct checkup checkup = {
        .arena = &test_arena, .now_ms = NOW_MS + later_ms, .metrics.arena = &test_arena};
    struct buffer health = {.arena = &test_arena}, metrics = {.arena = &test_arena};
    vitals_examine(&checkup, vitals);
    checkup_write(&checkup, &health, vitals);
    metrics_write(&checkup.metrics, &metrics);
    return (struct seen){buffer_text(&health), buffer_text(&metrics)};
}

TEST(health_ages_without_any_update) {
    struct vitals vitals = working();
    assert_string_equal(look(&vitals, MS_PER_HOUR).health, "ok\n");
    assert_contains(look(&vitals, MS_PER_HOUR + 1).health, "unhealthy\nstalled");
    assert_contains(look(&vitals, 1500).metrics, "\nkeepwatch_last_block_age_seconds 1.5\n");
    assert_contains(look(&vitals, -1500).metrics, "\nkeepwatch_last_block_age_seconds 0\n");
}

TEST(a_service_that_never_saw_a_block_ages_too) {
    struct vitals vitals = {.role = ROLE_LEADER, .role_since_ms = NOW_MS};
    assert_contains(look(&vitals, 0).health, "unhealthy\nno block");
    assert_contains(look(&vitals, 9000).metrics, "\nkeepwatch_last_block_age_seconds 9\n");
}

TEST(a_pause_warns_and_then_fails) {
    struct vitals vitals = working();
    vitals.pause_since_ms = NOW_MS;
    note_set(vitals.pause_note, "paused:\nwhy");
    note_set(vitals.fault_note, "paused:\nwhy");
    assert_string_equal(look(&vitals, LONG_PAUSE_MS).health, "ok\nwarning: paused: why\n");
    assert_string_equal(look(&vitals, LONG_PAUSE_MS + 1).health, "unhealthy\npaused: why\n");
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
        cmocka_unit_test(a_label_stays_a_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
