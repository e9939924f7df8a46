#include "rules.h"

enum { DAY_SECONDS = 86400 };

/* The most that the wallet has lost, net, from any moment of the last day until this block. */
static wei highest_spending(const struct sim_block *block, int64_t now_s) {
    wei net = 0, highest = 0;
    for (; block && block->timestamp > now_s - DAY_SECONDS; block = block->parent) {
        for (int i = block->receipt_count; i-- > 0;) {
            const struct sim_receipt *receipt = &block->receipts[i];
            if (receipt->tx->job != SIM_FOREIGN)
                net += receipt->price * receipt->gas_used - receipt->bounty;
            highest = wei_max(highest, net);
        }
    }
    return highest;
}

const char *sim_judge_attempt(const struct sim_chain *chain, const struct limits *limits,
                              const struct sim_tx *tx, const struct sim_block *block,
                              int64_t now_s) {
    if (tx->nonce > chain->highest_nonce) return "a nonce was skipped";
    if (tx->nonce != block->nonce) return "the nonce is not the next at the decision's block";
    if (tx->gas > limits->gas_max) return "MAX_GAS was passed";
    if (tx->fees.cap > limits->fee_max || tx->fees.tip > tx->fees.cap)
        return "MAX_FEE_GWEI was passed";
    if (tx->job == SIM_CANCEL) return NULL;

    if (!sim_is_due(block, tx->job, tx->round)) return "a job was not due";
    if (tx->fees.cap * 110 > limits->fee_max * 100) return "no room was left for a cancel";
    if (tx->fees.cap > 3 * (2 * block->base_fee + chain->tip))
        return "three times the quote was passed";
    wei bounty = block->jobs[tx->job].bounty;
    if (tx->job == 0 && bounty < limits->bounty_min) return "MIN_BOUNTY_ETH was passed";
    if (tx->job == 0 && bounty - tx->fees.cap * SIM_CALL_GAS < limits->profit_min)
        return "MIN_PROFIT_ETH was passed";
    if (tx->job == 1 && tx->fees.cap > limits->unpaid_fee_max)
        return "MAX_UNPAID_FEE_GWEI was passed";
    if (highest_spending(block, now_s) + tx->fees.cap * tx->gas > limits->daily_spend_max)
        return "MAX_DAILY_SPEND_ETH was passed";
    return NULL;
}

static bool repeats(const struct sim_chain *chain, const struct sim_tx *tx,
                    const struct sim_receipt *earlier) {
    /* Nodes may replay, in a new order of events, what was signed for a fork that was lost. */
    bool both_predate_reorg =
        tx->reorgs_before < chain->reorgs && earlier->tx->reorgs_before < chain->reorgs;
    return earlier->worked && earlier->tx->nonce < tx->nonce && earlier->tx->job == tx->job &&
           earlier->tx->round == tx->round && !both_predate_reorg;
}

const char *sim_judge_block(const struct sim_chain *chain) {
    for (int i = 0; i < chain->head->receipt_count; i++)
        for (const struct sim_block *block = chain->head; block; block = block->parent)
            for (int j = 0; j < block->receipt_count; j++)
                if (repeats(chain, chain->head->receipts[i].tx, &block->receipts[j]))
                    return "a job was done twice";
    return NULL;
}
