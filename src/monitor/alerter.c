#include "monitor/alerter.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/digest.h"
#include "base/log.h"
#include "monitor/alert_file.h"
#include "monitor/alert_routes.h"
#include "monitor/alert_rows.h"

enum {
    TICK_MS = 1000,
    RETRY_MS_MAX = MS_PER_MINUTE,
    HEARTBEAT_MS = MS_PER_MINUTE,
    HEALTH_AGE_MS_MAX = 10 * TICK_MS, /* An older verdict gives no heartbeat. */
};

/* Sends to one destination. */
struct worker {
    struct alerter *alerter;
    size_t number;
    struct backoff retry;
};

struct alerter {
    struct monitor *monitor;
    struct state_key key;
    struct arena arena;
    struct alert_routes routes;
    struct worker workers[ALERT_DESTINATION_COUNT];
    pthread_t threads[ALERT_DESTINATION_COUNT + 2];
    size_t thread_count;
    struct stop stop;
    struct clock clock;
    _Atomic int64_t healthy_ms; /* Steady: when a heartbeat was last found in order, else 0. */

    pthread_mutex_t mutex; /* Guards the rest. */
    struct alert_book book;
    struct alert_file file;
    bool has_tried_file;
    struct buffer saved; /* What the file holds. */
    bool is_unsaved;
    struct buffer shared;   /* What it last put into the store. */
    int64_t shared_lead_ms; /* The beginning of the lead in which it did so. */
    int64_t share_at_ms;    /* Steady: not before this, after a failure. */
};

bool alerter_check(struct settings *settings, struct error *err) {
    struct alert_routes routes;
    bool ok = alert_routes_open(&routes, settings, err);
    alert_routes_close(&routes);
    return ok;
}

static void load(struct alerter *alerter) {
    alerter->has_tried_file = true;
    struct error err;
    char *text;
    if (!alert_file_open(&alerter->file, &alerter->arena, &text, &alerter->monitor->setup->place,
                         alerter->key.service, &err))
        log_warning("alerts may be repeated after a restart: %s", err.message);
    else if (*text && !alerts_load(&alerter->book, &alerter->arena, text))
        log_warning("%s is damaged, so alerts may be repeated", alerter->file.path);
}

/* Whether the file holds the book. */
static bool save(struct alerter *alerter, struct arena *arena) {
    if (!alerter->file.path) return false;
    const char *text = alerts_save(&alerter->book, arena);
    if (!alerter->is_unsaved && strcmp(text, buffer_text(&alerter->saved)) == 0) return true;
    struct error err;
    bool ok = alert_file_write(&alerter->file, arena, text, &err);
    if (!ok && !alerter->is_unsaved)
        log_warning("alerts may be repeated after a restart: %s", err.message);
    alerter->is_unsaved = !ok;
    alerter->saved.size = 0;
    buffer_puts(&alerter->saved, text);
    return ok;
}

/* Before a worker can send an alert, so that no successor misses one. */
static void share(struct alerter *alerter, struct snapshot *snapshot) {
    struct arena *arena = snapshot->health.arena;
    const struct service_facts *facts = &snapshot->facts.service;
    if (!snapshot->setup.place.database_url || facts->role != ROLE_LEADER ||
        health_has(&snapshot->health, PROBLEM_NO_STORE) ||
        clock_steady_ms() < alerter->share_at_ms ||
        (alerter->shared_lead_ms == facts->role_since_ms &&
         strcmp(alerts_save(&alerter->book, arena), buffer_text(&alerter->shared)) == 0))
        return;
    bool was_open = snapshot->setup.store;
    struct error err;
    if (snapshot_open_store(snapshot, &err) &&
        alert_rows_share(&snapshot->state, arena, &alerter->book, &alerter->shared, &err)) {
        alerter->shared_lead_ms = facts->role_since_ms;
    } else {
        log_warning("a new leader may not end this one's alerts: %s", err.message);
        alerter->share_at_ms = clock_steady_ms() + RETRY_MS_MAX;
    }
    if (was_open) return;
    setup_close(&snapshot->setup);
    snapshot->setup.store = NULL;
}

