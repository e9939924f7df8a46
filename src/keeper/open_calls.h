/* The sender's open nonces, as the plan and the jobs' states see them. No I/O. */
#pragma once

#include "keeper/plan.h"
#include "sender/sender.h"

/* Fills in the open calls and the awaited places. The profile and the pricing must be there. */
void open_calls_list(struct plan_inputs *inputs, const struct sender *sender,
                     const struct journal *journal, int64_t now_ms);
/* On the job of the newest attempt at a place. Its action is NULL if the profile has lost it. */
struct verdict open_call_verdict(const struct plan *plan, const struct pricing *pricing,
                                 const struct sender *sender, const struct attempt *open,
                                 size_t place);
