#include "monitor/monitor.h"

#include <inttypes.h>
#include <string.h>

#include "base/embedded.h"
#include "base/log.h"

enum { BLOCK_AGE_S_MAX = 7 * (MS_PER_DAY / MS_PER_SECOND), OVERDUE_S_MAX = 1000000000 };

static const struct {
    const char *path;
    const char *file;
    const char *content_type;
} PAGE_FILES[] = {
    {"/", "src/monitor/page/page.html", "text/html; charset=utf-8"},
    {"/page.css", "src/monitor/page/page.css", "text/css; charset=utf-8"},
    {"/page.js", "src/monitor/page/page.js", "text/javascript; charset=utf-8"},
    {"/parts.js", "src/monitor/page/parts.js", "text/javascript; charset=utf-8"},
    {"/keeper.js", "src/monitor/page/keeper.js", "text/javascript; charset=utf-8"},
    {"/relay.js", "src/monitor/page/relay.js", "text/javascript; charset=utf-8"},
    {"/plot.js", "src/monitor/page/plot.js", "text/javascript; charset=utf-8"},
};

static void copy_facts(struct arena *arena, struct monitor_facts *out,
                       const struct monitor_facts *facts) {
    *out = *facts;
    out->own = arena_copy(arena, facts->own, facts->own_size);
    if (facts->condition_count)
        out->conditions = arena_copy(arena, facts->conditions,
                                     facts->condition_count * sizeof *facts->conditions);
    out->latest = arena_strdup_optional(arena, facts->latest);
}

int64_t monitor_now_ms(const struct monitor *monitor) {
    return monitor->setup->clock->wall_ms(monitor->setup->clock);
}

void monitor_publish(struct monitor *monitor) {
    if (!monitor->server.url && !monitor->is_watched) return;
    pthread_mutex_lock(&monitor->mutex);
    arena_reset(&monitor->copies);
    copy_facts(&monitor->copies, &monitor->published, &monitor->draft);
    pthread_mutex_unlock(&monitor->mutex);
}

/* Nothing that was known in another role holds in this one. */
static void change_role(struct monitor_facts *draft, enum role role, int64_t now_ms) {
    if (draft->service.role == role) return;
    draft->latest = NULL;
    struct service_facts old = draft->service;
    draft->service = (struct service_facts){.role = role,
                                            .role_since_ms = now_ms,
                                            .block_age_max_ms = old.block_age_max_ms,
                                            .faults = old.faults};
    note_set(draft->service.reload_note, old.reload_note);
}

void monitor_lead(struct monitor *monitor, const struct state *state) {
    change_role(&monitor->draft, state ? ROLE_LEADER : ROLE_NONE, monitor_now_ms(monitor));
    monitor->draft.leader = state;
    monitor_publish(monitor);
}

void monitor_fault(struct monitor *monitor, const struct error *fault) {
    struct service_facts *service = &monitor->draft.service;
    enum error_kind kind = fault ? fault->kind : ERROR_NONE;
    if (service->role != ROLE_LEADER)
        change_role(&monitor->draft, kind == ERROR_LOCKED ? ROLE_STANDBY : ROLE_NONE,
                    monitor_now_ms(monitor));
    char *note = service->role == ROLE_STANDBY ? service->standby_note : service->fault_note;
    note_set(note, fault ? fault->message : NULL);
    /* It started with these settings, so it is the chain that has changed. */
    if (kind == ERROR_USAGE) note_set(service->drift_note, fault->message);
    service->faults += kind == ERROR_FAULT;
    monitor_publish(monitor);
}

void monitor_hold_setup(struct monitor *monitor) {
    pthread_mutex_lock(&monitor->setup_mutex);
}

void monitor_release_setup(struct monitor *monitor) {
    pthread_mutex_unlock(&monitor->setup_mutex);
}

void monitor_adopt(struct monitor *monitor, const struct setup *fresh,
                   const struct monitor_options *options) {
    monitor->kind->carry_over(&monitor->draft, monitor->setup, fresh);
    monitor->options = *options;
    monitor->draft.service.block_age_max_ms = options->block_age_max_ms;
    note_set(monitor->draft.service.reload_note, NULL);
    monitor_publish(monitor);
}

