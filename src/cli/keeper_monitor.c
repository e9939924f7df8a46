#include "cli/keeper_monitor.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "cli/keeper_output.h"
#include "cli/keeper_status.h"

enum { ACTIONS_LEFT_MAX = 1000000 };

static const double WEI_PER_ETHER = 1e18;

struct figures {
    struct hash head;
    int64_t open_nonces;
    int64_t open_since_ms;
    int64_t simulation_errors;
    int64_t receipts[OUTCOME_CANCELLED + 1];
    bool has_balance;
    wei balance;
    int64_t actions_left;
    const struct chain *chain;

    int64_t jobs[JOB_STATE_COUNT];
    int64_t missed_runs;
    int64_t overdue; /* At the last pass. */
    struct {
        int64_t deadline_ms;
        char note[NOTE_BYTES_MAX];
    } urgent[URGENT_JOBS_MAX];
    size_t urgent_count;
    struct {
        int64_t wait_since_ms; /* Of the job that has waited longest, or 0. */
        int64_t deadline_ms;
    } actions[];
};

static bool is_low(const struct figures *figures) {
    return figures->has_balance && figures->actions_left < LOW_GAS_ACTIONS;
}

static const char *low_gas_text(struct arena *arena, const struct figures *figures) {
    return arena_printf(
        arena, "low on gas: %s pays for about %" PRId64 " more action%s; top up the wallet",
        chain_amount(arena, figures->chain, figures->balance), figures->actions_left,
        figures->actions_left == 1 ? "" : "s");
}

static void examine_jobs(struct checkup *checkup, const struct figures *figures,
                         const struct profile *profile) {
    struct metrics *metrics = &checkup->metrics;
    int64_t named = 0;
    for (size_t i = 0;
         i < figures->urgent_count && figures->urgent[i].deadline_ms <= checkup->now_ms;
         i++, named++)
        checkup_problem(checkup, "%s", figures->urgent[i].note);
    if (figures->overdue > named)
        checkup_problem(checkup, "%" PRId64 " more jobs are overdue", figures->overdue - named);
    metrics_add(metrics, METRIC_OVERDUE_JOBS, NULL,
                (double)(figures->overdue > named ? figures->overdue : named));
    metrics_add(metrics, METRIC_MISSED_RUNS, NULL, (double)figures->missed_runs);
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++)
        metrics_add(metrics, METRIC_JOBS, LABELS(job_state_name(state)),
                    (double)figures->jobs[state]);
    for (size_t i = 0; i < profile->action_count; i++) {
        const char *name = profile->actions[i].name;
        int64_t deadline_ms = figures->actions[i].deadline_ms;
        metrics_add(metrics, METRIC_ACTION_WAIT, LABELS(name),
                    seconds_since(figures->actions[i].wait_since_ms, checkup->now_ms));
        metrics_add(metrics, METRIC_ACTION_OVERDUE, LABELS(name),
                    deadline_ms && deadline_ms <= checkup->now_ms);
    }
}

static bool examine(struct look *look, struct error *err) {
    (void)err;
    const struct figures *figures = look->facts.figures;
    const struct profile *profile = look->setup.profile;
    struct checkup *checkup = &look->checkup;
    struct metrics *metrics = &checkup->metrics;
    int64_t now_ms = checkup->now_ms;
    metrics_add(metrics, METRIC_PENDING_TRANSACTIONS, NULL, (double)figures->open_nonces);
    metrics_add(metrics, METRIC_PENDING_TRANSACTION_AGE, NULL,
                seconds_since(figures->open_since_ms, now_ms));
    metrics_add(metrics, METRIC_PAUSE_AGE, NULL,
                seconds_since(look->facts.vitals.pause_since_ms, now_ms));
    metrics_add(metrics, METRIC_SIMULATION_ERRORS, NULL, (double)figures->simulation_errors);
    for (enum outcome outcome = 0; outcome < COUNT_OF(figures->receipts); outcome++)
        metrics_add(metrics, METRIC_RECEIPTS, LABELS(outcome_name(outcome)),
                    (double)figures->receipts[outcome]);
    examine_jobs(checkup, figures, profile);
    if (!figures->has_balance) return true;
    metrics_add(metrics, METRIC_WALLET_BALANCE, NULL, (double)figures->balance / WEI_PER_ETHER);
    metrics_add(metrics, METRIC_WALLET_ACTIONS_LEFT, NULL, (double)figures->actions_left);
    if (is_low(figures)) checkup_warning(checkup, "%s", low_gas_text(checkup->arena, figures));
    return true;
}

static bool print_status(struct look *look, struct buffer *out, struct error *err) {
    struct error no_node = {0};
    return !look->state.key.live ||
           keeper_print_status(&look->setup, &look->state, out, &no_node, err);
}

static bool put_page(struct look *look, struct buffer *out, struct error *err) {
    return look_put_rows(look, out, "receipts",
                         "SELECT block_time, cost, bounty FROM receipt WHERE state_id = $1 "
                         "ORDER BY nonce DESC LIMIT 500",
                         3, err);
}

void keeper_monitor_prepare(struct monitor *monitor, const struct setup *setup) {
    static const struct monitor_kind KIND = {examine, print_status, put_page};
    monitor->kind = &KIND;
    monitor->draft.figures_size =
        sizeof(struct figures) +
        setup->profile->action_count * sizeof((struct figures *)0)->actions[0];
    monitor->draft.figures = arena_zeroed(setup->arena, 1, monitor->draft.figures_size);
}

static int64_t since(int64_t since_ms, bool holds, int64_t now_ms) {
    return !holds ? 0 : since_ms ? since_ms : now_ms;
}

