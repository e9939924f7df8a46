/* One seeded history: the real keeper, journal, profile engine and endpoint pool against a
 * simulated chain, through lost requests and replies, lagging nodes, rivals, reorgs, failing
 * commits and kills. Then the faults stop, and it must catch up. */
#pragma once

#include <stdint.h>

#include "sender/entries.h"

/* How often each thing happened, to show that the histories reach it. */
struct sim_coverage {
    int outcomes[OUTCOME_ABANDONED];
    int bumps, reopened, pauses, halts, kills, blocked;
};

/* The first rule that was broken, or NULL. */
const char *sim_run_history(struct sim_coverage *coverage, uint64_t seed);
