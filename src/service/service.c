#include "service/service.h"

#include "base/log.h"
#include "deployment/reload.h"

enum {
    LEAD_CHECK_MS = 250, /* How soon a lost lead is noticed during a wait. */
    RETRY_MS_MIN = 250,
    RETRY_MS_MAX = 8000,
    STANDBY_POLL_MS = 100,
    DATABASE_RETRY_MS = 500,
    FAULT_REPEAT_MS = 10 * MS_PER_MINUTE,
};

bool service_options_read(struct service_options *out, struct settings *settings, bool once,
                          struct error *err) {
    *out = (struct service_options){.once = once};
    return heads_options_read(&out->heads, settings, err) &&
           (once ||
            (monitor_options_read(&out->monitor, settings, err) && alerter_check(settings, err)));
}

int64_t service_now_ms(const struct service *service) {
    return service->setup->clock->now_ms(service->setup->clock);
}

int64_t service_wall_ms(const struct service *service) {
    return service->setup->clock->wall_ms(service->setup->clock);
}

int64_t service_agreed_ms(const struct service *service) {
    int64_t wall_ms = service_wall_ms(service), server_ms = rpc_server_ms(service->setup->rpc);
    return server_ms && server_ms < wall_ms ? server_ms : wall_ms;
}

static bool is_stopping(const struct service *service) {
    return stop_requested(service->setup->clock->stop);
}

static bool may_stand_by(const struct service *service) {
    return !service->options.once && service->setup->place.database_url;
}

