/* A leader that reaches no node hands the lead to a standby that does. The leader asks in its
 * state's row, a standby answers once it has reached a node, and only then the leader retires. So
 * an outage that hits them all moves nothing, and no standby calls a node unasked. */
#pragma once

#include "deployment/setup.h"

/* Set the setup and zero the rest, at the start and for each lead. */
struct failover {
    const struct setup *setup;
    int64_t probe_at_ms; /* When it may next ask its nodes; 0 while a leader has no fault. */
    bool asks_standbys;
};

/* For the leader, after each step. `fault` is NULL if all is well. It may retire the state. */
void failover_note_fault(struct failover *failover, struct state *state, const struct error *fault);
/* For a standby, after each try for the lead. */
MUST_USE bool failover_answer_leader(struct failover *failover, const struct state *state,
                                     struct error *err);
