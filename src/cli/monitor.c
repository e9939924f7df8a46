#include "cli/monitor.h"

#include <inttypes.h>
#include <string.h>

#include "base/embedded.h"
#include "base/log.h"
#include "cli/output.h"

enum { BLOCK_AGE_S_MAX = 7 * (MS_PER_DAY / MS_PER_SECOND) };

static const struct {
    const char *path;
    const char *file;
    const char *content_type;
} PAGE_FILES[] = {
    {"/", "src/monitor/page.html", "text/html; charset=utf-8"},
    {"/page.css", "src/monitor/page.css", "text/css; charset=utf-8"},
    {"/page.js", "src/monitor/page.js", "text/javascript; charset=utf-8"},
    {"/plot.js", "src/monitor/plot.js", "text/javascript; charset=utf-8"},
};

static void copy_facts(struct arena *arena, struct monitor_facts *out,
                       const struct monitor_facts *facts) {
    *out = *facts;
    out->figures = arena_copy(arena, facts->figures, facts->figures_size);
    if (facts->latest) out->latest = arena_strdup(arena, facts->latest);
}

void monitor_publish(struct monitor *monitor) {
    if (!monitor->server) return;
    pthread_mutex_lock(&monitor->mutex);
    arena_reset(&monitor->copies);
    copy_facts(&monitor->copies, &monitor->published, &monitor->draft);
    pthread_mutex_unlock(&monitor->mutex);
}

/* Nothing that was known in another role holds in this one. */
static void change_role(struct monitor_facts *draft, enum role role) {
    if (draft->vitals.role == role) return;
    draft->latest = NULL;
    draft->vitals = (struct vitals){.role = role,
                                    .role_since_ms = clock_wall_ms(),
                                    .block_age_max_ms = draft->vitals.block_age_max_ms,
                                    .faults = draft->vitals.faults};
}

void monitor_lead(struct monitor *monitor, const struct state *state) {
    change_role(&monitor->draft, state ? ROLE_LEADER : ROLE_NONE);
    monitor->draft.leader = state;
    monitor_publish(monitor);
}

void monitor_fault(struct monitor *monitor, const struct error *fault) {
    struct vitals *vitals = &monitor->draft.vitals;
    enum error_kind kind = fault ? fault->kind : ERROR_NONE;
    if (vitals->role != ROLE_LEADER)
        change_role(&monitor->draft, kind == ERROR_LOCKED ? ROLE_STANDBY : ROLE_NONE);
    char *note = vitals->role == ROLE_STANDBY ? vitals->standby_note : vitals->fault_note;
    note_set(note, fault ? fault->message : NULL);
    /* It started with these settings, so it is the chain that has changed. */
    if (kind == ERROR_USAGE) note_set(vitals->drift_note, fault->message);
    vitals->faults += kind == ERROR_FAULT;
    monitor_publish(monitor);
}

bool look_open_store(struct look *look, struct error *err) {
    if (!setup_store(&look->setup, STORE_EXISTING, err)) return false;
    look->state.store = look->setup.store;
    return true;
}

bool look_put_rows(struct look *look, struct buffer *out, const char *key, const char *sql,
                   size_t column_count, struct error *err) {
    struct sql_rows rows;
    if (!store_query(look->state.store, out->arena, &rows, sql,
                     SQL_VALUES(sql_integer(look->state.id)), err))
        return false;
    json_open(out, key, '[');
    for (size_t i = 0; i < rows.count; i++) {
        json_open(out, NULL, '[');
        for (size_t j = 0; j < column_count; j++) output_put_cell(out, NULL, rows.items[i][j]);
        json_close(out, ']');
    }
    json_close(out, ']');
    return true;
}

static const char *mode_name(const struct monitor *monitor) {
    return monitor->key.live ? "live" : "dry_run";
}

static void examine(const struct monitor *monitor, struct look *look) {
    struct checkup *checkup = &look->checkup;
    struct arena *arena = checkup->arena;
    struct error err;
    if (look->facts.vitals.role == ROLE_LEADER && !monitor->kind->examine(look, &err))
        checkup_problem(checkup, "%s", err.message);
    vitals_examine(checkup, &look->facts.vitals);

    struct metrics *metrics = &checkup->metrics;
    const struct profile *profile = monitor->setup->profile;
    metrics_add(metrics, METRIC_BUILD_INFO, LABELS(KEEPWATCH_VERSION), 1);
    metrics_add(metrics, METRIC_PROFILE_INFO,
                LABELS(monitor->key.service, mode_name(monitor), profile->name, profile->digest,
                       arena_printf(arena, "%" PRId64, profile->manifest->chain_id),
                       address_text(arena, &profile->core), monitor->key.wallet,
                       look->facts.vitals.revision),
                1);
    metrics_add(metrics, METRIC_START_TIME, NULL, (double)monitor->started_ms / MS_PER_SECOND);
    /* A revert is the contract's answer, and no failure of the node. */
    for (enum rpc_status status = RPC_NO_ANSWER; status <= RPC_UNKNOWN; status++)
        metrics_add(metrics, METRIC_RPC_ERRORS, LABELS(rpc_status_name(status)),
                    (double)rpc_error_count(monitor->setup->rpc, status));
}

static void put_texts(struct buffer *out, const char *key, struct text_list texts) {
    json_open(out, key, '[');
    for (size_t i = 0; i < texts.count; i++) json_put_text(out, NULL, texts.items[i]);
    json_close(out, ']');
}

