#include "cli/relay_monitor.h"

#include <inttypes.h>

#include "cli/relay_status.h"
#include "outbox/operator.h"

/* Finality moves in steps: every 6.4 minutes on Ethereum. The alert rules have the same factor. */
enum { FINALITY_AGE_FACTOR = 15 };

static void examine_scan(struct checkup *checkup, const struct relay_health *health,
                         int64_t block_age_max_ms) {
    struct metrics *metrics = &checkup->metrics;
    metrics_add(metrics, METRIC_UNDECODABLE_LOGS, NULL, (double)health->undecodable_count);
    if (!health->head_moved_ms) return;
    int64_t lag = health->head - health->cursor_block,
            age_ms = checkup->now_ms - health->head_moved_ms;
    metrics_add(metrics, METRIC_FINALIZED_BLOCK, NULL, (double)health->head);
    metrics_add(metrics, METRIC_FINALITY_AGE, NULL,
                seconds_since(health->head_moved_ms, checkup->now_ms));
    metrics_add(metrics, METRIC_RELAY_LAG, NULL, lag > 0 ? (double)lag : 0);
    if (lag <= 0 && age_ms > FINALITY_AGE_FACTOR * block_age_max_ms)
        checkup_problem(checkup,
                        "finality is stalled: block %" PRId64 " has been the last final one for %s",
                        health->head, clock_duration_text(checkup->arena, age_ms));
}

static void examine_queue(struct checkup *checkup, const struct queue_status *queue) {
    struct metrics *metrics = &checkup->metrics;
    const char *const *labels = LABELS(queue->destination);
    metrics_add(metrics, METRIC_DESTINATION_PENDING, labels, (double)queue->waiting);
    metrics_add(metrics, METRIC_DESTINATION_WAIT, labels,
                seconds_since(queue->waiting_since_ms, checkup->now_ms));
    metrics_add(metrics, METRIC_DESTINATION_HELD, labels, queue->held_key != NULL);
    metrics_add(metrics, METRIC_DESTINATION_PARKED, labels, (double)queue->parked);
    metrics_add(metrics, METRIC_DESTINATION_POSTED, labels, (double)queue->posted);
    const char *problem = queue->problem ? queue->problem : "";
    if (queue->held_key)
        checkup_problem(checkup, "%s: post %s is held for `keepwatch resolve post`: %s",
                        queue->destination, queue->held_key, problem);
    else if (*problem)
        checkup_warning(checkup, "%s: %s", queue->destination, problem);
}

static bool examine(struct look *look, struct error *err) {
    struct checkup *checkup = &look->checkup;
    examine_scan(checkup, look->facts.figures, look->facts.vitals.block_age_max_ms);
    struct queue_status *queues = NULL;
    size_t count = 0;
    if (look->state.key.live &&
        (!look_open_store(look, err) ||
         !outbox_status(&look->state, checkup->arena, &queues, &count, err)))
        return false;
    int64_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        examine_queue(checkup, &queues[i]);
        waiting += queues[i].waiting;
    }
    metrics_add(&checkup->metrics, METRIC_PENDING_POSTS, NULL, (double)waiting);
    return true;
}

static bool print_status(struct look *look, struct buffer *out, struct error *err) {
    return relay_print_status(&look->setup, &look->state, out, err);
}

/* The inner limit bounds the work where few posts have a value to plot. */
#define NEWEST_POSTS(columns)                                                                      \
    "SELECT " columns " FROM (SELECT seq, withdrawn, " columns " FROM post WHERE state_id = $1 "   \
    "ORDER BY seq DESC LIMIT 2000) AS newest WHERE withdrawn = 0 "

static bool put_page(struct look *look, struct buffer *out, struct error *err) {
    const struct relay_health *health = look->facts.figures;
    json_put_integer(out, "finalBlock", health->head);
    json_put_integer(out, "finalBlockMs", health->head_moved_ms);
    return look_put_rows(look, out, "posts",
                         NEWEST_POSTS("block_time, event, text") "ORDER BY seq DESC LIMIT 3", 3,
                         err) &&
           look_put_rows(
               look, out, "values",
               NEWEST_POSTS("block_time, plot_name, plot_value") "AND plot_name IS NOT NULL ORDER "
                                                                 "BY seq DESC LIMIT 500",
               3, err);
}

void relay_monitor_prepare(struct monitor *monitor, const struct setup *setup) {
    static const struct monitor_kind KIND = {examine, print_status, put_page};
    monitor->kind = &KIND;
    monitor->draft.figures_size = sizeof(struct relay_health);
    monitor->draft.figures = ARENA_NEW(setup->arena, struct relay_health, 1);
}

void relay_monitor_identity(struct monitor *monitor, const struct setup *setup,
                            const struct identity *identity, bool accepted) {
    arena_reset(&monitor->scratch);
    struct buffer out = {.arena = &monitor->scratch};
    json_open(&out, NULL, '{');
    json_open(&out, "identity", '{');
    setup_put_identity(setup, &out, identity, accepted);
    json_close(&out, '}');
    json_close(&out, '}');
    monitor->draft.latest = buffer_text(&out);
    note_set(monitor->draft.vitals.revision, identity->revision);
}

void relay_monitor_pass(struct monitor *monitor, const struct relay_health *health,
                        const struct error *problem) {
    struct vitals *vitals = &monitor->draft.vitals;
    *(struct relay_health *)monitor->draft.figures = *health;
    vitals->block = health->cursor_block;
    vitals->block_ms = health->progress_ms;
    /* A fault shows nothing to be over. */
    if (!problem || problem->kind != ERROR_FAULT) {
        const char *request = problem && problem->kind == ERROR_OPERATOR ? problem->message : NULL;
        note_set(vitals->halt_note, health->halt_id ? request : NULL);
        note_set(vitals->acceptance_note, health->halt_id ? NULL : request);
        note_set(vitals->drift_note,
                 problem && problem->kind == ERROR_USAGE ? problem->message : health->broken_link);
    }
    monitor_publish(monitor);
}
