/* What `init` asks the node at RPC_URL, and the limits that fit its fees. */
#pragma once

#include "base/settings.h"
#include "chain/chains.h"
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

struct init_limits {
    struct text_list settings; /* Such as "MAX_FEE_GWEI=240"; empty if the defaults fit. */
    const char *text;          /* The same for the .env file, with comments; "" for none. */
};

/* The keeper's limits for a chain whose gas is too dear for the defaults. No I/O. */
struct init_limits init_limits_fit(struct arena *arena, const struct fee_history *fees,
                                   const struct chain *chain);
