#include "chain.h"

#include <string.h>

enum { FINALITY_DEPTH = 8 };

struct sim_block *sim_next_block(struct sim_chain *chain, int64_t timestamp) {
    struct sim_block *block = arena_copy(chain->arena, chain->head, sizeof *block);
    block->parent = chain->head;
    block->number++;
    block->timestamp = timestamp;
    block->receipt_count = 0;
    chain->blocks_made++;
    memcpy(block->hash.bytes, &chain->blocks_made, sizeof chain->blocks_made);
    return block;
}

void sim_chain_start(struct sim_chain *chain, int64_t nonce, int64_t timestamp) {
    struct sim_block *genesis = ARENA_NEW(chain->arena, struct sim_block, 1);
    *genesis = (struct sim_block){.timestamp = timestamp,
                                  .hash.bytes[WORD_BYTES - 1] = 1,
                                  .base_fee = chain->legacy ? 0 : 4 * GWEI,
                                  .nonce = nonce,
                                  .balance = 1000000000 * GWEI};
    chain->head = genesis;
    chain->highest_nonce = nonce;
}

bool sim_is_due(const struct sim_block *block, int job, int64_t round) {
    return job >= 0 && block->jobs[job].due && block->jobs[job].round == round;
}

const struct sim_block *sim_ancestor(const struct sim_block *block, int64_t number) {
    while (block && block->number > number) block = block->parent;
    return block && block->number == number ? block : NULL;
}

const struct sim_tx *sim_pooled(const struct sim_chain *chain, int64_t nonce) {
    for (int i = 0; i < chain->pool_count; i++)
        if (chain->pool[i]->nonce == nonce) return chain->pool[i];
    return NULL;
}

static void evict(struct sim_chain *chain, int64_t nonce) {
    for (int i = chain->pool_count; i-- > 0;)
        if (chain->pool[i]->nonce == nonce) chain->pool[i] = chain->pool[--chain->pool_count];
}

static bool outbids(const struct sim_chain *chain, wei offered, wei old) {
    return offered > old && offered * 100 >= old * (100 + chain->bump_percent);
}

const char *sim_submit(struct sim_chain *chain, const struct sim_tx *tx) {
    if (tx->nonce < chain->head->nonce) return "nonce too low";
    const struct sim_tx *old = sim_pooled(chain, tx->nonce);
    if (old == tx) return "already known";
    if (old && !chain->private_pool &&
        !(outbids(chain, tx->fees.cap, old->fees.cap) &&
          outbids(chain, tx->fees.tip, old->fees.tip)))
        return "replacement transaction underpriced";
    evict(chain, tx->nonce);
    if (chain->pool_count == SIM_POOL_MAX) return "txpool is full";
    chain->pool[chain->pool_count++] = tx;
    return NULL;
}

static bool include(struct sim_chain *chain, struct sim_block *block, const struct sim_tx *tx) {
    wei price = wei_min(tx->fees.cap, block->base_fee + tx->fees.tip);
    bool works = sim_is_due(block, tx->job, tx->round);
    if (tx->job != SIM_FOREIGN &&
        (price < block->base_fee + chain->tip || (chain->private_pool && !works)))
        return false;
    struct sim_receipt receipt = {
        .tx = tx,
        .succeeded = works || tx->job < 0 || !chain->guarded,
        .worked = works,
        .gas_used = tx->job < 0 ? SIM_TRANSFER_GAS
                    : works     ? SIM_CALL_GAS
                                : SIM_CALL_GAS / 2,
        .price = price,
        .bounty = works ? block->jobs[tx->job].bounty : 0,
    };
    if (works) block->jobs[tx->job].due = false;
    block->balance += receipt.bounty - price * receipt.gas_used;
    block->receipts[block->receipt_count++] = receipt;
    evict(chain, block->nonce++);
    return true;
}

void sim_mine(struct sim_chain *chain, struct sim_block *block, bool take_from_pool) {
    while (take_from_pool && block->receipt_count < SIM_BLOCK_TXS_MAX) {
        const struct sim_tx *tx = sim_pooled(chain, block->nonce);
        if (!tx || !include(chain, block, tx)) break;
    }
    chain->head = block;
    if (block->nonce > chain->highest_nonce) chain->highest_nonce = block->nonce;
    if (block->number - FINALITY_DEPTH > chain->final_number)
        chain->final_number = block->number - FINALITY_DEPTH;
}

void sim_reorg(struct sim_chain *chain, int depth, bool reinject) {
    chain->reorgs++;
    for (; depth > 0 && chain->head->number > chain->final_number; depth--) {
        const struct sim_block *orphan = chain->head;
        chain->head = orphan->parent;
        for (int i = 0; reinject && i < orphan->receipt_count; i++)
            sim_submit(chain, orphan->receipts[i].tx);
    }
}
