/* The PostgreSQL driver: what postgres.c and postgres_lease.c share. */
#pragma once

#include "store/postgres_server.h"
#include "store/state.h"

enum { POSTGRES_QUEUE_MAX = 1024 };

/* Something sent whose answer has not been read. */
struct request {
    struct statement *prepares; /* NULL if it runs a statement. */
    const struct state *fences; /* The leader, if it is the fence of a transaction. */
    struct sql_rows *out;       /* NULL if no rows are wanted. */
};

struct postgres_connection {
    bool is_migrating;
    PGconn *server; /* NULL while there is none; the next use connects again. */
    struct request queue[POSTGRES_QUEUE_MAX];
    size_t queue_count;
    struct arena parameters;    /* Of the last statement. */
    const struct state *leader; /* Of the open transaction. */
    int64_t renews_from_ms;     /* When it began, if its commit renews the lease; else 0. */
    struct lead *lead;          /* The one that ends with this session, or NULL. */
    int64_t instance;           /* Tells this store's own lease after a reconnection. */
    int64_t standing_by_for;    /* The state that this session is shown to wait for, or 0. */
};

bool postgres_lead(struct state *state, struct error *err);
void postgres_resign(struct state *state);
bool postgres_observe(struct arena *arena, struct state_summary *summary, struct error *err);

/* Queues the statement that renews the lease, and fails the transaction if the lease is gone. */
MUST_USE bool lease_fence(const struct state *leader, struct error *err);
bool lease_is_due(const struct state *leader);
/* The database has durably renewed it, at some time after `from_ms`. */
void lease_extend(const struct state *leader, int64_t from_ms);
