/* What the parts of a verification share. */
#pragma once

#include "profile/scope.h"
#include "profile/verify.h"

struct verifier {
    struct arena *arena;
    struct verification *out;
    const struct profile *profile;
    struct reader *reader;
    struct scope *scope;
    struct error *err;
};

/* Adds a finding, and gives true. */
bool verifier_note(struct verifier *verifier, bool exercised, const char *subject,
                   const char *detail);
/* Decodes recent logs of every event that the profile uses. */
MUST_USE bool verify_events(struct verifier *verifier);
