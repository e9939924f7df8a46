#include "keeper/send.h"

enum { TRANSFER_GAS = 21000 };

static void send_journaled(struct keeper *keeper, const struct attempt *attempt) {
    struct hints *hints = &keeper->hints;
    struct rpc_call reply = rpc_broadcast(keeper->options.rpc, &keeper->arena, attempt->raw);
    bool taken = reply.status == RPC_OK || reply.status == RPC_KNOWN;
    hints->sent_taken = taken || (hints->sent_taken && hash_equal(&hints->sent, &attempt->hash));
    hints->sent_underpriced = reply.status == RPC_UNDERPRICED && !hints->sent_taken;
    hints->sent = attempt->hash;
    /* The next pass finds the receipt behind a low nonce, and outbids after an underpriced one. */
    if (taken || reply.status == RPC_NONCE_LOW || reply.status == RPC_UNDERPRICED) return;
    error_set(&keeper->report.problem, ERROR_FAULT,
              "no node confirmed that it has %s (%s); it is journaled and will be sent again",
              hash_text(&keeper->arena, &attempt->hash), reply.message);
}

void send_again(struct keeper *keeper, const struct attempt *attempt) {
    bool refused_before =
        keeper->hints.sent_underpriced && hash_equal(&keeper->hints.sent, &attempt->hash);
    send_journaled(keeper, attempt);
    if (refused_before && keeper->hints.sent_underpriced)
        error_set(&keeper->report.problem, ERROR_FAULT,
                  "the node still refuses %s as underpriced; its fees rise once a block, as far as "
                  "the limits allow. If this lasts, raise those or try another RPC_URL",
                  hash_text(&keeper->arena, &attempt->hash));
}

static bool commit(struct journal *journal, const struct attempt *attempt, struct error *err) {
    bool ok = journal_begin(journal, COMMIT_DURABLE, err) &&
              journal_end(journal, journal_add_attempt(journal, attempt, err), err);
    return ok || failure_in(err, "%s", "nothing was sent, as the journal cannot be written");
}

static bool sign_commit_send(struct keeper *keeper, const struct attempt *draft,
                             struct error *err) {
    INVARIANT(keeper->nonce != NONCE_UNKNOWN);
    struct attempt *attempt = arena_copy(&keeper->arena, draft, sizeof *draft);
    attempt->tx.legacy = !keeper->report.head.has_base_fee;
    attempt->tx.chain_id = keeper->options.profile->manifest->chain_id;
    attempt->tx.nonce = keeper->nonce;
    attempt->block = keeper->report.head.number;
    attempt->at_ms = keeper->now_ms;
    if (!signer_sign(keeper->options.signer, &keeper->arena, &attempt->raw, &attempt->tx, err))
        return false;
    attempt->hash = keccak256(attempt->raw);
    if (!commit(&keeper->journal, attempt, err)) return false;
    send_journaled(keeper, attempt);
    keeper->report.attempt = attempt;
    return true;
}

bool send_call(struct keeper *keeper, const struct offer *offer, struct tx_fees fees,
               struct error *err) {
    struct attempt draft = {
        .kind = ATTEMPT_CALL,
        .action = offer->verdict.action->name,
        .job = offer->verdict.job,
        .tx = {.gas = offer->terms.gas_limit, .fees = fees, .call = offer->call},
        .extra_fee = offer->extra_fee,
        .bounty = offer->verdict.bounty};
    /* A private endpoint ignores bytes that it has seen, so each attempt must differ. */
    int64_t margin = draft.tx.gas - offer->verdict.gas;
    if (margin > 0) draft.tx.gas -= (int64_t)keeper->journal.current_count % margin;
    return sign_commit_send(keeper, &draft, err);
}

bool send_cancel(struct keeper *keeper, const struct attempt *last, struct tx_fees fees,
                 struct error *err) {
    const struct address *wallet = &keeper->options.wallet;
    struct attempt draft = {.kind = ATTEMPT_CANCEL,
                            .action = arena_strdup(&keeper->arena, last->action),
                            .job = arena_strdup(&keeper->arena, last->job),
                            .tx = {.gas = last->tx.gas, .fees = fees, .call = {.to = *wallet}},
                            .extra_fee = last->extra_fee};
    /* A transfer costs more on some chains. Without an estimate, the call's own gas is plenty. */
    const struct rpc_call *call = reader_estimate(keeper->reader, wallet, &draft.tx.call);
    int64_t estimate;
    struct error unknown;
    if (reader_fetch(keeper->reader, &unknown) && read_quantity(&estimate, call, &unknown))
        draft.tx.gas =
            estimate <= TRANSFER_GAS ? TRANSFER_GAS : limits_gas(&keeper->options.limits, estimate);
    return sign_commit_send(keeper, &draft, err);
}
