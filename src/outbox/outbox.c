#include "outbox/outbox.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "outbox/operator.h"
#include "outbox/step.h"

enum {
    STORE_POLL_MS = 500, /* For the operator's answers. */
    IDLE_POLL_MS = 2000, /* An empty queue awaits only the retry of a parked post. */
    STOP_POLL_MS = 100,
    SETTLE_MS_MAX = MS_PER_DAY,
};

struct gate {
    bool open;
    bool stopping;
    int64_t first_head;
    uint64_t openings;
    uint64_t closings;
};

struct outbox {
    struct arena arena;
    struct text_list names;
    struct queue *queues; /* One for each name. */
    size_t thread_count;

    /* Fixed while the threads run. */
    struct state *state;
    const struct stop *stop;
    int64_t settle_ms;
    delivery_listener *listener;
    void *context;

    pthread_mutex_t mutex; /* For the gate and each queue's report. */
    pthread_cond_t changed;
    struct gate gate;
};

struct queue_report {
    bool at_rest;       /* It has nothing more that `once` should wait for, */
    uint64_t openings;  /* as of this opening of the gate. */
    struct error error; /* Why it rests short of its end; ERROR_NONE otherwise. */
};

struct queue {
    struct outbox *outbox;
    struct destination destination;
    pthread_t thread;
    struct queue_report report;

    /* The thread's own. */
    struct gate gate; /* As it was before the current step read the store. */
    struct head_memory memory;
    struct arena arena; /* Lasts until the result is committed. */
    struct result result;
    bool has_result;
    char logged[ERROR_MESSAGE_BYTES_MAX];
};

/* Waits, with the mutex held, for a change or for that long. */
static void await_change(struct outbox *outbox, int64_t duration_ms) {
    clock_cond_wait(&outbox->changed, &outbox->mutex, clock_steady_ms() + duration_ms + 1);
}

static struct gate read_gate(struct outbox *outbox) {
    pthread_mutex_lock(&outbox->mutex);
    struct gate gate = outbox->gate;
    pthread_mutex_unlock(&outbox->mutex);
    return gate;
}

static const char *name_of(const struct queue *queue) {
    return queue->destination.kind->name;
}

static void warn_once(struct queue *queue, const char *message) {
    if (*message && strcmp(message, queue->logged) != 0)
        log_warning("%s: %s", name_of(queue), message);
    snprintf(queue->logged, sizeof queue->logged, "%s", message);
}

/* `reason` is NULL if `once` should wait for what follows. */
static void rest(struct queue *queue, int64_t duration_ms, const struct error *reason) {
    struct outbox *outbox = queue->outbox;
    struct queue_report *report = &queue->report;
    int64_t end_ms = clock_steady_ms() + duration_ms;
    pthread_mutex_lock(&outbox->mutex);
    *report = (struct queue_report){reason != NULL, queue->gate.openings,
                                    reason ? *reason : (struct error){0}};
    pthread_cond_broadcast(&outbox->changed);
    while (!outbox->gate.stopping && outbox->gate.openings == queue->gate.openings &&
           clock_steady_ms() < end_ms)
        await_change(outbox, end_ms - clock_steady_ms());
    pthread_mutex_unlock(&outbox->mutex);
}

static void note_failure(struct queue *queue, enum send_outcome outcome, const char *problem) {
    struct head_memory *memory = &queue->memory;
    memory->failures++;
    memory->is_failing = pending_is_failing(outcome, memory->failures);
    bool has_stated_wait = queue->destination.not_before_ms > clock_wall_ms();
    if (outcome != SEND_LIMITED || !has_stated_wait || memory->is_failing)
        memory->retry_at_ms = clock_steady_ms() + pending_backoff_ms(outcome, memory->failures);
    snprintf(memory->problem, sizeof memory->problem, "%s", problem);
}

/* A lost lead or a reorg may have come between the commit and now. */
static bool may_send(struct queue *queue) {
    struct outbox *outbox = queue->outbox;
    if (state_still_leads(outbox->state)) return read_gate(outbox).closings == queue->gate.closings;
    note_failure(queue, SEND_FAILED, "the lead is in doubt");
    return false;
}

