/* The destinations' part of `status`. */
#pragma once

#include "store/state.h"

/* One "queue" line for each destination, or report lines that name the command to run. */
MUST_USE bool queue_print_status(const struct state *state, struct arena *arena, struct buffer *out,
                                 bool json, struct error *err);
