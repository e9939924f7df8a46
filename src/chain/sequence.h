/* Calls that are simulated as the transactions of one block, each seeing those before it. */
#pragma once

#include "chain/reader.h"

struct simulated {
    struct rpc_call answer; /* Its status, and what goes with a failure, as of an eth_call. */
    struct bytes output;
    int64_t gas_used; /* After refunds. */
    struct receipt logs;
};

/* One eth_simulateV1. The calls have one sender, who is lent the money. */
const struct rpc_call *sequence_ask(struct reader *reader, struct arena *arena,
                                    const struct execution *calls, size_t count);
/* A fault unless the call succeeded with `count` results. */
MUST_USE bool sequence_read(struct arena *arena, struct simulated **out, size_t count,
                            const struct rpc_call *call, struct error *err);
/* Whether the two runs of a call did the same. */
bool simulated_equal(const struct simulated *a, const struct simulated *b);
