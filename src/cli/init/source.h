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

/* Picks among a file's contracts; either may be NULL. */
struct init_choice {
    const char *name;
    const struct address *address;
};

/* Reads an ABI, an artifact, an explorer's reply or the record of a deployment. */
MUST_USE bool init_source_read(struct arena *arena, struct init_source *out, const char *path,
                               struct init_choice choice, struct error *err);
