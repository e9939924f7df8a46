#include "keeper/trust.h"

#include <string.h>

#include "keeper/market.h"

void trust_open_scope(struct keeper *keeper) {
    keeper->scope = scope_create(&keeper->arena, keeper->options.profile, keeper->trust.identity,
                                 keeper->reader, &keeper->options.wallet);
}

bool trust_resolve(struct keeper *keeper, struct error *err) {
    const struct keeper_options *options = &keeper->options;
    struct trust *old = &keeper->trust, new = {.checked_ms = keeper->now_ms};
    const struct rpc_call *oracle = market_ask_oracle_code(keeper->reader);
    struct bytes code;
    if (!identity_resolve(&new.arena, &new.identity, options->profile, keeper->reader, err) ||
        (options->signer && !identity_check_wallet(options->profile, new.identity, keeper->reader,
                                                   &options->wallet, err)) ||
        !reader_fetch(keeper->reader, err) || !read_bytes(&keeper->arena, &code, oracle, err)) {
        arena_free(&new.arena);
        if (old->identity && err->kind == ERROR_USAGE) old->drift = *err;
        return false;
    }
    new.op_stack = code.size > 0;
    new.accepted = old->accepted &&strcmp(old->identity->revision, new.identity->revision) == 0;
    arena_free(&old->arena);
    *old = new;
    trust_open_scope(keeper);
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
