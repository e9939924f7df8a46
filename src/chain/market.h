/* What a transaction costs at the reader's block: the price of gas, and the fees that some chains
 * add to it. Those that give an `enum eval` only ask the reader. */
#pragma once

#include "chain/chains.h"
#include "chain/reader.h"
#include "evm/tx.h"

/* On a chain without a base fee, the gas price is both tip and cap. */
struct quote {
    struct tx_fees fees;
    wei base;  /* The base fee now, or else the gas price. */
    wei least; /* No lower price is mined now: the base fee and the chain's least tip. */
    wei price; /* The most that a unit of gas costs at this tip in the next block. */
};

/* No I/O. `tip` is the gas price where there is no base fee. */
struct quote market_quote(const struct chain *chain, const struct header *head, wei tip);
/* The most that a unit of gas costs at these fees in the next block. */
wei market_price(const struct header *head, struct tx_fees fees);
/* The node's tip, or its gas price where there is no base fee. */
enum eval market_tip(struct reader *reader, wei *out, struct error *err);
MUST_USE bool market_fetch_tip(struct reader *reader, wei *out, struct error *err);

/* Gives the chain's kind of L1 fee, and never L1_FEE_DETECT. Without an answer, *out stays. */
enum eval market_find_l1_fee(struct reader *reader, enum l1_fee *out, const struct chain *chain,
                             struct error *err);

/* L1 and operator fees, which come on top of gas. Arbitrum's are inside it. */
struct surcharge {
    wei fixed;
    wei for_gas_limit; /* The part that grows with gas, at the transaction's limit. */
};

enum eval market_surcharge(struct reader *reader, struct arena *arena, struct surcharge *out,
                           enum l1_fee kind, const struct tx *tx, struct error *err);