static void *watch(void *context) {
    struct alerter *alerter = context;
    struct arena arena = {0};
    struct store *store = NULL;
    do {
        struct snapshot snapshot;
        monitor_hold_setup(alerter->monitor);
        monitor_examine(alerter->monitor, &snapshot, &arena, store);
        monitor_release_setup(alerter->monitor);
        const struct health *health = &snapshot.health;
        const struct service_facts *facts = &snapshot.facts.service;
        bool is_healthy = facts->role == ROLE_LEADER && !health_causes(health, false).count;
        int64_t examined_ms = clock_steady_ms();
        if (health_has(health, PROBLEM_NO_STORE)) setup_close(&snapshot.setup);
        store = health_has(health, PROBLEM_NO_STORE) ? NULL : snapshot.setup.store;

        pthread_mutex_lock(&alerter->mutex);
        if (alerter->routes.count) {
            share(alerter, &snapshot); /* A new leader inherits first. */
            alerts_note(&alerter->book, health, health_is_complete(health, facts));
            share(alerter, &snapshot);
            /* The missing heartbeat is then the only way to wake the operator. */
            if (alerts_any_unheard(&alerter->book)) is_healthy = false;
        }
        alerter->healthy_ms = is_healthy ? examined_ms : 0;
        save(alerter, &arena);
        pthread_mutex_unlock(&alerter->mutex);
        arena_reset(&arena);
    } while (alerter->clock.sleep_ms(&alerter->clock, TICK_MS));
    if (store) store_close(store);
    arena_free(&arena);
    return NULL;
}

/* False if there was nothing to send, or it failed. */
static bool send_next(struct worker *worker, struct arena *arena) {
    struct alerter *alerter = worker->alerter;
    struct destination *destination = &alerter->routes.destinations[worker->number];
    struct due_alert due;
    arena_reset(arena);
    pthread_mutex_lock(&alerter->mutex);
    bool is_due = alerts_next(&alerter->book, arena, &due, worker->number);
    pthread_mutex_unlock(&alerter->mutex);
    if (!is_due) return false;

    const char *name = destination->kind->name;
    struct send_result result = destination_send_alert(destination, arena, &due.message);
    if (result.outcome != SEND_POSTED) {
        pthread_mutex_lock(&alerter->mutex);
        alerts_failed(&alerter->book, &due, worker->number);
        pthread_mutex_unlock(&alerter->mutex);
        if (!worker->retry.failures++)
            log_error("%s has not taken an alert, and will be tried again: %s", name,
                      result.detail);
        return false;
    }
    backoff_reset(&worker->retry);
    pthread_mutex_lock(&alerter->mutex);
    alerts_told(&alerter->book, &due, worker->number);
    save(alerter, arena);
    pthread_mutex_unlock(&alerter->mutex);
    log_info("alerted %s: %s", name, due.message.title);
    return true;
}

static void *deliver(void *context) {
    struct worker *worker = context;
    struct alerter *alerter = worker->alerter;
    struct arena arena = {0};
    for (int64_t wait_ms = 0;
         alerter->clock.sleep_ms(&alerter->clock, wait_ms) && !stop_requested(&alerter->stop);) {
        wait_ms = send_next(worker, &arena)
                      ? 0
                      : backoff_after(worker->retry.failures, TICK_MS, RETRY_MS_MAX);
        int64_t pause_ms = destination_wait_ms(&alerter->routes.destinations[worker->number]);
        if (pause_ms > wait_ms) wait_ms = pause_ms;
    }
    arena_free(&arena);
    return NULL;
}