static void send_pending(struct queue *queue, const struct step *step) {
    struct destination *destination = &queue->destination;
    struct result *result = &queue->result;
    *result = (struct result){.pending = step->pending};
    queue->has_result = true;
    if (!may_send(queue)) return;
    struct pending sent = pending_after_send(step->pending);
    struct send_result answer = destination_send(destination, &queue->arena, sent.token, sent.body);
    struct head_memory *memory = &queue->memory;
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
    if (answer.outcome != SEND_REFUSED) note_failure(queue, answer.outcome, answer.detail);
}

static void look_up(struct queue *queue, const struct step *step) {
    struct head_memory *memory = &queue->memory;
    struct lookup lookup =
        destination_look_up(&queue->destination, &queue->arena, step->pending.token,
                            step->pending.first_sent_ms, step->newest_id);
    enum finding finding = FINDING_MISSING;
    switch (lookup.outcome) {
    case LOOKUP_FOUND:
        queue->result = (struct result){step->pending, lookup.detail};
        queue->has_result = true;
        return;
    case LOOKUP_FAILED:
        note_failure(queue, SEND_UNCLEAR,
                     arena_printf(&queue->arena, "cannot look a post up: %s", lookup.detail));
        return;
    case LOOKUP_UNREADABLE: finding = FINDING_UNREADABLE; break;
    case LOOKUP_MISSING: break;
    }
    memory->finding = step->settled ? finding : FINDING_TOO_EARLY;
    snprintf(memory->lookup_problem, sizeof memory->lookup_problem, "%s", lookup.detail);
}

static void wait_out(struct queue *queue, const struct step *step) {
    const struct head_memory *memory = &queue->memory;
    warn_once(queue, memory->problem);
    struct error reason = {0};
    if (memory->is_failing)
        error_set(&reason, ERROR_FAULT, "%s: post %s is not delivered yet: %s", name_of(queue),
                  step->pending.key, memory->problem);
    rest(queue, step->wait_ms < STORE_POLL_MS ? step->wait_ms : STORE_POLL_MS,
         memory->is_failing || step->kind == STEP_DEFER ? &reason : NULL);
}

static void await_operator(struct queue *queue, const struct pending *pending) {
    const char *advice = outbox_held_advice(&queue->arena, name_of(queue), pending->key);
    const char *message = arena_printf(&queue->arena, "post %s is held (%s). %s", pending->key,
                                       pending->reason, advice);
    warn_once(queue, message);
    struct error reason;
    error_set(&reason, ERROR_OPERATOR, "%s holds a post. %s", name_of(queue), advice);
    rest(queue, STORE_POLL_MS, &reason);
}

static void report_delivery(struct queue *queue, const struct delivery *delivery) {
    const struct outbox *outbox = queue->outbox;
    if (delivery->outcome == DELIVERY_PARKED)
        log_warning("%s: post %s is parked (%s). %s", delivery->destination, delivery->key,
                    delivery->detail,
                    outbox_parked_advice(&queue->arena, delivery->destination, delivery->key));
    if (delivery->outcome == DELIVERY_SKIPPED)
        log_warning("%s: post %s is skipped (%s)", delivery->destination, delivery->key,
                    delivery->detail);
    *queue->logged = '\0';
    outbox->listener(outbox->context, delivery);
}

static void carry_out(struct queue *queue, const struct step *step) {
    switch (step->kind) {
    case STEP_AGAIN: break;
    case STEP_SEND: send_pending(queue, step); break;
    case STEP_LOOK_UP: look_up(queue, step); break;
    case STEP_WAIT:
    case STEP_DEFER: wait_out(queue, step); break;
    case STEP_AWAIT_OPERATOR: await_operator(queue, &step->pending); break;
    case STEP_IDLE: rest(queue, IDLE_POLL_MS, &(struct error){0}); break;
    }
}

/* A queue that was at rest and has work again is waited for, unless it only tries once more. */
static void report_busy(struct queue *queue) {
    pthread_mutex_lock(&queue->outbox->mutex);
    queue->report.at_rest &= queue->memory.is_failing;
    pthread_mutex_unlock(&queue->outbox->mutex);
}

