/* Inside src/chain: gets a reader's questions answered, usually in one round of requests. Further
 * rounds ask again what a bulk call left open, do without an override that the endpoint lacks, and
 * narrow a request that got no answer down to the call that caused it. */
#pragma once

#include "chain/parcel.h"

/* Fails as rpc_batch does. Afterwards nothing is pending, either way. It changes the viewpoint if
 * the endpoint that answers lacks an override. */
MUST_USE bool inquire(struct rpc *rpc, struct arena *arena, struct viewpoint *viewpoint,
                      struct questions questions, struct error *err);
