/* Holds the journal against the chain. Where they disagree the keeper pauses, and it halts only on
 * a proven foreign transaction or after an hour. Both set the report's status, and fail. */
#pragma once

#include "keeper/pass.h"

#define HALT_FOREIGN_NONCE "foreign_nonce"
#define HALT_UNEXPLAINED_NONCE "unexplained_nonce"

void track_ask_ahead(struct keeper *keeper);
/* Follows reorgs and receipts. An idle keeper spares the node its questions about the wallet. */
MUST_USE bool track_chain(struct keeper *keeper, struct error *err);
/* Sets keeper->nonce; needed before anything is signed. */
MUST_USE bool track_wallet(struct keeper *keeper, struct error *err);
/* For a dry run, which only reports it, and goes on without it. */
void track_balance(struct keeper *keeper);
