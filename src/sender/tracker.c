#include "sender/tracker.h"

#include <inttypes.h>
#include <stdlib.h>

#include "deployment/halt.h"
#include "sender/wallet.h"

enum {
    FINALITY_EVERY_BLOCKS = 32,
    FINALITY_DEPTH_MIN = 16, /* Some nodes call their head final. */
    PASSED_BLOCKS_MAX = 3,
    PAUSE_MS_MAX = MS_PER_HOUR,
    SEARCH_EVERY_MS = 10 * MS_PER_SECOND,
};

static struct history_entry history_of(const struct tracker *tracker, const struct round *round,
                                       const char *kind, const char *detail) {
    return (struct history_entry){
        tracker->journal->state->id, round->now_ms, kind, detail, round->digest,
        .revision = round->revision};
}

static bool fetch_header(struct round *round, struct header *out, int64_t number,
                         struct error *err) {
    *out = *reader_block(round->reader);
    if (number == out->number) return true;
    const struct rpc_call *call = reader_header(round->reader, number);
    return reader_fetch(round->reader, err) && read_header(out, call, err);
}

/* The round outlives the journal's memory. */
static struct settlement copy_for_round(struct round *round, struct settlement settlement) {
    settlement.job = job_ref_copy(round->arena, settlement.job);
    return settlement;
}

/* Whether the newest receipt could have left the chain since it was last verified. */
static bool newest_in_doubt(const struct tracker *tracker, const struct header *head) {
    const struct journal *journal = tracker->journal;
    return journal->newest && journal->newest->block > journal->summary.final_block &&
           !hash_equal(&tracker->verified_head, &head->hash) &&
           !hash_equal(&tracker->verified_head, &head->parent);
}

static bool reopen_newest(struct tracker *tracker, struct round *round, struct error *err) {
    struct journal *journal = tracker->journal;
    struct settlement undone = copy_for_round(round, *journal->newest);
    struct history_entry entry = history_of(
        tracker, round, "recovery",
        arena_printf(round->arena, "a reorg of block %" PRId64 " reopened nonce %" PRId64 " (%s)",
                     undone.block, undone.nonce, hash_text(round->arena, &undone.hash)));
    if (!journal_begin(journal, COMMIT_RELAXED, err)) return false;
    bool ok = journal_reopen(journal, err) && history_add(journal->state->store, &entry, err);
    if (!journal_end(journal, ok, err)) return false;
    *ARENA_PUSH(round->arena, round->reorged, round->reorged_count) = undone;
    return journal_refresh(journal, err);
}

static bool follow_reorgs(struct tracker *tracker, struct round *round, struct error *err) {
    const struct header *head = reader_block(round->reader);
    /* Older receipts lie on the newest one's chain, so the first that stands ends the search. */
    while (newest_in_doubt(tracker, head)) {
        struct header canonical;
        if (!fetch_header(round, &canonical, tracker->journal->newest->block, err)) return false;
        if (hash_equal(&canonical.hash, &tracker->journal->newest->block_hash)) break;
        if (!reopen_newest(tracker, round, err)) return false;
    }
    tracker->verified_head = head->hash;
    return true;
}

struct winner {
    const struct attempt *attempt; /* NULL if there is none yet. */
    struct receipt *receipt;
    struct header block;
    bool is_paid_unseen;
};

/* The newest attempt is the likeliest, and its receipt has been asked for ahead. */
static bool find_winner(struct round *round, struct reader *reader, struct winner *out,
                        struct open_nonce nonce, struct error *err) {
    const struct attempt *attempts = nonce.attempts;
    *out = (struct winner){0};
    for (size_t left = nonce.count; left > 0; left--) {
        const struct attempt *attempt = &attempts[left - 1];
        const struct rpc_call *call = wallet_ask_receipt(reader, round->arena, &attempt->hash);
        for (size_t i = 0; call->status == RPC_PENDING && i < left; i++)
            wallet_ask_receipt(reader, round->arena, &attempts[i].hash);
        if (!reader_fetch(reader, err)) return false;
        struct error missing; /* A receipt that is missing, for any reason, proves nothing. */
        if (!read_receipt(round->arena, &out->receipt, call, &missing) || !out->receipt ||
            !hash_equal(&out->receipt->tx_hash, &attempt->hash) ||
            out->receipt->block_number > reader_block(reader)->number)
            continue;
        if (!fetch_header(round, &out->block, out->receipt->block_number, err)) return false;
        if (!hash_equal(&out->block.hash, &out->receipt->block_hash)) continue;
        out->attempt = attempt;
        break;
    }
    return true;
}

