/* Hands the lead from a leader that reaches no node to a standby that does. The leader asks in its
 * state's row, a standby answers once it has reached a node, and only then the leader retires. So
 * an outage that hits them all moves nothing, and no standby calls a node unasked. */
#pragma once

#include "deployment/setup.h"

/* Zero it at the start of each lead. */
struct handover {
    int64_t probe_at_ms; /* When it may next ask its nodes; 0 while a leader has no fault. */
    bool asked;          /* As leader. */
};

/* After each of the leader's steps; `fault` is NULL if all is well. */
void handover_lead(struct handover *handover, const struct setup *setup, struct state *state,
                   const struct error *fault);
/* After each try for the lead that another holds. */
MUST_USE bool handover_stand_by(struct handover *handover, const struct setup *setup,
                                const struct state *state, struct error *err);
