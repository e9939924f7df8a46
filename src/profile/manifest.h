/* Deployments: a JSON file with chainId, deployBlock and whatever a profile reads from it. */
#pragma once

#include "profile/expr.h"
#include "profile/profile.h"

struct text_list source_built_in_names(struct arena *arena, const char *folder);
/* The file that a setting names: a built-in one from `folder`, or a path. */
MUST_USE bool source_load(struct arena *arena, const struct document **out, const char *setting,
                          const char *name, const char *folder, const char *extension,
                          struct error *err);

MUST_USE bool manifest_load(struct arena *arena, const struct manifest **out, const char *name,
                            struct error *err);
/* Keys match whatever their letter case and underscores, so that an optional one is not missed.
 * NULL if there is none. */
const struct document *manifest_find(const struct document *map, const char *key);
/* That entry as a constant, which has a flaw if it is absent. */
const struct expr *manifest_entry(struct context *context, const struct document *map,
                                  const char *key);
