/* Moving a stopped deployment's state from SQLite to PostgreSQL. */
#pragma once

#include "store/store.h"

struct move_report {
    const char *from, *to;
    bool copied; /* False if an earlier run had done that. */
    int64_t table_count, row_count;
};

/* From the place's folder to its database. At no moment can both copies be run, and running it
 * again finishes a move that was cut short. ERROR_LOCKED while a service runs. */
MUST_USE bool store_move(struct arena *arena, struct move_report *out,
                         const struct store_place *place, struct error *err);
