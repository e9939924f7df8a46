/* A dry run over a range of past blocks. Several blocks are looked at together, each in a thread,
 * and taken in order. A job that runs by time counts as having run in the block after it fell due;
 * the blocks that were looked at without knowing that are looked at again. */
#pragma once

#include "keeper/due_periods.h"
#include "service/past_keeper.h"

struct replay_options {
    struct keeper_options keeper;
    int64_t first;
    int64_t last;
    int64_t step;
    /* After each block, in order, in the caller's thread. */
    void (*on_block)(void *context, const struct header *block, const struct due_periods *periods);
    void *context;
};

/* Adds to the totals, of which there is one for each action. */
MUST_USE bool replay_run(struct setup *setup, struct period_totals *totals,
                         const struct replay_options *options, struct error *err);
