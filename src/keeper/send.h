/* The only way out for a transaction: sign, commit, send. */
#pragma once

#include "keeper/offer.h"

/* Each fails only if nothing left. What nodes answer is a hint, noted in the report. */
MUST_USE bool send_call(struct keeper *keeper, const struct offer *offer, struct tx_fees fees,
                        struct error *err);
MUST_USE bool send_cancel(struct keeper *keeper, const struct attempt *last, struct tx_fees fees,
                          struct error *err);
/* The same bytes, for an attempt that is in the journal. */
void send_again(struct keeper *keeper, const struct attempt *attempt);
