/* A leader's request that a standby take over, under PostgreSQL. Each new lead ends it. These
 * functions are transactions of their own. */
#pragma once

#include "store/state.h"

enum relief_stage { RELIEF_NONE, RELIEF_WANTED, RELIEF_OFFERED };

MUST_USE bool relief_read(const struct state *state, enum relief_stage *out, struct error *err);
/* The leader makes the request, or takes it back. */
MUST_USE bool relief_ask(struct state *state, bool wanted, struct error *err);
/* A standby answers. If it is the first, the others leave the lead to it for a moment. */
MUST_USE bool relief_offer(const struct state *state, struct error *err);
