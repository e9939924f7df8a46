#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/clock.h"
#include "monitor/alerts.h"

struct world {
    struct arena arena;
    struct alert_book book;
    int64_t now_ms;
    int messages;
    bool hears_firing;
};

static void start(struct world *world) {
    *world = (struct world){.now_ms = MS_PER_DAY};
    world->book = (struct alert_book){&world->arena, "keeper", true, .sends_to = {true}};
}

static void tick(struct world *world, int overdue_jobs, bool is_complete) {
    struct arena arena = {0};
    struct health health = {&arena, .now_ms = world->now_ms += MS_PER_SECOND};
    for (int i = 0; i < overdue_jobs; i++)
        health_add(&health, PROBLEM_JOB_OVERDUE, NULL, "%2000d", i)->part =
            arena_printf(&arena, "action %d", i);
    health_add(&health, WARNING_FAULT, NULL, "wakes nobody");
    alerts_note(&world->book, &health, is_complete);
    arena_free(&arena);
}

static void deliver(struct world *world) {
    for (struct due_alert due; alerts_next(&world->book, &world->arena, &due, 0);) {
        assert_true(due.message.is_firing != world->hears_firing);
        assert_true(strlen(due.message.text) < 1000);
        world->hears_firing = due.message.is_firing;
        world->messages++;
        alerts_told(&world->book, &due, 0);
    }
}

static void spend(struct world *world, int seconds, int overdue_jobs) {
    for (int i = 0; i < seconds; i++) {
        tick(world, overdue_jobs, true);
        deliver(world);
    }
}

static void a_thousand_actions_make_one_alert_which_ends_only_when_seen_to(void **state) {
    (void)state;
    struct world world;
    start(&world);
    spend(&world, 3, 1000);
    for (int i = 0; i < 100; i++) tick(&world, 0, false);
    deliver(&world);
    assert_int_equal(world.messages, 1);
    spend(&world, 10, 0);
    assert_int_equal(world.messages, 2);
    arena_free(&world.arena);
}

static void hours_of_flapping_make_a_few_messages(void **state) {
    (void)state;
    for (int gap_s = 1; gap_s < 1800; gap_s *= 4) {
        struct world world;
        start(&world);
        while (world.now_ms < MS_PER_DAY + 4 * MS_PER_HOUR) {
            spend(&world, 1, 1);
            spend(&world, gap_s, 0);
        }
        spend(&world, 1801, 0);
        assert_in_range(world.messages, 2, 10);
        assert_false(world.hears_firing);

        int before = world.messages;
        spend(&world, 7200, 0);
        spend(&world, 1, 1);
        spend(&world, 10, 0);
        assert_int_equal(world.messages, before + 2);
        arena_free(&world.arena);
    }
}

static void no_restart_or_outage_loses_a_beginning_or_an_end(void **state) {
    (void)state;
    for (unsigned history = 1; history <= 200; history++) {
        unsigned seed = history;
        struct world world;
        start(&world);
        bool is_untold = false;
        for (int step = 0; step < 60; step++) {
            int jobs = rand_r(&seed) % 3 == 0, before = world.messages;
            world.now_ms += rand_r(&seed) % 2 ? 0 : rand_r(&seed) % (3 * MS_PER_HOUR);
            tick(&world, jobs, true);
            is_untold |= jobs && !world.hears_firing;
            if (rand_r(&seed) % 5 == 0) {
                const char *saved = alerts_save(&world.book, &world.arena);
                world.book = (struct alert_book){&world.arena, "keeper", true, .sends_to = {true}};
                assert_true(alerts_load(&world.book, &world.arena, saved));
            }
            if (rand_r(&seed) % 3) continue;
            deliver(&world);
            assert_in_range(world.messages - before, is_untold, 2);
            assert_true(!jobs || world.hears_firing);
            is_untold = false;
        }
        spend(&world, 1801, 0);
        assert_false(world.hears_firing);
        arena_free(&world.arena);
    }
}

enum { INCIDENTS_MAX = 512 };

/* A receiver that keeps incidents open, as PagerDuty does. */
struct pager {
    const char *open[INCIDENTS_MAX];
    size_t open_count;
    int openings;
};

static void page(struct pager *pager, struct alert_book *book) {
    for (struct due_alert due; alerts_next(book, book->arena, &due, 0);) {
        size_t at = 0;
        while (at < pager->open_count && strcmp(pager->open[at], due.message.incident) != 0) at++;
        if (due.message.is_firing && at == pager->open_count) {
            assert_true(at < INCIDENTS_MAX);
            pager->open[pager->open_count++] = due.message.incident;
            pager->openings++;
        } else if (!due.message.is_firing && at < pager->open_count) {
            pager->open[at] = pager->open[--pager->open_count];
        }
        alerts_told(book, &due, 0);
    }
}