/* *out is negative if the node no longer has that block's state. */
static bool fetch_balance(struct tracker *tracker, struct round *round, wei *out,
                          const struct header *block, struct error *err) {
    *out = tracker->balance;
    if (tracker->has_balance && hash_equal(&tracker->balance_block, &block->hash)) return true;
    struct reader *reader = hash_equal(&block->hash, &reader_block(round->reader)->hash)
                                ? round->reader
                                : reader_create(round->arena, tracker->options.rpc, block);
    const struct rpc_call *call =
        reader_account(reader, "eth_getBalance", &tracker->options.wallet);
    if (!reader_fetch(reader, err)) return false;
    struct error pruned;
    if (!read_wei(out, call, &pruned)) *out = -1;
    return true;
}

/* Without an event, the balance shows what arrived. More than the simulations promised is someone's
 * gift, and a promise alone never offsets spending. The settlements are those of one block. */
static bool measure_bounties(struct tracker *tracker, struct round *round,
                             struct settlement *settlements, const struct winner *winners,
                             size_t count, bool are_all, struct error *err) {
    const struct header *block = &winners->block;
    struct header parent = {.number = block->number - 1, .hash = block->parent};
    wei arrived = 0, before, after;
    bool is_needed = false;
    for (size_t i = 0; i < count; i++) {
        arrived += settlements[i].cost + settlements[i].value - settlements[i].income;
        is_needed |= winners[i].is_paid_unseen;
    }
    if (!is_needed) return true;
    if (!fetch_balance(tracker, round, &before, &parent, err) ||
        !fetch_balance(tracker, round, &after, block, err))
        return false;
    if (before < 0 || after < 0) return true;
    arrived += after - before;
    for (size_t i = 0; i < count; i++) {
        if (!winners[i].is_paid_unseen) continue;
        settlements[i].income = wei_min(wei_max(arrived, 0), settlements[i].bounty);
        arrived -= settlements[i].income;
        if (are_all) settlements[i].bounty = settlements[i].income;
    }
    return true;
}

static void judge(struct tracker *tracker, struct round *round, struct settlement *out,
                  struct winner *winner) {
    const struct tracker_options *options = &tracker->options;
    const struct attempt *attempt = winner->attempt;
    const struct receipt *receipt = winner->receipt;
    /* Some nodes give no price, and EthereumJS only the tip. */
    wei base = winner->block.base_fee, price = receipt->gas_price;
    wei offered = wei_min(attempt->tx.fees.cap, base + attempt->tx.fees.tip);
    if (!price || price < base || (price != base && price == offered - base)) price = offered;
    int64_t billed =
        options->chain->billing == BILLING_GAS_LIMIT ? attempt->tx.gas : receipt->gas_used;
    *out = (struct settlement){
        .nonce = attempt->tx.nonce,
        .hash = attempt->hash,
        .job = job_ref_copy(round->arena, attempt->job),
        .outcome = receipt->succeeded ? OUTCOME_SUCCESS : OUTCOME_REVERTED,
        .block = winner->block.number,
        .block_hash = winner->block.hash,
        .block_time = winner->block.timestamp,
        .gas_used = receipt->gas_used,
        .cost = wei_times(price, billed) + receipt->extra_fee,
        .value = receipt->succeeded ? attempt->tx.call.value : 0,
        .at_ms = round->now_ms,
    };
    if (attempt->kind == ATTEMPT_CANCEL) out->outcome = OUTCOME_CANCELLED;
    if (out->outcome != OUTCOME_SUCCESS) return;
    struct yield yield = options->read_yield(options->context, attempt, receipt);
    if (!yield.had_effect) out->outcome = OUTCOME_NO_EFFECT;
    out->bounty = yield.bounty;
    if (yield.payment == PAID_AS_LOGGED) out->income = out->bounty;
    winner->is_paid_unseen = yield.payment == PAID_UNSEEN;
}

