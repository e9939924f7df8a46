#include "keeper/track.h"

#include <inttypes.h>

#include "keeper/settle.h"
#include "keeper/wallet.h"

enum { PAUSE_MS_MAX = MS_PER_HOUR, SEARCH_EVERY_MS = 10 * MS_PER_SECOND };

static bool must_watch_wallet(const struct keeper *keeper) {
    return keeper->journal.open_count || keeper->journal.summary.paused_ms ||
           !keeper->hints.wallet_checked;
}

void track_ask_ahead(struct keeper *keeper) {
    settle_ask_ahead(keeper);
    if (must_watch_wallet(keeper))
        wallet_ask(keeper->reader, &keeper->arena, &keeper->options.wallet);
}

static bool halt(struct keeper *keeper, const char *kind, const char *detail, struct error *err) {
    struct journal *journal = &keeper->journal;
    struct halt raised = {
        .state_id = journal->state->id, .kind = kind, .detail = detail, .at_ms = keeper->now_ms};
    if (!journal_begin(journal, COMMIT_DURABLE, err)) return false;
    bool ok = halt_raise(journal->state, &raised, err) && pass_record(keeper, "halt", detail, err);
    if (!journal_end(journal, ok, err)) return false;
    keeper->report.status = KEEPER_HALTED;
    halt_describe(&raised, err);
    return false;
}

static bool set_paused(struct keeper *keeper, int64_t since_ms, struct error *err) {
    struct journal_summary summary = keeper->journal.summary;
    summary.paused_ms = since_ms;
    return journal_commit_summary(&keeper->journal, &summary, err);
}

static const char *with_nonces(struct keeper *keeper, const char *cause,
                               const struct wallet_facts *wallet) {
    return arena_printf(&keeper->arena,
                        "%s (confirmed nonce %" PRId64 ", pending nonce %" PRId64 ")", cause,
                        wallet->confirmed, wallet->pending);
}

static bool pause_or_halt(struct keeper *keeper, const char *cause,
                          const struct wallet_facts *wallet, struct error *err) {
    const char *detail = with_nonces(keeper, cause, wallet);
    int64_t since_ms = keeper->journal.summary.paused_ms;
    if (since_ms && keeper->now_ms - since_ms >= PAUSE_MS_MAX)
        return halt(keeper, HALT_UNEXPLAINED_NONCE,
                    arena_printf(&keeper->arena, "for an hour, %s", detail), err);
    if (!since_ms && !set_paused(keeper, keeper->now_ms, err)) return false;
    keeper->report.status = KEEPER_PAUSED;
    return failure(err, ERROR_FAULT, "paused: %s; this ends by itself once the node catches up",
                   detail);
}

static bool is_ours(const struct journal *journal, const struct hash *hash) {
    for (size_t i = 0; i < journal->current_count; i++)
        if (hash_equal(&journal->open[i].hash, hash)) return true;
    return false;
}

/* The journal's nonce is used, and none of its attempts has a receipt. */
static bool explain_used_nonce(struct keeper *keeper, const struct wallet_facts *wallet,
                               struct error *err) {
    struct hints *hints = &keeper->hints;
    struct arena *arena = &keeper->arena;
    int64_t nonce = keeper->journal.summary.nonce;
    if (hints->searched_nonce != nonce || keeper->now_ms - hints->searched_ms >= SEARCH_EVERY_MS) {
        hints->searched_nonce = nonce;
        hints->searched_ms = keeper->now_ms;
        struct nonce_use use;
        if (wallet_find_use(keeper->reader, arena, &use, &keeper->options.wallet, nonce) &&
            !is_ours(&keeper->journal, &use.hash)) {
            const char *cause = arena_printf(arena,
                                             "transaction %s in block %" PRId64
                                             " used nonce %" PRId64 " and is not in the journal",
                                             hash_text(arena, &use.hash), use.block, nonce);
            return halt(keeper, HALT_FOREIGN_NONCE, with_nonces(keeper, cause, wallet), err);
        }
    }
    return pause_or_halt(
        keeper,
        arena_printf(arena, "nonce %" PRId64 " is used, but no receipt shows by what", nonce),
        wallet, err);
}

static bool compare_nonces(struct keeper *keeper, const struct wallet_facts *wallet,
                           struct error *err) {
    const struct journal *journal = &keeper->journal;
    int64_t nonce =
        journal->summary.nonce == NONCE_UNKNOWN ? wallet->confirmed : journal->summary.nonce;
    if (wallet->confirmed > nonce) return explain_used_nonce(keeper, wallet, err);
    if (wallet->confirmed < nonce)
        return pause_or_halt(
            keeper,
            arena_printf(&keeper->arena, "the chain is behind the journal's nonce %" PRId64, nonce),
            wallet, err);
    if (wallet->pending > nonce && journal->current_count == 0)
        return pause_or_halt(keeper, "a pending transaction of this wallet is not in the journal",
                             wallet, err);
    if (journal->summary.paused_ms && !set_paused(keeper, 0, err)) return false;
    keeper->nonce = nonce;
    return true;
}

bool track_wallet(struct keeper *keeper, struct error *err) {
    if (keeper->nonce != NONCE_UNKNOWN) return true;
    struct hints *hints = &keeper->hints;
    struct wallet_facts wallet;
    if (!wallet_fetch(keeper->reader, &keeper->arena, &wallet, &keeper->options.wallet, err))
        return false;
    for (bool closed = true; closed && wallet.confirmed > keeper->journal.summary.nonce;)
        if (!settle_current(keeper, &closed, err)) return false;
    hints->wallet_checked = hints->has_balance = true;
    hints->balance = wallet.balance;
    hints->balance_block = keeper->report.head.hash;
    return compare_nonces(keeper, &wallet, err);
}

bool track_chain(struct keeper *keeper, struct error *err) {
    const struct settlement *newest = keeper->journal.newest;
    if (newest && keeper->report.head.number < newest->block) {
        const char *cause = arena_printf(
            &keeper->arena, "the node's head is older than the last receipt, in block %" PRId64,
            newest->block);
        struct wallet_facts wallet;
        return wallet_fetch(keeper->reader, &keeper->arena, &wallet, &keeper->options.wallet,
                            err) &&
               pause_or_halt(keeper, cause, &wallet, err);
    }
    return settle_reorgs(keeper, err) && (!must_watch_wallet(keeper) || track_wallet(keeper, err));
}

void track_balance(struct keeper *keeper) {
    struct hints *hints = &keeper->hints;
    struct wallet_facts wallet;
    struct error ignored;
    if (hints->wallet_checked ||
        !wallet_fetch(keeper->reader, &keeper->arena, &wallet, &keeper->options.wallet, &ignored))
        return;
    hints->wallet_checked = hints->has_balance = true;
    hints->balance = wallet.balance;
}
