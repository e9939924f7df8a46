#include "scan/prefetch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FAILURES_MAX = 3, RETRY_PAUSE_MS = 100, SILENCE_DIVISOR = 16, ADDRESSES_INITIAL_MAX = 500 };

enum slot_state { SLOT_WAITING, SLOT_RUNNING, SLOT_READY, SLOT_FAILED };

/* A part of the round. Slots cover what has not been taken yet, in order and without gaps. */
struct slot {
    struct slot *next;
    enum slot_state state;
    struct range range;
    int64_t span_max; /* Halved by each refusal, so that asking again always ends. */
    bool oversized;   /* One block that is larger than the pace allows. */
    bool by_topic;
    int failures;
    struct pace_request request;
    size_t held_bytes;
    struct error err;
    bool state_is_pruned; /* The cause of err. */
};

struct worker {
    struct prefetch *prefetch;
    struct rpc *rpc;
    pthread_t thread;
    pthread_cond_t wake;
    struct slot *slot; /* NULL while it is idle. */
};

struct prefetch {
    struct provider provider;
    struct worker caller;
    struct arena taken_arena;
    struct slot *taken;

    pthread_mutex_t lock; /* Guards all below. */
    pthread_cond_t finished;
    const struct scan_round *round; /* NULL between rounds. */
    int64_t round_blocks;
    struct pace pace;
    struct breadth breadth;
    int64_t throttle_count;
    struct slot *slots;
    size_t running;
    size_t held_bytes;
    struct worker workers[PACE_WINDOW_MAX];
    size_t worker_count;
    bool resting;
};

static struct slot *slot_create(int64_t from, int64_t to, int64_t span_max, struct slot *next) {
    struct slot *slot = malloc(sizeof *slot);
    INVARIANT(slot && "out of memory");
    *slot = (struct slot){.next = next, .range = {.from = from, .to = to}, .span_max = span_max};
    return slot;
}

static void slots_free(struct slot *slot) {
    while (slot) {
        struct slot *next = slot->next;
        arena_free(&slot->range.arena);
        free(slot);
        slot = next;
    }
}

static bool ends_round(const struct slot *slot) {
    return slot->state == SLOT_FAILED ||
           (slot->state == SLOT_READY && slot->range.children.count > 0);
}

static size_t queries_by_address(struct prefetch *prefetch, const struct scan_round *round) {
    size_t limit = provider_limit_addresses(&prefetch->provider, SIZE_MAX);
    return (round->filter.address_count + limit - 1) / limit;
}

/* Starts the earliest waiting slot, or its beginning, if pace and memory allow. The front of the
 * scan needs no room in the budget, since nothing is freed until it has been read. */
static struct slot *start_next(struct prefetch *prefetch) {
    if (!prefetch->round || prefetch->running >= (size_t)prefetch->pace.window ||
        rpc_is_stopping(prefetch->caller.rpc))
        return NULL;
    struct slot *slot = prefetch->slots;
    for (; slot && slot->state != SLOT_WAITING; slot = slot->next)
        if (ends_round(slot)) return NULL;
    if (!slot) return NULL;

    struct range *range = &slot->range;
    int64_t blocks = range->to - range->from + 1;
    struct pace_request request = pace_plan(
        &prefetch->pace, blocks < slot->span_max ? blocks : slot->span_max, prefetch->running);
    size_t bytes = slot->oversized ? PACE_BUDGET_BYTES : request.bytes_max;
    if (slot != prefetch->slots && prefetch->held_bytes + bytes > PACE_BUDGET_BYTES) return NULL;
    if (request.span < blocks) {
        slot->next = slot_create(range->from + request.span, range->to, slot->span_max, slot->next);
        range->to = range->from + request.span - 1;
    }
    pace_start(&prefetch->pace, &request);
    slot->state = SLOT_RUNNING;
    slot->request = request;
    slot->by_topic =
        breadth_is_by_topic(&prefetch->breadth, queries_by_address(prefetch, prefetch->round));
    slot->held_bytes = bytes;
    prefetch->held_bytes += bytes;
    prefetch->running++;
    return slot;
}

