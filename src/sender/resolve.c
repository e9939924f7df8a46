#include "sender/resolve.h"

#include <inttypes.h>
#include <string.h>

#include "sender/journal.h"
#include "sender/tracker.h"
#include "sender/wallet.h"

struct resolution {
    struct journal journal;
    struct reader *reader;
    struct wallet_facts wallet;
    int64_t nonce; /* Where the journal goes on. */
    bool proven_foreign;
};

/* The keeper settles by itself a nonce whose receipt has come since, so it goes on from there. */
static bool find_next_nonce(struct resolution *resolution, struct arena *arena, struct error *err) {
    const struct journal *journal = &resolution->journal;
    resolution->nonce = resolution->wallet.confirmed;
    for (size_t i = 0; i < journal->open_count && journal->open[i].tx.nonce < resolution->nonce;
         i++) {
        const struct rpc_call *call =
            wallet_ask_receipt(resolution->reader, arena, &journal->open[i].hash);
        struct receipt *receipt;
        if (!reader_fetch(resolution->reader, err) || !read_receipt(arena, &receipt, call, err))
            return false;
        if (receipt) resolution->nonce = journal->open[i].tx.nonce;
    }
    return true;
}

static bool check_chain(struct resolution *resolution, struct rpc *rpc, struct arena *arena,
                        struct error *err) {
    const struct journal *journal = &resolution->journal;
    const struct wallet_facts *wallet = &resolution->wallet;
    struct address address;
    if (!address_parse(&address, journal->state->key.wallet, err) ||
        !wallet_fetch_latest(rpc, arena, &resolution->reader, &resolution->wallet, &address, err))
        return false;
    if (resolution->proven_foreign && journal->newest &&
        reader_block(resolution->reader)->number < journal->newest->block)
        return failure(
            err, ERROR_FAULT,
            "nothing changed: the node is behind the journal's last receipt, in block %" PRId64
            "; try again once it has caught up",
            journal->newest->block);
    int64_t explained = wallet->confirmed;
    if (journal->open_count && journal->open[journal->open_count - 1].tx.nonce >= explained)
        explained = journal->open[journal->open_count - 1].tx.nonce + 1;
    if (wallet->pending > explained && wallet->pending > journal->summary.nonce)
        return failure(err, ERROR_OPERATOR,
                       "nothing changed: another sender's transaction is still "
                       "pending (confirmed nonce %" PRId64 ", pending nonce %" PRId64
                       "); wait until it is mined, or replace it",
                       wallet->confirmed, wallet->pending);
    return find_next_nonce(resolution, arena, err);
}

static bool abandon_current(struct resolution *resolution, bool foreign, int64_t now_ms,
                            struct error *err) {
    const struct attempt *last = journal_last(&resolution->journal, 0);
    const struct header *head = reader_block(resolution->reader);
    struct settlement settlement = {
        .nonce = last->tx.nonce,
        .hash = last->hash,
        .job = last->job,
        .outcome = OUTCOME_ABANDONED,
        .block = head->number,
        .block_hash = head->hash,
        .block_time = head->timestamp,
        /* It may have been ours after all. */
        .cost = foreign ? 0 : attempt_worst_cost(last) - last->tx.call.value,
        .value = foreign ? 0 : last->tx.call.value,
        .at_ms = now_ms,
    };
    return journal_settle(&resolution->journal, &settlement, 1, err);
}

static bool move_journal(struct resolution *resolution, int64_t now_ms, struct error *err) {
    struct journal *journal = &resolution->journal;
    int64_t head = reader_block(resolution->reader)->number;
    while (journal->newest &&
           (journal->newest->nonce >= resolution->nonce || journal->newest->block > head))
        if (!journal_reopen(journal, err) || !journal_refresh(journal, err)) return false;
    for (bool foreign = resolution->proven_foreign;
         journal->open_count && journal->open[0].tx.nonce < resolution->nonce; foreign = false) {
        struct journal_summary summary = journal->summary;
        summary.nonce = journal->open[0].tx.nonce;
        if (!journal_save_summary(journal, &summary, err) || !journal_refresh(journal, err) ||
            !abandon_current(resolution, foreign, now_ms, err) || !journal_refresh(journal, err))
            return false;
    }
    struct journal_summary summary = journal->summary;
    summary.nonce = resolution->nonce;
    summary.paused_ms = 0;
    if (summary.final_block > head) summary.final_block = 0;
    return journal_save_summary(journal, &summary, err);
}

bool sender_resolve(struct state *state, struct rpc *rpc, struct arena *arena,
                    struct history_entry *entry, const struct halt *halt, struct error *err) {
    struct resolution resolution = {.journal = {.state = state},
                                    .proven_foreign = strcmp(halt->kind, HALT_FOREIGN_NONCE) == 0};
    bool ok = journal_refresh(&resolution.journal, err) &&
              check_chain(&resolution, rpc, arena, err) && store_begin(state->store, err);
    if (ok) {
        entry->detail = arena_printf(arena,
                                     "halt %" PRId64 " ended at block %" PRId64
                                     " with confirmed nonce %" PRId64 " and pending nonce %" PRId64
                                     "; the keeper goes on from nonce %" PRId64 "%s%s. It was: %s",
                                     halt->id, reader_block(resolution.reader)->number,
                                     resolution.wallet.confirmed, resolution.wallet.pending,
                                     resolution.nonce, entry->detail ? ", and " : "",
                                     entry->detail ? entry->detail : "", halt->detail);
        ok = halt_clear(state, halt->id, err) && move_journal(&resolution, entry->at_ms, err) &&
             history_add(state->store, entry, err);
    }
    journal_close(&resolution.journal);
    return ok;
}
