/* Offers for calls that would be mined one after the other. It only asks the reader.
 *
 * The calls are simulated in order twice: with ample gas, and under the limits that served last
 * time. A limit holds if its call did the same in both, so a burst usually takes one round trip and
 * two RPC calls. Where the node cannot simulate in order, each call is simulated alone, and joins
 * the others only if it touches none of their contracts. */
#pragma once

#include "keeper/offer.h"

/* What earlier passes have shown. Zeroed, it costs a round trip or two to learn again. */
struct lineup_memory {
    const struct action *actions;
    int64_t *gas_limits; /* For each of those: one that served all its calls last time, or 0. */
    /* The newest of those with its function: a first try for another action that calls the same. */
    int64_t last_gas_limit;
    uint8_t last_selector[SELECTOR_BYTES];
    bool lacks_simulation;
    bool lacks_access_lists;
    size_t length_max; /* Since the node refused a longer lineup; 0 if it has not. */
};

struct lineup_call {
    const struct job *job; /* NULL for a pending call that stays as it is, in `offer.call`. */
    wei price;             /* 0 for the one that a new transaction would pay. */
    wei reserved;          /* What other open nonces can cost. */
    bool is_signed;        /* Its job has a pending call, so it must be judged somehow. */
    int64_t gas;           /* The limit to try first, or 0. */
    int gas_tries;

    enum eval outcome;
    const char *fault; /* If it has failed. */
    struct offer offer;
    bool is_deferred; /* It cannot be judged behind these calls, so it waits for another block. */
    bool was_seen;    /* It succeeded, and the later calls were simulated after it. */
};

/* Simulates the call as the first of its block. */
enum eval lineup_try_alone(const struct pricing *pricing, struct lineup_call *call);
/* The same, but only as far as is cheap for thousands of calls; see offer_sketch. */
enum eval lineup_sketch(const struct pricing *pricing, struct lineup_call *call,
                        const struct gas_need *gas);
/* EVAL_PENDING, or else each call has its outcome or is deferred. */
enum eval lineup_try(const struct pricing *pricing, struct lineup_call *const *calls, size_t count);
