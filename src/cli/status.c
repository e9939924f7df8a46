/* `status`: what the store holds, for each service that has run on it. */
#include <string.h>

#include "cli/keeper_status.h"
#include "cli/output.h"
#include "cli/relay_status.h"
#include "deployment/halt.h"

enum { NODE_WAIT_MS_MAX = 2000 }; /* For all endpoints together. */

static bool print_acceptance(const struct setup *setup, struct buffer *out, struct error *err) {
    struct acceptance *acceptance;
    if (!acceptance_latest(setup->store, out->arena, &acceptance, setup->profile->digest, err))
        return false;
    if (setup->invocation->json) {
        output_open_line(out, "acceptance");
        json_put_bool(out, "accepted", acceptance);
        json_put_text(out, "revision", acceptance ? acceptance->revision : NULL);
        output_close_line(out);
    } else if (acceptance) {
        output_field(out, "Acceptance",
                     arena_printf(out->arena, "revision %s, at %s",
                                  *acceptance->revision ? acceptance->revision : "none",
                                  clock_text(out->arena, acceptance->at_ms)));
    } else {
        output_field(out, "Acceptance", "not accepted");
    }
    return true;
}

static void put_service(struct buffer *out, const struct state_summary *summary,
                        const struct halt *halt) {
    const struct state_key *key = &summary->state.key;
    output_open_line(out, "service");
    json_put_text(out, "service", key->service);
    json_put_text(out, "mode", key->live ? "live" : "dry_run");
    json_put_text(out, "wallet", *key->wallet ? key->wallet : NULL);
    json_put_bool(out, "running", summary->running);
    json_put_text(out, "holder", summary->holder);
    json_put_text(out, "started", clock_text(out->arena, summary->started_ms));
    json_open(out, "standbys", '[');
    for (size_t i = 0; i < summary->standbys.count; i++)
        json_put_text(out, NULL, summary->standbys.items[i]);
    json_close(out, ']');
    output_close_line(out);
    if (!halt) return;
    output_open_line(out, "halt");
    json_put_integer(out, "id", halt->id);
    json_put_text(out, "service", key->service);
    json_put_text(out, "kind", halt->kind);
    json_put_text(out, "detail", halt->detail);
    json_put_text(out, "at", clock_text(out->arena, halt->at_ms));
    output_close_line(out);
}

static void describe_service(struct buffer *out, const struct state_summary *summary,
                             const struct halt *halt) {
    const struct state_key *key = &summary->state.key;
    const char *started = clock_text(out->arena, summary->started_ms);
    buffer_printf(out, "\n%s, %s%s%s\n", key->service, key->live ? "live" : "dry run",
                  *key->wallet ? ", wallet " : "", key->wallet);
    output_field(out, "  Service",
                 summary->running
                     ? arena_printf(out->arena, "running since %s, %s", started, summary->holder)
                     : arena_printf(out->arena, "stopped; last started %s", started));
    for (size_t i = 0; i < summary->standbys.count; i++)
        output_field(out, "  Standby", summary->standbys.items[i]);
    if (!halt) return;
    struct error description;
    halt_describe(halt, &description);
    output_field(out, "  HALT", description.message);
}

static bool print_state(const struct setup *setup, struct state_summary *summary,
                        struct buffer *out, struct error *node_problem, struct error *err) {
    struct state *state = &summary->state;
    struct halt *halt;
    if (!halt_current(state, out->arena, &halt, err)) return false;
    (setup->invocation->json ? put_service : describe_service)(out, summary, halt);
    if (strcmp(state->key.service, "relay") == 0) return relay_print_status(setup, state, out, err);
    return !state->key.live || keeper_print_status(setup, state, out, node_problem, err);
}

/* The node is optional here, and must not keep the operator waiting. */
static bool open_node_if_set(struct setup *setup, struct error *err) {
    struct settings *settings = setup->invocation->settings;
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

static bool print_status(struct setup *setup, struct buffer *out, struct error *err) {
    if (!open_node_if_set(setup, err) ||
        !store_open(&setup->store, &setup->place, STORE_EXISTING, err))
        return false;
    setup_print_store(setup);
    if (!setup->store) {
        if (!setup->invocation->json) buffer_puts(out, "No service has run on it yet.\n");
        return true;
    }
    struct state_summary *states;
    size_t count;
    if (!print_acceptance(setup, out, err) ||
        !state_list(setup->store, out->arena, &states, &count, err))
        return false;
    struct error node_problem = {0};
    for (size_t i = 0; i < count; i++)
        if (!print_state(setup, &states[i], out, &node_problem, err)) return false;
    return true;
}

bool command_status(const struct invocation *invocation, struct error *err) {
    struct setup setup;
    struct buffer out = {.arena = invocation->arena};
    bool ok = setup_open(&setup, invocation, err) && print_status(&setup, &out, err);
    output_flush(&out);
    setup_close(&setup);
    return ok;
}
