#include "chain.h"

#include <string.h>

#include "base/clock.h"
#include "machine.h"

static void stamp(struct sim_chain *chain, struct sim_block *block) {
    block->timestamp = sim_now_ms() / MS_PER_SECOND;
    block->machine_s = clock_wall_ms() / MS_PER_SECOND;
    chain->blocks_made++;
    memcpy(block->hash.bytes, &chain->blocks_made, sizeof chain->blocks_made);
}

struct sim_block *sim_chain_start(struct sim_chain *chain) {
    struct sim_block *genesis = ARENA_NEW(chain->arena, struct sim_block, 1);
    genesis->base_fee = chain->legacy ? 0 : 4 * GWEI;
    genesis->contracts = sim_deploy();
    stamp(chain, genesis);
    chain->head = genesis;
    return genesis;
}

struct sim_block *sim_next_block(struct sim_chain *chain) {
    const struct sim_block *head = chain->head;
    struct sim_block *block = ARENA_NEW(chain->arena, struct sim_block, 1);
    *block = (struct sim_block){head,
                                head->number + 1,
                                .base_fee = head->base_fee,
                                .nonce = head->nonce,
                                .balance = head->balance,
                                .contracts = head->contracts};
    stamp(chain, block);
    return block;
}

const struct sim_block *sim_ancestor(const struct sim_block *block, int64_t number) {
    while (block && block->number > number) block = block->parent;
    return block && block->number == number ? block : NULL;
}

struct sim_context sim_context_of(const struct sim_block *block) {
    return (struct sim_context){&block->contracts, block->timestamp, block->base_fee};
}

const struct sim_tx *sim_pooled(const struct sim_chain *chain, int64_t nonce) {
    for (size_t i = 0; i < chain->pool_count; i++)
        if (chain->pool[i]->nonce == nonce) return chain->pool[i];
    return NULL;
}

static void evict(struct sim_chain *chain, int64_t nonce) {
    for (size_t i = chain->pool_count; i-- > 0;)
        if (chain->pool[i]->nonce == nonce) chain->pool[i] = chain->pool[--chain->pool_count];
}

static bool outbids(const struct sim_chain *chain, wei offered, wei old) {
    return offered > old && offered * 100 >= old * (100 + chain->bump_percent);
}

static bool can_pay(const struct sim_block *block, const struct sim_tx *tx) {
    return tx->is_foreign || tx->fees.cap * tx->gas + tx->value <= block->balance;
}

const char *sim_submit(struct sim_chain *chain, const struct sim_tx *tx) {
    bool is_private = chain->pool_kind != SIM_POOL_PUBLIC;
    bool withdraws = is_private && tx->call.function == SIM_TRANSFER && !tx->is_foreign;
    const struct sim_tx *old = sim_pooled(chain, tx->nonce);
    if (tx->nonce < chain->head->nonce) return "nonce too low";
    if (old == tx) return "already known";
    if (chain->account_slots && tx->nonce >= chain->head->nonce + chain->account_slots)
        return "txpool is full";
    if (!withdraws && tx->fees.tip < chain->tip_floor)
        return arena_printf(
            chain->arena, "transaction gas price below minimum: gas tip cap %s, minimum needed %s",
            wei_text(chain->arena, tx->fees.tip, UNIT_WEI),
            wei_text(chain->arena, chain->tip_floor, UNIT_WEI));
    if (!withdraws && !can_pay(chain->head, tx))
        return "insufficient funds for gas * price + value";
    if (old && !is_private &&
        !(outbids(chain, tx->fees.cap, old->fees.cap) &&
          outbids(chain, tx->fees.tip, old->fees.tip)))
        return "replacement transaction underpriced";
    evict(chain, tx->nonce);
    if (!withdraws) *ARENA_PUSH(chain->arena, chain->pool, chain->pool_count) = tx;
    return NULL;
}

static bool include(struct sim_chain *chain, struct sim_block *block, const struct sim_tx *tx) {
    struct sim_context context = sim_context_of(block);
    struct sim_receipt receipt = {tx, sim_execute(NULL, &context, &tx->call, tx->gas),
                                  sim_execute(NULL, &context, &tx->call, TX_GAS_MAX),
                                  wei_min(tx->fees.cap, block->base_fee + tx->fees.tip)};
    bool is_shielded =
        chain->pool_kind == SIM_POOL_PROTECTING && receipt.outcome.status != SIM_SUCCEEDED;
    bool is_too_cheap = !tx->is_foreign && receipt.price < block->base_fee + chain->tip;
    if (is_shielded || is_too_cheap || !can_pay(block, tx)) return false;
    if (receipt.outcome.worked) sim_apply_work(&block->contracts, tx->call.job, block->timestamp);
    if (!tx->is_foreign)
        block->balance += receipt.outcome.bounty - receipt.price * receipt.outcome.gas_used;
    if (receipt.outcome.status == SIM_SUCCEEDED) block->balance -= tx->value;
    *ARENA_PUSH(chain->arena, block->receipts, block->receipt_count) = receipt;
    evict(chain, block->nonce++);
    return true;
}

void sim_mine(struct sim_chain *chain, struct sim_block *block, bool take_from_pool) {
    block->balance += block->top_up;
    for (const struct sim_tx *tx; take_from_pool && (tx = sim_pooled(chain, block->nonce));)
        if (!include(chain, block, tx)) break;
    chain->head = block;
    if (block->nonce > chain->highest_nonce) chain->highest_nonce = block->nonce;
    if (block->number - chain->finality_depth > chain->final_number)
        chain->final_number = block->number - chain->finality_depth;
}

void sim_reorg(struct sim_chain *chain, int depth, bool reinject) {
    chain->reorgs++;
    for (; depth > 0 && chain->head->number > chain->final_number; depth--) {
        const struct sim_block *orphan = chain->head;
        chain->head = orphan->parent;
        for (size_t i = 0; reinject && i < orphan->receipt_count; i++)
            sim_submit(chain, orphan->receipts[i].tx);
    }
}
