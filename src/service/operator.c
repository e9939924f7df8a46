#include "service/operator.h"

#include <inttypes.h>
#include <string.h>

#include "keeper/schedule.h"
#include "sender/resolve.h"

static bool give_runs(struct store *store, struct given_runs given, struct error *err) {
    for (const struct given_run *run = given.items; run < given.items + given.count; run++)
        if (!schedule_give_run(store, run->job_id, run->block, run->block_time, err)) return false;
    return true;
}

bool operator_accept(struct setup *setup, struct acceptance **old,
                     const struct verification *verification, struct given_runs given,
                     struct error *err) {
    struct arena *arena = setup->arena;
    struct acceptance current = {verification->identity->revision, setup->profile->digest,
                                 identity_modules_text(arena, verification->identity),
                                 clock_wall_ms()};
    struct history_entry entry = {
        .at_ms = current.at_ms,
        .kind = "accept",
        .detail = arena_printf(arena, "profile %s at block %" PRId64 ": %s", setup->profile->name,
                               verification->block, current.modules),
        .digest = current.digest,
        .revision = current.revision,
    };
    bool ok = store_begin(setup->store, err) &&
              acceptance_latest(setup->store, arena, old, NULL, err) &&
              acceptance_add(setup->store, &current, err) && give_runs(setup->store, given, err) &&
              history_add(setup->store, &entry, err);
    return store_end(setup->store, ok, err);
}

static bool resolve_keeper_halt(struct setup *setup, struct state *state, const char **detail,
                                const struct halt *halt, struct error *err) {
    struct acceptance *acceptance;
    if (!acceptance_latest(setup->store, setup->arena, &acceptance, NULL, err)) return false;
    struct history_entry entry = {.state_id = state->id,
                                  .at_ms = clock_wall_ms(),
                                  .kind = "resolve",
                                  .digest = setup->profile->digest,
                                  .revision = acceptance ? acceptance->revision : ""};
    if (!setup_node(setup, err) ||
        !sender_resolve(state, setup->rpc, setup->arena, &entry, halt, err))
        return false;
    *detail = entry.detail;
    return true;
}

bool operator_resolve_halt(struct setup *setup, struct resolution *out, const char *id,
                           int64_t from_block, struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!state_list(setup->store, setup->arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        struct state *state = &states[i].state;
        struct halt *halt;
        if (!halt_current(state, setup->arena, &halt, err)) return false;
        if (!halt || strcmp(id, arena_printf(setup->arena, "%" PRId64, halt->id)) != 0) continue;
        *out = (struct resolution){.halt_id = halt->id};
        if (state->key.service == SERVICE_RELAY)
            return relay_resolve(setup, state, &out->rewound, halt, from_block, err);
        if (from_block >= 0)
            return failure(err, ERROR_USAGE, "--from-block applies only to a relay's halt");
        return resolve_keeper_halt(setup, state, &out->detail, halt, err);
    }
    return failure(err, ERROR_OPERATOR,
                   "nothing changed: %s is not a current halt; see `keepwatch status`", id);
}

bool operator_resolve_post(struct setup *setup, const char *destination, const char *key,
                           enum post_answer answer, struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!state_list(setup->store, setup->arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        const struct state *state = &states[i].state;
        if (state->key.live && state->key.service == SERVICE_RELAY)
            return outbox_resolve(state, setup->arena, destination, key, answer, err);
    }
    return failure(err, ERROR_OPERATOR, "no relay has published from this store");
}
