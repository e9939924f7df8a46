#include "store/postgres_server.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/secret.h"

enum {
    ROUNDS = 3,        /* Other clients stir a busy pool. */
    WAIT_MS_MAX = 2000 /* A full pool in session mode keeps a second client waiting. */
};
static const char CONNECT_TIMEOUT_S[] = "5";

static const char *option_value(const PQconninfoOption *options, const char *name) {
    for (; options && options->keyword; options++)
        if (strcmp(options->keyword, name) == 0 && options->val && *options->val)
            return options->val;
    return NULL;
}

/* libpq would take the rest of such a password for the host or database, and show it. */
static bool has_stray_at_sign(const char *url) {
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end) return false;
    const char *authority = scheme_end + strlen("://"), *last = strrchr(authority, '@');
    return last && last != authority + strcspn(authority, "@/");
}

/* The rest, such as the database's name or a certificate's path, must stay readable in errors. */
static void register_credentials(const char *url, const PQconninfoOption *options) {
    secret_register_user(url);
    for (; options && options->keyword; options++)
        if (options->val && *options->dispchar) secret_register(options->val); /* libpq hides it. */
}

bool postgres_check_url(const char *url, struct error *err) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    register_credentials(url, options);
    bool ok = options && !has_stray_at_sign(url);
    PQconninfoFree(options);
    return ok || failure(err, ERROR_USAGE,
                         "DATABASE_URL must look like postgres://user:password@host:5432/database, "
                         "with only libpq's parameters after it; in a password, write @ as %%40, "
                         "/ as %%2F and %% as %%25");
}

const char *postgres_name(struct arena *arena, const char *url) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const char *database = option_value(options, "dbname"), *host = option_value(options, "host"),
               *port = option_value(options, "port");
    struct buffer name = {.arena = arena};
    buffer_puts(&name, "PostgreSQL");
    if (database) buffer_printf(&name, " database %s", database);
    if (host) buffer_printf(&name, " on %s", host);
    if (host && port) buffer_printf(&name, ":%s", port);
    PQconninfoFree(options);
    return buffer_text(&name);
}

static void ignore_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

PGconn *postgres_connect(const char *url) {
    /* Of several hosts, only the primary will do. The URL overrides what comes before it. */
    const char *names[] = {"connect_timeout", "target_session_attrs", "dbname", "client_encoding",
                           NULL};
    const char *values[] = {CONNECT_TIMEOUT_S, "read-write", url, "UTF8", NULL};
    PGconn *server = PQconnectdbParams(names, values, true);
    PQsetNoticeProcessor(server, ignore_notice, NULL);
    return server;
}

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