static void turn(struct queue *queue) {
    struct outbox *outbox = queue->outbox;
    struct step_input input = {
        .state = outbox->state,
        .queue = {outbox->state, name_of(queue)},
        .destination = &queue->destination,
        .settle_ms = outbox->settle_ms,
        .first_head = queue->gate.first_head,
        .result = queue->has_result ? &queue->result : NULL,
        .may_advance = queue->gate.open && !queue->gate.stopping && !stop_requested(outbox->stop),
    };
    struct arena scratch = {0};
    struct step step;
    struct error err = {0};
    if (!step_take(&queue->memory, &scratch, &step, &input, &err)) {
        arena_free(&scratch);
        warn_once(queue, err.message);
        rest(queue, STORE_POLL_MS, &err);
        return;
    }
    for (size_t i = 0; i < step.delivery_count; i++) report_delivery(queue, &step.deliveries[i]);
    /* The result is committed, and the next one will point into this step. */
    queue->has_result = false;
    arena_free(&queue->arena);
    queue->arena = scratch;
    if (step.kind == STEP_AGAIN || step.kind == STEP_SEND || step.kind == STEP_LOOK_UP)
        report_busy(queue);
    carry_out(queue, &step);
}

/* A queue's thread. */
static void *queue_run(void *argument) {
    struct queue *queue = argument;
    do {
        queue->gate = read_gate(queue->outbox);
        turn(queue);
    } while (!queue->gate.stopping);
    arena_free(&queue->arena);
    return NULL;
}

static bool add_queue(struct outbox *outbox, struct settings *settings, const char *name,
                      bool publishing, struct error *err) {
    for (size_t i = 0; i < outbox->names.count; i++)
        if (strcasecmp(outbox->names.items[i], name) == 0)
            return failure(err, ERROR_USAGE, "PUBLISH_TO names %s twice", name);
    struct queue *queue = &outbox->queues[outbox->names.count];
    struct destination_source source = {settings, .prefix = "", .list = "PUBLISH_TO"};
    if (!destination_open(&queue->destination, source, name, publishing, err)) {
        destination_close(&queue->destination);
        return false;
    }
    text_list_add(&outbox->arena, &outbox->names, queue->destination.kind->name);
    return true;
}

static bool configure(struct outbox *outbox, struct settings *settings, bool publishing,
                      struct error *err) {
    struct text_list names;
    if (!settings_list(settings, &names, "PUBLISH_TO", err) ||
        !settings_integer(settings, &outbox->settle_ms, "PUBLISH_SETTLE_MS", 0, SETTLE_MS_MAX, err))
        return false;
    if (publishing && !names.count)
        return failure(err, ERROR_USAGE,
                       "PUBLISH_TO is not set, so there is nowhere to publish; name a destination "
                       "such as webhook");
    outbox->queues = ARENA_NEW(&outbox->arena, struct queue, names.count);
    for (size_t i = 0; i < names.count; i++)
        if (!add_queue(outbox, settings, names.items[i], publishing, err)) return false;
    return true;
}

bool outbox_create(struct outbox **out, struct settings *settings, bool publishing,
                   struct error *err) {
    struct arena arena = {0};
    struct outbox *outbox = ARENA_NEW(&arena, struct outbox, 1);
    outbox->arena = arena;
    pthread_mutex_init(&outbox->mutex, NULL);
    clock_cond_init(&outbox->changed);
    *out = configure(outbox, settings, publishing, err) ? outbox : NULL;
    if (!*out) outbox_destroy(outbox);
    return *out != NULL;
}

void outbox_destroy(struct outbox *outbox) {
    if (!outbox) return;
    outbox_stop(outbox);
    for (size_t i = 0; i < outbox->names.count; i++)
        destination_close(&outbox->queues[i].destination);
    pthread_cond_destroy(&outbox->changed);
    pthread_mutex_destroy(&outbox->mutex);
    struct arena arena = outbox->arena;
    arena_free(&arena);
}

size_t outbox_preview(struct outbox *outbox, struct arena *arena, struct preview **out,
                      const struct post *post) {
    *out = ARENA_NEW(arena, struct preview, outbox->names.count);
    size_t count = 0;
    for (size_t i = 0; i < outbox->names.count; i++) {
        const struct destination_kind *kind = outbox->queues[i].destination.kind;
        if (post_is_for(post, kind->name))
            (*out)[count++] =
                (struct preview){kind->name, wording_fit(arena, &kind->wording, post).text};
    }
    return count;
}

