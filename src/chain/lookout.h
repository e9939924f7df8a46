/* Asks the node for what a rhythm needs besides the heads: older blocks at a start, and the pending
 * block when no head comes. If the node fails meanwhile, time stands still until it answers. */
#pragma once

#include "chain/rhythm.h"

/* Each gives the next block. For the first head it asks the node, and for later ones nothing. */
struct next_block lookout_at_head(struct rhythm *rhythm, struct rpc *rpc,
                                  const struct header *head);
struct next_block lookout_at_clocks(struct rhythm *rhythm, struct rpc *rpc);
