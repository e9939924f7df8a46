/* An operator's end to a keeper's halt. */
#pragma once

#include "chain/rpc.h"
#include "store/records.h"

/* Reads the chain again, brings the journal to the wallet's confirmed nonce, and ends the halt.
 * `entry` goes into the history; its detail, which says what was known and done, is set here. */
MUST_USE bool sender_resolve(struct state *state, struct rpc *rpc, struct arena *arena,
                             struct history_entry *entry, const struct halt *halt,
                             struct error *err);
