#include "deployment/deployment.h"

#include <string.h>

#include "base/log.h"
#include "profile/announce.h"

static bool has_contract(const struct identity *identity, const struct address *address) {
    for (size_t i = 0; identity && i < identity->module_count; i++)
        if (address_equal(&identity->modules[i].address, address)) return true;
    return false;
}

/* Whether each contract that `identity` announces is in one of the other two, which may be NULL. */
static bool announces_only(struct arena *arena, const struct profile *profile,
                           const struct identity *identity, const struct identity *known,
                           const struct identity *also_known) {
    struct log_filter filter = announce_filter(arena, profile, identity, LOGS_ALL);
    for (size_t i = 0; i < filter.address_count; i++)
        if (!has_contract(known, &filter.addresses[i]) &&
            !has_contract(also_known, &filter.addresses[i]))
            return false;
    return true;
}

static bool accepts_announced(const struct deployment *deployment, struct arena *arena,
                              const struct acceptance *acceptance, struct error *err) {
    const char *cause = "publishing needs an acceptance of this profile and deployment";
    if (acceptance) {
        struct identity accepted = identity_parse(arena, acceptance->revision, acceptance->modules);
        if (announces_only(arena, deployment->profile, deployment->identity, &accepted,
                           deployment->former_is_accepted ? &deployment->former : NULL))
            return true;
        cause = "a contract that is announced has been replaced";
    }
    return failure(err, ERROR_OPERATOR, "not accepted: %s; run `keepwatch accept`", cause);
}

static bool accepts_all(const struct identity *identity, struct arena *arena,
                        const struct acceptance *acceptance, struct error *err) {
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

static bool is_accepted(const struct deployment *deployment, struct arena *arena,
                        const char *digest, struct error *err) {
    struct acceptance *acceptance;
    if (!acceptance_latest(deployment->store, arena, &acceptance, digest, err)) return false;
    return deployment->binding == BINDS_ALL
               ? accepts_all(deployment->identity, arena, acceptance, err)
               : accepts_announced(deployment, arena, acceptance, err);
}

enum standing deployment_standing(struct deployment *deployment, struct error *err) {
    struct arena scratch = {0};
    const struct profile *profile = deployment->profile;
    bool is_whole = (deployment->accepted && !deployment->spares_children) ||
                    is_accepted(deployment, &scratch, profile->digest, err);
    deployment->accepted =
        deployment->accepted || is_whole ||
        (profile->childless_digest && err->kind == ERROR_OPERATOR &&
         is_accepted(deployment, &scratch, profile->childless_digest, &(struct error){0}));
    deployment->spares_children = deployment->accepted && !is_whole;
    arena_free(&scratch);
    if (deployment->accepted) return STANDING_ACCEPTED;
    return err->kind == ERROR_OPERATOR ? STANDING_UNACCEPTED : STANDING_UNKNOWN;
}

/* A module that is replaced by a wrong one must not silence announcements, least of all of that. */
static bool tolerate_broken_link(struct deployment *deployment, struct arena *arena,
                                 const struct identity **out, struct reader *reader,
                                 struct error *err) {
    const struct identity *former = &deployment->former;
    if (err->kind != ERROR_USAGE || former->module_count == 0) return false;
    struct error mismatch = *err;
    if (!identity_resolve(arena, out, deployment->profile, reader, LINKS_IGNORED, err))
        return false;
    *err = mismatch;
    if (strcmp((*out)->revision, former->revision) == 0 ||
        !announces_only(arena, deployment->profile, *out, former, NULL))
        return false;
    if (deployment->broken_link.kind == ERROR_NONE)
        log_warning("the revision moved from %s to %s, and the relay goes on although %s",
                    former->revision, (*out)->revision, mismatch.message);
    deployment->broken_link = mismatch;
    return true;
}

bool deployment_resolve(struct deployment *deployment, struct reader *reader, struct error *err) {
    const struct profile *profile = deployment->profile;
    const struct address *wallet = deployment->signing_wallet;
    struct arena arena = {0};
    const struct identity *identity;
    bool links_hold = identity_resolve(&arena, &identity, profile, reader, LINKS_CHECKED, err);
    if (links_hold) deployment->broken_link.kind = ERROR_NONE;
    bool ok = (links_hold || tolerate_broken_link(deployment, &arena, &identity, reader, err)) &&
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
    deployment_standing(deployment, &unaccepted);
    return true;
}

bool deployment_follow(struct deployment *deployment, struct reader *reader, struct scope *scope,
                       struct error *err) {
    enum eval outcome = reader_settle(reader, identity_confirm, scope, err);
    if (outcome == EVAL_UNANSWERED) return false;
    bool is_current = outcome == EVAL_DONE && !deployment->drifted;
    return is_current || deployment_resolve(deployment, reader, err);
}

enum standing deployment_check(struct deployment *deployment, struct reader *reader,
                               struct scope *scope, struct error *err) {
    if (deployment_follow(deployment, reader, scope, err))
        return deployment_standing(deployment, err);
    return deployment->drifted && err->kind == ERROR_USAGE ? STANDING_DRIFTED : STANDING_UNKNOWN;
}

void deployment_close(struct deployment *deployment) {
    arena_free(&deployment->arena);
}
