#include "monitor/keeper_monitor.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "monitor/keeper_page.h"
#include "monitor/keeper_results.h"

enum { ACTIONS_LEFT_MAX = 1000000 };

static const double WEI_PER_ETHER = 1e18;

struct action_facts {
    int64_t wait_since_ms; /* Of the job that has waited longest, or 0. */
    int64_t deadline_ms;
    int64_t overdue;          /* At the last pass. */
    char job[NOTE_BYTES_MAX]; /* The one that became overdue last, or else will be first. */
    char note[NOTE_BYTES_MAX];
};

struct keeper_facts {
    struct hash head;
    int64_t open_nonces;
    int64_t open_since_ms;
    int64_t simulation_errors;
    int64_t receipts[OUTCOME_CANCELLED + 1];
    bool has_balance;
    wei balance;
    int64_t actions_left;
    const struct chain *chain;

    char unseen_action[NOTE_BYTES_MAX];
    int64_t unseen_since_ms;
    int64_t unseen_deadline_ms;

    int64_t jobs[JOB_STATE_COUNT];
    int64_t missed_runs;
    int64_t overdue; /* At the last pass. */
    struct {
        int64_t deadline_ms;
        char job[NOTE_BYTES_MAX];
        char note[NOTE_BYTES_MAX];
    } urgent[URGENT_JOBS_MAX];
    size_t urgent_count;
    struct action_facts actions[];
};

static bool is_low(const struct keeper_facts *facts) {
    return facts->has_balance && facts->actions_left < LOW_GAS_ACTIONS;
}

static const char *low_gas_text(struct arena *arena, const struct keeper_facts *facts) {
    return arena_printf(
        arena, "low on gas: %s pays for about %" PRId64 " more action%s; top up the wallet",
        chain_amount(arena, facts->chain, facts->balance), facts->actions_left,
        facts->actions_left == 1 ? "" : "s");
}

static void examine_action(struct health *health, const struct action_facts *action,
                           const char *name, bool is_unseen) {
    bool is_overdue = action->deadline_ms && action->deadline_ms <= health->now_ms;
    metrics_add(&health->metrics, METRIC_ACTION_WAIT, LABELS(name),
                seconds_since(action->wait_since_ms, health->now_ms));
    metrics_add(&health->metrics, METRIC_ACTION_OVERDUE, LABELS(name), is_overdue || is_unseen);
    if (!is_overdue) return;
    struct problem *problem =
        health_add(health, PROBLEM_JOB_OVERDUE, action->job, "%s", action->note);
    problem->part = name;
    problem->is_sum = true;
    if (action->overdue < 2) return;
    problem->count = action->overdue;
    problem->cause =
        arena_printf(health->arena, "%" PRId64 " jobs of %s are overdue; for example, %s",
                     action->overdue, name, action->note);
}

static void examine_jobs(struct health *health, const struct keeper_facts *facts,
                         const struct profile *profile) {
    struct metrics *metrics = &health->metrics;
    int64_t named = 0;
    for (size_t i = 0; i < facts->urgent_count; i++) {
        if (facts->urgent[i].deadline_ms > health->now_ms) break;
        health_add(health, PROBLEM_JOB_OVERDUE, facts->urgent[i].job, "%s", facts->urgent[i].note)
            ->is_single = true;
        named++;
    }
    if (facts->overdue > named)
        health_add(health, PROBLEM_JOB_OVERDUE, NULL, "%" PRId64 " more jobs are overdue",
                   facts->overdue - named)
            ->is_single = true;
    bool is_unseen = *facts->unseen_action && facts->unseen_deadline_ms <= health->now_ms;
    if (is_unseen)
        health_add(health, PROBLEM_ACTION_UNSEEN, facts->unseen_action,
                   "%s has not been looked at since %s, so it may be overdue: raise "
                   "MAX_CALLS_PER_DAY, or give other actions a check_every",
                   facts->unseen_action, clock_text(health->arena, facts->unseen_since_ms));
    metrics_add(metrics, METRIC_OVERDUE_JOBS, NULL,
                (double)((facts->overdue > named ? facts->overdue : named) + is_unseen));
    metrics_add(metrics, METRIC_MISSED_RUNS, NULL, (double)facts->missed_runs);
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++)
        metrics_add(metrics, METRIC_JOBS, LABELS(job_state_name(state)),
                    (double)facts->jobs[state]);
    for (size_t i = 0; i < profile->action_count; i++) {
        const char *name = profile->actions[i].name;
        examine_action(health, &facts->actions[i], name,
                       is_unseen && strcmp(name, facts->unseen_action) == 0);
    }
}

