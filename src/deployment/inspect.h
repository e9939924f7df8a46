/* The setup of a command that only reads the store. A service goes on with its old profile while
 * the file has a mistake, and such a command must still find that service's store. */
#pragma once

#include "deployment/setup.h"

/* As setup_load. But if only the profile fails, and a service runs for exactly one of the
 * manifest's addresses, it warns and takes that store. The profile then has only its manifest. */
MUST_USE bool inspect_load(struct setup *out, struct arena *arena, struct settings *settings,
                           struct clock *clock, struct error *err);
/* False for such a profile. */
bool inspect_has_profile(const struct setup *setup);
