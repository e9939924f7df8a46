/* What the keeper must never do, judged from the chain alone. Each gives the broken rule, or NULL.
 */
#pragma once

#include "chain.h"
#include "keeper/limits.h"

/* A transaction that no node has seen before, decided at `block`. */
const char *sim_judge_attempt(const struct sim_chain *chain, const struct limits *limits,
                              const struct sim_tx *tx, const struct sim_block *block,
                              int64_t now_s);
/* The chain's newest block. */
const char *sim_judge_block(const struct sim_chain *chain);