/* What follows a failed read: the same blocks in narrower ranges, another try, or giving up. */
static enum slot_state after_failure(struct slot *slot, const struct fetch *fetch, bool crowded) {
    int64_t span = slot->request.span;
    if (fetch->result != PACE_FAILED) slot->span_max = (span + 1) / 2;
    /* Silence may be an outage, so it gets few tries. They must reach a range that is served. */
    else if (fetch->unanswered)
        slot->span_max = 1 + span / SILENCE_DIVISOR;
    if (fetch->result != PACE_FAILED && span > 1) return SLOT_WAITING;
    if (fetch->result == PACE_TOO_LARGE) {
        slot->oversized = true;
        return SLOT_WAITING;
    }
    if (slot->err.kind == ERROR_FAULT && (crowded || ++slot->failures < FAILURES_MAX))
        return SLOT_WAITING;
    error_set(&slot->err, slot->err.kind, "reading blocks %" PRId64 " to %" PRId64 ": %s",
              slot->range.from, slot->range.to, slot->err.message);
    return SLOT_FAILED;
}

/* Whether a failed query by topic is asked again by address, instead of being narrowed. It may be
 * the strangers' logs or the lack of addresses that the provider minds. */
static bool blames_topics(const struct slot *slot, const struct fetch *fetch) {
    if (!slot->by_topic || (slot->request.is_trial && fetch->result == PACE_REFUSED)) return false;
    bool is_narrowed = fetch->result == PACE_TOO_LARGE || fetch->result == PACE_DOUBTED;
    return !is_narrowed || slot->request.span == 1;
}

static void weigh_breadth(struct prefetch *prefetch, const struct slot *slot,
                          struct topic_yield yield) {
    struct pace *pace = &prefetch->pace;
    if (!slot->by_topic) {
        breadth_served_by_address(&prefetch->breadth);
        return;
    }
    if (!prefetch->round) return;
    yield.range_share =
        (double)slot->request.span / (double)MIN(pace->span, prefetch->round_blocks);
    if (!breadth_served_by_topic(&prefetch->breadth, queries_by_address(prefetch, prefetch->round),
                                 yield))
        pace->bytes_per_block *=
            (double)yield.own_logs / (double)(yield.own_logs + yield.foreign_logs);
}

static void finish(struct prefetch *prefetch, struct slot *slot, const struct fetch *fetch, bool ok,
                   int64_t throttles_before) {
    struct pace *pace = &prefetch->pace;
    int64_t throttles = rpc_error_count(fetch->rpc, RPC_THROTTLED);
    if (throttles > prefetch->throttle_count) pace_throttle(pace, &slot->request);
    prefetch->throttle_count = throttles;
    /* A time-out may be the provider's way of refusing a range. */
    enum pace_result result = fetch->unanswered ? PACE_REFUSED : fetch->result;
    bool tries_addresses = !ok && blames_topics(slot, fetch);
    if (tries_addresses) {
        breadth_give_up_topics(&prefetch->breadth);
        result = PACE_FAILED;
    }
    pace_finish(pace, &slot->request, ok ? PACE_SERVED : result, fetch->reply);

    prefetch->held_bytes -= slot->held_bytes;
    slot->held_bytes = ok ? fetch->reply.bytes : 0;
    prefetch->held_bytes += slot->held_bytes;
    if (ok) {
        slot->state = SLOT_READY;
        weigh_breadth(prefetch, slot, fetch->yield);
        if (ends_round(slot)) pace->window = 1;
    } else {
        bool crowded = throttles > throttles_before && prefetch->running > 1;
        slot->state = tries_addresses ? SLOT_WAITING : after_failure(slot, fetch, crowded);
        slot->state_is_pruned = fetch->state_is_pruned;
        arena_free(&slot->range.arena);
        slot->range = (struct range){.from = slot->range.from, .to = slot->range.to};
    }
    prefetch->running--;
}

