#include "keeper/trust.h"

#include <string.h>

#include "keeper/market.h"

void trust_open_scope(struct keeper *keeper) {
    keeper->scope = scope_create(&keeper->arena, keeper->options.profile, keeper->trust.identity,
                                 keeper->reader, &keeper->options.wallet);
}

/* A node that replays a recording has no code to show: it refuses, or shows some at any address.
 * Only a dry run may do without. */
static bool find_op_stack(struct keeper *keeper, bool *out, struct error *err) {
    const struct rpc_call *oracle = market_ask_oracle_code(keeper->reader);
    bool live = keeper->options.signer;
    struct bytes code = {0}, control;
    if (!reader_fetch(keeper->reader, err) || ((live || oracle->status != RPC_UNSUPPORTED) &&
                                               !read_bytes(&keeper->arena, &code, oracle, err)))
        return false;
    *out = code.size > 0;
    if (live || !*out) return true;
    const struct rpc_call *nowhere =
        reader_account(keeper->reader, "eth_getCode", &(struct address){0});
    if (!reader_fetch(keeper->reader, err) || !read_bytes(&keeper->arena, &control, nowhere, err))
        return false;
    *out = control.size == 0;
    return true;
}

static bool check_acceptance(struct keeper *keeper, struct error *err) {
    struct trust *trust = &keeper->trust;
    struct acceptance *acceptance;
    if (!acceptance_latest(keeper->options.state->store, &keeper->arena, &acceptance,
                           keeper->options.profile->digest, err))
        return false;
    trust->accepted = acceptance && strcmp(acceptance->revision, trust->identity->revision) == 0;
    if (trust->accepted || !keeper->options.signer) return true;
    if (!acceptance)
        return failure(err, ERROR_OPERATOR,
                       "this profile is not accepted for this deployment; run `keepwatch accept`");
    return failure(err, ERROR_OPERATOR,
                   "the revision moved from %s to %s and is not accepted; review the modules with "
                   "`keepwatch accept`",
                   acceptance->revision, trust->identity->revision);
}

bool trust_resolve(struct keeper *keeper, struct error *err) {
    const struct keeper_options *options = &keeper->options;
    struct trust *old = &keeper->trust, fresh = {.checked_ms = keeper->now_ms};
    market_ask_oracle_code(keeper->reader); /* It travels with the first reads. */
    if (!identity_resolve(&fresh.arena, &fresh.identity, options->profile, keeper->reader, err) ||
        (options->signer && !identity_check_wallet(options->profile, fresh.identity, keeper->reader,
                                                   &options->wallet, err)) ||
        !find_op_stack(keeper, &fresh.op_stack, err)) {
        arena_free(&fresh.arena);
        if (old->identity && err->kind == ERROR_USAGE) old->drift = *err;
        return false;
    }
    fresh.accepted =
        old->accepted && strcmp(old->identity->revision, fresh.identity->revision) == 0;
    arena_free(&old->arena);
    *old = fresh;
    struct error unaccepted; /* For trust_confirm to report, which a halt may forestall. */
    if (!fresh.accepted) check_acceptance(keeper, &unaccepted);
    trust_open_scope(keeper);
    return true;
}

static enum eval read_revision(struct keeper *keeper, void *revision, struct error *err) {
    return scope_revision(keeper->scope, revision, err);
}

bool trust_confirm(struct keeper *keeper, struct error *err) {
    const struct trust *trust = &keeper->trust;
    const char *revision;
    enum eval result = pass_complete(keeper, read_revision, &revision, err);
    if (result == EVAL_UNANSWERED) return false;
    bool same = result == EVAL_DONE && strcmp(revision, trust->identity->revision) == 0;
    if ((!same || trust->drift.kind) && !trust_resolve(keeper, err)) return false;
    return trust->accepted || check_acceptance(keeper, err);
}
