/* What `init` asks the node at RPC_URL. */
#pragma once

#include "base/settings.h"
#include "chain/fee_history.h"
#include "evm/types.h"

struct init_deployment {
    struct address address;
    int64_t chain_id;        /* 0 if unknown. */
    int64_t deploy_block;    /* -1 if unknown. */
    struct fee_history fees; /* All 0 if unknown. */
};

/* Checks that the contract exists on the right chain, and fills in what is unknown. */
MUST_USE bool init_chain_complete(struct arena *arena, struct init_deployment *deployment,
                                  struct settings *settings, struct error *err);
