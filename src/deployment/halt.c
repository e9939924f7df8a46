#include "deployment/halt.h"

#include <inttypes.h>

bool halt_raise(struct state *state, struct halt *halt, const char *digest, const char *revision,
                struct error *err) {
    struct history_entry entry = {state->id,    halt->at_ms, "halt",
                                  halt->detail, digest,      .revision = revision};
    return halt_add(state, halt, err) && history_add(state->store, &entry, err);
}

void halt_describe(const struct halt *halt, struct error *err) {
    /* The detail is cut, so that the command always fits. */
    error_set(err, ERROR_OPERATOR,
              "halted (%s): %.*s; when that is dealt with, run `keepwatch resolve halt %" PRId64
              "`",
              halt->kind, ERROR_MESSAGE_BYTES_MAX * 3 / 4, halt->detail, halt->id);
}
