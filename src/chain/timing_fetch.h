/* Asks the node for what the block timing needs besides the heads: older blocks at a start, and the
 * pending block when no head comes. If the node fails meanwhile, time stands still until it
 * answers. */
#pragma once

#include "chain/block_timing.h"

/* Each gives the next block. For the first head it asks the node, and for later ones nothing. */
struct next_block timing_fetch_at_head(struct block_timing *timing, struct rpc *rpc,
                                       const struct header *head);
struct next_block timing_fetch_at_clocks(struct block_timing *timing, struct rpc *rpc);