/* Is called with the lock, and lets go of it while it reads. */
static void read_slot(struct worker *worker, struct slot *slot) {
    struct prefetch *prefetch = worker->prefetch;
    const struct scan_round *round = prefetch->round;
    int64_t throttles = prefetch->throttle_count;
    struct arena scratch = {0};
    struct fetch fetch = {
        .rpc = worker->rpc,
        .arena = &scratch,
        .provider = &prefetch->provider,
        .bytes_max = slot->oversized ? 0 : slot->request.bytes_max,
        .by_topic = slot->by_topic,
        .result = PACE_FAILED,
    };
    pthread_mutex_unlock(&prefetch->lock);
    struct clock *clock = rpc_clock(worker->rpc);
    if (slot->failures > 0) clock->sleep_ms(clock, slot->failures * RETRY_PAUSE_MS);
    /* A scan that keeps up with the head asks too seldom to measure a rate. */
    rpc_pace(worker->rpc, round && slot->range.from <= round->head.number - 2 * LAG_BLOCKS_MAX);
    bool ok = round && range_read(&fetch, &slot->range, round, &slot->err);
    rpc_pace(worker->rpc, false);
    arena_free(&scratch);
    pthread_mutex_lock(&prefetch->lock);
    finish(prefetch, slot, &fetch, ok, throttles);
}

static void dispatch(struct prefetch *prefetch);

static void *work(void *argument) {
    struct worker *worker = argument;
    struct prefetch *prefetch = worker->prefetch;
    pthread_mutex_lock(&prefetch->lock);
    while (!prefetch->resting) {
        if (!worker->slot) {
            pthread_cond_wait(&worker->wake, &prefetch->lock);
            continue;
        }
        read_slot(worker, worker->slot);
        worker->slot = NULL;
        dispatch(prefetch);
        pthread_cond_signal(&prefetch->finished);
    }
    pthread_mutex_unlock(&prefetch->lock);
    return NULL;
}

/* The first that is idle, so that few connections are in use while history is dense. */
static struct worker *idle_worker(struct prefetch *prefetch) {
    for (size_t i = 0; i < prefetch->worker_count; i++)
        if (!prefetch->workers[i].slot) return &prefetch->workers[i];
    struct worker *worker = &prefetch->workers[prefetch->worker_count++];
    *worker = (struct worker){.prefetch = prefetch, .rpc = rpc_clone(prefetch->caller.rpc)};
    pthread_cond_init(&worker->wake, NULL);
    INVARIANT(pthread_create(&worker->thread, NULL, work, worker) == 0);
    return worker;
}

static void assign(struct prefetch *prefetch, struct slot *slot) {
    struct worker *worker = idle_worker(prefetch);
    worker->slot = slot;
    pthread_cond_signal(&worker->wake);
}

static void dispatch(struct prefetch *prefetch) {
    for (struct slot *slot; (slot = start_next(prefetch));) assign(prefetch, slot);
}

struct prefetch *prefetch_create(struct rpc *rpc) {
    struct prefetch *prefetch = malloc(sizeof *prefetch);
    INVARIANT(prefetch && "out of memory");
    *prefetch = (struct prefetch){
        .provider = {.lock = PTHREAD_MUTEX_INITIALIZER,
                     .addresses_max = ADDRESSES_INITIAL_MAX,
                     .receipts_turn = PTHREAD_MUTEX_INITIALIZER},
        .caller = {.prefetch = prefetch, .rpc = rpc},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .finished = PTHREAD_COND_INITIALIZER,
        .pace = pace_initial(),
    };
    return prefetch;
}

void prefetch_destroy(struct prefetch *prefetch) {
    prefetch_rest(prefetch);
    free(prefetch);
}