static bool book(struct tracker *tracker, struct round *round, struct winner *winners, size_t count,
                 struct error *err) {
    struct journal *journal = tracker->journal;
    struct settlement *settlements = ARENA_NEW(round->arena, struct settlement, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        int64_t block = winners[first].block.number;
        for (; end < count && winners[end].block.number == block; end++)
            judge(tracker, round, &settlements[end], &winners[end]);
        bool may_have_more =
            (journal->newest && journal->newest->block == block) ||
            (end == count && journal->summary.nonce + (int64_t)end < tracker->confirmed);
        if (!measure_bounties(tracker, round, settlements + first, winners + first, end - first,
                              !may_have_more, err))
            return false;
    }
    /* Relaxed: the chain still has the receipts, and the next attempt's commit takes this along. */
    if (!journal_begin(journal, COMMIT_RELAXED, err) ||
        !journal_end(journal, journal_settle(journal, settlements, count, err), err))
        return false;
    for (size_t i = 0; i < count; i++)
        *ARENA_PUSH(round->arena, round->settled, round->settled_count) = settlements[i];
    return journal_refresh(journal, err);
}

/* Closes the lowest open nonces, as far as their attempts have receipts on the head's chain. */
static bool settle(struct tracker *tracker, struct round *round, bool *closed_any,
                   const struct open_nonce *nonces, size_t count, struct error *err) {
    struct winner *winners = ARENA_NEW(round->arena, struct winner, count);
    for (size_t i = 0; i < count && nonces[i].count; i++)
        wallet_ask_receipt(round->reader, round->arena,
                           &nonces[i].attempts[nonces[i].count - 1].hash);
    size_t found = 0;
    for (; found < count; found++) {
        if (!find_winner(round, round->reader, &winners[found], nonces[found], err)) return false;
        /* Asked on their own, receipts that one endpoint lacks are sought at the others. */
        if (!winners[found].attempt &&
            !find_winner(
                round,
                reader_create(round->arena, tracker->options.rpc, reader_block(round->reader)),
                &winners[found], nonces[found], err))
            return false;
        if (!winners[found].attempt) break;
    }
    *closed_any = found > 0;
    return !found || book(tracker, round, winners, found, err);
}

static enum sender_status halt(struct tracker *tracker, struct round *round, const char *kind,
                               const char *detail, struct error *err) {
    struct journal *journal = tracker->journal;
    struct halt raised = {.kind = kind, .detail = detail, .at_ms = round->now_ms};
    if (!journal_begin(journal, COMMIT_DURABLE, err)) return SENDER_FAILED;
    bool ok = halt_raise(journal->state, &raised, round->digest, round->revision, err);
    if (!journal_end(journal, ok, err)) return SENDER_FAILED;
    halt_describe(&raised, err);
    return SENDER_HALTED;
}

static bool set_paused(struct journal *journal, int64_t since_ms, struct error *err) {
    struct journal_summary summary = journal->summary;
    summary.paused_ms = since_ms;
    return journal_commit_summary(journal, &summary, err);
}

static const char *with_nonces(struct arena *arena, const char *cause,
                               const struct wallet_facts *wallet) {
    return arena_printf(arena, "%s (confirmed nonce %" PRId64 ", pending nonce %" PRId64 ")", cause,
                        wallet->confirmed, wallet->pending);
}

static const char FOREIGN_PENDING[] = "a pending transaction of this wallet is not in the journal";

static enum sender_status pause_or_halt(struct tracker *tracker, struct round *round,
                                        const char *cause, const struct wallet_facts *wallet,
                                        struct error *err) {
    const char *detail = with_nonces(round->arena, cause, wallet);
    int64_t since_ms = tracker->journal->summary.paused_ms;
    if (since_ms && round->now_ms - since_ms >= PAUSE_MS_MAX)
        return halt(tracker, round, HALT_UNEXPLAINED_NONCE,
                    arena_printf(round->arena, "for an hour, %s", detail), err);
    bool begins = !since_ms || since_ms > round->now_ms; /* Or the clock was set back. */
    if (begins && !set_paused(tracker->journal, round->now_ms, err)) return SENDER_FAILED;
    error_set(err, ERROR_FAULT, "paused: %s; %s", detail,
              cause == FOREIGN_PENDING
                  ? "something else is using its key. Stop that; the keeper goes on if the "
                    "transaction is dropped, and halts if it is mined"
                  : "this ends by itself once the node catches up");
    return SENDER_PAUSED;
}