/* The service has not forgotten what the last process did. */
static bool restore_limits(struct queue_id queue, struct arena *arena,
                           struct destination *destination, struct error *err) {
    struct queue_row row;
    struct pending *head;
    int64_t now_ms = clock_wall_ms(), posted_ms;
    if (!queue_load(queue, arena, &row, err) || !pending_head(queue, arena, &head, err) ||
        !queue_posted_at(queue, arena, &posted_ms, 1, 0, err))
        return false;
    destination->not_before_ms = row.not_before_ms;
    sign_ins_restore(&destination->sign_ins, row.sign_ins_spent_ms, row.refused_credentials,
                     now_ms);
    /* A post that is still pending may have been sent a moment ago. */
    destination_pause(destination, head ? 0 : now_ms - posted_ms);
    return true;
}

static bool take_over(struct outbox *outbox, struct arena *arena, struct state *state,
                      bool is_first_start, struct error *err) {
    if (!queues_activate(state, arena, outbox->names, is_first_start, err)) return false;
    for (size_t i = 0; i < outbox->names.count; i++)
        if (!restore_limits((struct queue_id){state, outbox->names.items[i]}, arena,
                            &outbox->queues[i].destination, err))
            return false;
    return state->takeover != TAKEOVER_EXPIRED ||
           (pending_contest_all(state, err) && state_settle_takeover(state, err));
}

bool outbox_start(struct outbox *outbox, struct state *state, bool is_first_start,
                  const struct stop *stop, delivery_listener *listener, void *context,
                  struct error *err) {
    struct arena arena = {0};
    bool ok = state_begin(state, COMMIT_DURABLE, err) &&
              take_over(outbox, &arena, state, is_first_start, err);
    arena_free(&arena);
    if (!store_end(state->store, ok, err)) return false;

    outbox->state = state;
    outbox->stop = stop;
    outbox->listener = listener;
    outbox->context = context;
    outbox->gate = (struct gate){0};
    for (; outbox->thread_count < outbox->names.count; outbox->thread_count++) {
        struct queue *queue = &outbox->queues[outbox->thread_count];
        *queue = (struct queue){outbox, .destination = queue->destination};
        int code = pthread_create(&queue->thread, NULL, queue_run, queue);
        if (code == 0) continue;
        outbox_stop(outbox);
        return failure(err, ERROR_FAULT, "cannot start a thread: %s", strerror(code));
    }
    return true;
}

void outbox_resume(struct outbox *outbox, int64_t first_head) {
    pthread_mutex_lock(&outbox->mutex);
    outbox->gate.open = true;
    outbox->gate.first_head = first_head;
    outbox->gate.openings++;
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->mutex);
}

void outbox_pause(struct outbox *outbox) {
    pthread_mutex_lock(&outbox->mutex);
    outbox->gate.open = false;
    outbox->gate.closings++;
    pthread_mutex_unlock(&outbox->mutex);
}

static bool all_rest(const struct outbox *outbox) {
    for (size_t i = 0; i < outbox->thread_count; i++) {
        const struct queue_report *report = &outbox->queues[i].report;
        if (!report->at_rest || report->openings != outbox->gate.openings) return false;
    }
    return true;
}

bool outbox_drain(struct outbox *outbox, struct error *err) {
    pthread_mutex_lock(&outbox->mutex);
    while (!all_rest(outbox) && !stop_requested(outbox->stop)) await_change(outbox, STOP_POLL_MS);
    /* Each queue has logged its own trouble; the exit status is that of the gravest. */
    struct error gravest = {0};
    for (size_t i = 0; i < outbox->thread_count; i++)
        if (outbox->queues[i].report.error.kind > gravest.kind)
            gravest = outbox->queues[i].report.error;
    pthread_mutex_unlock(&outbox->mutex);
    if (gravest.kind != ERROR_NONE) *err = gravest;
    return gravest.kind == ERROR_NONE;
}

void outbox_stop(struct outbox *outbox) {
    pthread_mutex_lock(&outbox->mutex);
    outbox->gate.stopping = true;
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->mutex);
    while (outbox->thread_count) pthread_join(outbox->queues[--outbox->thread_count].thread, NULL);
}
