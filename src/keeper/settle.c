#include "keeper/settle.h"

#include <inttypes.h>

#include "keeper/choose.h"
#include "keeper/wallet.h"

enum {
    FINALITY_EVERY_BLOCKS = 32,
    FINALITY_DEPTH_MIN = 16, /* Some nodes call their head final. */
};

static const struct rpc_call *ask_header(struct keeper *keeper, int64_t number) {
    struct rpc_call call = header_call(&keeper->arena, number);
    return reader_ask(keeper->reader, call.method, call.params);
}

static bool fetch_header(struct keeper *keeper, struct header *out, int64_t number,
                         struct error *err) {
    *out = keeper->report.head;
    if (number == out->number) return true;
    const struct rpc_call *call = ask_header(keeper, number);
    return reader_fetch(keeper->reader, err) && read_header(out, call, err);
}

/* Whether the newest receipt could have left the chain since it was last verified. */
static bool newest_in_doubt(const struct keeper *keeper) {
    const struct journal *journal = &keeper->journal;
    const struct header *head = &keeper->report.head;
    const struct hash *verified = &keeper->hints.verified_head;
    return journal->newest && journal->newest->block > journal->summary.final_block &&
           !hash_equal(verified, &head->hash) && !hash_equal(verified, &head->parent);
}

void settle_ask_ahead(struct keeper *keeper) {
    const struct attempt *current = journal_current(&keeper->journal);
    if (current) wallet_ask_receipt(keeper->reader, &keeper->arena, &current->hash);
    if (newest_in_doubt(keeper) && keeper->journal.newest->block < keeper->report.head.number)
        ask_header(keeper, keeper->journal.newest->block);
}

/* The report outlives the journal's memory. */
static struct settlement copy_for_report(struct keeper *keeper, struct settlement settlement) {
    settlement.action = arena_strdup(&keeper->arena, settlement.action);
    settlement.job = arena_strdup(&keeper->arena, settlement.job);
    return settlement;
}

static bool reopen_newest(struct keeper *keeper, struct error *err) {
    struct journal *journal = &keeper->journal;
    struct settlement undone = copy_for_report(keeper, *journal->newest);
    const char *detail =
        arena_printf(&keeper->arena, "a reorg of block %" PRId64 " reopened nonce %" PRId64 " (%s)",
                     undone.block, undone.nonce, hash_text(&keeper->arena, &undone.hash));
    schedule_forget(&keeper->schedule, undone.job);
    if (!journal_begin(journal, COMMIT_RELAXED, err)) return false;
    bool ok = journal_reopen(journal, err) && pass_record(keeper, "recovery", detail, err);
    if (!journal_end(journal, ok, err)) return false;
    *ARENA_PUSH(&keeper->arena, keeper->report.reorged, keeper->report.reorged_count) = undone;
    return journal_refresh(journal, err);
}

bool settle_reorgs(struct keeper *keeper, struct error *err) {
    /* Older receipts lie on the newest one's chain, so the first that stands ends the search. */
    while (newest_in_doubt(keeper)) {
        struct header canonical;
        if (!fetch_header(keeper, &canonical, keeper->journal.newest->block, err)) return false;
        if (hash_equal(&canonical.hash, &keeper->journal.newest->block_hash)) break;
        if (!reopen_newest(keeper, err)) return false;
    }
    keeper->hints.verified_head = keeper->report.head.hash;
    return true;
}

struct winner {
    const struct attempt *attempt; /* NULL if there is none yet. */
    struct receipt *receipt;
    struct header block;
};

static bool find_winner(struct keeper *keeper, struct reader *reader, struct winner *out,
                        struct error *err) {
    const struct journal *journal = &keeper->journal;
    *out = (struct winner){0};
    for (size_t left = journal->current_count; left > 0; left--) {
        const struct attempt *attempt = &journal->open[left - 1];
        const struct rpc_call *call = wallet_ask_receipt(reader, &keeper->arena, &attempt->hash);
        for (size_t i = 0; call->status == RPC_PENDING && i < left; i++)
            wallet_ask_receipt(reader, &keeper->arena, &journal->open[i].hash);
        if (!reader_fetch(reader, err)) return false;
        struct error missing; /* A receipt that is missing, for any reason, proves nothing. */
        if (!read_receipt(&keeper->arena, &out->receipt, call, &missing) || !out->receipt ||
            !hash_equal(&out->receipt->tx_hash, &attempt->hash) ||
            out->receipt->block_number > keeper->report.head.number)
            continue;
        if (!fetch_header(keeper, &out->block, out->receipt->block_number, err)) return false;
        if (!hash_equal(&out->block.hash, &out->receipt->block_hash)) continue;
        out->attempt = attempt;
        break;
    }
    return true;
}

/* *known is false if the node no longer has that block's state. */
static bool fetch_balance(struct keeper *keeper, wei *out, bool *known, const struct header *block,
                          struct error *err) {
    *out = keeper->hints.balance;
    *known = keeper->hints.has_balance && hash_equal(&keeper->hints.balance_block, &block->hash);
    if (*known) return true;
    struct reader *reader = hash_equal(&block->hash, &keeper->report.head.hash)
                                ? keeper->reader
                                : reader_create(&keeper->arena, keeper->options.rpc, block);
    const struct rpc_call *call = reader_account(reader, "eth_getBalance", &keeper->options.wallet);
    if (!reader_fetch(reader, err)) return false;
    struct error pruned;
    *known = read_wei(out, call, &pruned);
    return true;
}

