#include "monitor/relay_monitor.h"

#include <inttypes.h>

#include "monitor/relay_page.h"
#include "outbox/operator.h"

/* Finality moves in steps: every 6.4 minutes on Ethereum. The alert rules have the same factor. */
enum { FINALITY_AGE_FACTOR = 15 };

static void examine_scan(struct health *health, const struct relay_health *relay,
                         int64_t block_age_max_ms) {
    struct metrics *metrics = &health->metrics;
    metrics_add(metrics, METRIC_UNDECODABLE_LOGS, NULL, (double)relay->undecodable_count);
    if (!relay->head_moved_ms) return;
    int64_t lag = relay->head - relay->cursor_block, age_ms = health->now_ms - relay->head_moved_ms;
    metrics_add(metrics, METRIC_FINALIZED_BLOCK, NULL, (double)relay->head);
    metrics_add(metrics, METRIC_FINALITY_AGE, NULL,
                seconds_since(relay->head_moved_ms, health->now_ms));
    metrics_add(metrics, METRIC_RELAY_LAG, NULL, lag > 0 ? (double)lag : 0);
    if (lag <= 0 && age_ms > FINALITY_AGE_FACTOR * block_age_max_ms)
        health_add(health, PROBLEM_FINALITY_STALLED, NULL,
                   "finality is stalled: block %" PRId64 " has been the last final one for %s",
                   relay->head, clock_duration_text(health->arena, age_ms));
}

static void examine_unposted(struct health *health, const struct queue_status *queue) {
    const char *name = queue->destination;
    size_t parked = queue->parked_post_count;
    if (parked)
        health_add(health, WARNING_POST_PARKED, name, "%s: post %s is parked%s: %s", name,
                   queue->parked_posts[0].key,
                   parked > 1 ? arena_printf(health->arena, ", like %zu more", parked - 1) : "",
                   queue->parked_posts[0].reason);
    if (outbox_has_just_skipped(queue, health->now_ms))
        health_add(health, WARNING_POST_SKIPPED, name, "%s: post %s was skipped at %s: %s", name,
                   queue->last_skip.key, clock_text(health->arena, queue->last_skip_ms),
                   queue->last_skip.reason);
}

static void add_held(struct health *health, const char *name, const char *key, const char *reason) {
    struct problem *problem =
        health_add(health, PROBLEM_POST_HELD, name,
                   "%s: post %s is held until you answer for it: %s", name, key, reason);
    problem->part = key;
    problem->command =
        arena_printf(health->arena, "keepwatch resolve post %s %s posted|retry|skip", name, key);
}

static void examine_queue(struct health *health, const struct queue_status *queue,
                          int64_t wait_max_ms) {
    struct metrics *metrics = &health->metrics;
    const char *const *labels = LABELS(queue->destination);
    metrics_add(metrics, METRIC_DESTINATION_PENDING, labels, (double)queue->waiting);
    metrics_add(metrics, METRIC_DESTINATION_WAIT, labels,
                seconds_since(queue->waiting_since_ms, health->now_ms));
    metrics_add(metrics, METRIC_DESTINATION_HELD, labels, queue->held_key != NULL);
    metrics_add(metrics, METRIC_DESTINATION_PARKED, labels, (double)queue->parked_post_count);
    metrics_add(metrics, METRIC_DESTINATION_POSTED, labels, (double)queue->posted);
    const char *name = queue->destination, *problem = queue->problem ? queue->problem : "";
    int64_t waited_ms = queue->waiting_since_ms ? health->now_ms - queue->waiting_since_ms : 0;
    if (queue->held_key)
        add_held(health, name, queue->held_key, problem);
    else if (waited_ms >= wait_max_ms)
        health_add(health, PROBLEM_POST_OVERDUE, name,
                   "%s: a post is overdue, undelivered for %s%s%s", name,
                   clock_duration_text(health->arena, waited_ms), *problem ? ": " : "", problem);
    else if (*problem)
        health_add(health, WARNING_DESTINATION_FAILING, name, "%s: %s", name, problem);
}

static bool examine(struct snapshot *snapshot, struct error *err) {
    struct health *health = &snapshot->health;
    examine_scan(health, snapshot->facts.own, snapshot->facts.service.block_age_max_ms);
    struct queue_status *queues = NULL;
    size_t count = 0;
    if (snapshot->state.key.live &&
        (!snapshot_open_store(snapshot, err) ||
         !outbox_status(&snapshot->state, health->arena, &queues, &count, err)))
        return false;
    int64_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        examine_queue(health, &queues[i], snapshot->options->post_wait_max_ms);
        examine_unposted(health, &queues[i]);
        waiting += queues[i].waiting;
    }
    metrics_add(&health->metrics, METRIC_PENDING_POSTS, NULL, (double)waiting);
    return true;
}

static void carry_over(struct monitor_facts *draft, const struct setup *old,
                       const struct setup *fresh) {
    (void)old;
    draft->own = arena_copy(fresh->arena, draft->own, draft->own_size);
}

void relay_monitor_init(struct monitor *monitor, const struct setup *setup) {
    static const struct monitor_kind KIND = {examine, relay_page_add, carry_over};
    monitor_init(monitor, &KIND, setup, sizeof(struct relay_health));
}

void relay_monitor_identity(struct monitor *monitor, const struct identity *identity,
                            bool accepted) {
    arena_reset(&monitor->scratch);
    struct fields fields = identity_fields(&monitor->scratch, monitor->setup, identity, accepted);
    monitor->draft.latest =
        fields_json(&monitor->scratch, FIELDS(OBJECT_FIELD("identity", fields)));
    note_set(monitor->draft.service.revision, identity->revision);
}

void relay_monitor_pass(struct monitor *monitor, const struct relay_health *relay,
                        const struct error *problem) {
    struct service_facts *service = &monitor->draft.service;
    *(struct relay_health *)monitor->draft.own = *relay;
    service->block = relay->cursor_block;
    service->block_ms = relay->progress_ms;
    /* A fault shows nothing to be over. */
    if (!problem || problem->kind != ERROR_FAULT) {
        const char *request = problem && problem->kind == ERROR_OPERATOR ? problem->message : NULL;
        note_set(service->halt_note, relay->halt_id ? request : NULL);
        note_set(service->acceptance_note, relay->halt_id ? NULL : request);
        note_set(service->drift_note,
                 problem && problem->kind == ERROR_USAGE ? problem->message : relay->broken_link);
    }
    monitor_publish(monitor);
}
