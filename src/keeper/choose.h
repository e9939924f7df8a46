/* Which job to do at this block. */
#pragma once

#include "keeper/offer.h"

/* Asks for what the choice will probably need, so that the pass's first request answers it. A paid
 * action races others, so it is simulated before it is known to be due; an unpaid one is not. */
void choose_ask_ahead(struct keeper *keeper);

/* Writes each action's verdict into the report, and gives the first eligible offer. If there is
 * none, report.chosen stays NULL. */
MUST_USE bool choose_offer(struct keeper *keeper, struct offer *out, struct error *err);
/* The offer that a pending call's job makes now. */
MUST_USE bool choose_again(struct keeper *keeper, struct offer *out, const struct attempt *attempt,
                           struct error *err);
/* NULL if the profile no longer has it. */
const struct action *choose_action_named(const struct profile *profile, const char *name);
