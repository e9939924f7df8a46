/* Offers for calls that would be mined one after the other. It only asks the reader. */
#pragma once

#include "keeper/offer.h"

struct lineup_call {
    const struct job *job; /* NULL for a pending call that stays as it is, in `offer.call`. */
    wei price;             /* 0 for the one that a new transaction would pay. */
    wei reserved;          /* What other open nonces can cost. */

    enum eval outcome;
    const char *fault; /* If it has failed. */
    struct offer offer;
};

/* Simulates the call as the first of its block. */
enum eval lineup_try_alone(const struct pricing *pricing, struct lineup_call *call);
/* EVAL_PENDING, or else each call has its outcome. */
enum eval lineup_try(const struct pricing *pricing, struct lineup_call *const *calls, size_t count);
