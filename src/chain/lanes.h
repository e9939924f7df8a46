/* Inside src/chain: sends the lanes of a batch to one endpoint, as requests at the same time. */
#pragma once

#include "chain/pool.h"

/* The calls are pending. Those that remain so are for the caller to ask in order: the endpoint has
 * throttled them or wants fewer in a request, or they follow lane 0's first request. */
void lanes_send(struct rpc *rpc, struct endpoint *endpoint, struct arena *arena,
                struct rpc_call *calls, size_t count);
