/* Noticing a store that has gone back in time, and going on without repeating a post. */
#pragma once

#include "relay/rows.h"
#include "store/lineage.h"

/* For a publishing relay that has just taken the lead: raises the halt if the store may have gone
 * back in time. */
MUST_USE bool restore_check(struct state *state, struct error *err);
/* For its standby, each time that it tries to lead. One that remembers more than the leader halts
 * it. */
MUST_USE bool restore_watch(struct state *state, struct error *err);

/* Counts every event before that block as handled, by the scan and by each destination. Inside the
 * caller's transaction. */
MUST_USE bool restore_pass_over(struct cursor *cursor, struct arena *arena, int64_t from_block,
                                struct error *err);
