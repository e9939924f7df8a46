/* Finding a pooler that lends one server session to several clients, as pgbouncer does in
 * transaction mode. Settings, prepared statements and locks would all go astray. */
#include <poll.h>
#include <stdlib.h>

#include "store/postgres.h"

enum {
    ROUNDS = 3,        /* Other clients stir a busy pool. */
    WAIT_MS_MAX = 2000 /* A full pool in session mode keeps a second client waiting. */
};

/* The server's process that answers, or 0. It leaves nothing behind in the session. */
static long backend_of(PGconn *client, int wait_ms) {
    if (!PQsendQuery(client, "SELECT pg_backend_pid()")) return 0;
    for (long backend = 0;;) {
        while (PQisBusy(client))
            if (poll(&(struct pollfd){PQsocket(client), POLLIN, 0}, 1, wait_ms) == 0 ||
                !PQconsumeInput(client))
                return 0;
        PGresult *result = PQgetResult(client);
        if (!result) return backend;
        if (PQntuples(result) == 1) backend = strtol(PQgetvalue(result, 0, 0), NULL, 10);
        PQclear(result);
    }
}

static bool has_moved(PGconn *client, long backend) {
    long now = backend_of(client, POSTGRES_SILENCE_MS_MAX);
    return now && now != backend;
}

enum pooling postgres_pooling(PGconn *client, const char *url) {
    long backend = backend_of(client, POSTGRES_SILENCE_MS_MAX);
    if (!backend) return POOLING_NO_ANSWER;
    /* A pooler greets with a process id of its own making. */
    if (backend == PQbackendPID(client)) return POOLING_OWN_SESSION;
    /* A pool hands out either the session that it got back last, or each in turn. */
    bool shared = has_moved(client, backend);
    PGconn *second = postgres_connect(url);
    for (int round = 0; !shared && round < ROUNDS; round++) {
        long other = backend_of(second, WAIT_MS_MAX);
        shared = other == backend || has_moved(client, backend);
        if (!other) break;
    }
    PQfinish(second);
    return shared ? POOLING_SHARED_SESSION : POOLING_OWN_SESSION;
}

void postgres_refuse_pooler(const struct store *store, struct error *err) {
    error_set(err, ERROR_USAGE,
              "%s is behind a pooler in transaction mode, such as pgbouncer, but keepwatch needs "
              "a session of its own; connect directly, or set pool_mode = session",
              store->name);
}
