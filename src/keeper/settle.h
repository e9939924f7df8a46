/* Receipts: closing a nonce at its canonical receipt, and opening it again after a reorg. */
#pragma once

#include "keeper/pass.h"

/* Asks for what the two below will probably need. */
void settle_ask_ahead(struct keeper *keeper);
/* Reopens the nonces whose receipts are no longer on the head's chain. The head is not older than
 * the newest receipt. */
MUST_USE bool settle_reorgs(struct keeper *keeper, struct error *err);
/* Closes the lowest open nonce if one of its attempts has a receipt on the head's chain. */
MUST_USE bool settle_current(struct keeper *keeper, bool *closed, struct error *err);
/* Notes how far receipts are final, so that they are followed no longer. */
MUST_USE bool settle_finality(struct keeper *keeper, struct error *err);
