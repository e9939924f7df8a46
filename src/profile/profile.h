/* A profile bound to a deployment. Both are immutable once loaded, so threads may share them. */
#pragma once

#include "base/settings.h"
#include "chain/chains.h"
#include "evm/abi.h"

struct manifest {
    const char *name; /* The built-in name or the path. */
    int64_t chain_id;
    struct chain chain; /* With the manifest's overrides. */
    int64_t deploy_block;
    const struct document *document;
};

struct action {
    const char *name;
    bool enabled; /* After ACTIONS. */
    bool paid;
    bool paid_in_token;
    bool over_list;        /* It has for_each. */
    int64_t every_seconds; /* 0 for none. */
    int64_t every_blocks;  /* 0 for none. */
    const struct action_rules *rules;
};

struct profile {
    const char *name;
    const struct manifest *manifest;
    struct address core; /* Known without a node. */
    const char *digest;  /* Of what an acceptance binds. */
    struct text_list param_names;
    const struct action *actions;
    size_t action_count;
    const struct profile_rules *rules;
};

/* From DEPLOYMENT, PROFILE, ACTIONS and the settings that override params. Every error is a usage
 * error with file and line. */
MUST_USE bool profile_load(struct arena *arena, const struct profile **out,
                           struct settings *settings, struct error *err);
/* The same from documents that are already read. */
MUST_USE bool profile_compile(struct arena *arena, const struct profile **out,
                              const struct document *root, const struct manifest *manifest,
                              struct settings *settings, struct error *err);
