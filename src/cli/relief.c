#include "cli/relief.h"

#include "base/log.h"
#include "store/relief.h"

enum { STANDBY_PROBES_PER_LEASE = 3 };

static bool reaches_node(struct relief *relief, int64_t pause_ms) {
    struct error ignored;
    bool reached = rpc_check_endpoints(relief->rpc, &ignored);
    relief->probe_at_ms = clock_steady_ms() + pause_ms;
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

static void ask(struct relief *relief, struct state *state, bool wanted) {
    struct error ignored; /* The service's own commits report the same trouble. */
    if (relief->asked == wanted || !relief_ask(state, wanted, &ignored)) return;
    relief->asked = wanted;
    if (wanted) log_warning("the %s reaches no node, and asks its standbys", relief->service);
}

void relief_reset(struct relief *relief) {
    *relief = (struct relief){relief->rpc, relief->service, .patience_ms = relief->patience_ms};
}

void relief_lead(struct relief *relief, struct state *state, const struct error *fault) {
    int64_t now_ms = clock_steady_ms();
    /* Endpoints that have turned to another chain give a usage error. */
    if (!fault || (fault->kind != ERROR_FAULT && fault->kind != ERROR_USAGE)) {
        relief->probe_at_ms = 0;
        ask(relief, state, false);
        return;
    }
    if (!relief->probe_at_ms) relief->probe_at_ms = now_ms + relief->patience_ms;
    if (now_ms >= relief->probe_at_ms) {
        relief->probe_at_ms = now_ms + relief->patience_ms;
        ask(relief, state, has_standbys(state) && !reaches_node(relief, relief->patience_ms));
    }
    enum relief_stage stage;
    struct error ignored;
    if (!relief->asked || !relief_read(state, &stage, &ignored) || stage != RELIEF_OFFERED) return;
    log_warning("the %s leaves the lead to a standby that reaches a node", relief->service);
    state_retire(state);
}

bool relief_stand_by(struct relief *relief, const struct state *state, struct error *err) {
    enum relief_stage stage;
    if (!relief_read(state, &stage, err)) return false;
    return stage != RELIEF_WANTED || clock_steady_ms() < relief->probe_at_ms ||
           !reaches_node(relief, relief->patience_ms / STANDBY_PROBES_PER_LEASE) ||
           relief_offer(state, err);
}
