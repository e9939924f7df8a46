/* What the file given to `init` says about a contract. */
#pragma once

#include "evm/abi.h"

struct init_source {
    const char *path;
    const char *name; /* The contract's, or else the file's. */
    struct abi abi;
    /* Only a record of a deployment has the rest. */
    bool has_address;
    struct address address;
    const char *deployer; /* NULL if unknown. */
    int64_t chain_id;     /* 0 if unknown. */
    int64_t deploy_block; /* -1 if unknown. */
};

/* Reads an ABI, an artifact or a Foundry broadcast. `contract`, or else `address`, picks among a
 * broadcast's contracts; either may be NULL. */
MUST_USE bool init_source_read(struct arena *arena, struct init_source *out, const char *path,
                               const char *contract, const struct address *address,
                               struct error *err);
