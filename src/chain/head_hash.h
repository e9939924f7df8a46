/* Inside src/chain: guards contracts that read `blockhash(block.number - 1)`. Once the number is
 * overridden, geth's eth_call shows them 0 for it, while its eth_simulateV1 shows the head's hash.
 * So on such a node a few calls of each function are run both ways. If the two differ, or the node
 * will not simulate, calls keep the head's number, and only their time moves on. */
#pragma once

#include "chain/parcel.h"
#include "chain/pool.h"

/* Whether calls at this endpoint must keep the head's number. */
bool head_hash_keeps_number(const struct rpc *rpc, const struct endpoint *endpoint);
/* Checks those of the answered questions whose turn it is, in one request. False if the answers
 * cannot be trusted, and must be asked for again at the head's number. */
bool head_hash_check(struct rpc *rpc, struct arena *arena, const struct viewpoint *viewpoint,
                     struct questions questions);
