/* Spending against the daily ceiling. No I/O.
 *
 * The ceiling holds for any 24 hours, so a bounty offsets only the gas paid before it: what counts
 * is the highest net spending from any moment of the last day up to now. */
#pragma once

#include "base/wei.h"

enum { BUDGET_PERIODS_A_DAY = 144 };

struct spend {
    int64_t period; /* Ten minutes each. The oldest counts whole, which errs on the safe side. */
    wei net;
    wei peak; /* The highest net from any moment of the period to its end. */
};

int64_t budget_period(int64_t wall_ms);
struct spend budget_add(struct spend spend, wei net);
/* One period that holds what happened in `first`, and then in `second`. */
struct spend budget_join(struct spend first, struct spend second);
/* `periods` are in order. */
wei budget_spent(const struct spend *periods, size_t count, int64_t wall_ms);
