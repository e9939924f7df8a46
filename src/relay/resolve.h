/* An operator's end to a relay's halt. */
#pragma once

#include "deployment/halt.h"
#include "deployment/setup.h"
#include "relay/rows.h"

/* Rewinds to `from_block`, or with -1 to the newest block that is still as it was read; clears the
 * halt and records the decision. After a restore it passes over the blocks before `from_block`
 * instead, and *out is NULL. It opens the setup's node if it needs one. */
MUST_USE bool relay_resolve(struct setup *setup, const struct state *state, struct rewound **out,
                            const struct halt *halt, int64_t from_block, struct error *err);
