#include "outbox/queue.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "outbox/operator.h"

enum {
    STORE_POLL_MS = 500, /* For the operator's answers. */
    IDLE_POLL_MS = 2000, /* An empty queue awaits only the retry of a parked post. */
    NS_PER_MS = 1000000,
};

struct worker {
    struct queue *queue;
    struct gate gate; /* As it was before the current step read the store. */
    struct head_memory memory;
    struct arena arena; /* Lasts until the result is committed. */
    struct result result;
    bool has_result;
    char logged[ERROR_MESSAGE_BYTES_MAX];
};

void dispatch_wait(struct dispatch *dispatch, int64_t duration_ms) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t end_ms = end.tv_sec * MS_PER_SECOND + end.tv_nsec / NS_PER_MS + duration_ms + 1;
    end = (struct timespec){end_ms / MS_PER_SECOND, end_ms % MS_PER_SECOND * NS_PER_MS};
    pthread_cond_timedwait(&dispatch->changed, &dispatch->mutex, &end);
}

static struct gate read_gate(struct dispatch *dispatch) {
    pthread_mutex_lock(&dispatch->mutex);
    struct gate gate = dispatch->gate;
    pthread_mutex_unlock(&dispatch->mutex);
    return gate;
}

static const char *name_of(const struct worker *worker) {
    return worker->queue->destination.kind->name;
}

static void warn_once(struct worker *worker, const char *message) {
    if (*message && strcmp(message, worker->logged) != 0)
        log_warning("%s: %s", name_of(worker), message);
    snprintf(worker->logged, sizeof worker->logged, "%s", message);
}

/* `reason` is NULL if `once` should wait for what follows. */
static void rest(struct worker *worker, int64_t duration_ms, const struct error *reason) {
    struct dispatch *dispatch = worker->queue->dispatch;
    struct queue_report *report = &worker->queue->report;
    int64_t end_ms = clock_steady_ms() + duration_ms;
    pthread_mutex_lock(&dispatch->mutex);
    *report = (struct queue_report){reason != NULL, worker->gate.openings,
                                    reason ? *reason : (struct error){0}};
    pthread_cond_broadcast(&dispatch->changed);
    while (!dispatch->gate.stopping && dispatch->gate.openings == worker->gate.openings &&
           clock_steady_ms() < end_ms)
        dispatch_wait(dispatch, end_ms - clock_steady_ms());
    pthread_mutex_unlock(&dispatch->mutex);
}

static void note_failure(struct worker *worker, enum send_outcome outcome, const char *problem) {
    struct head_memory *memory = &worker->memory;
    memory->failures++;
    memory->is_failing = pending_is_failing(outcome, memory->failures);
    bool has_stated_wait = worker->queue->destination.not_before_ms > clock_wall_ms();
    if (outcome != SEND_LIMITED || !has_stated_wait || memory->is_failing)
        memory->retry_at_ms = clock_steady_ms() + pending_backoff_ms(outcome, memory->failures);
    snprintf(memory->problem, sizeof memory->problem, "%s", problem);
}

/* A lost lead or a reorg may have come between the commit and now. */
static bool may_send(struct worker *worker) {
    struct dispatch *dispatch = worker->queue->dispatch;
    if (state_still_leads(dispatch->state))
        return read_gate(dispatch).closings == worker->gate.closings;
    note_failure(worker, SEND_FAILED, "the lead is in doubt");
    return false;
}

static void send_pending(struct worker *worker, const struct step *step) {
    struct destination *destination = &worker->queue->destination;
    struct result *result = &worker->result;
    *result = (struct result){.pending = step->pending};
    worker->has_result = true;
    if (!may_send(worker)) return;
    struct pending sent = pending_after_send(step->pending);
    struct send_result answer =
        destination_send(destination, &worker->arena, sent.token, sent.body);
    struct head_memory *memory = &worker->memory;
    memory->last_send_ended_ms = clock_steady_ms();
    memory->finding = FINDING_NONE;
    answer.outcome = pending_weigh_doubt(&memory->doubt, step->is_probe, answer.outcome);
    if (memory->doubt == DOUBT_PROBE_PASSED) {
        memory->retry_at_ms = 0;
        memory->is_failing = false;
    }
    switch (answer.outcome) {
    case SEND_POSTED: result->service_id = answer.detail; return;
    case SEND_UNCLEAR: result->pending = sent; break;
    case SEND_DUPLICATE: result->pending.status = PENDING_DUPLICATE; break;
    case SEND_REFUSED: result->pending.status = PENDING_PARKED; break;
    case SEND_DOUBTED:
    case SEND_LIMITED:
    case SEND_FAILED:
    case SEND_GONE: break;
    }
    result->pending.first_sent_ms = sent.first_sent_ms;
    result->pending.reason = answer.detail;
    if (answer.outcome != SEND_REFUSED) note_failure(worker, answer.outcome, answer.detail);
}

