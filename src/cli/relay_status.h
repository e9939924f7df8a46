/* The relay's part of the operator's commands. */
#pragma once

#include "cli/setup.h"

/* Cursor, totals and queues, from the store alone and at a cost that does not grow with history. */
MUST_USE bool relay_print_status(const struct setup *setup, const struct state *state,
                                 struct buffer *out, struct error *err);
/* Rewinds to --from-block, or else to the newest block that is still as it was read; clears the
 * halt, records the decision and prints the result. */
MUST_USE bool relay_resolve_halt(struct setup *setup, const struct state *state,
                                 const struct halt *halt, struct error *err);
/* -1 without --from-block. */
MUST_USE bool relay_read_from_block(const struct invocation *invocation, int64_t *out,
                                    struct error *err);
