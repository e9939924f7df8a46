/* What the store holds about a service's work, for `status`. Its cost does not
 * grow with history. */
#pragma once

#include "deployment/setup.h"
#include "monitor/result.h"

/* A live keeper's journal, totals and jobs, or a relay's cursor and queues. With a node in the
 * setup, the chain's nonces stand beside the journal. That the node fails is no failure here: it
 * goes into `node_problem`, and while that holds an error the node is not asked. */
MUST_USE bool status_print_work(struct printer *out, const struct setup *setup, struct state *state,
                                struct error *node_problem, struct error *err);
/* The deployment, its profile, resolved addresses, revision, acceptance and store. */
struct fields identity_fields(struct arena *arena, const struct setup *setup,
                              const struct identity *identity, bool accepted);
/* Live or dry run, as JSON and metrics name it, and in words. */
const char *mode_name(const struct state_key *key);
const char *mode_text(const struct state_key *key);
