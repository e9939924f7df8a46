/* `status`: what the store holds, for each service that has run on it. */
#include "cli/command.h"
#include "deployment/halt.h"
#include "deployment/inspect.h"
#include "deployment/reload.h"

enum { NODE_WAIT_MS_MAX = 2000 }; /* For all endpoints together. */

static bool print_acceptance(struct printer *out, const struct setup *setup, struct error *err) {
    struct acceptance *acceptance;
    const char *childless = setup->profile->childless_digest;
    if (!acceptance_latest(setup->store, setup->arena, &acceptance, setup->profile->digest, err) ||
        (!acceptance && childless &&
         !acceptance_latest(setup->store, setup->arena, &acceptance, childless, err)))
        return false;
    const char *wording = !acceptance             ? "not accepted"
                          : *acceptance->revision ? "revision {revision}, at {at}"
                                                  : "revision none, at {at}";
    print_result(
        out, "acceptance", "Acceptance", wording,
        FIELDS(BOOL_FIELD("accepted", acceptance),
               TEXT_FIELD("revision", acceptance ? acceptance->revision : NULL),
               WORDS_FIELD("at", acceptance ? clock_text(setup->arena, acceptance->at_ms) : NULL)));
    return true;
}

static void print_service(struct printer *out, const struct state_summary *summary) {
    const struct state_key *key = &summary->state.key;
    print_line(out, NULL, "\n%s, %s%s%s", service_name(key->service), mode_text(key),
               *key->wallet ? ", wallet " : "", key->wallet);
    print_result(
        out, "service", "  Service",
        summary->running ? "running since {started}, {holder}" : "stopped; last started {started}",
        FIELDS(TEXT_FIELD("service", service_name(key->service)),
               TEXT_FIELD("mode", mode_name(key)),
               TEXT_FIELD("wallet", *key->wallet ? key->wallet : NULL),
               BOOL_FIELD("running", summary->running), TEXT_FIELD("holder", summary->holder),
               TEXT_FIELD("started", clock_text(&out->arena, summary->started_ms)),
               texts_field(&out->arena, "standbys", summary->standbys)));
    for (size_t i = 0; i < summary->standbys.count; i++)
        print_line(out, "  Standby", "%s", summary->standbys.items[i]);
}

static void print_changed_files(struct printer *out, const struct setup *setup,
                                const struct state_summary *summary) {
    struct text_list files = reload_changed_files(&out->arena, setup, summary->fingerprints);
    if (!summary->running || !files.count) return;
    print_result(out, "files_differ", "  Files",
                 "differ from what runs: {list}; reload with SIGHUP",
                 FIELDS(TEXT_FIELD("service", service_name(summary->state.key.service)),
                        texts_field(&out->arena, "files", files),
                        WORDS_FIELD("list", text_join(&out->arena, files, ", "))));
}

static void print_halt(struct printer *out, const struct state *state, const struct halt *halt) {
    struct error description;
    halt_describe(halt, &description);
    print_result(out, "halt", "  HALT", "{description}",
                 FIELDS(INTEGER_FIELD("id", halt->id),
                        TEXT_FIELD("service", service_name(state->key.service)),
                        TEXT_FIELD("kind", halt->kind), TEXT_FIELD("detail", halt->detail),
                        TEXT_FIELD("at", clock_text(&out->arena, halt->at_ms)),
                        WORDS_FIELD("description", description.message)));
}

/* The node is optional here, and must not keep the operator waiting. */
static bool open_node_if_set(struct setup *setup, struct error *err) {
    struct settings *settings = setup->settings;
    const char *urls;
    struct rpc_options options;
    if (!settings_text(settings, &urls, "RPC_URL", err)) return false;
    if (!urls) return true;
    if (!rpc_options_read(&options, settings, setup->profile->manifest->chain_id, err))
        return false;
    int64_t share_ms = NODE_WAIT_MS_MAX / (int64_t)options.urls.count;
    if (options.timeout_ms > share_ms) options.timeout_ms = share_ms;
    setup->rpc = rpc_create(&options);
    return true;
}

bool command_status(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    struct printer *out = invocation->out;
    if (!open_node_if_set(setup, err) ||
        !store_open(&setup->store, &setup->place, STORE_EXISTING, err))
        return false;
    print_store(out, setup);
    if (!setup->store) {
        print_line(out, NULL, "No service has run on it yet.");
        return true;
    }
    struct state_summary *states;
    size_t count;
    bool has_profile = inspect_has_profile(setup);
    if ((has_profile && !print_acceptance(out, setup, err)) ||
        !state_list(setup->store, setup->arena, &states, &count, err))
        return false;
    struct error node_problem = {0};
    for (size_t i = 0; i < count; i++) {
        struct state *state = &states[i].state;
        struct halt *halt;
        if (!halt_current(state, setup->arena, &halt, err)) return false;
        print_service(out, &states[i]);
        if (has_profile) print_changed_files(out, setup, &states[i]);
        if (halt) print_halt(out, state, halt);
        if (!status_print_work(out, setup, state, &node_problem, err)) return false;
    }
    return true;
}
