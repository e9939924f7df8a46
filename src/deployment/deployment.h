/* A profile's contracts as they were last resolved, and whether the operator has accepted them.
 * Both services resolve once, compare at each block, and resolve again when something has moved. */
#pragma once

#include "deployment/identity.h"
#include "store/records.h"

enum standing {
    STANDING_UNKNOWN, /* The node or the store did not answer. */
    STANDING_DRIFTED, /* The chain or the contracts are not as the profile says. */
    STANDING_UNACCEPTED,
    STANDING_ACCEPTED,
};

/* What an acceptance must match, besides the profile's digest. */
enum binding {
    BINDS_ALL,       /* For sending calls: the revision and every contract. */
    BINDS_ANNOUNCED, /* For announcing events: the contracts that emit them, under any revision. */
};

/* Fill in the first group, and leave the rest zeroed. */
struct deployment {
    const struct profile *profile;
    struct store *store;
    const struct address *signing_wallet; /* NULL unless there is one, to check for privileges. */
    enum binding binding;
    /* For BINDS_ANNOUNCED: the identity that the service has worked under, without modules if none.
     * A later revision may break a link, as long as it announces no other contracts than this. */
    struct identity former;
    bool former_is_accepted; /* Its contracts need no new acceptance. */

    struct arena arena;
    const struct identity *identity; /* NULL until it has resolved once. */
    int64_t changes;                 /* How often it has been replaced. */
    bool accepted;
    bool spares_children; /* The acceptance does not cover the actions over children. */
    bool drifted;
    struct error broken_link; /* One that is put up with; else its kind is ERROR_NONE. */
};

/* Resolves the contracts and checks their links at the reader's block. A new identity ends the old
 * one, and every scope made with it. */
MUST_USE bool deployment_resolve(struct deployment *deployment, struct reader *reader,
                                 struct error *err);
/* Compares the identity with the scope's block, and resolves again if it has moved. */
MUST_USE bool deployment_follow(struct deployment *deployment, struct reader *reader,
                                struct scope *scope, struct error *err);
/* Of the identity as it is. Unless the result is STANDING_ACCEPTED, err says why. */
enum standing deployment_standing(struct deployment *deployment, struct error *err);
/* Both of these in turn. */
enum standing deployment_check(struct deployment *deployment, struct reader *reader,
                               struct scope *scope, struct error *err);
void deployment_close(struct deployment *deployment);
