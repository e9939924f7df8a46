/* Turns a plan into the sender's orders: a remedy for each open nonce, and the new calls after
 * them, all within the day's budget and the wallet's balance together. No I/O. */
#pragma once

#include "keeper/plan.h"
#include "sender/sender.h"

/* Fill in the first four, and leave the rest zeroed. */
struct orders {
    const struct sender *sender;
    const struct journal *journal;
    const struct round *round;
    const struct pricing *pricing;

    struct step *steps; /* By place. */
    size_t count;
    size_t free_from; /* The first place that a new call may take. */
    wei reserved;
};

/* Takes a reviewed plan, or NULL if the deployment is not accepted. */
void orders_tend(struct orders *orders, const struct plan *plan);
/* Where new calls can go, if no more than `places` may be open. */
struct room orders_room(const struct orders *orders, size_t places);
/* Adds the plan's chosen calls, as far as their fees can be had. */
void orders_add_chosen(struct orders *orders, const struct plan *plan);
/* A step that takes the orders. A call that outbids another may have to pay more than it was
 * simulated at. It is then simulated again, and left out if it no longer holds. */
eval_step orders_confirm;
/* Also marks the verdicts of the new calls as chosen, and gives the first of those or NULL. */
const struct verdict *orders_list(const struct orders *orders, struct order **out, size_t *count);
