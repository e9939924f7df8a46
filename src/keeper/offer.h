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
    bool live;       /* A dry run decides as if the wallet were funded. */
    bool prices_all; /* Every job that is due, where a dry run is content with one of an action. */
    struct quote quote;
    wei spent;
    struct lineup_memory *memory;
};

struct offer {
    struct evm_call call;
    wei price;           /* At which it was simulated. */
    const char *refusal; /* An expected one. Unless it is NULL, the rest is not filled in. */
    bool is_sketch;
    struct prospect prospect;
    struct terms terms; /* Left to the caller. */
};

/* `price` is 0 for the one that a new transaction would pay. */
enum eval offer_make(const struct pricing *pricing, struct offer *out, const struct job *job,
                     wei price, struct error *err);
/* Holds it against the limits, while other open nonces can cost `reserved`. */
struct terms offer_terms(const struct pricing *pricing, const struct offer *offer, wei reserved);
/* Costs no RPC call of its own where calls can share one. It shows a refusal and the bounty, and
 * takes the gas as given, or else as the least that any call needs. */
enum eval offer_sketch(const struct pricing *pricing, struct offer *out, const struct job *job,
                       const struct gas_need *gas, struct error *err);
/* The limit that rules out every call of the action at this block, or NULL. It asks nothing. */
const char *offer_bar(const struct pricing *pricing, const struct action *action, wei reserved);

/* The parts, for a call that is simulated elsewhere. The first fills in the call and its price. */
enum eval offer_begin(const struct pricing *pricing, struct offer *out, const struct job *job,
                      wei price, struct error *err);
/* The node's estimate; 0 where it gives none. */
enum eval offer_ask_estimate(const struct pricing *pricing, int64_t *out,
                             const struct evm_call *call);
/* Fills in the prospect. */
enum eval offer_price(const struct pricing *pricing, struct offer *offer,
                      const struct action *action, struct gas_need gas, wei bounty,
                      struct error *err);
