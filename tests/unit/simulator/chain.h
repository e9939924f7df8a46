/* A chain with forks and one pool. It holds one wallet's transactions, and other people's events.
 */
#pragma once

#include "contracts.h"

enum { SIM_CHAIN_ID = 31337 };

struct sim_block;

struct sim_tx {
    struct hash hash;
    int64_t nonce, gas;
    struct tx_fees fees;
    wei value;
    struct sim_call call;
    bool is_foreign; /* Someone else has the wallet's key. */

    /* For the rules: */
    const struct sim_block *decided_at;
    wei simulated_bounty;
    int reorgs_before; /* How many reorgs there had been when it was decided. */
};

struct sim_receipt {
    const struct sim_tx *tx;
    struct sim_outcome outcome;
    struct sim_outcome ample; /* What it would have done with ample gas. */
    wei price;
};

enum { SIM_SLOT_S = 12 };

struct sim_block {
    const struct sim_block *parent;
    int64_t number, timestamp;
    int64_t machine_s; /* What the service's own clock said. */
    struct hash hash;
    wei base_fee;
    int64_t gas_used; /* Only where a node gives it. */
    int64_t nonce;
    wei balance;
    wei top_up; /* What someone gave the wallet in this block. */
    struct sim_contracts contracts;
    struct sim_receipt *receipts;
    size_t receipt_count;
    int *events; /* Each is the one log of a transaction of its own, and known by its number. */
    size_t event_count;
};

struct sim_chain {
    struct arena *arena;
    bool legacy; /* It has no base fee. */
    /* A private pool takes a cancel as a withdrawal, and never mines it. */
    enum { SIM_POOL_PUBLIC, SIM_POOL_PROTECTING, SIM_POOL_PRIVATE } pool_kind;
    int bump_percent;      /* What a replacement must add to both fees. */
    wei tip;               /* What nodes suggest, and what it takes to be mined. */
    wei tip_floor;         /* What it takes to get into the pool. */
    int64_t account_slots; /* How many of the wallet's the pool takes, unless it is 0. */
    int finality_depth;

    const struct sim_block *head;
    int64_t final_number;
    int64_t highest_nonce; /* That the wallet has reached on any fork. */
    int reorgs;
    uint64_t blocks_made;
    const struct sim_tx **pool;
    size_t pool_count;
};

/* Gives the first block, which the caller may still change. */
struct sim_block *sim_chain_start(struct sim_chain *chain);
/* A child of the head without transactions, for the caller to change and then pass to sim_mine. */
struct sim_block *sim_next_block(struct sim_chain *chain);
void sim_mine(struct sim_chain *chain, struct sim_block *block, bool take_from_pool);
/* Drops blocks that are not final; their transactions return to the pool if `reinject`. */
void sim_reorg(struct sim_chain *chain, int depth, bool reinject);

/* NULL if the pool takes it, else geth's refusal. */
const char *sim_submit(struct sim_chain *chain, const struct sim_tx *tx);
const struct sim_tx *sim_pooled(const struct sim_chain *chain, int64_t nonce);
const struct sim_block *sim_ancestor(const struct sim_block *block, int64_t number);
struct sim_context sim_context_of(const struct sim_block *block);
