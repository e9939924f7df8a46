/* A deployment's rows in every table, whatever the migrations have made them. */
#pragma once

#include "store/store.h"

struct table {
    const char *name;
    struct text_list columns; /* Those of the primary key come first. */
    size_t key_count;
    const char *filter; /* True for the rows of the deployment $1. */
};

struct tables {
    struct table *items; /* `state` is last, because the filters of others read it. */
    size_t count;
};

MUST_USE bool tables_find(struct store *sqlite, struct arena *arena, struct tables *out,
                          struct error *err);
/* In a transaction of each store: copies the rows a page at a time, reads them back to compare, and
 * adds their number to *row_count. */
MUST_USE bool table_copy(struct store *sqlite, struct store *postgres, int64_t *row_count,
                         const struct table *table, struct error *err);
