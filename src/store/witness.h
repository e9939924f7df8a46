/* The witness: an empty file in STATE_DIR whose name ends in a state's send mark. An older folder
 * that is copied over this one leaves the newer name standing, and one that replaces it brings a
 * file with another birth. A change of owner or mode touches neither. */
#pragma once

#include "store/state.h"

struct witness {
    int64_t mark;      /* 0 if there is none. */
    const char *birth; /* Tells the file from any copy of it; "" if there is none. */
};

/* The one with the highest mark. */
struct witness witness_find(struct arena *arena, const struct state *state);
/* Makes sure that there is exactly one, on disk. A new one has the mark 0. */
MUST_USE bool witness_establish(struct arena *arena, struct witness *out, const struct state *state,
                                struct error *err);
/* Does not wait for the disk: a witness that lags accuses nobody. */
MUST_USE bool witness_advance(struct arena *arena, const struct state *state, int64_t from_mark,
                              int64_t mark, struct error *err);
