/* A whole table as `export` shows it, a page at a time. The table's owner defines its listing. */
#pragma once

#include "store/store.h"

struct listing {
    const char *columns; /* Separated by spaces. A name that ends in "time" means milliseconds. */
    const char *sql;     /* Gives the key, then the columns. It calls its table `t`. */
};

/* The next page of a table: $1 owns the rows, and $2 is the last key that was read. All rows with
 * one key come in one page. */
#define LISTING_PAGE(table, owner, key)                                                            \
    " WHERE t." owner " = $1 AND t." key " > $2 AND t." key " <= (SELECT max(" key ") FROM "       \
    "(SELECT " key " FROM " table " WHERE " owner " = $1 AND " key " > $2 ORDER BY " key           \
    " LIMIT 1000) AS page) ORDER BY t." key
#define LISTING_WITH_STATE " LEFT JOIN state s ON s.state_id = t.state_id"
#define LISTING_MODE "CASE s.live WHEN 1 THEN 'live' WHEN 0 THEN 'dry_run' END"

/* The rows of a state, or with `state_id` 0 of the deployment, after that key; start at -1. An
 * empty page is the end. */
MUST_USE static inline bool listing_read(const struct listing *listing, struct store *store,
                                         struct arena *arena, struct sql_rows *out,
                                         int64_t state_id, int64_t last_key, struct error *err) {
    struct sql_value owner = state_id ? sql_integer(state_id) : sql_deployment(store);
    return store_query(store, arena, out, listing->sql, SQL_VALUES(owner, sql_integer(last_key)),
                       err);
}
