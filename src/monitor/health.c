#include "monitor/health.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

enum { STORE_GRACE_MS = 15000 };

static const struct problem KINDS[] = {
    [PROBLEM_HALTED] = {"halted", .command = "keepwatch resolve halt ID"},
    [PROBLEM_UNACCEPTED] = {"unaccepted", .command = "keepwatch accept"},
    [PROBLEM_DRIFTED] = {"drifted", .command = "keepwatch status"},
    [PROBLEM_PAUSED] = {"paused", .command = "keepwatch status"},
    [PROBLEM_STALLED] = {"stalled", .command = "keepwatch status"},
    [PROBLEM_NODE_BEHIND] = {"node_behind", .command = "keepwatch status"},
    [PROBLEM_ACTION_UNSEEN] = {"action_unseen", .command = "keepwatch keeper once"},
    [PROBLEM_NO_STORE] = {"no_store", .command = "keepwatch status"},
    [PROBLEM_STORE_UNWRITABLE] = {"store_unwritable", .command = "keepwatch status"},
    [PROBLEM_EXITED] = {"exited", .command = "keepwatch status"},
    [PROBLEM_JOB_OVERDUE] = {"job_overdue", .command = "keepwatch jobs"},
    [PROBLEM_FINALITY_STALLED] = {"finality_stalled", .command = "keepwatch status"},
    [PROBLEM_POST_HELD] = {"post_held", .alerts_by_subject = true},
    [PROBLEM_POST_OVERDUE] = {"post_overdue", .command = "keepwatch status",
                              .alerts_by_subject = true},
    [WARNING_PAUSED] = {"paused", .command = "keepwatch status", true},
    [WARNING_FAULT] = {"fault", .command = "keepwatch status", true},
    [WARNING_RELOAD_REFUSED] = {"reload_refused", .command = "keepwatch status", true},
    [WARNING_LOW_GAS] = {"low_gas", .command = "keepwatch status", true, .wakes = true},
    [WARNING_CONDITION] = {"condition", .is_warning = true, .wakes = true,
                           .alerts_by_subject = true},
    [WARNING_POST_PARKED] = {"post_parked", .command = "keepwatch status", true},
    [WARNING_POST_SKIPPED] = {"post_skipped", .command = "keepwatch export deliveries", true},
    [WARNING_DESTINATION_FAILING] = {"destination_failing", .command = "keepwatch status", true},
};

void note_set(char note[NOTE_BYTES_MAX], const char *text) {
    snprintf(note, NOTE_BYTES_MAX, "%s", text ? text : "");
}

struct problem *health_add(struct health *health, enum problem_kind kind, const char *subject,
                           const char *format, ...) {
    struct problem problem = KINDS[kind];
    problem.subject = subject;
    problem.count = 1;
    problem.wakes |= !problem.is_warning;
    va_list arguments;
    va_start(arguments, format);
    problem.cause = arena_vprintf(health->arena, format, arguments);
    va_end(arguments);
    *ARENA_PUSH(health->arena, health->problems, health->problem_count) = problem;
    return &health->problems[health->problem_count - 1];
}

bool health_has(const struct health *health, enum problem_kind kind) {
    for (size_t i = 0; i < health->problem_count; i++)
        if (health->problems[i].name == KINDS[kind].name) return true;
    return false;
}

bool health_is_complete(const struct health *health, const struct service_facts *facts) {
    return facts->role == ROLE_STANDBY ||
           (facts->block_ms && !health->is_partial && !health_has(health, PROBLEM_NO_STORE));
}

bool problem_is_always_seen(const char *name) {
    return strcmp(name, KINDS[PROBLEM_NO_STORE].name) == 0;
}

static void add_note(struct health *health, enum problem_kind kind, const char *note) {
    if (*note) health_add(health, kind, NULL, "%s", note);
}

static void examine_progress(struct health *health, const struct service_facts *facts) {
    /* A clock that was set back must not hide a stall. */
    int64_t age_ms = imaxabs(health->now_ms - facts->block_ms);
    int64_t role_ms = imaxabs(health->now_ms - facts->role_since_ms);
    struct problem *problem = NULL;
    if (facts->role == ROLE_NONE) {
        problem = health_add(health, PROBLEM_NO_STORE, NULL,
                             "neither leading nor standing by: no answer from the store");
        problem->may_pass = role_ms < STORE_GRACE_MS && role_ms < facts->block_age_max_ms;
    } else if (facts->block_ms == 0) {
        problem = health_add(health, PROBLEM_STALLED, NULL, "no block has been processed yet");
        problem->may_pass = role_ms < facts->block_age_max_ms;
    } else if (age_ms > facts->block_age_max_ms + facts->rest_ms) {
        problem =
            health_add(health, PROBLEM_STALLED, NULL,
                       "stalled: no new block has been processed for %s, since block %" PRId64,
                       clock_duration_text(health->arena, age_ms), facts->block);
    } else if (facts->node_lag_ms > facts->block_age_max_ms + CLOCK_SLACK_MS) {
        health_add(health, PROBLEM_NODE_BEHIND, NULL,
                   "the node is behind: its new blocks are %s old, so it may be syncing; or else "
                   "this machine's clock is wrong",
                   clock_duration_text(health->arena, facts->node_lag_ms));
    }
    if (problem && *facts->fault_note) problem->detail = facts->fault_note;
}