static void look_up(struct worker *worker, const struct step *step) {
    struct head_memory *memory = &worker->memory;
    struct lookup lookup =
        destination_look_up(&worker->queue->destination, &worker->arena, step->pending.token,
                            step->pending.first_sent_ms, step->newest_id);
    enum finding finding = FINDING_MISSING;
    switch (lookup.outcome) {
    case LOOKUP_FOUND:
        worker->result = (struct result){step->pending, lookup.detail};
        worker->has_result = true;
        return;
    case LOOKUP_FAILED:
        note_failure(worker, SEND_UNCLEAR,
                     arena_printf(&worker->arena, "cannot look a post up: %s", lookup.detail));
        return;
    case LOOKUP_UNREADABLE: finding = FINDING_UNREADABLE; break;
    case LOOKUP_MISSING: break;
    }
    memory->finding = step->settled ? finding : FINDING_TOO_EARLY;
    snprintf(memory->lookup_problem, sizeof memory->lookup_problem, "%s", lookup.detail);
}

static void wait_out(struct worker *worker, const struct step *step) {
    const struct head_memory *memory = &worker->memory;
    warn_once(worker, memory->problem);
    struct error reason = {0};
    if (memory->is_failing)
        error_set(&reason, ERROR_FAULT, "%s: post %s is not delivered yet: %s", name_of(worker),
                  step->pending.key, memory->problem);
    rest(worker, step->wait_ms < STORE_POLL_MS ? step->wait_ms : STORE_POLL_MS,
         memory->is_failing || step->move == MOVE_DEFER ? &reason : NULL);
}

static void await_operator(struct worker *worker, const struct pending *pending) {
    const char *advice = outbox_held_advice(&worker->arena, name_of(worker), pending->key);
    const char *message = arena_printf(&worker->arena, "post %s is held (%s). %s", pending->key,
                                       pending->reason, advice);
    warn_once(worker, message);
    struct error reason;
    error_set(&reason, ERROR_OPERATOR, "%s holds a post. %s", name_of(worker), advice);
    rest(worker, STORE_POLL_MS, &reason);
}

static void report_delivery(struct worker *worker, const struct delivery *delivery) {
    const struct dispatch *dispatch = worker->queue->dispatch;
    if (delivery->outcome == DELIVERY_PARKED)
        log_warning("%s: post %s is parked (%s). %s", delivery->destination, delivery->key,
                    delivery->detail,
                    outbox_parked_advice(&worker->arena, delivery->destination, delivery->key));
    if (delivery->outcome == DELIVERY_SKIPPED)
        log_warning("%s: post %s is skipped (%s)", delivery->destination, delivery->key,
                    delivery->detail);
    *worker->logged = '\0';
    dispatch->listener(dispatch->context, delivery);
}

static void make_move(struct worker *worker, const struct step *step) {
    switch (step->move) {
    case MOVE_AGAIN: break;
    case MOVE_SEND: send_pending(worker, step); break;
    case MOVE_LOOK_UP: look_up(worker, step); break;
    case MOVE_WAIT:
    case MOVE_DEFER: wait_out(worker, step); break;
    case MOVE_AWAIT_OPERATOR: await_operator(worker, &step->pending); break;
    case MOVE_IDLE: rest(worker, IDLE_POLL_MS, &(struct error){0}); break;
    }
}

/* A queue that was at rest and has work again is waited for, unless it only tries once more. */
static void report_busy(struct worker *worker) {
    pthread_mutex_lock(&worker->queue->dispatch->mutex);
    worker->queue->report.at_rest &= worker->memory.is_failing;
    pthread_mutex_unlock(&worker->queue->dispatch->mutex);
}

static void turn(struct worker *worker) {
    struct dispatch *dispatch = worker->queue->dispatch;
    struct step_input input = {
        .state = dispatch->state,
        .queue = {dispatch->state, name_of(worker)},
        .destination = &worker->queue->destination,
        .settle_ms = dispatch->settle_ms,
        .first_head = worker->gate.first_head,
        .result = worker->has_result ? &worker->result : NULL,
        .may_move = worker->gate.open && !worker->gate.stopping && !stop_requested(dispatch->stop),
    };
    struct arena scratch = {0};
    struct step step;
    struct error err = {0};
    if (!step_take(&worker->memory, &scratch, &step, &input, &err)) {
        arena_free(&scratch);
        warn_once(worker, err.message);
        rest(worker, STORE_POLL_MS, &err);
        return;
    }
    for (size_t i = 0; i < step.delivery_count; i++) report_delivery(worker, &step.deliveries[i]);
    /* The result is committed, and the next one will point into this step. */
    worker->has_result = false;
    arena_free(&worker->arena);
    worker->arena = scratch;
    if (step.move == MOVE_AGAIN || step.move == MOVE_SEND || step.move == MOVE_LOOK_UP)
        report_busy(worker);
    make_move(worker, &step);
}

void *queue_run(void *queue) {
    struct worker worker = {.queue = queue};
    do {
        worker.gate = read_gate(worker.queue->dispatch);
        turn(&worker);
    } while (!worker.gate.stopping);
    arena_free(&worker.arena);
    return NULL;
}
