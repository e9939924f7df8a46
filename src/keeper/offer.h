/* What a job that is due offers at this block: its call, simulated at the price that it would pay,
 * with a gas limit that does the work. It only asks the reader. */
#pragma once

#include "keeper/limits.h"
#include "profile/job.h"

/* What all offers of one pass have in common. */
struct pricing {
    struct arena *arena;
    struct reader *reader;
    const struct limits *limits;
    int64_t chain_id;
    enum l1_fee l1_fee;
    const struct address *wallet;
    bool live; /* A dry run decides as if the wallet were funded. */
    struct quote quote;
    wei spent;
};

struct offer {
    struct evm_call call;
    wei price;           /* At which it was simulated. */
    const char *refusal; /* An expected one. Unless it is NULL, the rest is not filled in. */
    struct prospect prospect;
    struct terms terms; /* Left to the caller. */
};

/* `price` is 0 for the one that a new transaction would pay. */
enum eval offer_make(const struct pricing *pricing, struct offer *out, const struct job *job,
                     wei price, struct error *err);
/* Holds it against the limits, while other open nonces can cost `reserved`. */
struct terms offer_terms(const struct pricing *pricing, const struct offer *offer, wei reserved);
