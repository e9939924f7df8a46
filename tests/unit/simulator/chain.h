/* A chain with forks, one pool, one wallet and a contract with two jobs. */
#pragma once

#include "evm/tx.h"

enum {
    SIM_CHAIN_ID = 31337,
    SIM_JOB_COUNT = 2, /* Job 0 pays, and job 1 does not. */
    SIM_CANCEL = -1,
    SIM_FOREIGN = -2,
    SIM_CALL_GAS = 80000,
    SIM_TRANSFER_GAS = 21000,
    SIM_BLOCK_TXS_MAX = 4,
    SIM_POOL_MAX = 64,
};

#define GWEI ((wei)1000000000)

struct sim_tx {
    struct hash hash;
    int64_t nonce, gas;
    struct tx_fees fees;
    int job;
    int64_t round;
    int reorgs_before; /* How many reorgs there had been when it was first seen. */
};

/* A job falls due in rounds, and each round needs one call. */
struct sim_job {
    int64_t round;
    bool due;
    wei bounty;
};

struct sim_receipt {
    const struct sim_tx *tx;
    bool succeeded, worked;
    int64_t gas_used;
    wei price, bounty;
};

struct sim_block {
    const struct sim_block *parent;
    int64_t number, timestamp;
    struct hash hash;
    wei base_fee;
    int64_t nonce, revision;
    wei balance;
    struct sim_job jobs[SIM_JOB_COUNT];
    struct sim_receipt receipts[SIM_BLOCK_TXS_MAX];
    int receipt_count;
};

struct sim_chain {
    struct arena *arena;
    bool legacy;       /* It has no base fee. */
    bool guarded;      /* A call that is not due reverts, instead of doing nothing. */
    bool private_pool; /* Cancels and calls that would revert are never mined. */
    int bump_percent;  /* What a replacement must add to both fees. */
    wei tip;           /* What it takes to be mined. */
    const struct sim_block *head;
    int64_t final_number;
    int64_t highest_nonce; /* That the wallet has reached on any fork. */
    int reorgs;
    uint64_t blocks_made;
    const struct sim_tx *pool[SIM_POOL_MAX];
    int pool_count;
};

void sim_chain_start(struct sim_chain *chain, int64_t nonce, int64_t timestamp);
/* A child of the head without transactions, for the caller to change and then pass to sim_mine. */
struct sim_block *sim_next_block(struct sim_chain *chain, int64_t timestamp);
void sim_mine(struct sim_chain *chain, struct sim_block *block, bool take_from_pool);
/* Drops blocks that are not final; their transactions return to the pool if `reinject`. */
void sim_reorg(struct sim_chain *chain, int depth, bool reinject);

/* NULL if the pool takes it, else geth's refusal. */
const char *sim_submit(struct sim_chain *chain, const struct sim_tx *tx);
const struct sim_tx *sim_pooled(const struct sim_chain *chain, int64_t nonce);
const struct sim_block *sim_ancestor(const struct sim_block *block, int64_t number);
bool sim_is_due(const struct sim_block *block, int job, int64_t round);
