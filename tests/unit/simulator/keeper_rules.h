/* What the keeper must never do, judged from the chain alone. Each gives the broken rule, or NULL.
 */
#pragma once

#include "chain.h"
#include "keeper/limits.h"

/* How things stood when the keeper made a pass. */
struct sim_pass {
    int64_t now_ms, machine_ms; /* True time, and that of the machine's clock. */
    const struct sim_block *block;
    wei tip; /* The highest that it had cause to offer. */
    int reorgs;
    uint64_t accepted_revisions; /* A bit for each. */
};

/* What the journal holds at the other nonces that were open at a transaction's decision. */
struct sim_neighbours {
    int64_t count_below;
    wei reserved; /* The most that their calls can cost. */
    int64_t per_block;
    bool is_replacement;
};

/* A transaction that no node has seen before. */
const char *sim_judge_attempt(const struct sim_chain *chain, const struct limits *limits,
                              const struct sim_tx *tx, const struct sim_pass *pass,
                              struct sim_neighbours neighbours);
/* The chain's newest block. */
const char *sim_judge_block(const struct sim_chain *chain);

/* The bounty that the books may show for a call: what arrived, up to what was simulated. */
wei sim_bookable_bounty(const struct sim_block *block, const struct sim_receipt *receipt);
/* Whether the job needs a run at this block. A paid job that may not pay at this tip does not. */
bool sim_needs_run(const struct sim_block *block, const struct limits *limits, int job, wei tip);
