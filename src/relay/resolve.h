/* Halts a publishing relay whose store has gone back in time, so that it repeats no post, and ends
 * any of the relay's halts at its operator's word. */
#pragma once

#include "deployment/halt.h"
#include "deployment/setup.h"
#include "relay/rows.h"

/* Call after taking the lead. */
MUST_USE bool relay_check_restore(struct state *state, struct error *err);
/* Call at each try for the lead. A standby that remembers more than the leader halts it. */
MUST_USE bool relay_check_restore_as_standby(struct state *state, struct error *err);

/* Rewinds to `from_block`, or with -1 to the newest block that is still as it was read; clears the
 * halt and records the decision. After a restore it passes over the blocks before `from_block`
 * instead, and *out is NULL. It opens the setup's node if it needs one. */
MUST_USE bool relay_resolve(struct setup *setup, const struct state *state, struct rewound **out,
                            const struct halt *halt, int64_t from_block, struct error *err);
