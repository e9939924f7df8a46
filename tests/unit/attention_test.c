/* A day of 1 s blocks under MAX_CALLS_PER_DAY. */
#include "testing.h"

#include <sys/param.h>

#include "keeper/attention.h"

enum { RACE, CHORE, ACTION_COUNT, CALLS_FOR_A_LOOK = 5, OVERDUE_S = 1800 };

struct day {
    int64_t calls;
    int64_t looks[ACTION_COUNT];
    int64_t longest_gap_ms[ACTION_COUNT];
    bool was_unhealthy;
};

static struct day live_a_day(int64_t bound, int64_t check_every_s) {
    struct action actions[] = {
        [RACE] = {"race", .enabled = true, .paid = true},
        [CHORE] = {"chore", .enabled = true, .check_every_s = check_every_s}};
    struct profile profile = {.actions = actions, .action_count = ACTION_COUNT};
    struct attention attention;
    struct day day = {0};
    int64_t looked_ms[ACTION_COUNT] = {MS_PER_DAY, MS_PER_DAY};
    attention_begin(&attention,
                    &(struct attention_options){&profile, bound, OVERDUE_S, PASS_GAP_MS_MAX}, 0);
    for (int64_t now_ms = MS_PER_DAY; now_ms < 2 * MS_PER_DAY; now_ms += MS_PER_SECOND) {
        struct neglect neglect = attention_neglect(&attention, now_ms);
        day.was_unhealthy |= neglect.action && neglect.deadline_ms <= now_ms;
        attention_note_news(&attention);
        if (!attention_choose(&attention, now_ms)) continue;
        for (size_t i = 0; i < ACTION_COUNT; i++) {
            if (attention.skipped[i]) continue;
            day.calls += CALLS_FOR_A_LOOK;
            day.looks[i]++;
            day.longest_gap_ms[i] = MAX(day.longest_gap_ms[i], now_ms - looked_ms[i]);
            looked_ms[i] = now_ms;
        }
        attention_note_pass(&attention, &(struct job_table){0}, now_ms);
        attention_count_calls(&attention, day.calls, now_ms);
    }
    attention_end(&attention);
    return day;
}

TEST(the_bound_holds_and_health_fails_exactly_when_an_action_is_unseen_too_long) {
    for (int64_t bound = 50; bound < 800000; bound = bound * 3 / 2) {
        struct day day = live_a_day(bound, 0);
        assert_in_range(day.calls, bound * 9 / 10, bound + ACTION_COUNT * CALLS_FOR_A_LOOK);
        assert_int_equal(day.was_unhealthy,
                         MAX(day.longest_gap_ms[RACE], day.longest_gap_ms[CHORE]) >=
                             OVERDUE_S * MS_PER_SECOND);
    }
}

TEST(a_race_keeps_every_block_while_a_chore_gives_way) {
    struct day day = live_a_day(450000, 0);
    assert_int_equal(day.looks[RACE], 86400);
    assert_in_range(day.looks[CHORE], 288, 4000);
    assert_in_range(live_a_day(20000, 0).longest_gap_ms[CHORE], 1, 6 * MS_PER_MINUTE);
}

TEST(check_every_sets_the_looks_of_its_own_action) {
    struct day day = live_a_day(0, 60);
    assert_int_equal(day.looks[RACE], 86400);
    assert_int_equal(day.looks[CHORE], 1440);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            the_bound_holds_and_health_fails_exactly_when_an_action_is_unseen_too_long),
        cmocka_unit_test(a_race_keeps_every_block_while_a_chore_gives_way),
        cmocka_unit_test(check_every_sets_the_looks_of_its_own_action),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
