/* What to offer for gas. No I/O. */
#pragma once

#include "chain/objects.h"
#include "evm/tx.h"

/* On a chain without a base fee, the gas price is both tip and cap. */
struct quote {
    struct tx_fees fees;
    wei base;  /* The base fee now, or else the gas price. */
    wei price; /* The most that a unit of gas costs at this tip in the next block. */
};

/* `suggested` is the node's tip, or its gas price where there is no base fee. */
struct quote fees_quote(const struct header *head, wei suggested);
struct tx_fees fees_clamp(struct tx_fees fees, wei cap_max);
bool fees_below_quote(struct tx_fees fees, const struct quote *quote);

/* Fees that replace `old`, unless they would pass `cap_max` or three times the quote. */
MUST_USE bool fees_outbid(struct tx_fees *out, struct tx_fees old, const struct quote *quote,
                          wei cap_max);
/* The best that a cancel of `old` can offer under the ceiling. */
struct tx_fees fees_cancel(struct tx_fees old, const struct quote *quote, wei ceiling);
/* The highest cap that a cancel can still outbid under the ceiling. */
wei fees_cancellable_cap(wei ceiling);