bool snapshot_open_store(struct snapshot *snapshot, struct error *err) {
    if (!setup_store(&snapshot->setup, STORE_EXISTING, err)) return false;
    snapshot->state.store = snapshot->setup.store;
    return true;
}

static void examine(const struct monitor *monitor, struct snapshot *snapshot) {
    struct health *health = &snapshot->health;
    struct arena *arena = health->arena;
    struct error err;
    if (snapshot->facts.service.role == ROLE_LEADER && !monitor->kind->examine(snapshot, &err))
        health_add(health, PROBLEM_NO_STORE, NULL, "%s", err.message);
    health_examine(health, &snapshot->facts.service);

    struct metrics *metrics = &health->metrics;
    const struct profile *profile = monitor->setup->profile;
    metrics_add(metrics, METRIC_BUILD_INFO, LABELS(KEEPWATCH_VERSION), 1);
    metrics_add(metrics, METRIC_PROFILE_INFO,
                LABELS(service_name(monitor->key.service), mode_name(&monitor->key), profile->name,
                       profile->digest,
                       arena_printf(arena, "%" PRId64, profile->manifest->chain_id),
                       address_text(arena, &profile->core), monitor->key.wallet,
                       snapshot->facts.service.revision),
                1);
    metrics_add(metrics, METRIC_START_TIME, NULL, (double)monitor->started_ms / MS_PER_SECOND);
    /* A revert is the contract's answer, and no failure of the node. */
    for (enum rpc_status status = RPC_NO_ANSWER; status <= RPC_UNKNOWN; status++)
        metrics_add(metrics, METRIC_RPC_ERRORS, LABELS(rpc_status_name(status)),
                    (double)rpc_error_count(monitor->setup->rpc, status));
}

void monitor_examine(struct monitor *monitor, struct snapshot *out, struct arena *arena,
                     struct store *store) {
    *out = (struct snapshot){
        .options = &monitor->options,
        .health = {.arena = arena, .now_ms = monitor_now_ms(monitor), .metrics.arena = arena},
        .setup = {.arena = arena,
                  .profile = monitor->setup->profile,
                  .place = monitor->setup->place,
                  .store = store},
    };
    pthread_mutex_lock(&monitor->mutex);
    copy_facts(arena, &out->facts, &monitor->published);
    const struct state *leader = out->facts.leader;
    /* A service that is stuck in a call has not noticed yet that its lease is over. */
    if (leader && !state_still_leads(leader))
        change_role(&out->facts, ROLE_NONE, out->health.now_ms);
    out->state = (struct state){.id = leader ? leader->id : 0, .key = monitor->key};
    pthread_mutex_unlock(&monitor->mutex);

    examine(monitor, out);
}

/* What the store holds, as JSON; NULL, with a warning, if that cannot be read. */
static const char *stored_json(const struct monitor *monitor, struct snapshot *snapshot) {
    struct arena *arena = snapshot->health.arena;
    struct fields stored = {0};
    struct error err;
    if (snapshot_open_store(snapshot, &err) && monitor->kind->add_to_page(snapshot, &stored, &err))
        return fields_json(arena, stored);
    health_add(&snapshot->health, WARNING_FAULT, NULL, "%s", err.message);
    return NULL;
}

static struct fields problem_fields(const struct health *health) {
    struct fields list = {0};
    for (const struct problem *it = health->problems; it < health->problems + health->problem_count;
         it++)
        if (!it->is_single)
            fields_add_object(
                health->arena, &list,
                FIELDS(TEXT_FIELD("name", it->name), TEXT_FIELD("subject", it->subject),
                       TEXT_FIELD("cause", it->cause), BOOL_FIELD("isWarning", it->is_warning)));
    return list;
}

