/* What gas has cost of late, for choosing and judging limits. Not for pricing a transaction. */
#pragma once

#include "chain/rpc.h"

/* A unit of gas costs a base fee plus the tip. On a chain without a base fee, the gas price stands
 * in for all three base fees and the tip is 0. */
struct fee_history {
    wei base_low;
    wei base_median;
    wei base_high;
    wei tip; /* What the node suggests now. */
};

/* One request. Without eth_feeHistory, the head's base fee is all that is known. */
MUST_USE bool fee_history_fetch(struct rpc *rpc, struct arena *arena, struct fee_history *out,
                                struct error *err);
