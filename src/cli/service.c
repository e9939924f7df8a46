#include "cli/service.h"

#include <string.h>

#include "base/log.h"
#include "relay/restore.h"

enum { STANDBY_POLL_MS = 100, DATABASE_RETRY_MS = 500, FAULT_REPEAT_MS = 10 * MS_PER_MINUTE };

static bool stands_by(const struct service *service) {
    return !service->once && service->setup->place.database_url;
}

static bool publishes(const struct service *service) {
    return service->key.live && strcmp(service->key.service, "relay") == 0;
}

static void log_fault(struct service *service, const struct error *fault) {
    struct error *last = &service->last_fault;
    if (!fault) {
        const char *news = last->kind == ERROR_LOCKED ? "takes the lead" : "is working again";
        if (last->kind) log_info("the %s %s", service->key.service, news);
        last->kind = ERROR_NONE;
        return;
    }
    int64_t now_ms = clock_steady_ms();
    if (last->kind && text_same_but_for_numbers(last->message, fault->message) &&
        now_ms - service->last_fault_ms < FAULT_REPEAT_MS)
        return;
    *last = *fault;
    service->last_fault_ms = now_ms;
    if (fault->kind == ERROR_LOCKED)
        log_info("standing by: %s", fault->message);
    else
        log_write(fault->kind == ERROR_FAULT ? LOG_WARNING : LOG_ERROR, "%s", fault->message);
}

void service_note_fault(struct service *service, const struct error *fault) {
    monitor_fault(&service->monitor, fault);
    log_fault(service, fault);
    if (service->lead && stands_by(service)) relief_lead(&service->relief, service->lead, fault);
}

void service_note_resumption(struct service *service, const char *what) {
    service->resumes = arena_printf(service->setup->invocation->arena, "resuming %s", what);
    log_info("%s", service->resumes);
}

void service_record_start(struct service *service, struct state *state, const char *revision) {
    if (service->start_recorded) return;
    struct error unwritable; /* The service's own commits report the same trouble. */
    struct arena arena = {0};
    struct history_entry entry = {
        .state_id = state->id,
        .at_ms = service->lead_since_ms,
        .kind = "start",
        .detail =
            arena_printf(&arena, "%s %s, %s%s", service->key.service,
                         service->once ? "once" : "run", service->key.live ? "live" : "dry run",
                         state->takeover == TAKEOVER_EXPIRED ? ", after a leader fell silent" : ""),
        .digest = service->setup->profile->digest,
        .revision = revision,
        .routine = service->once,
    };
    /* A silent leader leaves only posts in doubt, and the outbox settles those. */
    bool ok = state_begin(state, COMMIT_RELAXED, &unwritable) &&
              history_add(state->store, &entry, &unwritable) &&
              (publishes(service) || state_settle_takeover(state, &unwritable));
    entry.kind = "recovery";
    entry.detail = service->resumes;
    ok = ok && (!service->resumes || history_add(state->store, &entry, &unwritable));
    service->start_recorded = store_end(state->store, ok, &unwritable);
    arena_free(&arena);
}

static bool start_monitor(struct service *service, struct error *err) {
    return service->once || monitor_start(&service->monitor, service->setup, &service->key, err);
}

static bool work_as_leader(struct service *service, struct state *state, struct error *err) {
    service->lead_since_ms = clock_wall_ms();
    service->resumes = NULL;
    service->start_recorded = false;
    monitor_lead(&service->monitor, state);
    service_note_fault(service, NULL);
    relief_reset(&service->relief);
    service->lead = state;
    bool worked =
        (!publishes(service) || restore_check(state, err)) && service->work(service, state, err);
    service->lead = NULL;
    monitor_lead(&service->monitor, NULL);
    service_record_start(service, state, NULL);
    return worked;
}

/* Leaves `err` alone unless the store fails. */
static void stand_by(struct service *service, struct state *state, struct error *err) {
    struct error fault;
    if ((publishes(service) && !restore_watch(state, &fault)) ||
        !relief_stand_by(&service->relief, state, &fault))
        *err = fault;
}

static bool lead_and_work(struct service *service, struct error *err) {
    struct setup *setup = service->setup;
    bool waits = stands_by(service);
    service->relief = (struct relief){setup->rpc, service->key.service,
                                      .patience_ms = setup->place.lease_s * MS_PER_SECOND};
    /* Else the lock comes first, so that a second instance hears of it and not of a port. */
    if (waits && !start_monitor(service, err)) return false;
    while (!stop_requested()) {
        struct state state = {0};
        if (setup_store(setup, STORE_CREATE, err) &&
            state_lead(&state, setup->store, &service->key, err)) {
            bool worked =
                (waits || start_monitor(service, err)) && work_as_leader(service, &state, err);
            bool lost_lead = !state_still_leads(&state);
            state_resign(&state);
            if (!waits || !lost_lead) return worked;
            log_warning("the %s lost the lead", service->key.service);
            continue;
        }
        if (!waits || state.wallet_taken || err->kind == ERROR_USAGE) return false;
        if (err->kind == ERROR_LOCKED) stand_by(service, &state, err);
        service_note_fault(service, err);
        stop_or_sleep_ms(err->kind == ERROR_LOCKED ? STANDBY_POLL_MS : DATABASE_RETRY_MS);
    }
    return true;
}

bool service_run(struct service *service, struct error *err) {
    stop_catch_signals();
    bool ok = lead_and_work(service, err);
    monitor_stop(&service->monitor);
    return ok;
}
