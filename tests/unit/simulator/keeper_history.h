/* One history of `keepwatch keeper run`, in three parts. First come lost requests and replies,
 * lagging nodes, rivals, reorgs, failing commits, clock jumps and kills. Then one lasting obstacle
 * keeps work undone. Then all of that ends, and the keeper must catch up. */
#pragma once

void sim_keeper_history(void);
