/* Passing the lead from a leader that reaches no node to a standby that does. The leader asks in
 * its state's row, a standby answers once it has reached a node, and only then the leader retires.
 * So an outage that hits them all moves nothing, and no standby calls a node unasked. */
#pragma once

#include "chain/rpc.h"
#include "store/state.h"

/* Set the first three, and leave the rest zeroed. */
struct relief {
    struct rpc *rpc;
    const char *service;
    int64_t patience_ms; /* How long a fault lasts before the leader looks into it. */

    int64_t probe_at_ms; /* When it may next ask its nodes; 0 while a leader has no fault. */
    bool asked;          /* As leader. */
};

/* At the start of a lead. */
void relief_reset(struct relief *relief);
/* After each of the leader's passes; `fault` is NULL if all is well. */
void relief_lead(struct relief *relief, struct state *state, const struct error *fault);
/* After each try for the lead that another holds. */
MUST_USE bool relief_stand_by(struct relief *relief, const struct state *state, struct error *err);
