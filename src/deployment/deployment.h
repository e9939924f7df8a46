/* A profile's contracts as they were last resolved, and whether the operator has accepted them. */
#pragma once

#include "deployment/identity.h"
#include "store/records.h"

enum standing {
    STANDING_UNKNOWN, /* The node or the store did not answer. */
    STANDING_DRIFTED, /* The chain or the contracts are not as the profile says. */
    STANDING_UNACCEPTED,
    STANDING_ACCEPTED,
};

/* Fill in the first three, and leave the rest zeroed. */
struct deployment {
    const struct profile *profile;
    struct store *store;
    const struct address *signing_wallet; /* NULL unless there is one, to check for privileges. */

    struct arena arena;
    const struct identity *identity; /* NULL until it has resolved once. */
    int64_t changes;                 /* How often it has been replaced. */
    bool accepted;
    bool drifted;
};

/* Resolves the contracts and checks their links at the reader's block. A new identity ends the old
 * one, and every scope made with it. */
MUST_USE bool deployment_resolve(struct deployment *deployment, struct reader *reader,
                                 struct error *err);
/* Asks for what deployment_check needs. */
void deployment_ask_ahead(const struct deployment *deployment, struct scope *scope);
/* Compares the identity with the scope's block, and resolves again if it has moved. Unless the
 * result is STANDING_ACCEPTED, err says why. */
enum standing deployment_check(struct deployment *deployment, struct reader *reader,
                               struct scope *scope, struct error *err);
void deployment_close(struct deployment *deployment);
