/* One deployment's store, in SQLite or PostgreSQL. SQL is written once, in what both understand:
 * $1 placeholders, BIGINT and TEXT columns (hashes in hex, amounts in decimal), ON CONFLICT.
 * Threads may share a store: a statement, or a whole transaction, has it alone. */
#pragma once

#include "base/settings.h"

struct store_place {
    const char *folder;       /* STATE_DIR; ":memory:" for a store without files or locks. */
    const char *database_url; /* NULL for SQLite. */
    int64_t lease_s;
    const char *deployment; /* "<chain id>-<core in lower case>", which keys every row. */
    int64_t chain_id;
};

enum store_opening { STORE_CREATE, STORE_EXISTING };

struct store;

/* From STATE_DIR, DATABASE_URL and LEASE_S. */
MUST_USE bool store_place_read(struct arena *arena, struct store_place *out,
                               struct settings *settings, int64_t chain_id, const char *core,
                               struct error *err);
/* Opens and migrates. With STORE_EXISTING nothing is created, and *out is NULL if the deployment
 * has no store. After PostgreSQL goes away, calls fail with a fault until it can be reached again.
 */
MUST_USE bool store_open(struct store **out, const struct store_place *place,
                         enum store_opening opening, struct error *err);
void store_close(struct store *store);
/* The file's path, or the database's name and host without credentials. */
const char *store_place_name(struct arena *arena, const struct store_place *place);

enum sql_type { SQL_NULL, SQL_INTEGER, SQL_TEXT };

struct sql_value {
    enum sql_type type;
    int64_t integer;
    const char *text;
};

struct sql_values {
    const struct sql_value *items;
    size_t count;
};

struct sql_value sql_integer(int64_t integer);
/* NULL gives SQL's NULL. */
struct sql_value sql_text(const char *text);

/* The store's own value for a `deployment` column. */
struct sql_value sql_deployment(const struct store *store);

#define SQL_VALUES(...)                                                                            \
    ((struct sql_values){(const struct sql_value[]){__VA_ARGS__},                                  \
                         sizeof((const struct sql_value[]){__VA_ARGS__}) /                         \
                             sizeof(struct sql_value)})
#define SQL_NO_VALUES ((struct sql_values){NULL, 0})

/* rows.items[row][column]. Read as the other type, or when NULL, a cell gives 0 or "". */
struct sql_rows {
    const struct sql_value **items;
    size_t count;
};

/* Statements are prepared once for each distinct text. In a transaction, one that fails fails all
 * the rest, and a write may be sent, and so fail, only with the next query or the commit. */
MUST_USE bool store_exec(struct store *store, const char *sql, struct sql_values values,
                         struct error *err);
MUST_USE bool store_query(struct store *store, struct arena *arena, struct sql_rows *out,
                          const char *sql, struct sql_values values, struct error *err);
/* Many rows at a time. `into` is like "post (a, b)"; `values` holds row after row. */
MUST_USE bool store_insert(struct store *store, const char *into, size_t column_count,
                           struct sql_values values, struct error *err);

/* An operator's write transaction, beside a running service. Services use state_begin. */
MUST_USE bool store_begin(struct store *store, struct error *err);
/* Commits if `ok`; else rolls back, leaves err alone and returns false. After a failed commit the
 * transaction may or may not have happened: read again before going on. May follow a failed begin.
 */
MUST_USE bool store_end(struct store *store, bool ok, struct error *err);
