/* Finds a gas limit at which a call does what it does with ample gas.
 *
 * A node's estimate is only the least gas at which a call does not revert. A contract that catches
 * a failure, or looks at the gas left, then succeeds without doing its work. The probe is a small
 * program that an eth_call puts at the sender's own address. It runs the call with ample gas, and
 * then under rising limits until the result and the gas used are the same, undoing each run. So
 * the whole search costs one RPC call, and no round trip of its own. */
#pragma once

#include "evm/types.h"

struct gas_finding {
    int64_t used;   /* By the transaction with ample gas, before refunds. */
    int64_t needed; /* A limit below this may change what it does. */
    int64_t limit;  /* Proven to do the same; 0 if no limit up to the maximum does. */
};

struct bytes gas_probe_code(void);
/* The calldata that makes the probe search for the call's limit, up to `gas_max`. */
struct bytes gas_probe_input(struct arena *arena, const struct evm_call *call, int64_t gas_max);
/* False if the output shows nothing: the call failed, or the node did not run the probe. */
MUST_USE bool gas_probe_read(struct gas_finding *out, const struct evm_call *call,
                             struct bytes output);