/* Without an event, the balance shows what arrived. A simulation's promise alone never offsets
 * spending. */
static bool measure_bounty(struct keeper *keeper, struct settlement *settlement,
                           const struct header *block, struct error *err) {
    const struct journal *journal = &keeper->journal;
    struct header parent = {.number = block->number - 1, .hash = block->parent};
    wei before, after;
    bool knows_before, knows_after;
    if (!fetch_balance(keeper, &before, &knows_before, &parent, err) ||
        !fetch_balance(keeper, &after, &knows_after, block, err))
        return false;
    if (!knows_before || !knows_after) return true;
    wei arrived = wei_max(after - before + settlement->cost, 0);
    bool may_share_block = journal->open_count > journal->current_count ||
                           (journal->newest && journal->newest->block == block->number);
    if (!may_share_block) settlement->bounty = arrived;
    settlement->income = wei_min(arrived, settlement->bounty);
    return true;
}

static bool judge(struct keeper *keeper, struct settlement *out, const struct winner *winner,
                  struct error *err) {
    const struct attempt *attempt = winner->attempt;
    const struct receipt *receipt = winner->receipt;
    wei price = receipt->gas_price ? receipt->gas_price : attempt->tx.fees.cap;
    *out = copy_for_report(keeper,
                           (struct settlement){
                               .nonce = attempt->tx.nonce,
                               .hash = attempt->hash,
                               .action = attempt->action,
                               .job = attempt->job,
                               .outcome = receipt->succeeded ? OUTCOME_SUCCESS : OUTCOME_REVERTED,
                               .block = winner->block.number,
                               .block_hash = winner->block.hash,
                               .block_time = winner->block.timestamp,
                               .gas_used = receipt->gas_used,
                               .cost = wei_times(price, receipt->gas_used) + receipt->extra_fee,
                               .at_ms = keeper->now_ms,
                           });
    if (attempt->kind == ATTEMPT_CANCEL) out->outcome = OUTCOME_CANCELLED;
    const struct action *action = choose_action_named(keeper->options.profile, attempt->action);
    if (out->outcome != OUTCOME_SUCCESS || !action) return true;
    struct job_receipt shown =
        job_read_receipt(keeper->scope, action, &attempt->tx.call.to, receipt);
    if (!shown.had_effect) out->outcome = OUTCOME_NO_EFFECT;
    out->bounty = shown.names_bounty ? shown.bounty : shown.had_effect ? attempt->bounty : 0;
    if (!action->paid || action->paid_in_token) return true;
    if (!shown.names_bounty) return measure_bounty(keeper, out, &winner->block, err);
    out->income = out->bounty;
    return true;
}

bool settle_current(struct keeper *keeper, bool *closed, struct error *err) {
    struct journal *journal = &keeper->journal;
    struct winner winner;
    if (!find_winner(keeper, keeper->reader, &winner, err)) return false;
    /* Asked on their own, receipts that one endpoint lacks are sought at the others. */
    if (!winner.attempt &&
        !find_winner(keeper,
                     reader_create(&keeper->arena, keeper->options.rpc, &keeper->report.head),
                     &winner, err))
        return false;
    *closed = winner.attempt;
    if (!*closed) return true;

    struct settlement settlement;
    struct last_run last;
    if (!judge(keeper, &settlement, &winner, err) ||
        !schedule_find(&keeper->schedule, journal->state, &last, settlement.job, err))
        return false;
    settlement.failures = schedule_failures_after(&last, settlement.outcome);
    schedule_forget(&keeper->schedule, settlement.job);
    /* Relaxed: the chain still has the receipt, and the next attempt's commit takes this along. */
    if (!journal_begin(journal, COMMIT_RELAXED, err) ||
        !journal_end(journal, journal_settle(journal, &settlement, err), err))
        return false;
    *ARENA_PUSH(&keeper->arena, keeper->report.settled, keeper->report.settled_count) = settlement;
    return journal_refresh(journal, err);
}

bool settle_finality(struct keeper *keeper, struct error *err) {
    struct journal *journal = &keeper->journal;
    const struct header *head = &keeper->report.head;
    struct journal_summary summary = journal->summary;
    if (!journal->newest || journal->halt || journal->newest->block <= summary.final_block ||
        !hash_equal(&keeper->hints.verified_head, &head->hash) ||
        head->number < keeper->hints.finality_asked_block + FINALITY_EVERY_BLOCKS)
        return true;
    keeper->hints.finality_asked_block = head->number;

    struct header final, newest;
    struct error unknown; /* Receipts are then simply followed for longer. */
    if (!finality_fetch(keeper->options.rpc, &final, &(struct finality){.tag = "finalized"},
                        &unknown) &&
        (unknown.kind != ERROR_USAGE ||
         !finality_fetch(keeper->options.rpc, &final, &keeper->options.finality, &unknown)))
        return true;
    /* Asked again after the finalized block, so that both are of one chain. */
    if (!header_fetch(keeper->options.rpc, &newest,
                      wei_quantity(&keeper->arena, journal->newest->block), err))
        return false;
    if (final.number > head->number - FINALITY_DEPTH_MIN)
        final.number = head->number - FINALITY_DEPTH_MIN;
    if (final.number <= summary.final_block ||
        !hash_equal(&newest.hash, &journal->newest->block_hash))
        return true;
    summary.final_block = final.number < newest.number ? final.number : newest.number;
    return journal_commit_summary(journal, &summary, err);
}
