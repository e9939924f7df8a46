/* Runs a shell command for what it prints. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* The command gets no input and none of our secrets, and what it says on stderr is dropped, since
 * it may hold its own. Past either limit it is killed, with all that it has started. */
MUST_USE bool process_output(struct arena *arena, struct bytes *out, const char *command,
                             int64_t timeout_ms, size_t bytes_max, struct error *err);
