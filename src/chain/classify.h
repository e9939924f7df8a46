/* What a node's error means. */
#pragma once

#include "chain/call.h"

/* Sets the call's status, message and revert bytes from a JSON-RPC error, or from a bare string. */
void classify_error(struct arena *arena, struct rpc_call *call, const cJSON *error);
/* Whether it is an eth_call that failed because the node no longer keeps that block's state. */
bool classify_is_pruned_state(const struct rpc_call *call);
/* Whether a send was refused for a tip under the pool's own minimum, and not because it must outbid
 * another or the base fee. *stated is that minimum, or 0 if the message names none. */
bool classify_is_tip_floor(wei *stated, const struct rpc_call *send);
