/* Inside src/chain: finds out which overrides an endpoint honours. Some refuse an override and some
 * ignore it silently, so only the output of the bulk program counts as proof of one. An error
 * counts against one only if the same call succeeds without it. */
#pragma once

#include "chain/execution.h"
#include "chain/pool.h"
#include "evm/bulk.h"

/* A call that needs no override and runs no code: any node that has the block answers it. */
struct rpc_call proof_control(struct arena *arena, const struct viewpoint *viewpoint);
/* Whether the call's result is the bulk program's output. */
MUST_USE bool proof_read(struct arena *arena, struct bulk_output *out, const struct rpc_call *call);
bool proof_shows_block(const struct bulk_output *output, const struct viewpoint *viewpoint);

/* Tests state overrides, and block overrides too if asked, in one request. It notes what it finds
 * with the endpoint, and gives that. NULL asks whichever endpoint is best. */
struct endpoint *proof_seek(struct rpc *rpc, struct endpoint *endpoint, struct arena *arena,
                            const struct viewpoint *viewpoint, bool of_block);