static void examine_conditions(struct health *health, const struct monitor_facts *facts,
                               const struct profile *profile) {
    health->is_partial = conditions_exist(profile) && !facts->knows_conditions;
    for (size_t i = 0; i < facts->condition_count; i++) {
        const struct condition *it = &facts->conditions[i];
        struct problem *problem =
            health_add(health, WARNING_CONDITION, "profile", "%s: %s", it->name, it->text);
        problem->name = it->name;
        problem->count = it->count;
        problem->passing_count = it->passing_count;
        problem->may_pass = health->now_ms < it->fires_ms;
    }
}

static bool examine(struct snapshot *snapshot, struct error *err) {
    (void)err;
    const struct keeper_facts *facts = snapshot->facts.own;
    const struct profile *profile = snapshot->setup.profile;
    struct health *health = &snapshot->health;
    struct metrics *metrics = &health->metrics;
    int64_t now_ms = health->now_ms;
    metrics_add(metrics, METRIC_PENDING_TRANSACTIONS, NULL, (double)facts->open_nonces);
    metrics_add(metrics, METRIC_PENDING_TRANSACTION_AGE, NULL,
                seconds_since(facts->open_since_ms, now_ms));
    metrics_add(metrics, METRIC_PAUSE_AGE, NULL,
                seconds_since(snapshot->facts.service.pause_since_ms, now_ms));
    metrics_add(metrics, METRIC_SIMULATION_ERRORS, NULL, (double)facts->simulation_errors);
    for (enum outcome outcome = 0; outcome < COUNT_OF(facts->receipts); outcome++)
        metrics_add(metrics, METRIC_RECEIPTS, LABELS(outcome_name(outcome)),
                    (double)facts->receipts[outcome]);
    examine_jobs(health, facts, profile);
    examine_conditions(health, &snapshot->facts, profile);
    if (!facts->has_balance) return true;
    metrics_add(metrics, METRIC_WALLET_BALANCE, NULL, (double)facts->balance / WEI_PER_ETHER);
    metrics_add(metrics, METRIC_WALLET_ACTIONS_LEFT, NULL, (double)facts->actions_left);
    if (is_low(facts))
        health_add(health, WARNING_LOW_GAS, NULL, "%s", low_gas_text(health->arena, facts));
    return true;
}

static size_t facts_size(const struct profile *profile) {
    const struct keeper_facts *facts;
    return sizeof *facts + profile->action_count * sizeof facts->actions[0];
}

static void carry_over(struct monitor_facts *draft, const struct setup *old,
                       const struct setup *fresh) {
    const struct keeper_facts *before = draft->own;
    draft->own_size = facts_size(fresh->profile);
    struct keeper_facts *facts = arena_zeroed(fresh->arena, 1, draft->own_size);
    memcpy(facts, before, offsetof(struct keeper_facts, actions));
    /* An overdue action stays so until a pass shows otherwise. */
    for (size_t i = 0; i < fresh->profile->action_count; i++) {
        const struct action *same = profile_action(old->profile, fresh->profile->actions[i].name);
        if (same) facts->actions[i] = before->actions[same - old->profile->actions];
    }
    facts->chain = &fresh->profile->manifest->chain;
    draft->own = facts;
}

