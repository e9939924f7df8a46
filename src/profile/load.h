/* Compiles a profile's YAML against a manifest: first its params and contracts, then what is read
 * from them, then its actions and announcements. */
#pragma once

#include "base/settings.h"
#include "profile/profile.h"

/* From DEPLOYMENT, PROFILE, ACTIONS and the settings that override params. Every error is a usage
 * error with file and line. */
MUST_USE bool profile_load(struct arena *arena, const struct profile **out,
                           struct settings *settings, struct error *err);
/* The same from documents that are already read. */
MUST_USE bool profile_compile(struct arena *arena, const struct profile **out,
                              const struct document *root, const struct manifest *manifest,
                              struct settings *settings, struct error *err);
