#include "service/handover.h"

#include "base/log.h"
#include "store/handover.h"

enum { STANDBY_PROBES_PER_LEASE = 3 };

static bool reaches_node(struct handover *handover, const struct setup *setup, int64_t pause_ms) {
    struct error ignored;
    bool reached = rpc_check_endpoints(setup->rpc, &ignored);
    handover->probe_at_ms = setup->clock->now_ms(setup->clock) + pause_ms;
    return reached;
}

static bool has_standbys(const struct state *state) {
    struct arena arena = {0};
    struct state_summary *states;
    size_t count;
    struct error ignored;
    bool found = false;
    if (state_list(state->store, &arena, &states, &count, &ignored))
        for (size_t i = 0; i < count; i++)
            found |= states[i].state.id == state->id && states[i].standbys.count > 0;
    arena_free(&arena);
    return found;
}

static void ask(struct handover *handover, struct state *state, bool wanted) {
    struct error ignored; /* The service's own commits report the same trouble. */
    if (handover->asked == wanted || !handover_request(state, wanted, &ignored)) return;
    handover->asked = wanted;
    if (wanted)
        log_warning("the %s reaches no node, and asks its standbys",
                    service_name(state->key.service));
}

void handover_lead(struct handover *handover, const struct setup *setup, struct state *state,
                   const struct error *fault) {
    /* Endpoints that have turned to another chain give a usage error. */
    if (!fault || (fault->kind != ERROR_FAULT && fault->kind != ERROR_USAGE)) {
        handover->probe_at_ms = 0;
        ask(handover, state, false);
        return;
    }
    int64_t now_ms = setup->clock->now_ms(setup->clock);
    int64_t lease_ms = setup->place.lease_s * MS_PER_SECOND;
    if (!handover->probe_at_ms) handover->probe_at_ms = now_ms + lease_ms;
    if (now_ms >= handover->probe_at_ms) {
        handover->probe_at_ms = now_ms + lease_ms;
        ask(handover, state, has_standbys(state) && !reaches_node(handover, setup, lease_ms));
    }
    enum handover_stage stage;
    struct error ignored;
    if (!handover->asked || !handover_read(state, &stage, &ignored) || stage != HANDOVER_OFFERED)
        return;
    log_warning("the %s leaves the lead to a standby that reaches a node",
                service_name(state->key.service));
    state_retire(state);
}

bool handover_stand_by(struct handover *handover, const struct setup *setup,
                       const struct state *state, struct error *err) {
    enum handover_stage stage;
    if (!handover_read(state, &stage, err)) return false;
    if (stage != HANDOVER_WANTED || setup->clock->now_ms(setup->clock) < handover->probe_at_ms)
        return true;
    int64_t pause_ms = setup->place.lease_s * MS_PER_SECOND / STANDBY_PROBES_PER_LEASE;
    return !reaches_node(handover, setup, pause_ms) || handover_offer(state, err);
}