void keeper_monitor_init(struct monitor *monitor, const struct setup *setup) {
    static const struct monitor_kind KIND = {examine, keeper_page_add, carry_over};
    monitor_init(monitor, &KIND, setup, facts_size(setup->profile));
}

static void note_service(struct service_facts *service, struct keeper_facts *facts,
                         const struct keeper_report *report, int64_t now_ms) {
    const struct error *problem = &report->problem;
    if (report->identity) note_set(service->revision, report->identity->revision);
    /* A pass that failed shows nothing to be over. */
    if (report->status == KEEPER_FAILED) return;
    bool halted = report->status == KEEPER_HALTED, paused = report->status == KEEPER_PAUSED;
    note_set(service->halt_note, halted ? problem->message : NULL);
    note_set(service->pause_note, paused ? problem->message : NULL);
    if (!paused) service->pause_since_ms = 0;
    if (paused && !service->pause_since_ms) service->pause_since_ms = now_ms;
    if (!halted && !paused) {
        note_set(service->acceptance_note,
                 problem->kind == ERROR_OPERATOR ? problem->message : NULL);
        note_set(service->drift_note, problem->kind == ERROR_USAGE ? problem->message : NULL);
    }
    /* A frozen node gives the same head again, which is no progress. */
    if (service->block_ms && hash_equal(&facts->head, &report->head.hash)) return;
    facts->head = report->head.hash;
    service->block = report->head.number;
    service->block_ms = now_ms;
}

static void keep_earliest(int64_t *stamp_ms, int64_t other_ms) {
    if (other_ms && (!*stamp_ms || other_ms < *stamp_ms)) *stamp_ms = other_ms;
}

static bool is_newer_news(const struct job_status *job, const struct job_status *other,
                          int64_t now_ms) {
    int64_t job_ms = job_deadline_ms(job), other_ms = job_deadline_ms(other);
    return other_ms <= now_ms ? job_ms > other_ms && job_ms <= now_ms : job_ms < other_ms;
}

static void note_jobs(struct keeper_facts *facts, struct arena *arena,
                      const struct profile *profile, const struct job_table *jobs, int64_t now_ms) {
    struct job_summary summary = job_table_summary(jobs, now_ms);
    if (summary.overdue > facts->overdue) {
        int64_t newest = summary.overdue < URGENT_JOBS_MAX ? summary.overdue : URGENT_JOBS_MAX;
        log_error("%s", job_overdue_text(arena, summary.urgent[newest - 1]));
    }
    if (!summary.overdue && facts->overdue) log_info("no job is overdue any more");
    memcpy(facts->jobs, summary.counts, sizeof facts->jobs);
    facts->overdue = summary.overdue;
    facts->urgent_count = summary.urgent_count;
    for (size_t i = 0; i < summary.urgent_count; i++) {
        facts->urgent[i].deadline_ms = job_deadline_ms(summary.urgent[i]);
        note_set(facts->urgent[i].job, summary.urgent[i]->job);
        note_set(facts->urgent[i].note, job_overdue_text(arena, summary.urgent[i]));
    }
    memset(facts->actions, 0, profile->action_count * sizeof facts->actions[0]);
    const struct job_status **news =
        ARENA_NEW(arena, const struct job_status *, profile->action_count);
    const struct action *action = NULL;
    for (const struct job_status *job = jobs->items; job < jobs->items + jobs->count; job++) {
        if (!job->undone_ms && job->state != JOB_HELD_BACK) continue;
        if (!action || strcmp(action->name, job->action) != 0)
            action = profile_action(profile, job->action);
        if (!action) continue;
        size_t index = (size_t)(action - profile->actions);
        keep_earliest(&facts->actions[index].wait_since_ms,
                      job->undone_ms ? job->undone_ms : job->since_ms);
        keep_earliest(&facts->actions[index].deadline_ms, job_deadline_ms(job));
        facts->actions[index].overdue += job_deadline_ms(job) <= now_ms;
        if (!news[index] || is_newer_news(job, news[index], now_ms)) news[index] = job;
    }
    for (size_t i = 0; i < profile->action_count; i++) {
        if (!news[i]) continue;
        note_set(facts->actions[i].job, news[i]->job);
        note_set(facts->actions[i].note, job_overdue_text(arena, news[i]));
    }
}