/* The journal's nonce is used, and none of its newest attempts has a receipt. SENDER_READY if an
 * older one has. */
static enum sender_status explain_used_nonce(struct tracker *tracker, struct round *round,
                                             const struct wallet_facts *wallet, struct error *err) {
    struct arena *arena = round->arena;
    int64_t nonce = tracker->journal->summary.nonce;
    struct nonce_use use;
    bool searches = tracker->searched_nonce != nonce ||
                    llabs(round->now_ms - tracker->searched_ms) >= SEARCH_EVERY_MS;
    if (searches) {
        tracker->searched_nonce = nonce;
        tracker->searched_ms = round->now_ms;
    }
    if (searches && wallet_find_use(round->reader, arena, &use, &tracker->options.wallet, nonce)) {
        struct attempt *ours;
        bool closed = false;
        if (!attempt_by_hash(tracker->journal->state, arena, &ours, nonce, &use.hash, err) ||
            (ours && !settle(tracker, round, &closed, &(struct open_nonce){ours, 1}, 1, err)))
            return SENDER_FAILED;
        if (closed) return SENDER_READY;
        const char *cause = arena_printf(arena,
                                         "transaction %s in block %" PRId64 " used nonce %" PRId64
                                         " and is not in the journal",
                                         hash_text(arena, &use.hash), use.block, nonce);
        if (!ours)
            return halt(tracker, round, HALT_FOREIGN_NONCE, with_nonces(arena, cause, wallet), err);
    }
    return pause_or_halt(
        tracker, round,
        arena_printf(arena, "nonce %" PRId64 " is used, but no receipt shows by what", nonce),
        wallet, err);
}

static enum sender_status close_used_nonces(struct tracker *tracker, struct round *round,
                                            const struct wallet_facts *wallet, struct error *err) {
    const struct journal *journal = tracker->journal;
    enum sender_status status = SENDER_READY;
    while (status == SENDER_READY && journal->summary.nonce != NONCE_UNKNOWN &&
           wallet->confirmed > journal->summary.nonce) {
        bool closed;
        size_t used =
            (size_t)wei_min(wallet->confirmed - journal->summary.nonce, journal->nonce_count);
        if (!settle(tracker, round, &closed, journal->nonces, used, err)) return SENDER_FAILED;
        if (!closed) status = explain_used_nonce(tracker, round, wallet, err);
    }
    return status;
}

enum sender_status tracker_next_nonce(struct tracker *tracker, struct round *round, int64_t *out,
                                      struct error *err) {
    struct journal *journal = tracker->journal;
    struct wallet_facts wallet;
    if (!wallet_fetch(round->reader, round->arena, &wallet, &tracker->options.wallet, err))
        return SENDER_FAILED;
    tracker->confirmed = wallet.confirmed;
    tracker->pending = wallet.pending;
    enum sender_status status = close_used_nonces(tracker, round, &wallet, err);
    if (status == SENDER_FAILED) return status;
    tracker->wallet_checked = tracker->has_balance = true;
    tracker->balance = wallet.balance;
    tracker->balance_block = reader_block(round->reader)->hash;
    if (status != SENDER_READY) return status;

    *out = journal->summary.nonce == NONCE_UNKNOWN ? wallet.confirmed : journal->summary.nonce;
    if (wallet.confirmed < *out)
        return pause_or_halt(
            tracker, round,
            arena_printf(round->arena, "the chain is behind the journal's nonce %" PRId64, *out),
            &wallet, err);
    if (wallet.pending > *out && !journal_last(journal, 0))
        return pause_or_halt(tracker, round, FOREIGN_PENDING, &wallet, err);
    struct journal_summary summary = journal->summary;
    if (tracker->options.pins_nonce) summary.nonce = *out;
    if (!summary.paused_ms && summary.nonce == journal->summary.nonce) return SENDER_READY;
    summary.paused_ms = 0;
    return journal_commit_summary(journal, &summary, err) ? SENDER_READY : SENDER_FAILED;
}

