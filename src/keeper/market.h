/* What a transaction costs at the reader's block. These only ask; the caller fetches. */
#pragma once

#include "keeper/fees.h"
#include "profile/scope.h"

enum eval market_quote(struct reader *reader, struct quote *out, struct error *err);

/* The OP stack's fee oracle has code only on such a chain. */
const struct rpc_call *market_ask_oracle_code(struct reader *reader);

/* The OP stack's L1 and operator fees, which come on top of gas. Arbitrum's are inside it. */
struct surcharge {
    wei fixed;
    wei for_gas_limit; /* The part that grows with gas, at the transaction's limit. */
};

enum eval market_surcharge(struct reader *reader, struct arena *arena, struct surcharge *out,
                           const struct tx *tx, struct error *err);
