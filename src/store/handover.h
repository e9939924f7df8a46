/* A leader's request that a standby take over, under PostgreSQL. Each new lead ends it. These
 * functions, which postgres_lease.c defines, are transactions of their own. */
#pragma once

#include "store/state.h"

enum handover_stage { HANDOVER_NONE, HANDOVER_WANTED, HANDOVER_OFFERED };

MUST_USE bool handover_read(const struct state *state, enum handover_stage *out, struct error *err);
/* The leader makes the request, or takes it back. */
MUST_USE bool handover_request(struct state *state, bool wanted, struct error *err);
/* A standby answers. If it is the first, the others leave the lead to it for a moment. */
MUST_USE bool handover_offer(const struct state *state, struct error *err);