static const char *page_json(const struct monitor *monitor, struct snapshot *snapshot) {
    const struct service_facts *facts = &snapshot->facts.service;
    const struct profile *profile = monitor->setup->profile;
    const struct health *health = &snapshot->health;
    const char *stored = facts->role == ROLE_LEADER ? stored_json(monitor, snapshot) : NULL;
    return fields_json(
        health->arena,
        FIELDS(TEXT_FIELD("version", KEEPWATCH_VERSION),
               TEXT_FIELD("service", service_name(monitor->key.service)),
               TEXT_FIELD("mode", mode_name(&monitor->key)), TEXT_FIELD("profile", profile->name),
               INTEGER_FIELD("chainId", profile->manifest->chain_id),
               TEXT_FIELD("coin", profile->manifest->chain.coin),
               TEXT_FIELD("explorer", profile->manifest->chain.explorer),
               TEXT_FIELD("wallet", monitor->key.wallet), INTEGER_FIELD("nowMs", health->now_ms),
               INTEGER_FIELD("startedMs", monitor->started_ms),
               INTEGER_FIELD("block", facts->block), INTEGER_FIELD("blockMs", facts->block_ms),
               JSON_FIELD("latest", snapshot->facts.latest), JSON_FIELD("stored", stored),
               TEXT_FIELD("health", health_verdict(health, facts)),
               TEXT_FIELD("standby", facts->standby_note),
               ARRAY_FIELD("problems", problem_fields(health))));
}

static bool serve_file(struct reply *out, const char *path) {
    for (size_t i = 0; i < COUNT_OF(PAGE_FILES); i++) {
        if (strcmp(path, PAGE_FILES[i].path) != 0) continue;
        out->content_type = PAGE_FILES[i].content_type;
        buffer_puts(&out->body, embedded_text(PAGE_FILES[i].file));
        return true;
    }
    return false;
}

static bool serve(void *context, struct reply *out, const struct request *request) {
    const char *path = request->path;
    bool metrics = strcmp(path, "/metrics") == 0, health = strcmp(path, "/healthz") == 0;
    if (!metrics && !health && strcmp(path, "/status.json") != 0) return serve_file(out, path);

    struct monitor *monitor = context;
    struct arena *arena = out->body.arena;
    monitor_hold_setup(monitor);
    struct snapshot snapshot;
    monitor_examine(monitor, &snapshot, arena, NULL);
    if (metrics) {
        out->content_type = "text/plain; version=0.0.4; charset=utf-8";
        metrics_write(&snapshot.health.metrics, &out->body);
    } else if (health) {
        out->unavailable = health_causes(&snapshot.health, false).count > 0 ||
                           snapshot.facts.service.role != ROLE_LEADER;
        health_write(&snapshot.health, &out->body, &snapshot.facts.service);
    } else {
        out->content_type = "application/json";
        snapshot.request = request;
        buffer_puts(&out->body, page_json(monitor, &snapshot));
    }
    setup_close(&snapshot.setup);
    monitor_release_setup(monitor);
    return true;
}

bool monitor_options_read(struct monitor_options *out, struct settings *settings,
                          struct error *err) {
    int64_t age_s, overdue_s;
    if (!settings_text(settings, &out->address, "METRICS_ADDR", err) ||
        !settings_integer(settings, &age_s, "MAX_BLOCK_AGE_S", 1, BLOCK_AGE_S_MAX, err) ||
        !settings_integer(settings, &overdue_s, "OVERDUE_S", 1, OVERDUE_S_MAX, err))
        return false;
    if (out->address && strcasecmp(out->address, "off") == 0) out->address = NULL;
    out->block_age_max_ms = age_s * MS_PER_SECOND;
    out->post_wait_max_ms = overdue_s * MS_PER_SECOND;
    return true;
}

void monitor_init(struct monitor *monitor, const struct monitor_kind *kind,
                  const struct setup *setup, size_t own_size) {
    *monitor = (struct monitor){
        kind,
        setup,
        .server = {.handler = serve, .context = monitor},
        .setup_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .draft = {.own = arena_zeroed(setup->arena, 1, own_size), .own_size = own_size}};
}

bool monitor_start(struct monitor *monitor, const struct state_key *key,
                   const struct monitor_options *options, struct error *err) {
    const char *address = options->address;
    monitor->options = *options;
    monitor->key = *key;
    monitor->started_ms = monitor->draft.service.role_since_ms = monitor_now_ms(monitor);
    monitor->draft.service.block_age_max_ms = options->block_age_max_ms;
    if (!address) return true;
    copy_facts(&monitor->copies, &monitor->published, &monitor->draft);
    if (!server_start(&monitor->server, monitor->setup->arena, address, err))
        return failure_in(err, "METRICS_ADDR is \"%s\"", address);
    log_info("status page, /healthz and /metrics at %s", monitor->server.url);
    return true;
}

void monitor_stop(struct monitor *monitor) {
    server_stop(&monitor->server);
    arena_free(&monitor->copies);
    arena_free(&monitor->scratch);
}
