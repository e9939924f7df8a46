/* Tests a profile against its deployment, as `keepwatch accept` does. */
#pragma once

#include "deployment/identity.h"

struct finding {
    const char *subject; /* Such as "action work". */
    const char *detail;
    bool exercised; /* If not, the detail says why. */
};

struct verification {
    const struct identity *identity;
    int64_t block;
    struct finding *findings;
    size_t finding_count;
};

/* Works at the latest block, and simulates from `sender`. A mismatch is a usage error that names
 * it; an unexpected revert is a fault. The findings up to a failure stay in *out. */
MUST_USE bool profile_verify(struct arena *arena, struct verification *out,
                             const struct profile *profile, struct rpc *rpc,
                             const struct address *sender, struct error *err);
