/* What one job offers at this block: its call, simulated, priced and held against the limits.
 * These are parts of steps: they ask the reader and never fetch. */
#pragma once

#include "keeper/pass.h"

struct offer {
    struct verdict verdict;
    /* From STANDING_BLOCKED up: */
    struct evm_call call;
    struct quote quote;
    wei extra_fee;
    struct terms terms;
};

/* An offer that only says why there is none. */
struct offer offer_none(const struct action *action, const char *job, enum standing standing,
                        const char *reason);
/* Evaluates the job's `when`. If it holds, the offer has no reason yet and is to be priced.
 * Neither gives EVAL_FAILED: that is STANDING_FAULTY. */
enum eval offer_check_due(struct keeper *keeper, struct offer *out, const struct job *job,
                          struct error *err);
enum eval offer_price(struct keeper *keeper, struct offer *out, const struct job *job,
                      struct error *err);
