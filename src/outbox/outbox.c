#include "outbox/outbox.h"

#include <string.h>

#include "base/clock.h"
#include "outbox/queue.h"

enum { SETTLE_MS_MAX = MS_PER_DAY, STOP_POLL_MS = 100 };

struct outbox {
    struct arena arena;
    struct dispatch dispatch;
    struct text_list names;
    struct queue *queues; /* One for each name. */
    size_t thread_count;
};

static bool add_queue(struct outbox *outbox, struct settings *settings, const char *name,
                      bool publishing, struct error *err) {
    for (size_t i = 0; i < outbox->names.count; i++)
        if (strcasecmp(outbox->names.items[i], name) == 0)
            return failure(err, ERROR_USAGE, "PUBLISH_TO names %s twice", name);
    struct queue *queue = &outbox->queues[outbox->names.count];
    queue->dispatch = &outbox->dispatch;
    if (!destination_open(&queue->destination, settings, name, publishing, err)) {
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
        !settings_integer(settings, &outbox->dispatch.settle_ms, "PUBLISH_SETTLE_MS", 0,
                          SETTLE_MS_MAX, err))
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
    pthread_mutex_init(&outbox->dispatch.mutex, NULL);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&outbox->dispatch.changed, &steady);
    pthread_condattr_destroy(&steady);
    *out = configure(outbox, settings, publishing, err) ? outbox : NULL;
    if (!*out) outbox_destroy(outbox);
    return *out != NULL;
}

void outbox_destroy(struct outbox *outbox) {
    if (!outbox) return;
    outbox_stop(outbox);
    for (size_t i = 0; i < outbox->names.count; i++)
        destination_close(&outbox->queues[i].destination);
    pthread_cond_destroy(&outbox->dispatch.changed);
    pthread_mutex_destroy(&outbox->dispatch.mutex);
    struct arena arena = outbox->arena;
    arena_free(&arena);
}

size_t outbox_preview(struct outbox *outbox, struct arena *arena, struct preview **out,
                      const struct post *post) {
    *out = ARENA_NEW(arena, struct preview, outbox->names.count);
    for (size_t i = 0; i < outbox->names.count; i++) {
        const struct destination_kind *kind = outbox->queues[i].destination.kind;
        (*out)[i] = (struct preview){kind->name, wording_fit(arena, &kind->wording, post).text};
    }
    return outbox->names.count;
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

    struct dispatch *dispatch = &outbox->dispatch;
    dispatch->state = state;
    dispatch->stop = stop;
    dispatch->listener = listener;
    dispatch->context = context;
    dispatch->gate = (struct gate){0};
    for (; outbox->thread_count < outbox->names.count; outbox->thread_count++) {
        struct queue *queue = &outbox->queues[outbox->thread_count];
        queue->report = (struct queue_report){0};
        int code = pthread_create(&queue->thread, NULL, queue_run, queue);
        if (code == 0) continue;
        outbox_stop(outbox);
        return failure(err, ERROR_FAULT, "cannot start a thread: %s", strerror(code));
    }
    return true;
}

void outbox_resume(struct outbox *outbox, int64_t first_head) {
    struct dispatch *dispatch = &outbox->dispatch;
    pthread_mutex_lock(&dispatch->mutex);
    dispatch->gate.open = true;
    dispatch->gate.first_head = first_head;
    dispatch->gate.openings++;
    pthread_cond_broadcast(&dispatch->changed);
    pthread_mutex_unlock(&dispatch->mutex);
}

void outbox_pause(struct outbox *outbox) {
    struct dispatch *dispatch = &outbox->dispatch;
    pthread_mutex_lock(&dispatch->mutex);
    dispatch->gate.open = false;
    dispatch->gate.closings++;
    pthread_mutex_unlock(&dispatch->mutex);
}

static bool all_rest(const struct outbox *outbox) {
    for (size_t i = 0; i < outbox->thread_count; i++) {
        const struct queue_report *report = &outbox->queues[i].report;
        if (!report->at_rest || report->openings != outbox->dispatch.gate.openings) return false;
    }
    return true;
}

bool outbox_drain(struct outbox *outbox, struct error *err) {
    struct dispatch *dispatch = &outbox->dispatch;
    pthread_mutex_lock(&dispatch->mutex);
    while (!all_rest(outbox) && !stop_requested(dispatch->stop))
        dispatch_wait(dispatch, STOP_POLL_MS);
    /* Each queue has logged its own trouble; the exit status is that of the gravest. */
    struct error gravest = {0};
    for (size_t i = 0; i < outbox->thread_count; i++)
        if (outbox->queues[i].report.error.kind > gravest.kind)
            gravest = outbox->queues[i].report.error;
    pthread_mutex_unlock(&dispatch->mutex);
    if (gravest.kind != ERROR_NONE) *err = gravest;
    return gravest.kind == ERROR_NONE;
}

void outbox_stop(struct outbox *outbox) {
    struct dispatch *dispatch = &outbox->dispatch;
    pthread_mutex_lock(&dispatch->mutex);
    dispatch->gate.stopping = true;
    pthread_cond_broadcast(&dispatch->changed);
    pthread_mutex_unlock(&dispatch->mutex);
    while (outbox->thread_count) pthread_join(outbox->queues[--outbox->thread_count].thread, NULL);
}