/* The page's JSON on what the store holds; "null", with a warning, if that cannot be read. */
static const char *stored_json(const struct monitor *monitor, struct look *look) {
    struct arena *arena = look->checkup.arena;
    struct buffer lines = {.arena = arena}, out = {.arena = arena};
    struct error err;
    json_open(&out, NULL, '{');
    if (!look_open_store(look, &err) || !monitor->kind->print_status(look, &lines, &err) ||
        !monitor->kind->put_page(look, &out, &err)) {
        checkup_warning(&look->checkup, "%s", err.message);
        return "null";
    }
    json_open(&out, "status", '[');
    for (char *rest = buffer_text(&lines), *line; (line = strsep(&rest, "\n")) && *line;)
        json_put_raw(&out, NULL, line);
    json_close(&out, ']');
    json_close(&out, '}');
    return buffer_text(&out);
}

static void put_page(const struct monitor *monitor, struct look *look, struct buffer *out) {
    const struct vitals *vitals = &look->facts.vitals;
    const struct profile *profile = monitor->setup->profile;
    json_open(out, NULL, '{');
    json_put_text(out, "version", KEEPWATCH_VERSION);
    json_put_text(out, "service", monitor->key.service);
    json_put_text(out, "mode", mode_name(monitor));
    json_put_text(out, "profile", profile->name);
    json_put_integer(out, "chainId", profile->manifest->chain_id);
    json_put_text(out, "coin", profile->manifest->chain.coin);
    json_put_text(out, "wallet", monitor->key.wallet);
    json_put_integer(out, "nowMs", look->checkup.now_ms);
    json_put_integer(out, "startedMs", monitor->started_ms);
    json_put_integer(out, "block", vitals->block);
    json_put_integer(out, "blockMs", vitals->block_ms);
    json_put_raw(out, "latest", look->facts.latest ? look->facts.latest : "null");
    json_put_raw(out, "stored", vitals->role == ROLE_LEADER ? stored_json(monitor, look) : "null");
    json_put_text(out, "health", checkup_verdict(&look->checkup, vitals));
    json_put_text(out, "standby", vitals->standby_note);
    put_texts(out, "problems", look->checkup.problems);
    put_texts(out, "warnings", look->checkup.warnings);
    json_close(out, '}');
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

static bool serve(void *context, struct reply *out, const char *path) {
    bool metrics = strcmp(path, "/metrics") == 0, health = strcmp(path, "/healthz") == 0;
    if (!metrics && !health && strcmp(path, "/status.json") != 0) return serve_file(out, path);

    struct monitor *monitor = context;
    struct arena *arena = out->body.arena;
    struct look look = {
        .checkup = {.arena = arena, .metrics.arena = arena},
        .setup = {.arena = arena,
                  .invocation = &(struct invocation){.arena = arena, .json = true},
                  .profile = monitor->setup->profile,
                  .place = monitor->setup->place},
    };
    pthread_mutex_lock(&monitor->mutex);
    copy_facts(arena, &look.facts, &monitor->published);
    const struct state *leader = look.facts.leader;
    /* A service that is stuck in a call has not noticed yet that its lease is over. */
    if (leader && !state_still_leads(leader)) change_role(&look.facts, ROLE_NONE);
    look.state = (struct state){.id = leader ? leader->id : 0, .key = monitor->key};
    pthread_mutex_unlock(&monitor->mutex);
    look.checkup.now_ms = clock_wall_ms();

    examine(monitor, &look);
    if (metrics) {
        out->content_type = "text/plain; version=0.0.4; charset=utf-8";
        metrics_write(&look.checkup.metrics, &out->body);
    } else if (health) {
        out->unavailable = look.checkup.problems.count > 0 || look.facts.vitals.role != ROLE_LEADER;
        checkup_write(&look.checkup, &out->body, &look.facts.vitals);
    } else {
        out->content_type = "application/json";
        put_page(monitor, &look, &out->body);
    }
    setup_close(&look.setup);
    return true;
}

bool monitor_options_read(struct monitor_options *out, struct settings *settings,
                          struct error *err) {
    int64_t age_s;
    if (!settings_text(settings, &out->address, "METRICS_ADDR", err) ||
        !settings_integer(settings, &age_s, "MAX_BLOCK_AGE_S", 1, BLOCK_AGE_S_MAX, err))
        return false;
    if (out->address && strcasecmp(out->address, "off") == 0) out->address = NULL;
    out->block_age_max_ms = age_s * MS_PER_SECOND;
    return true;
}

bool monitor_start(struct monitor *monitor, const struct setup *setup, const struct state_key *key,
                   const struct monitor_options *options, struct error *err) {
    const char *address = options->address;
    if (!address) return true;
    monitor->setup = setup;
    monitor->key = *key;
    monitor->started_ms = monitor->draft.vitals.role_since_ms = clock_wall_ms();
    monitor->draft.vitals.block_age_max_ms = options->block_age_max_ms;
    pthread_mutex_init(&monitor->mutex, NULL);
    copy_facts(&monitor->copies, &monitor->published, &monitor->draft);
    if (!server_start(&monitor->server, address, serve, monitor, err))
        return failure_in(err, "METRICS_ADDR is \"%s\"", address);
    log_info("status page, /healthz and /metrics at %s", server_url(monitor->server));
    return true;
}

void monitor_stop(struct monitor *monitor) {
    server_stop(monitor->server);
    arena_free(&monitor->copies);
    arena_free(&monitor->scratch);
}
