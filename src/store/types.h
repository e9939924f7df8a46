/* What callers and drivers both handle: where a store is, and the values that go in and out. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct store_place {
    const char *folder;       /* STATE_DIR; ":memory:" for a store without files or locks. */
    const char *database_url; /* NULL for SQLite. */
    int64_t lease_s;
    const char *deployment; /* "<chain id>-<core in lower case>", which keys every row. */
    int64_t chain_id;
};

enum store_opening { STORE_CREATE, STORE_EXISTING };

enum durability {
    COMMIT_DURABLE, /* On disk before the commit returns, with all earlier commits. */
    COMMIT_RELAXED, /* For what can be found out again: a power cut may undo it. */
};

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

static inline struct sql_value sql_integer(int64_t integer) {
    return (struct sql_value){SQL_INTEGER, integer, ""};
}

/* NULL gives SQL's NULL. */
static inline struct sql_value sql_text(const char *text) {
    return (struct sql_value){text ? SQL_TEXT : SQL_NULL, 0, text ? text : ""};
}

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

struct sql_query {
    const char *sql;
    struct sql_values values;
    struct sql_rows rows;
};
