/* Deployments: a JSON file with chainId, deployBlock and whatever a profile reads from it. */
#pragma once

#include "base/document.h"
#include "chain/chains.h"

struct manifest {
    const char *name; /* The built-in name or the path. */
    int64_t chain_id;
    struct chain chain; /* With the manifest's overrides. */
    int64_t deploy_block;
    const struct document *document;
};

struct text_list source_built_in_names(struct arena *arena, const char *folder);
/* The file that a setting names: a built-in one from `folder`, or a path. */
MUST_USE bool source_load(struct arena *arena, const struct document **out, const char *setting,
                          const char *name, const char *folder, const char *extension,
                          struct error *err);

MUST_USE bool manifest_load(struct arena *arena, const struct manifest **out, const char *name,
                            struct error *err);