/* For that long, the actions from `first` to before `end` each have that many overdue jobs. */
static void suffer(struct world *world, struct pager *pager, int seconds, int first, int end,
                   int64_t jobs) {
    for (int i = 0; i < seconds; i++) {
        struct arena arena = {0};
        struct health health = {&arena, .now_ms = world->now_ms += MS_PER_SECOND};
        for (int action = first; action < end; action++) {
            struct problem *problem = health_add(&health, PROBLEM_JOB_OVERDUE, NULL, "overdue");
            problem->part = arena_printf(&arena, "action %d", action);
            problem->count = jobs;
        }
        alerts_note(&world->book, &health, true);
        page(pager, &world->book);
        arena_free(&arena);
    }
}

static void more_trouble_of_one_name_wakes_again_and_ends_by_itself(void **state) {
    (void)state;
    struct world world;
    struct pager pager = {0};
    start(&world);
    suffer(&world, &pager, 60, 0, 1, 1);
    suffer(&world, &pager, 1, 0, 2, 1);
    assert_int_equal(pager.open_count, 2);
    suffer(&world, &pager, 60, 1, 2, 1);
    assert_int_equal(pager.open_count, 1);
    suffer(&world, &pager, 600, 1, 2, 200);
    suffer(&world, &pager, 600, 1, 2, 220);
    assert_int_equal(pager.openings, 3);
    suffer(&world, &pager, 600, 0, 0, 0);
    assert_int_equal(pager.open_count, 0);
    arena_free(&world.arena);
}

static void a_halt_that_follows_another_at_once_wakes_again(void **state) {
    (void)state;
    struct world world;
    struct pager pager = {0};
    start(&world);
    for (int second = 0; second < 120; second++) {
        struct health health = {&world.arena, .now_ms = world.now_ms += MS_PER_SECOND,
                                .metrics.arena = &world.arena};
        struct service_facts facts = {.role = ROLE_LEADER};
        note_set(facts.halt_note, second < 60 ? "resolve halt 1" : "resolve halt 2");
        health_examine(&health, &facts);
        alerts_note(&world.book, &health, true);
        page(&pager, &world.book);
    }
    assert_int_equal(pager.openings, 2);
    assert_int_equal(pager.open_count, 1);
    arena_free(&world.arena);
}

static void actions_that_fail_one_after_another_make_a_few_alerts(void **state) {
    (void)state;
    for (int recovers = 0; recovers < 2; recovers++) {
        struct world world;
        struct pager pager = {0};
        start(&world);
        for (int i = 0; i < 1000; i++) suffer(&world, &pager, 1, recovers ? i : 0, i + 1, 1);
        assert_in_range(pager.openings, 2, 6);
        suffer(&world, &pager, 1801, 0, 0, 0);
        assert_int_equal(pager.open_count, 0);
        arena_free(&world.arena);
    }
}

static void after_any_failovers_an_incident_is_open_just_while_its_problem_lasts(void **state) {
    (void)state;
    for (unsigned history = 1; history <= 200; history++) {
        unsigned seed = history;
        struct world world;
        struct pager pager = {0};
        start(&world);
        struct alert_book books[3];
        for (int i = 0; i < 3; i++)
            books[i] = (struct alert_book){&world.arena, arena_printf(&world.arena, "host %d", i),
                                           true, .sends_to = {true}, .id = i + 1};
        const char *stored = "";
        for (int step = 0; step < 20; step++) {
            int leader = rand_r(&seed) % 3, actions = rand_r(&seed) % 2;
            world.book = books[leader];
            alerts_inherit(&world.book, &world.arena, stored);
            tick(&world, actions, rand_r(&seed) % 2);
            /* Else it is killed before it has sent anything. */
            if (rand_r(&seed) % 3) {
                for (int i = 0; i < 2; i++) {
                    world.now_ms += MS_PER_HOUR;
                    suffer(&world, &pager, 1, 0, actions, 1);
                }
                assert_int_equal(pager.open_count, actions);
            }
            stored = alerts_save(&world.book, &world.arena);
            books[leader] = world.book;
        }
        arena_free(&world.arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thousand_actions_make_one_alert_which_ends_only_when_seen_to),
        cmocka_unit_test(hours_of_flapping_make_a_few_messages),
        cmocka_unit_test(no_restart_or_outage_loses_a_beginning_or_an_end),
        cmocka_unit_test(more_trouble_of_one_name_wakes_again_and_ends_by_itself),
        cmocka_unit_test(a_halt_that_follows_another_at_once_wakes_again),
        cmocka_unit_test(actions_that_fail_one_after_another_make_a_few_alerts),
        cmocka_unit_test(after_any_failovers_an_incident_is_open_just_while_its_problem_lasts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
