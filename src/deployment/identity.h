/* Finds out which contracts a profile stands for at one block: their addresses and the revision. */
#pragma once

#include "profile/scope.h"

enum links { LINKS_CHECKED, LINKS_IGNORED }; /* The profile's `checks`. */

/* Resolves every contract and the revision at the reader's block, in as few round trips as the
 * profile allows. The result lives in the arena and outlives the reader. Wrong links, or contracts
 * that do not answer as the profile says, are usage errors that name the mismatch. */
MUST_USE bool identity_resolve(struct arena *arena, const struct identity **out,
                               const struct profile *profile, struct reader *reader,
                               enum links links, struct error *err);
/* A step whose context is a scope. It fails unless the contracts at the scope's block are still
 * those of its identity. Without a `revision`, each address is read. */
eval_step identity_confirm;
/* Such as "hook=0x... lens=0x...", for the store and for people. */
char *identity_modules_text(struct arena *arena, const struct identity *identity);
/* The reverse. It keeps `revision`. */
struct identity identity_parse(struct arena *arena, const char *revision, const char *modules_text);
/* NULL if it has no module of that name. */
const struct address *identity_address(const struct identity *identity, const char *name);
bool identity_equal(const struct identity *a, const struct identity *b);

/* A usage error that names the role if the wallet is among the profile's `privileged`. */
MUST_USE bool identity_check_wallet(const struct profile *profile, const struct identity *identity,
                                    struct reader *reader, const struct address *wallet,
                                    struct error *err);
