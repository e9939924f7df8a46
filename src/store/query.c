#include "store/query.h"

#include <string.h>

#include "base/wei.h"
#include "store/driver.h"

enum { INSERT_ROWS_MAX = 64 };

struct sql_value sql_deployment(const struct store *store) {
    return sql_text(store->place.deployment);
}

void store_enter(struct store *store) {
    pthread_mutex_lock(&store->mutex);
    store->depth++;
}

void store_leave(struct store *store) {
    if (--store->depth == 0) arena_reset(&store->scratch);
    pthread_mutex_unlock(&store->mutex);
}

static struct statement *find_statement(struct store *store, const char *sql) {
    size_t bytes = strlen(sql);
    for (size_t i = 0; i < store->statement_count; i++) {
        struct statement *known = store->statements[i];
        if (known->sql_bytes == bytes && memcmp(known->sql, sql, bytes) == 0) return known;
    }
    struct statement *statement = ARENA_NEW(&store->arena, struct statement, 1);
    *statement = (struct statement){arena_strdup(&store->arena, sql), bytes, NULL};
    *ARENA_PUSH(&store->arena, store->statements, store->statement_count) = statement;
    return statement;
}

static bool transaction_stands(const struct store *store, struct error *err) {
    if (!store->in_transaction || store->transaction_error.kind == ERROR_NONE) return true;
    *err = store->transaction_error;
    return false;
}

static bool run(struct store *store, struct arena *arena, struct sql_rows *out, const char *sql,
                struct sql_values values, bool is_last, struct error *err) {
    if (out) *out = (struct sql_rows){0};
    bool ok =
        transaction_stands(store, err) &&
        store->driver->run(store, arena, out, find_statement(store, sql), values, is_last, err);
    if (!ok) store->transaction_error = *err;
    return ok;
}

bool store_query(struct store *store, struct arena *arena, struct sql_rows *out, const char *sql,
                 struct sql_values values, struct error *err) {
    store_enter(store);
    bool ok = run(store, arena, out, sql, values, true, err);
    store_leave(store);
    return ok;
}

struct sql_query sql_query(struct arena *arena, const char *sql, struct sql_values values) {
    values.items = arena_copy(arena, values.items, values.count * sizeof *values.items);
    return (struct sql_query){sql, .values = values};
}

bool store_query_all(struct store *store, struct arena *arena, struct sql_query *queries,
                     size_t count, struct error *err) {
    store_enter(store);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = run(store, arena, &queries[i].rows, queries[i].sql, queries[i].values, i + 1 == count,
                 err);
    store_leave(store);
    return ok;
}

bool store_exec(struct store *store, const char *sql, struct sql_values values, struct error *err) {
    return store_query(store, NULL, NULL, sql, values, err);
}

static const char *insert_sql(struct store *store, const char *into, size_t column_count,
                              size_t row_count) {
    struct buffer sql = {.arena = &store->scratch};
    buffer_printf(&sql, "%s INTO %s VALUES ", store->driver->insert_verb, into);
    for (size_t i = 0; i < row_count * column_count; i++) {
        buffer_puts(&sql, i % column_count ? ",$" : i ? "),($" : "($");
        wei_append(&sql, (wei)i + 1, UNIT_WEI); /* Far cheaper than printf. */
    }
    buffer_char(&sql, ')');
    return buffer_text(&sql);
}

bool store_insert(struct store *store, const char *into, size_t column_count,
                  struct sql_values values, struct error *err) {
    INVARIANT(column_count > 0 && values.count % column_count == 0);
    store_enter(store);
    bool ok = true;
    /* Only a few sizes, so that only a few statements are ever prepared. */
    for (size_t row_count = INSERT_ROWS_MAX; row_count > 0; row_count /= 8) {
        size_t count = row_count * column_count;
        if (values.count < count) continue;
        const char *sql = insert_sql(store, into, column_count, row_count);
        for (; ok && values.count >= count; values.items += count, values.count -= count)
            ok = store_exec(store, sql, (struct sql_values){values.items, count}, err);
    }
    store_leave(store);
    return ok;
}

bool store_begin_as(struct store *store, const struct state *leader, enum durability durability,
                    struct error *err) {
    store_enter(store);
    INVARIANT(!store->in_transaction);
    store->in_transaction = true;
    store->transaction_error.kind = ERROR_NONE;
    return store->driver->begin(store, leader, durability, err) || store_end(store, false, err);
}

bool store_flush(struct store *store, struct error *err) {
    store_enter(store);
    bool ok = !store->driver->flush || store->driver->flush(store, err);
    store_leave(store);
    return ok;
}

bool store_end(struct store *store, bool ok, struct error *err) {
    /* Waits out any other thread's transaction, so one that is open here is the caller's. */
    store_enter(store);
    INVARIANT(store->in_transaction || !ok);
    if (store->in_transaction) {
        ok = ok && transaction_stands(store, err) && store->driver->commit(store, err);
        if (!ok) store->driver->roll_back(store);
        if (!ok) store->has_rolled_back = true;
        if (ok && store->after_commit) store->after_commit(store);
        store->after_commit = NULL;
        store->in_transaction = false;
        store_leave(store);
    }
    store_leave(store);
    return ok;
}
