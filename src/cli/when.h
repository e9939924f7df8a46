/* A past time as people type it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Takes "2027-01-02T03:00:00Z", "2027-01-02 03:00 +01:00", "03:00" for the last time that the clock
 * showed that, "3h" or "3h ago", and "now". Without a zone, it is UTC. Gives the last millisecond
 * of that second. */
MUST_USE bool when_parse(int64_t *out_ms, const char *text, int64_t now_ms, struct error *err);
