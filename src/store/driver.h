/* The inside of a store: what SQLite and PostgreSQL each do their own way. A test may point
 * store->driver at a changed copy of the table, to make a statement or a commit fail. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"
#include "store/types.h"

struct state;
struct state_summary;
struct origin;

struct statement {
    const char *sql;
    size_t sql_bytes;
    void *prepared; /* The driver's; NULL until it has prepared the statement. */
};

/* What this process knows of the publishing relay's send mark. It outlasts a lead. */
struct lineage_memory {
    int64_t seen_mark; /* The highest that it has read or committed. */
    int64_t file_mark; /* In the mark file's name, as far as it knows. */
    bool led_last;
    bool warned;
    int64_t next_mark; /* These two take effect when the open transaction commits. */
    bool next_led_last;
};

struct store {
    const struct driver *driver;
    union { /* The driver's. */
        void *connection;
        struct sqlite_connection *sqlite;
        struct postgres_connection *postgres;
    };
    struct store_place place;
    const char *name;
    struct arena arena;          /* Lasts until the store is closed. */
    atomic_bool has_rolled_back; /* Since state_check_writable last looked. */

    /* Recursive, and held for a whole transaction. It guards all below, and the connection. */
    pthread_mutex_t mutex;
    struct arena scratch; /* For the store's own use, between store_enter and store_leave. */
    int depth;
    struct statement **statements;
    size_t statement_count;
    bool in_transaction;
    struct error transaction_error;            /* Of its first failed statement. */
    void (*after_commit)(struct store *store); /* Of the open transaction, or NULL. */
    struct lineage_memory lineage;
};

struct lead {
    int64_t token;
    _Atomic int64_t until_ms; /* On the steady clock; 0 once the lead is lost. */
    atomic_bool retiring;     /* It starts nothing new, but still commits. */
    void *hold;               /* The driver's: its locks, or its lease. */
};

struct driver {
    /* Leaves store->connection NULL if nothing is there and `opening` creates nothing. */
    bool (*open)(struct store *store, enum store_opening opening, struct error *err);
    void (*close)(struct store *store);
    /* `out` is NULL if no rows are wanted. Unless `is_last`, a later run may fill it in. */
    bool (*run)(struct store *store, struct arena *arena, struct sql_rows *out,
                struct statement *statement, struct sql_values values, bool is_last,
                struct error *err);
    /* Several statements without values, in a transaction. */
    bool (*run_script)(struct store *store, const char *sql, struct error *err);
    /* With a `leader`, the transaction can commit only while that lead lasts. */
    bool (*begin)(struct store *store, const struct state *leader, enum durability durability,
                  struct error *err);
    bool (*commit)(struct store *store, struct error *err);
    /* Also follows a failed begin or commit. */
    void (*roll_back)(struct store *store);
    /* NULL where the database soon writes relaxed commits out by itself. */
    bool (*flush)(struct store *store, struct error *err);

    /* Takes the lead with state->lead->token, calling state_claim. Resign follows a failure too. */
    bool (*lead)(struct state *state, struct error *err);
    void (*resign)(struct state *state);
    /* Fills in `running` and `standbys`. */
    bool (*observe)(struct arena *arena, struct state_summary *summary, struct error *err);
    /* In a transaction: where the store is now. */
    bool (*find_origin)(const struct state *state, struct origin *out, struct error *err);

    const char *insert_verb;
    const char *without_rowid;
    const char *find_schema_sql; /* Gives a row if the table schema_version exists. */
    /* Where writing the origin's row changes the stamp, this puts the new one in; else NULL. */
    const char *stamp_origin_sql;
    /* Where a transaction does not keep other writers out by itself, these do; else NULL. */
    const char *lock_schema_script;
    const char *lock_deployment_sql;
};

extern const struct driver sqlite_driver, postgres_driver;
