/* `resolve halt ID`: finds the halt, and hands it to the service that raised it. */
#include <inttypes.h>
#include <string.h>

#include "cli/output.h"
#include "cli/relay_status.h"
#include "sender/resolve.h"

static bool resolve_keeper_halt(struct setup *setup, struct state *state, const struct halt *halt,
                                struct error *err) {
    struct buffer out = {.arena = setup->invocation->arena};
    struct acceptance *acceptance;
    if (setup->invocation->options[OPTION_FROM_BLOCK])
        return failure(err, ERROR_USAGE, "--from-block applies only to a relay's halt");
    if (!acceptance_latest(setup->store, out.arena, &acceptance, NULL, err)) return false;
    struct history_entry entry = {.state_id = state->id,
                                  .at_ms = clock_wall_ms(),
                                  .kind = "resolve",
                                  .digest = setup->profile->digest,
                                  .revision = acceptance ? acceptance->revision : ""};
    if (!setup_node(setup, err) || !sender_resolve(state, setup->rpc, out.arena, &entry, halt, err))
        return false;
    if (setup->invocation->json) {
        output_open_line(&out, "resolved");
        json_put_integer(&out, "id", halt->id);
        json_put_text(&out, "detail", entry.detail);
        output_close_line(&out);
    } else {
        output_field(&out, "Resolved", entry.detail);
    }
    output_flush(&out);
    return true;
}

static bool resolve(struct setup *setup, struct error *err) {
    struct arena *arena = setup->invocation->arena;
    const char *id = setup->invocation->arguments.items[0];
    struct state_summary *states;
    size_t count;
    setup_print_store(setup);
    if (!state_list(setup->store, arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        struct state *state = &states[i].state;
        struct halt *halt;
        if (!halt_current(state, arena, &halt, err)) return false;
        if (!halt || strcmp(id, arena_printf(arena, "%" PRId64, halt->id)) != 0) continue;
        return strcmp(state->key.service, "relay") == 0
                   ? relay_resolve_halt(setup, state, halt, err)
                   : resolve_keeper_halt(setup, state, halt, err);
    }
    return failure(err, ERROR_OPERATOR,
                   "nothing changed: %s is not a current halt; see `keepwatch status`", id);
}

bool command_resolve_halt(const struct invocation *invocation, struct error *err) {
    struct setup setup;
    bool ok = setup_open(&setup, invocation, err) && setup_store(&setup, STORE_EXISTING, err) &&
              resolve(&setup, err);
    setup_close(&setup);
    return ok;
}
