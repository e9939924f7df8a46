#include "deployment/deployment.h"

#include <string.h>

static bool is_accepted(const struct deployment *deployment, struct arena *arena,
                        struct error *err) {
    const struct identity *identity = deployment->identity;
    struct acceptance *acceptance;
    if (!acceptance_latest(deployment->store, arena, &acceptance, deployment->profile->digest, err))
        return false;
    if (!acceptance)
        return failure(err, ERROR_OPERATOR,
                       "this profile is not accepted for this deployment; run `keepwatch accept`");
    if (strcmp(acceptance->revision, identity->revision) != 0)
        return failure(err, ERROR_OPERATOR,
                       "the revision moved from %s to %s and is not accepted; review the modules "
                       "with `keepwatch accept`",
                       acceptance->revision, identity->revision);
    struct identity accepted = identity_parse(arena, acceptance->revision, acceptance->modules);
    for (size_t i = 0; i < identity->module_count; i++) {
        const struct module *module = &identity->modules[i];
        const struct address *old = identity_address(&accepted, module->name);
        if (!old || !address_equal(old, &module->address))
            return failure(err, ERROR_OPERATOR,
                           "the contract %s moved from %s to %s and is not accepted; review it "
                           "with `keepwatch accept`",
                           module->name, old ? address_text(arena, old) : "nowhere",
                           address_text(arena, &module->address));
    }
    return true;
}

static enum standing check_acceptance(struct deployment *deployment, struct error *err) {
    struct arena scratch = {0};
    deployment->accepted = deployment->accepted || is_accepted(deployment, &scratch, err);
    arena_free(&scratch);
    if (deployment->accepted) return STANDING_ACCEPTED;
    return err->kind == ERROR_OPERATOR ? STANDING_UNACCEPTED : STANDING_UNKNOWN;
}

bool deployment_resolve(struct deployment *deployment, struct reader *reader, struct error *err) {
    const struct profile *profile = deployment->profile;
    const struct address *wallet = deployment->signing_wallet;
    struct arena arena = {0};
    const struct identity *identity;
    bool ok = identity_resolve(&arena, &identity, profile, reader, err) &&
              (!wallet || identity_check_wallet(profile, identity, reader, wallet, err));
    if (ok || err->kind == ERROR_USAGE) deployment->drifted = !ok && deployment->identity;
    if (!ok || (deployment->identity && identity_equal(deployment->identity, identity))) {
        arena_free(&arena);
        return ok;
    }
    arena_free(&deployment->arena);
    deployment->arena = arena;
    deployment->identity = identity;
    deployment->changes++;
    deployment->accepted = false;
    struct error unaccepted; /* For deployment_check to report, which a halt may forestall. */
    check_acceptance(deployment, &unaccepted);
    return true;
}

struct comparison {
    struct scope *scope;
    const struct identity *identity;
    bool matches;
};

static enum eval compare_step(void *context, struct error *err) {
    struct comparison *comparison = context;
    return scope_matches(comparison->scope, &comparison->matches, comparison->identity, err);
}

void deployment_ask_ahead(const struct deployment *deployment, struct scope *scope) {
    struct error ignored;
    compare_step(&(struct comparison){scope, .identity = deployment->identity}, &ignored);
}

enum standing deployment_check(struct deployment *deployment, struct reader *reader,
                               struct scope *scope, struct error *err) {
    struct comparison comparison = {scope, .identity = deployment->identity};
    enum eval outcome = reader_settle(reader, compare_step, &comparison, err);
    if (outcome == EVAL_UNANSWERED) return STANDING_UNKNOWN;
    bool is_current = outcome == EVAL_DONE && comparison.matches && !deployment->drifted;
    if (!is_current && !deployment_resolve(deployment, reader, err))
        return err->kind == ERROR_USAGE ? STANDING_DRIFTED : STANDING_UNKNOWN;
    return check_acceptance(deployment, err);
}

void deployment_close(struct deployment *deployment) {
    arena_free(&deployment->arena);
}
