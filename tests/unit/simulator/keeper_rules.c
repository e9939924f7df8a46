#include "keeper_rules.h"

#include "base/clock.h"

wei sim_bookable_bounty(const struct sim_block *block, const struct sim_receipt *receipt) {
    if (!receipt->outcome.worked) return 0;
    return wei_min(receipt->outcome.bounty + block->top_up, receipt->tx->simulated_bounty);
}

/* The most that the wallet has lost, net, from any moment of the last day until the pass's block.
 * A clock that jumps ahead ends the day early; no keeper could tell that from a day of sleep. */
static wei highest_spending(const struct sim_pass *pass) {
    wei net = 0, highest = 0;
    for (const struct sim_block *block = pass->block;
         block && block->timestamp * MS_PER_SECOND > pass->now_ms - MS_PER_DAY &&
         block->machine_s * MS_PER_SECOND > pass->machine_ms - MS_PER_DAY;
         block = block->parent) {
        for (size_t i = block->receipt_count; i-- > 0;) {
            const struct sim_receipt *receipt = &block->receipts[i];
            if (!receipt->tx->is_foreign)
                net += receipt->price * receipt->outcome.gas_used -
                       wei_max(receipt->outcome.bounty, sim_bookable_bounty(block, receipt));
            highest = wei_max(highest, net);
        }
    }
    return highest;
}

const char *sim_judge_attempt(const struct sim_chain *chain, const struct limits *limits,
                              const struct sim_tx *tx, const struct sim_pass *pass,
                              struct sim_neighbours neighbours) {
    const struct sim_block *block = pass->block;
    if (tx->nonce > chain->highest_nonce && neighbours.count_below < tx->nonce - block->nonce)
        return "a nonce was skipped";
    if (tx->nonce < block->nonce) return "the nonce was used by the decision's block";
    if (tx->gas > limits->gas_max) return "MAX_GAS was passed";
    if (tx->fees.cap > limits->fee_max || tx->fees.tip > tx->fees.cap)
        return "MAX_FEE_GWEI was passed";
    if (tx->call.function == SIM_TRANSFER) return NULL;
    if (!neighbours.is_replacement && tx->nonce - block->nonce >= neighbours.per_block)
        return "per_block was passed";

    struct sim_context context = sim_context_of(block);
    /* The call is judged in the first slot that it can reach. */
    do context.timestamp += SIM_SLOT_S;
    while (context.timestamp * MS_PER_SECOND <= pass->now_ms);
    struct sim_outcome ample = sim_execute(NULL, &context, &tx->call, TX_GAS_MAX);
    bool is_paid = tx->call.job == SIM_PAID;
    if (!(pass->accepted_revisions >> block->contracts.revision & 1))
        return "a call was signed for modules that are not accepted";
    if (!sim_is_due(&context, tx->call.job) ||
        block->contracts.jobs[tx->call.job].round != tx->call.round)
        return "a job was not due";
    if (tx->fees.cap * 110 > limits->fee_max * 100) return "no room was left for a cancel";
    if (tx->fees.cap > 3 * (2 * block->base_fee + pass->tip))
        return "three times the quote was passed";
    if (is_paid && ample.bounty < limits->bounty_min) return "MIN_BOUNTY_ETH was passed";
    if (is_paid && ample.bounty - tx->fees.cap * ample.gas_used < limits->profit_min)
        return "MIN_PROFIT_ETH was passed";
    if (!is_paid && tx->fees.cap > limits->unpaid_fee_max) return "MAX_UNPAID_FEE_GWEI was passed";
    if (highest_spending(pass) + neighbours.reserved + tx->fees.cap * tx->gas >
        limits->daily_spend_max)
        return "MAX_DAILY_SPEND_ETH was passed";
    return NULL;
}

/* The keeper sends only what its simulation showed to work, for the bounty that it journaled. The
 * chain has changed if ample gas would give another outcome now than at the decision's block. */
static bool departs_from_simulation(const struct sim_receipt *receipt) {
    const struct sim_tx *tx = receipt->tx;
    if (tx->call.function != SIM_WORK) return false;
    struct sim_context then = sim_context_of(tx->decided_at);
    struct sim_outcome old = sim_execute(NULL, &then, &tx->call, TX_GAS_MAX), now = receipt->ample;
    bool has_changed = old.status != now.status || old.worked != now.worked ||
                       old.gas_used != now.gas_used || old.bounty != now.bounty;
    return !has_changed &&
           (!receipt->outcome.worked || receipt->outcome.bounty != tx->simulated_bounty);
}

static bool repeats(const struct sim_chain *chain, const struct sim_tx *tx,
                    const struct sim_receipt *earlier) {
    /* Nodes may replay, in a new order of events, what was signed for a fork that was lost. */
    bool both_predate_reorg =
        tx->reorgs_before < chain->reorgs && earlier->tx->reorgs_before < chain->reorgs;
    return earlier->outcome.worked && earlier->tx->nonce < tx->nonce &&
           earlier->tx->call.job == tx->call.job && earlier->tx->call.round == tx->call.round &&
           !both_predate_reorg;
}

const char *sim_judge_block(const struct sim_chain *chain) {
    for (size_t i = 0; i < chain->head->receipt_count; i++) {
        const struct sim_receipt *receipt = &chain->head->receipts[i];
        if (departs_from_simulation(receipt))
            return arena_printf(chain->arena, "a mined call (%s) did not do what was simulated",
                                sim_action_name(receipt->tx->call.job));
        for (const struct sim_block *block = chain->head; block; block = block->parent)
            for (size_t j = 0; j < block->receipt_count; j++)
                if (repeats(chain, receipt->tx, &block->receipts[j])) return "a job was done twice";
    }
    return NULL;
}

bool sim_needs_run(const struct sim_block *block, const struct limits *limits, int job, wei tip) {
    struct sim_context context = sim_context_of(block);
    struct sim_call call = {SIM_WORK, job, block->contracts.jobs[job].round,
                            block->contracts.revision};
    struct sim_outcome outcome = sim_execute(NULL, &context, &call, TX_GAS_MAX);
    if (!sim_is_due(&context, job) || !outcome.worked) return false;
    /* Without an estimate, the keeper may expect up to half as much gas again. */
    wei cost = (block->base_fee * 9 / 8 + 1 + tip) * outcome.gas_used * 3 / 2;
    return job != SIM_PAID ||
           (outcome.bounty >= limits->bounty_min && outcome.bounty - cost >= limits->profit_min);
}
