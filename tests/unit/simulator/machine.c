#include "machine.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "base/clock.h"

SIM_REPLACES(clock_gettime);
SIM_REPLACES(poll);
SIM_REPLACES(pthread_cond_broadcast);
SIM_REPLACES(pthread_cond_signal);
SIM_REPLACES(pthread_cond_timedwait);
SIM_REPLACES(pthread_cond_wait);
SIM_REPLACES(pthread_create);
SIM_REPLACES(pthread_join);
SIM_REPLACES(pthread_mutex_lock);
SIM_REPLACES(pthread_mutex_unlock);
SIM_REPLACES(stop_catch_signals);

enum { THREADS_MAX = 128 /* Two scans with all their workers. */, NS_PER_MS = 1000000 };

static const int64_t NEVER = INT64_MAX, START_MS = 1800000000000;

struct thread {
    pthread_t id;
    sem_t turn;
    bool exists, has_ended;
    const void *awaited; /* What wakes it early, or NULL. */
    int64_t wake_ms;
    uint64_t ticket; /* Of those that wake at one time, the lowest runs first. */
    void *(*body)(void *argument);
    void *argument;
};

static struct {
    struct thread threads[THREADS_MAX];
    int thread_count;
    struct thread *running;
    uint64_t tickets;
    int lock_waiters;
    int64_t now_ms, clock_error_ms;
} machine = {.threads[0].exists = true, .thread_count = 1, .running = machine.threads};

void sim_machine_reset(void) {
    for (int i = 1; i < machine.thread_count; i++) INVARIANT(!machine.threads[i].exists);
    sem_init(&machine.threads[0].turn, 0, 0);
    machine.thread_count = 1;
    machine.now_ms = START_MS;
    machine.clock_error_ms = 0;
}

bool sim_is_main_thread(void) {
    return machine.running == machine.threads;
}

static struct thread *give_next_turn(void) {
    struct thread *next = NULL;
    for (struct thread *it = machine.threads; it < machine.threads + machine.thread_count; it++)
        if (it->exists && !it->has_ended &&
            (!next || it->wake_ms < next->wake_ms ||
             (it->wake_ms == next->wake_ms && it->ticket < next->ticket)))
            next = it;
    INVARIANT(next && next->wake_ms != NEVER && "deadlock");
    if (next->wake_ms > machine.now_ms) machine.now_ms = next->wake_ms;
    next->awaited = NULL;
    return machine.running = next;
}

static void wait_until(int64_t wake_ms, const void *awaited) {
    struct thread *self = machine.running;
    self->wake_ms = wake_ms;
    self->awaited = awaited;
    self->ticket = machine.tickets++;
    struct thread *next = give_next_turn();
    if (next == self) return;
    sem_post(&next->turn);
    while (sem_wait(&self->turn) != 0) continue;
}

static void wake(const void *awaited) {
    for (struct thread *it = machine.threads; it < machine.threads + machine.thread_count; it++)
        if (it->awaited == awaited && it->wake_ms > machine.now_ms) it->wake_ms = machine.now_ms;
}

static void *run_thread(void *argument) {
    struct thread *self = argument;
    while (sem_wait(&self->turn) != 0) continue;
    void *result = self->body(self->argument);
    self->has_ended = true;
    wake(self);
    sem_post(&give_next_turn()->turn);
    return result;
}

int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*body)(void *),
                          void *argument) {
    struct thread *thread = machine.threads;
    while (thread->exists) INVARIANT(++thread < machine.threads + THREADS_MAX);
    if (thread == machine.threads + machine.thread_count) machine.thread_count++;
    *thread = (struct thread){.exists = true,
                              .wake_ms = machine.now_ms,
                              .ticket = machine.tickets++,
                              .body = body,
                              .argument = argument};
    sem_init(&thread->turn, 0, 0);
    INVARIANT(__real_pthread_create(&thread->id, attributes, run_thread, thread) == 0);
    *id = thread->id;
    return 0;
}

int __wrap_pthread_join(pthread_t id, void **result) {
    struct thread *thread = machine.threads + 1;
    while (!thread->exists || !pthread_equal(thread->id, id)) thread++;
    while (!thread->has_ended) wait_until(NEVER, thread);
    thread->exists = false;
    return __real_pthread_join(id, result);
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex) {
    machine.lock_waiters++;
    while (pthread_mutex_trylock(mutex) != 0) wait_until(NEVER, mutex);
    machine.lock_waiters--;
    return 0;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    if (machine.lock_waiters) wake(mutex);
    return __real_pthread_mutex_unlock(mutex);
}

int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *end) {
    int64_t end_ms = end->tv_sec * MS_PER_SECOND + end->tv_nsec / NS_PER_MS;
    __wrap_pthread_mutex_unlock(mutex);
    wait_until(end_ms, condition);
    __wrap_pthread_mutex_lock(mutex);
    return machine.now_ms >= end_ms ? ETIMEDOUT : 0;
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    __wrap_pthread_mutex_unlock(mutex);
    wait_until(NEVER, condition);
    return __wrap_pthread_mutex_lock(mutex);
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *condition) {
    wake(condition);
    return 0;
}

int __wrap_pthread_cond_signal(pthread_cond_t *condition) {
    return __wrap_pthread_cond_broadcast(condition); /* POSIX lets it wake more than one. */
}

int64_t sim_now_ms(void) {
    return machine.now_ms;
}

void sim_set_clock_error_ms(int64_t error_ms) {
    machine.clock_error_ms = error_ms;
}

int64_t sim_clock_error_ms(void) {
    return machine.clock_error_ms;
}

void sim_sleep_ms(int64_t duration_ms) {
    wait_until(machine.now_ms + duration_ms, NULL);
}

void sim_skip_ms(int64_t duration_ms) {
    machine.now_ms += duration_ms;
}

int __wrap_clock_gettime(clockid_t source, struct timespec *out) {
    int64_t now_ms = machine.now_ms + (source == CLOCK_REALTIME ? machine.clock_error_ms : 0);
    *out = (struct timespec){now_ms / MS_PER_SECOND, now_ms % MS_PER_SECOND * NS_PER_MS};
    return 0;
}

/* The product polls only to sleep until a time or a stop. */
int __wrap_poll(struct pollfd *descriptors, nfds_t count, int timeout_ms) {
    (void)descriptors, (void)count;
    wait_until(machine.now_ms + timeout_ms, &machine.now_ms);
    return 0;
}

void sim_stop(struct stop *stop) {
    stop_request(stop);
    wake(&machine.now_ms);
}

/* Signals are to end the test, and not one of its processes. */
void __wrap_stop_catch_signals(struct stop *stop) {
    (void)stop;
}
