/* An operator's end to a keeper's halt. */
#pragma once

#include "chain/rpc.h"
#include "store/records.h"

/* Reads the chain again, brings the journal to the wallet's confirmed nonce, and ends the halt.
 * `entry` goes into the history. Its detail is set here, and includes any that it came with.
 * It begins a transaction, which the caller ends with store_end whatever the result. */
MUST_USE bool sender_resolve(struct state *state, struct rpc *rpc, struct arena *arena,
                             struct history_entry *entry, const struct halt *halt,
                             struct error *err);