static void note_vitals(struct vitals *vitals, struct figures *figures,
                        const struct keeper_report *report, int64_t now_ms) {
    const struct error *problem = &report->problem;
    if (report->identity) note_set(vitals->revision, report->identity->revision);
    /* A pass that failed shows nothing to be over. */
    if (report->status == KEEPER_FAILED) return;
    bool halted = report->status == KEEPER_HALTED, paused = report->status == KEEPER_PAUSED;
    note_set(vitals->halt_note, halted ? problem->message : NULL);
    note_set(vitals->pause_note, paused ? problem->message : NULL);
    vitals->pause_since_ms = since(vitals->pause_since_ms, paused, now_ms);
    if (!halted && !paused) {
        note_set(vitals->acceptance_note,
                 problem->kind == ERROR_OPERATOR ? problem->message : NULL);
        note_set(vitals->drift_note, problem->kind == ERROR_USAGE ? problem->message : NULL);
    }
    /* A frozen node gives the same head again, which is no progress. */
    if (vitals->block_ms && hash_equal(&figures->head, &report->head.hash)) return;
    figures->head = report->head.hash;
    vitals->block = report->head.number;
    vitals->block_ms = now_ms;
}

static void keep_earliest(int64_t *stamp_ms, int64_t other_ms) {
    if (other_ms && (!*stamp_ms || other_ms < *stamp_ms)) *stamp_ms = other_ms;
}

static void note_jobs(struct figures *figures, struct arena *arena, const struct profile *profile,
                      const struct job_table *jobs, int64_t now_ms) {
    struct job_summary summary = job_table_summary(jobs, now_ms);
    if (summary.overdue > figures->overdue)
        log_error("%s",
                  job_overdue_text(
                      arena, summary.urgent[(summary.overdue < URGENT_JOBS_MAX ? summary.overdue
                                                                               : URGENT_JOBS_MAX) -
                                            1]));
    if (!summary.overdue && figures->overdue) log_info("no job is overdue any more");
    memcpy(figures->jobs, summary.counts, sizeof figures->jobs);
    figures->overdue = summary.overdue;
    figures->urgent_count = summary.urgent_count;
    for (size_t i = 0; i < summary.urgent_count; i++) {
        figures->urgent[i].deadline_ms = job_deadline_ms(summary.urgent[i]);
        note_set(figures->urgent[i].note, job_overdue_text(arena, summary.urgent[i]));
    }
    memset(figures->actions, 0, profile->action_count * sizeof figures->actions[0]);
    const struct action *action = NULL;
    for (const struct job_status *job = jobs->items; job < jobs->items + jobs->count; job++) {
        if (!job->undone_ms && job->state != JOB_HELD_BACK) continue;
        if (!action || strcmp(action->name, job->action) != 0)
            action = profile_action(profile, job->action);
        if (!action) continue;
        size_t index = (size_t)(action - profile->actions);
        keep_earliest(&figures->actions[index].wait_since_ms,
                      job->undone_ms ? job->undone_ms : job->since_ms);
        keep_earliest(&figures->actions[index].deadline_ms, job_deadline_ms(job));
    }
}

static void note_balance(struct figures *figures, struct arena *arena,
                         const struct keeper_report *report) {
    if (!report->has_balance) return;
    bool was_low = is_low(figures);
    wei cost = report->action_cost ? report->action_cost
                                   : wei_times(report->head.base_fee, TYPICAL_CALL_GAS);
    figures->has_balance = true;
    figures->balance = report->balance;
    figures->actions_left = (int64_t)wei_min(report->balance / wei_max(cost, 1), ACTIONS_LEFT_MAX);
    if (is_low(figures) && !was_low) log_warning("%s", low_gas_text(arena, figures));
}

static const char *latest_json(struct arena *arena, const struct figures *figures,
                               const struct setup *setup, const struct keeper_report *report) {
    struct buffer out = {.arena = arena};
    json_open(&out, NULL, '{');
    keeper_put_decision(&out, setup->profile, report);
    json_put_integer(&out, "openSinceMs", figures->open_since_ms);
    if (figures->has_balance) {
        json_put_wei(&out, "balance", figures->balance);
        json_put_integer(&out, "actionsLeft", figures->actions_left);
    }
    if (report->identity) {
        json_open(&out, "identity", '{');
        setup_put_identity(setup, &out, report->identity, report->accepted);
        json_close(&out, '}');
    }
    json_close(&out, '}');
    return buffer_text(&out);
}

void keeper_monitor_pass(struct monitor *monitor, const struct setup *setup,
                         const struct keeper_report *report) {
    struct figures *figures = monitor->draft.figures;
    int64_t now_ms = clock_wall_ms();
    arena_reset(&monitor->scratch);
    note_vitals(&monitor->draft.vitals, figures, report, now_ms);
    figures->chain = &setup->profile->manifest->chain;
    figures->open_nonces = report->open_nonces;
    figures->open_since_ms = report->open_since_ms;
    figures->missed_runs = report->missed_runs;
    if (report->jobs_are_new)
        note_jobs(figures, &monitor->scratch, setup->profile, report->jobs, now_ms);
    note_balance(figures, &monitor->scratch, report);
    figures->simulation_errors += report->failing_jobs;
    for (size_t i = 0; i < report->round.settled_count; i++)
        if (report->round.settled[i].outcome < COUNT_OF(figures->receipts))
            figures->receipts[report->round.settled[i].outcome]++;
    monitor->draft.latest =
        monitor->server ? latest_json(&monitor->scratch, figures, setup, report) : NULL;
    monitor_publish(monitor);
}