static void note_balance(struct keeper_facts *facts, struct arena *arena,
                         const struct keeper_report *report) {
    if (!report->has_balance) return;
    bool was_low = is_low(facts);
    wei cost = report->action_cost ? report->action_cost
                                   : wei_times(report->head.base_fee, TYPICAL_CALL_GAS);
    facts->has_balance = true;
    facts->balance = report->balance;
    facts->actions_left = (int64_t)wei_min(report->balance / wei_max(cost, 1), ACTIONS_LEFT_MAX);
    if (is_low(facts) && !was_low) log_warning("%s", low_gas_text(arena, facts));
}

static const char *latest_json(struct arena *arena, const struct keeper_facts *facts,
                               const struct setup *setup, const struct keeper_report *report) {
    struct fields fields = decision_fields(arena, setup->profile, report);
    fields_add(
        arena, &fields,
        FIELDS(INTEGER_FIELD("openSinceMs", facts->open_since_ms),
               FIELD_IF(facts->has_balance, AMOUNT_FIELD("balance", facts->chain, facts->balance)),
               INTEGER_FIELD("balanceMs", report->balance_ms),
               FIELD_IF(facts->has_balance, INTEGER_FIELD("actionsLeft", facts->actions_left))));
    if (report->identity) {
        struct fields identity = identity_fields(arena, setup, report->identity, report->accepted);
        fields_add(arena, &fields, FIELDS(OBJECT_FIELD("identity", identity)));
    }
    return fields_json(arena, fields);
}

void keeper_monitor_pass(struct monitor *monitor, const struct keeper_report *report) {
    const struct setup *setup = monitor->setup;
    struct keeper_facts *facts = monitor->draft.own;
    int64_t now_ms = monitor_now_ms(monitor);
    arena_reset(&monitor->scratch);
    note_service(&monitor->draft.service, facts, report, now_ms);
    facts->chain = &setup->profile->manifest->chain;
    facts->open_nonces = report->open_nonces;
    facts->open_since_ms = report->open_since_ms;
    facts->missed_runs = report->missed_runs;
    if (report->jobs) note_jobs(facts, &monitor->scratch, setup->profile, report->jobs, now_ms);
    note_balance(facts, &monitor->scratch, report);
    facts->simulation_errors += report->failing_jobs;
    for (size_t i = 0; i < report->round.settled_count; i++)
        if (report->round.settled[i].outcome < COUNT_OF(facts->receipts))
            facts->receipts[report->round.settled[i].outcome]++;
    monitor->draft.latest =
        monitor->server.url ? latest_json(&monitor->scratch, facts, setup, report) : NULL;
    monitor_publish(monitor);
}

void keeper_monitor_conditions(struct monitor *monitor, const struct conditions *conditions) {
    monitor->draft.conditions = conditions->items;
    monitor->draft.condition_count = conditions->count;
    monitor->draft.knows_conditions = conditions->are_known;
    monitor_publish(monitor);
}

void keeper_monitor_wait(struct monitor *monitor, const struct keeper_wait *wait) {
    struct service_facts *service = &monitor->draft.service;
    struct keeper_facts *facts = monitor->draft.own;
    if (wait->quiet_ms && service->block_ms) service->block_ms = wait->quiet_ms;
    service->rest_ms = wait->rest_ms;
    note_set(facts->unseen_action, wait->unseen ? wait->unseen->name : NULL);
    facts->unseen_since_ms = wait->unseen_since_ms;
    facts->unseen_deadline_ms = wait->unseen_deadline_ms;
    monitor_publish(monitor);
}