struct reach prefetch_reach(struct prefetch *prefetch) {
    pthread_mutex_lock(&prefetch->lock);
    struct reach reach = pace_reach(&prefetch->pace);
    pthread_mutex_unlock(&prefetch->lock);
    return reach;
}

void prefetch_begin(struct prefetch *prefetch, const struct scan_round *round, int64_t from,
                    int64_t to) {
    pthread_mutex_lock(&prefetch->lock);
    prefetch->round = round;
    prefetch->round_blocks = to - from + 1;
    prefetch->slots = slot_create(from, to, INT64_MAX, NULL);
    pthread_mutex_unlock(&prefetch->lock);
}

static void await_front(struct prefetch *prefetch) {
    const struct slot *front = prefetch->slots;
    while (front->state == SLOT_WAITING || front->state == SLOT_RUNNING) {
        struct slot *slot = start_next(prefetch);
        if (slot && prefetch->running == 1 && (prefetch->pace.window < 2 || !slot->next)) {
            read_slot(&prefetch->caller, slot);
            continue;
        }
        if (slot) assign(prefetch, slot);
        dispatch(prefetch);
        if (prefetch->running == 0) return;
        pthread_cond_wait(&prefetch->finished, &prefetch->lock);
    }
}

static void await_idle(struct prefetch *prefetch) {
    while (prefetch->running > 0) pthread_cond_wait(&prefetch->finished, &prefetch->lock);
}

static void free_taken(struct prefetch *prefetch) {
    slots_free(prefetch->taken);
    prefetch->taken = NULL;
    arena_reset(&prefetch->taken_arena);
}

enum scan_result prefetch_take(struct prefetch *prefetch, struct range ***out, size_t *count,
                               struct error *err) {
    free_taken(prefetch);
    *out = NULL;
    *count = 0;
    pthread_mutex_lock(&prefetch->lock);
    if (prefetch->round && prefetch->slots) await_front(prefetch);
    struct slot *slot = prefetch->round ? prefetch->slots : NULL;
    enum scan_result result = SCAN_UNFINISHED;
    if (slot && slot->state == SLOT_FAILED) {
        result = slot->state_is_pruned ? SCAN_STATE_PRUNED : SCAN_FAILED;
        *err = slot->err;
    }
    for (; prefetch->round && slot && slot->state == SLOT_READY; slot = prefetch->slots) {
        *ARENA_PUSH(&prefetch->taken_arena, *out, *count) = &slot->range;
        prefetch->held_bytes -= slot->held_bytes;
        prefetch->slots = slot->next;
        slot->next = prefetch->taken;
        prefetch->taken = slot;
        if (ends_round(slot)) prefetch->round = NULL;
    }
    if (!prefetch->round)
        await_idle(prefetch);
    else if (prefetch->pace.window >= 2)
        dispatch(prefetch);
    pthread_mutex_unlock(&prefetch->lock);
    return result;
}

void prefetch_end(struct prefetch *prefetch) {
    pthread_mutex_lock(&prefetch->lock);
    prefetch->round = NULL;
    await_idle(prefetch);
    slots_free(prefetch->slots);
    prefetch->slots = NULL;
    prefetch->held_bytes = 0;
    pthread_mutex_unlock(&prefetch->lock);
    free_taken(prefetch);
}

void prefetch_rest(struct prefetch *prefetch) {
    pthread_mutex_lock(&prefetch->lock);
    prefetch->resting = true;
    pthread_mutex_unlock(&prefetch->lock);
    for (size_t i = 0; i < prefetch->worker_count; i++) {
        struct worker *worker = &prefetch->workers[i];
        pthread_cond_signal(&worker->wake);
        pthread_join(worker->thread, NULL);
        pthread_cond_destroy(&worker->wake);
        rpc_destroy(worker->rpc);
    }
    prefetch->worker_count = 0;
    prefetch->resting = false;
    arena_free(&prefetch->taken_arena);
}
