/* Where an instance keeps its alerts across restarts: a file in STATE_DIR, apart from the store,
 * whose failure is one of them. It is written in place and has room to spare, so a full disk does
 * not stop it. Instances that share the folder each lock a file of their own. */
#pragma once

#include "base/error.h"
#include "store/state.h"

struct alert_file {
    const char *path; /* NULL unless it is open. */
    int descriptor;
    size_t size;
};

/* *text is "" for a new one. */
MUST_USE bool alert_file_open(struct alert_file *out, struct arena *arena, char **text,
                              const struct store_place *place, enum state_service service,
                              struct error *err);
MUST_USE bool alert_file_write(struct alert_file *file, struct arena *arena, const char *text,
                               struct error *err);
void alert_file_close(struct alert_file *file);
