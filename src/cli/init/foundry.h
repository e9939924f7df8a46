/* A Foundry broadcast, and the artifacts of the project around it. */
#pragma once

#include "base/json.h"
#include "cli/init/source.h"

/* Picks one of the contracts that the broadcast at out->path created, fills in all but its ABI, and
 * gives the path of its artifact. */
MUST_USE bool init_foundry_read(struct arena *arena, struct init_source *out, const char **artifact,
                                const cJSON *broadcast, struct init_choice choice,
                                struct error *err);
