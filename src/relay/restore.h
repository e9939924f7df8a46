/* Going on from a backup without repeating what was posted after it. */
#pragma once

#include "relay/cursor.h"

#define HALT_RESTORED "restored" /* Raised by store/restored.sql. */

/* Counts every event before that block as handled, by the scan and by each destination. Inside the
 * caller's transaction. */
MUST_USE bool restore_pass_over(const struct state *state, struct arena *arena,
                                struct cursor *cursor, int64_t from_block, struct error *err);
