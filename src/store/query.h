/* Statements and transactions. SQL is written once, in what both databases understand: $1
 * placeholders, BIGINT and TEXT columns (hashes in hex, amounts in decimal), ON CONFLICT.
 * Threads may share a store: a statement, or a whole transaction, has it alone. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "store/types.h"

struct store;
struct state;

/* The store's own value for a `deployment` column. */
struct sql_value sql_deployment(const struct store *store);

/* Statements are prepared once for each distinct text. In a transaction, one that fails fails all
 * the rest, and a write may be sent, and so fail, only with the next query or the commit. */
MUST_USE bool store_exec(struct store *store, const char *sql, struct sql_values values,
                         struct error *err);
MUST_USE bool store_query(struct store *store, struct arena *arena, struct sql_rows *out,
                          const char *sql, struct sql_values values, struct error *err);
/* A query that outlasts the block in which its values were written. */
struct sql_query sql_query(struct arena *arena, const char *sql, struct sql_values values);
/* Fills in each one's rows. On PostgreSQL they share their round trips. */
MUST_USE bool store_query_all(struct store *store, struct arena *arena, struct sql_query *queries,
                              size_t count, struct error *err);
/* Many rows at a time. `into` is like "post (a, b)"; `values` holds row after row. */
MUST_USE bool store_insert(struct store *store, const char *into, size_t column_count,
                           struct sql_values values, struct error *err);

/* Commits if `ok`; else rolls back, leaves err alone and returns false. After a failed commit the
 * transaction may or may not have happened: read again before going on. May follow a failed begin.
 */
MUST_USE bool store_end(struct store *store, bool ok, struct error *err);
/* Writes relaxed commits out now, so that the next durable one need not wait for them. */
MUST_USE bool store_flush(struct store *store, struct error *err);

/* For src/store alone: the lock, and a transaction without store_begin's locks and checks. */
void store_enter(struct store *store);
void store_leave(struct store *store);
MUST_USE bool store_begin_as(struct store *store, const struct state *leader,
                             enum durability durability, struct error *err);