static void *send_heartbeats(void *context) {
    struct alerter *alerter = context;
    struct backoff retry = {.min_ms = TICK_MS, .max_ms = HEARTBEAT_MS};
    for (int64_t due_ms = 0; alerter->clock.sleep_ms(&alerter->clock, TICK_MS);) {
        int64_t now_ms = clock_steady_ms(), healthy_ms = alerter->healthy_ms;
        if (now_ms < due_ms || !healthy_ms || now_ms - healthy_ms > HEALTH_AGE_MS_MAX) continue;
        struct error err;
        if (alert_routes_send_heartbeat(&alerter->routes, &alerter->stop, &err)) {
            backoff_reset(&retry);
            due_ms = now_ms + HEARTBEAT_MS - TICK_MS;
            continue;
        }
        if (!retry.failures) log_warning("%s", err.message);
        due_ms = now_ms + backoff_next_ms(&retry);
    }
    return NULL;
}

struct alerter *alerter_create(struct monitor *monitor, const struct state_key *key) {
    struct alerter *alerter = malloc(sizeof *alerter);
    INVARIANT(alerter);
    *alerter = (struct alerter){
        .monitor = monitor,
        .key = *key,
        .clock = *clock_system(),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .book = {.arena = &alerter->arena, .is_live = key->live, .id = number_at_random()},
        .shared.arena = &alerter->arena,
        .saved.arena = &alerter->arena};
    alerter->clock.stop = &alerter->stop;
    return alerter;
}

static void open_routes(struct alerter *alerter) {
    const struct setup *setup = alerter->monitor->setup;
    INVARIANT(alert_routes_open(&alerter->routes, setup->settings, &(struct error){0}));
    if (!alerter->routes.count) return;
    alerter->book.source = alert_source(&alerter->arena, setup, service_name(alerter->key.service));
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++) {
        alerter->book.sends_to[i] = alerter->routes.destinations[i].kind;
        alerter->workers[i] = (struct worker){alerter, .number = i};
    }
    if (!alerter->has_tried_file) load(alerter);
}

static void start_thread(struct alerter *alerter, void *(*run)(void *), void *context) {
    INVARIANT(pthread_create(&alerter->threads[alerter->thread_count++], NULL, run, context) == 0);
}

void alerter_resume(struct alerter *alerter) {
    open_routes(alerter);
    if (!alerter->routes.count && !alerter->routes.heartbeat_url) return;
    alerter->monitor->is_watched = true;
    monitor_publish(alerter->monitor);
    stop_open(&alerter->stop);
    start_thread(alerter, watch, alerter);
    if (alerter->routes.heartbeat_url) start_thread(alerter, send_heartbeats, alerter);
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
        if (alerter->routes.destinations[i].kind)
            start_thread(alerter, deliver, &alerter->workers[i]);
}

void alerter_pause(struct alerter *alerter) {
    if (alerter->thread_count) {
        stop_request(&alerter->stop);
        while (alerter->thread_count) pthread_join(alerter->threads[--alerter->thread_count], NULL);
        close(stop_descriptor(&alerter->stop));
    }
    alert_routes_close(&alerter->routes);
}

void alerter_report_exit(struct alerter *alerter, const struct error *cause) {
    struct arena arena = {0};
    struct health health = {.arena = &arena, .now_ms = monitor_now_ms(alerter->monitor)};
    health_add(&health, PROBLEM_EXITED, NULL, "it has exited: %s", cause->message);
    open_routes(alerter);
    if (alerter->routes.count) {
        alerts_note(&alerter->book, &health, false);
        /* With no record of it, each restart would send it again. */
        bool is_saved = save(alerter, &arena);
        for (size_t i = 0; is_saved && i < ALERT_DESTINATION_COUNT; i++)
            while (alerter->book.sends_to[i] && send_next(&alerter->workers[i], &arena)) continue;
    }
    alert_routes_close(&alerter->routes);
    arena_free(&arena);
}

void alerter_destroy(struct alerter *alerter) {
    alert_file_close(&alerter->file);
    arena_free(&alerter->arena);
    free(alerter);
}