static bool must_watch_wallet(const struct tracker *tracker) {
    return tracker->journal->open_count || tracker->journal->summary.paused_ms ||
           !tracker->wallet_checked;
}

static bool is_fresh(const struct round *round, const struct attempt *attempt) {
    return llabs(round->now_ms - attempt->at_ms) < FRESH_CALL_MS;
}

void tracker_ask_ahead(struct tracker *tracker, struct round *round) {
    const struct journal *journal = tracker->journal;
    const struct header *head = reader_block(round->reader);
    for (size_t place = 0; place < journal->nonce_count; place++) {
        const struct attempt *last = journal_last(journal, place);
        /* Those that have been passed over once are asked for when the nonce shows them mined. */
        if (last && (place == 0 || last->block >= tracker->followed_block || is_fresh(round, last)))
            wallet_ask_receipt(round->reader, round->arena, &last->hash);
    }
    /* On a fast chain, a receipt may lie in a block that no pass was made for. */
    const struct attempt *first = journal->nonce_count ? journal_last(journal, 0) : NULL;
    for (int64_t back = 1; first && is_fresh(round, first) && back <= PASSED_BLOCKS_MAX; back++)
        if (head->number - back > tracker->followed_block)
            reader_header(round->reader, head->number - back);
    if (newest_in_doubt(tracker, head) && journal->newest->block < head->number)
        reader_header(round->reader, journal->newest->block);
    if (must_watch_wallet(tracker))
        wallet_ask(round->reader, round->arena, &tracker->options.wallet);
}

enum sender_status tracker_follow(struct tracker *tracker, struct round *round, struct error *err) {
    const struct settlement *newest = tracker->journal->newest;
    if (newest && reader_block(round->reader)->number < newest->block) {
        const char *cause = arena_printf(
            round->arena, "the node's head is older than the last receipt, in block %" PRId64,
            newest->block);
        struct wallet_facts wallet;
        if (!wallet_fetch(round->reader, round->arena, &wallet, &tracker->options.wallet, err))
            return SENDER_FAILED;
        return pause_or_halt(tracker, round, cause, &wallet, err);
    }
    int64_t nonce;
    if (!follow_reorgs(tracker, round, err)) return SENDER_FAILED;
    tracker->followed_block = reader_block(round->reader)->number;
    return must_watch_wallet(tracker) ? tracker_next_nonce(tracker, round, &nonce, err)
                                      : SENDER_READY;
}

bool tracker_note_finality(struct tracker *tracker, struct round *round, struct error *err) {
    struct journal *journal = tracker->journal;
    struct rpc *rpc = tracker->options.rpc;
    const struct header *head = reader_block(round->reader);
    struct journal_summary summary = journal->summary;
    if (!journal->newest || journal->halt || journal->newest->block <= summary.final_block ||
        !hash_equal(&tracker->verified_head, &head->hash) ||
        head->number < tracker->finality_asked_block + FINALITY_EVERY_BLOCKS)
        return true;
    tracker->finality_asked_block = head->number;

    struct header final, newest;
    struct error unknown; /* Receipts are then simply followed for longer. */
    if (!finality_fetch(rpc, &final, &(struct finality){.tag = "finalized"}, &unknown) &&
        (unknown.kind != ERROR_USAGE ||
         !finality_fetch(rpc, &final, &tracker->options.finality, &unknown)))
        return true;
    /* Asked again after the finalized block, so that both are of one chain. */
    if (!header_fetch(rpc, &newest, wei_quantity(round->arena, journal->newest->block), err))
        return false;
    if (final.number > head->number - FINALITY_DEPTH_MIN)
        final.number = head->number - FINALITY_DEPTH_MIN;
    if (final.number <= summary.final_block ||
        !hash_equal(&newest.hash, &journal->newest->block_hash))
        return true;
    summary.final_block = final.number < newest.number ? final.number : newest.number;
    return journal_commit_summary(journal, &summary, err);
}
