/* What a transaction must offer to replace another. No I/O. */
#pragma once

#include "chain/market.h"

struct tx_fees fees_clamp(struct tx_fees fees, wei cap_max);
bool fees_below_quote(struct tx_fees fees, const struct quote *quote);

/* Fees that replace `old`, unless they would pass `cap_max` or three times the quote. */
MUST_USE bool fees_outbid(struct tx_fees *out, struct tx_fees old, const struct quote *quote,
                          wei cap_max);
/* The best that a cancel of `old` can offer under the ceiling. */
struct tx_fees fees_cancel(struct tx_fees old, const struct quote *quote, wei ceiling);
/* The highest cap that a cancel can still outbid under the ceiling. */
wei fees_cancellable_cap(wei ceiling);