static void examine_work(struct health *health, const struct service_facts *facts) {
    if (*facts->halt_note)
        health_add(health, PROBLEM_HALTED, NULL, "%s", facts->halt_note)->part = facts->halt_note;
    add_note(health, PROBLEM_UNACCEPTED, facts->acceptance_note);
    add_note(health, PROBLEM_DRIFTED, facts->drift_note);
    add_note(health, PROBLEM_STORE_UNWRITABLE, facts->store_note);
    bool long_pause = health->now_ms - facts->pause_since_ms > LONG_PAUSE_MS;
    add_note(health, long_pause ? PROBLEM_PAUSED : WARNING_PAUSED, facts->pause_note);
    /* Any of these explains a stall better than the stall does. */
    if (!*facts->halt_note && !*facts->acceptance_note && !*facts->drift_note)
        examine_progress(health, facts);

    struct metrics *metrics = &health->metrics;
    int64_t since_ms = facts->block_ms ? facts->block_ms : facts->role_since_ms;
    /* A block counts as old as it was when it came, so that one alert covers both. */
    if (facts->node_lag_ms > CLOCK_SLACK_MS) since_ms -= facts->node_lag_ms - CLOCK_SLACK_MS;
    if (facts->block_ms) metrics_add(metrics, METRIC_LAST_BLOCK, NULL, (double)facts->block);
    metrics_add(metrics, METRIC_LAST_BLOCK_AGE, NULL, seconds_since(since_ms, health->now_ms));
    metrics_add(metrics, METRIC_LAST_BLOCK_AGE_LIMIT, NULL,
                (double)(facts->block_age_max_ms + facts->rest_ms) / MS_PER_SECOND);
}

void health_examine(struct health *health, const struct service_facts *facts) {
    health->is_standby = facts->role == ROLE_STANDBY;
    if (!health->is_standby) examine_work(health, facts);
    bool is_listed = false;
    for (size_t i = 0; i < health->problem_count; i++)
        is_listed |= strcmp(health->problems[i].cause, facts->fault_note) == 0;
    if (!is_listed) add_note(health, WARNING_FAULT, facts->fault_note);
    add_note(health, WARNING_RELOAD_REFUSED, facts->reload_note);

    struct metrics *metrics = &health->metrics;
    metrics_add(metrics, METRIC_HEALTHY, NULL, health_causes(health, false).count == 0);
    metrics_add(metrics, METRIC_STANDBY, NULL, facts->role == ROLE_STANDBY);
    metrics_add(metrics, METRIC_HALTED, NULL, *facts->halt_note != '\0');
    metrics_add(metrics, METRIC_AWAITS_ACCEPTANCE, NULL, *facts->acceptance_note != '\0');
    metrics_add(metrics, METRIC_CONFIG_DRIFT, NULL, *facts->drift_note || *facts->acceptance_note);
    metrics_add(metrics, METRIC_FAULTS, NULL, (double)facts->faults);
}

struct text_list health_causes(const struct health *health, bool warnings) {
    struct text_list causes = {0};
    for (size_t i = 0; i < health->problem_count; i++)
        if (health->problems[i].is_warning == warnings && !health->problems[i].is_sum)
            text_list_add(health->arena, &causes, health->problems[i].cause);
    return causes;
}

const char *health_verdict(const struct health *health, const struct service_facts *facts) {
    if (health_causes(health, false).count) return "unhealthy";
    return facts->role == ROLE_STANDBY ? "standby" : "ok";
}

static void write_causes(struct buffer *out, const char *prefix, struct text_list causes) {
    for (size_t i = 0; i < causes.count; i++)
        buffer_printf(out, "%s%s\n", prefix, text_printable(out->arena, causes.items[i]));
}

void health_write(const struct health *health, struct buffer *out,
                  const struct service_facts *facts) {
    buffer_printf(out, "%s\n", health_verdict(health, facts));
    if (*facts->standby_note) buffer_printf(out, "%s\n", facts->standby_note);
    write_causes(out, "", health_causes(health, false));
    write_causes(out, "warning: ", health_causes(health, true));
}
