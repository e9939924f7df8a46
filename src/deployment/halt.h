/* A halt stops a service until its operator has answered it. It outlasts a restart. */
#pragma once

#include "store/records.h"

/* Inside the caller's transaction: stores the halt with its entry in the history, and fills in its
 * id. `digest` and `revision` are as in struct history_entry. */
MUST_USE bool halt_raise(struct state *state, struct halt *halt, const char *digest,
                         const char *revision, struct error *err);
/* The ERROR_OPERATOR that describes the halt and the command that ends it. */
void halt_describe(const struct halt *halt, struct error *err);
