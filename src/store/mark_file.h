/* The mark file: an empty file in STATE_DIR whose name ends in the relay's send mark. An older
 * folder that is copied over this one leaves the newer name standing, and one that replaces it
 * brings a file with another birth. A change of owner or mode touches neither. */
#pragma once

#include "store/sqlite_file.h"

struct mark_file {
    int64_t mark;      /* 0 if there is none. */
    const char *birth; /* Tells the file from any copy of it; "" if there is none. */
};

/* The one with the highest mark. */
struct mark_file mark_file_find(struct arena *arena, const struct store_place *place);
/* Makes sure that there is exactly one, on disk. A new one has the mark 0. */
MUST_USE bool mark_file_establish(struct arena *arena, struct mark_file *out,
                                  const struct store_place *place, struct error *err);
/* Does not wait for the disk: a file that lags raises no doubt. */
MUST_USE bool mark_file_advance(struct arena *arena, const struct store_place *place,
                                int64_t from_mark, int64_t mark, struct error *err);