static void log_fault(struct service *service, const struct error *fault) {
    struct error *last = &service->last_fault;
    if (!fault) {
        const char *news = last->kind == ERROR_LOCKED ? "takes the lead" : "is working again";
        if (last->kind) log_info("the %s %s", service_name(service->key.service), news);
        last->kind = ERROR_NONE;
        return;
    }
    int64_t now_ms = service_now_ms(service);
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

/* NULL says that all is well. A leader that reaches no node may retire here. */
static void note_fault(struct service *service, const struct error *fault) {
    monitor_fault(&service->monitor, fault);
    log_fault(service, fault);
    if (service->state && may_stand_by(service))
        failover_note_fault(&service->failover, service->state, fault);
}

void service_log_start(const struct service *service) {
    if (service->options.once || service->has_reloaded) return;
    log_info("the %s has started, %s", service_name(service->key.service),
             service->key.live ? "live" : "as a dry run");
}

void service_note_resumption(struct service *service, const char *what) {
    service->resumes = arena_printf(service->setup->arena, "resuming %s", what);
    log_info("%s", service->resumes);
}

void service_record_start(struct service *service, const char *revision) {
    if (service->start_recorded) return;
    struct state *state = service->state;
    struct error unwritable; /* The service's own commits report the same trouble. */
    struct arena arena = {0};
    struct history_entry entry = {
        .state_id = state->id,
        .at_ms = service->lead_since_ms,
        .kind = "start",
        .detail =
            arena_printf(&arena, "%s %s, %s%s", service_name(service->key.service),
                         service->options.once ? "once" : "run", mode_text(&service->key),
                         state->takeover == TAKEOVER_EXPIRED ? ", after a leader fell silent" : ""),
        .digest = service->setup->profile->digest,
        .revision = revision,
        .routine = service->options.once,
    };
    bool ok = state_begin(state, COMMIT_RELAXED, &unwritable) &&
              history_add(state->store, &entry, &unwritable) &&
              (service->settles_takeover || state_settle_takeover(state, &unwritable));
    entry.kind = "recovery";
    entry.detail = service->resumes;
    ok = ok && (!service->resumes || history_add(state->store, &entry, &unwritable));
    service->start_recorded = store_end(state->store, ok, &unwritable);
    arena_free(&arena);
}

/* Leaves the fingerprints for `status`, and a reload in the history. */
static void record_files(struct service *service) {
    if (service->files_recorded) return;
    struct state *state = service->state;
    struct error unwritable; /* The service's own commits report the same trouble. */
    struct arena arena = {0};
    struct history_entry entry = {state->id, service_wall_ms(service), "reload",
                                  .digest = service->setup->profile->digest, .routine = true};
    bool ok =
        state_begin(state, COMMIT_RELAXED, &unwritable) &&
        state_set_fingerprints(state, reload_fingerprints(&arena, service->setup), &unwritable) &&
        (!service->has_reloaded || history_add(state->store, &entry, &unwritable));
    service->files_recorded = store_end(state->store, ok, &unwritable);
    arena_free(&arena);
}

static void check_store(struct service *service) {
    struct error err;
    bool fails = !state_check_writable(service->state, &err) && err.kind != ERROR_LOCKED;
    if (fails) error_set(&err, err.kind, "the store cannot be written: %s", err.message);
    note_set(service->monitor.draft.service.store_note, fails ? err.message : NULL);
}

static void end_work(struct service *service) {
    if (!service->heads) return;
    service->kind->end(service);
    heads_destroy(service->heads);
    service->heads = NULL;
}

static bool begin_work(struct service *service, struct error *err) {
    service->resumes = NULL;
    service->head_seen_ms = 0;
    service->heads = heads_create(service->setup->rpc, &service->options.heads);
    if (service->kind->begin(service, err)) return true;
    end_work(service);
    return false;
}

static void adopt(struct service *service, const struct setup *fresh) {
    end_work(service);
    alerter_pause(service->alerter);
    monitor_hold_setup(&service->monitor);
    service->kind->settle_reload(service, true);
    monitor_adopt(&service->monitor, fresh, &service->options.monitor);
    reload_commit(service->setup, fresh);
    monitor_release_setup(&service->monitor);
    alerter_resume(service->alerter);
    service->resumes = NULL;
    service->has_reloaded = true;
    service->files_recorded = false;
    log_info("the %s has reloaded its files", service_name(service->key.service));
}

/* True if the setup has been replaced, which ends any work. */
static bool reload_if_asked(struct service *service) {
    struct setup *setup = service->setup, fresh;
    if (!stop_take_hangup(setup->clock->stop)) return false;
    struct error err;
    bool ok = reload_read(&fresh, setup, &err) &&
              reload_check_fixed(&fresh, setup, "DRY_RUN, METRICS_ADDR, LOG_FORMAT", &err) &&
              service->kind->prepare_reload(service, &fresh, &err);
    settings_wipe_keys(fresh.settings);
    if (ok && reload_check_chain(&fresh, setup, &err)) {
        adopt(service, &fresh);
        return true;
    }
    service->kind->settle_reload(service, false);
    setup_close(&fresh);
    error_set(&err, err.kind, "not reloaded, so the old files still run: %s", err.message);
    log_error("%s", err.message);
    note_set(service->monitor.draft.service.reload_note, err.message);
    monitor_publish(&service->monitor);
    return false;
}

/* Under `once` the steps find out for themselves that the lead is lost, and say so. */
static bool must_end(const struct service *service) {
    return is_stopping(service) || (!service->options.once && !state_still_leads(service->state));
}

/* A node that keeps up has no new block from before its last one was seen, however long ago. */
static void note_lag(struct service *service, const struct header *head) {
    if (service->head_seen_ms)
        service->monitor.draft.service.node_lag_ms =
            service->head_seen_ms - head->timestamp * MS_PER_SECOND;
    service->head_seen_ms = service_agreed_ms(service);
}

/* False after a reload too, since that has ended the work. */
static bool goes_on(struct service *service) {
    return !must_end(service) && !reload_if_asked(service);
}

static bool rest(struct service *service, int64_t until_ms) {
    struct clock *clock = service->setup->clock;
    for (int64_t left_ms; (left_ms = until_ms - service_now_ms(service)) > 0;) {
        if (!goes_on(service)) return false;
        clock->sleep_ms(clock, left_ms < LEAD_CHECK_MS ? left_ms : LEAD_CHECK_MS);
    }
    return true;
}

static enum wake_cause await_wake(struct service *service, struct wake wake, struct turn *turn) {
    struct heads *heads = service->heads;
    struct clock *clock = service->setup->clock;
    if (!rest(service, wake.rests_until_ms)) return WOKEN_BY_STOP;
    if (wake.is_urgent) heads_hurry(heads);
    if (wake.is_behind) heads_poll_now(heads);
    for (bool has_waited = false; goes_on(service); has_waited = true) {
        int64_t left_ms = wake.at_ms - service_now_ms(service);
        /* A head that is there already goes before a time that has come. */
        if (left_ms <= 0 && (has_waited || !wake.at_head)) return WOKEN_BY_TIME;
        if (left_ms > LEAD_CHECK_MS) left_ms = LEAD_CHECK_MS;
        if (!wake.at_head) {
            clock->sleep_ms(clock, left_ms);
            continue;
        }
        struct header head;
        switch (heads_next(heads, &head, left_ms, &turn->node_fault)) {
        case HEADS_NEW: turn->head = head; return WOKEN_BY_HEAD;
        case HEADS_FAILED: return WOKEN_BY_NODE_FAULT;
        case HEADS_NONE: break;
        }
    }
    return WOKEN_BY_STOP;
}

/* Wrong settings end a start; the same trouble later is drift, which may pass. */
static bool is_fatal(const struct service *service, const struct error *err) {
    return err->kind == ERROR_LOCKED ||
           (err->kind == ERROR_USAGE && !service->start_recorded && !service->has_reloaded);
}

static bool run_loop(struct service *service, struct error *err) {
    bool once = service->options.once;
    struct turn turn = {0};
    for (struct wake wake = service->kind->first_wake; !wake.is_done;) {
        turn.cause = await_wake(service, wake, &turn);
        if (turn.cause == WOKEN_BY_STOP && !once) return true;
        if (turn.cause == WOKEN_BY_HEAD) note_lag(service, &turn.head);
        turn.now_ms = service_now_ms(service);
        err->kind = ERROR_NONE;
        wake = service->kind->step(service, &turn, err);
        if (once) continue;
        if (is_fatal(service, err)) return false;
        if (is_stopping(service)) continue;
        record_files(service);
        check_store(service);
        note_fault(service, err->kind ? err : NULL);
    }
    return err->kind == ERROR_NONE;
}

/* A store that fails ends a start, but must not turn a reload into an exit. */
static bool begin_again(struct service *service, struct error *err) {
    while (!must_end(service) && !begin_work(service, err)) {
        if (is_fatal(service, err)) return false;
        note_fault(service, err);
        rest(service, service_now_ms(service) + DATABASE_RETRY_MS);
    }
    return true;
}

static bool work(struct service *service, struct error *err) {
    bool ok = begin_work(service, err);
    while (ok && service->heads) {
        ok = run_loop(service, err);
        if (service->heads) break; /* Else a reload has ended the work. */
        ok = begin_again(service, err);
    }
    end_work(service);
    return ok;
}

static bool lead(struct service *service, struct state *state, struct error *err) {
    service->lead_since_ms = service_wall_ms(service);
    service->start_recorded = service->has_reloaded = service->files_recorded = false;
    service->failover = (struct failover){.setup = service->setup};
    service->retry = (struct backoff){.min_ms = RETRY_MS_MIN, .max_ms = RETRY_MS_MAX};
    monitor_lead(&service->monitor, state);
    note_fault(service, NULL);
    service->state = state;

    bool ok = work(service, err);

    monitor_lead(&service->monitor, NULL);
    service_record_start(service, NULL);
    service->state = NULL;
    return ok;
}

/* Leaves `err` alone unless the store fails. */
static void stand_by(struct service *service, struct state *state, struct error *err) {
    struct error fault;
    if ((service->kind->stand_by && !service->kind->stand_by(service, state, &fault)) ||
        !failover_answer_leader(&service->failover, state, &fault))
        *err = fault;
}

static bool start_monitor(struct service *service, struct error *err) {
    if (!monitor_start(&service->monitor, &service->key, &service->options.monitor, err))
        return false;
    if (!service->options.once) alerter_resume(service->alerter);
    return true;
}

static bool lead_or_stand_by(struct service *service, struct error *err) {
    struct setup *setup = service->setup;
    bool waits = may_stand_by(service);
    /* Else the lock comes first, so that a second instance hears of it and not of a port. */
    if (waits && !start_monitor(service, err)) return false;
    while (!is_stopping(service)) {
        struct state state = {0};
        if (waits) reload_if_asked(service);
        if (setup_store(setup, STORE_CREATE, err) &&
            state_lead(&state, setup->store, &service->key, err)) {
            bool ok = (waits || start_monitor(service, err)) && lead(service, &state, err);
            bool lost_lead = !state_still_leads(&state);
            state_resign(&state);
            if (!waits || !lost_lead) return ok;
            log_warning("the %s lost the lead", service_name(service->key.service));
            continue;
        }
        if (!waits || state.wallet_taken || err->kind == ERROR_USAGE) return false;
        if (err->kind == ERROR_LOCKED) stand_by(service, &state, err);
        note_fault(service, err);
        setup->clock->sleep_ms(setup->clock,
                               err->kind == ERROR_LOCKED ? STANDBY_POLL_MS : DATABASE_RETRY_MS);
    }
    return true;
}

bool service_run(struct service *service, struct error *err) {
    service->failover.setup = service->setup;
    service->alerter = alerter_create(&service->monitor, &service->key);
    bool ok = lead_or_stand_by(service, err);
    alerter_pause(service->alerter);
    if (!ok && !service->options.once && err->kind != ERROR_LOCKED)
        alerter_report_exit(service->alerter, err);
    alerter_destroy(service->alerter);
    monitor_stop(&service->monitor);
    return ok;
}
