#include "service/failover.h"

#include "base/log.h"
#include "store/handover.h"

enum { STANDBY_PROBES_PER_LEASE = 3 };

static int64_t steady_ms(const struct failover *failover) {
    return failover->setup->clock->now_ms(failover->setup->clock);
}

static bool reaches_node(struct failover *failover, int64_t pause_ms) {
    struct error ignored;
    bool reached = rpc_check_endpoints(failover->setup->rpc, &ignored);
    failover->probe_at_ms = steady_ms(failover) + pause_ms;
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

static void ask_standbys(struct failover *failover, struct state *state, bool wanted) {
    struct error ignored; /* The service's own commits report the same trouble. */
    if (failover->asks_standbys == wanted || !handover_request(state, wanted, &ignored)) return;
    failover->asks_standbys = wanted;
    if (wanted)
        log_warning("the %s reaches no node, and asks its standbys",
                    service_name(state->key.service));
}

void failover_note_fault(struct failover *failover, struct state *state,
                         const struct error *fault) {
    /* Endpoints that have turned to another chain give a usage error. */
    if (!fault || (fault->kind != ERROR_FAULT && fault->kind != ERROR_USAGE)) {
        failover->probe_at_ms = 0;
        ask_standbys(failover, state, false);
        return;
    }
    int64_t now_ms = steady_ms(failover);
    int64_t lease_ms = failover->setup->place.lease_s * MS_PER_SECOND;
    if (!failover->probe_at_ms) failover->probe_at_ms = now_ms + lease_ms;
    if (now_ms >= failover->probe_at_ms) {
        failover->probe_at_ms = now_ms + lease_ms;
        ask_standbys(failover, state, has_standbys(state) && !reaches_node(failover, lease_ms));
    }
    enum handover_stage stage;
    struct error ignored;
    if (!failover->asks_standbys || !handover_read(state, &stage, &ignored) ||
        stage != HANDOVER_OFFERED)
        return;
    log_warning("the %s leaves the lead to a standby that reaches a node",
                service_name(state->key.service));
    state_retire(state);
}

bool failover_answer_leader(struct failover *failover, const struct state *state,
                            struct error *err) {
    enum handover_stage stage;
    if (!handover_read(state, &stage, err)) return false;
    if (stage != HANDOVER_WANTED || steady_ms(failover) < failover->probe_at_ms) return true;
    int64_t pause_ms = failover->setup->place.lease_s * MS_PER_SECOND / STANDBY_PROBES_PER_LEASE;
    return !reaches_node(failover, pause_ms) || handover_offer(state, err);
}
