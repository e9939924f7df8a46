/* The PostgreSQL driver: the connection, statements and transactions. Statements are pipelined, so
 * a transaction that only writes takes one round trip. */
#include "store/postgres.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/digest.h"
#include "store/lineage.h"

enum {
    STATEMENT_MS_MAX = 8000,
    MIGRATION_MS_MAX = MS_PER_HOUR,
    IDLE_TRANSACTION_MS_MIN = 5000,
};

/* From the server's catalogue of types. */
enum {
    TYPE_INFERRED = 0,
    TYPE_BOOL = 16,
    TYPE_BIGINT = 20,
    TYPE_INTEGER = 23,
    TYPE_TEXT = 25,
    TYPE_NUMERIC = 1700
};
static const char DIVISION_BY_ZERO[] = "22012";
static const char NO_SUCH_STATEMENT[] = "26000", DUPLICATE_STATEMENT[] = "42P05";

static const char SILENCE[] = "it does not answer";

/* The idle time-out frees what a frozen process has locked; keepalives end a vanished machine's
 * session. A statement keeps the plan that it got while its table was small, so we hold the
 * planner to plain index scans, in the order of our joins. */
static const char SESSION_SQL[] =
    "SELECT set_config(name, value, false) FROM (VALUES ('search_path', 'keepwatch'), "
    "('application_name', 'keepwatch ' || $1), ('statement_timeout', $2::text), "
    "('idle_in_transaction_session_timeout', $3::text), ('idle_session_timeout', '0'), "
    "('default_transaction_isolation', 'read committed'), ('jit', 'off'), "
    "('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('join_collapse_limit', '1'), "
    "('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), "
    "('tcp_keepalives_count', '3'), ('synchronous_commit', "
    "replace(current_setting('synchronous_commit'), 'off', 'on'))) AS wanted (name, value)";

/* IF NOT EXISTS would ask for a right that the owner of a ready-made schema may lack. */
static const char LOCK_SCHEMA_SCRIPT[] =
    "SELECT pg_advisory_xact_lock(hashtextextended('keepwatch', 0));"
    "DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'keepwatch') "
    "THEN CREATE SCHEMA keepwatch; END IF; END $$";

static void disconnect(struct store *store) {
    struct postgres_connection *connection = store->postgres;
    if (connection->lead) connection->lead->until_ms = 0;
    PQfinish(connection->server);
    arena_free(&connection->parameters);
    *connection = (struct postgres_connection){.instance = connection->instance};
    for (size_t i = 0; i < store->statement_count; i++) store->statements[i]->prepared = NULL;
}

static const char *first_line(struct store *store, const char *text) {
    return arena_copy(&store->scratch, text, strcspn(text, "\n"));
}

static bool give_up(struct store *store, const char *cause, struct error *err) {
    error_set(err, ERROR_FAULT, "cannot reach %s: %s", store->name, first_line(store, cause));
    disconnect(store);
    return false;
}

static bool connection_failure(struct store *store, struct error *err) {
    return give_up(store, PQerrorMessage(store->postgres->server), err);
}

/* Sends what is queued until the next result can be read without waiting. */
static bool await_result(struct store *store, struct error *err) {
    PGconn *server = store->postgres->server;
    int wait_ms = POSTGRES_SILENCE_MS_MAX + (store->postgres->is_migrating ? MIGRATION_MS_MAX : 0);
    while (PQisBusy(server)) {
        int unsent = PQflush(server);
        if (unsent < 0) return connection_failure(store, err);
        if (!PQisBusy(server)) break;
        struct pollfd socket = {PQsocket(server), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        if (poll(&socket, 1, wait_ms) == 0) return give_up(store, SILENCE, err);
        if (!PQconsumeInput(server)) return connection_failure(store, err);
    }
    return PQstatus(server) == CONNECTION_OK || connection_failure(store, err);
}

static struct sql_value read_cell(struct arena *arena, const PGresult *result, int row,
                                  int column) {
    const char *text = PQgetvalue(result, row, column);
    if (PQgetisnull(result, row, column)) return sql_text(NULL);
    switch (PQftype(result, column)) {
    case TYPE_BOOL: return sql_integer(*text == 't');
    case TYPE_BIGINT:
    case TYPE_INTEGER:
    case TYPE_NUMERIC: return sql_integer(strtoll(text, NULL, 10));
    default: return sql_text(arena_strdup(arena, text));
    }
}

static void read_rows(struct arena *arena, struct sql_rows *out, const PGresult *result) {
    for (int row = 0; row < PQntuples(result); row++) {
        struct sql_value *cells = ARENA_NEW(arena, struct sql_value, (size_t)PQnfields(result));
        for (int i = 0; i < PQnfields(result); i++) cells[i] = read_cell(arena, result, row, i);
        *ARENA_PUSH(arena, out->items, out->count) = cells;
    }
}

static void explain(struct store *store, struct request request, const PGresult *result,
                    struct error *err) {
    const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (request.fences && code && strcmp(code, DIVISION_BY_ZERO) == 0)
        state_refuse_lost(request.fences, err);
    else if (code &&
             (strcmp(code, NO_SUCH_STATEMENT) == 0 || strcmp(code, DUPLICATE_STATEMENT) == 0))
        postgres_refuse_pooler(store, err); /* Its mode can change under an open connection. */
    else
        error_set(err, ERROR_FAULT, "%s: %s", store->name,
                  first_line(store, message ? message : PQresultErrorMessage(result)));
}

/* The round trip. `err` gets the first failure. */
static bool collect(struct store *store, struct arena *arena, struct error *err) {
    struct postgres_connection *connection = store->postgres;
    if (!PQpipelineSync(connection->server)) return connection_failure(store, err);
    bool ok = true;
    for (size_t answered = 0;;) {
        if (!await_result(store, err)) return false;
        PGresult *result = PQgetResult(connection->server);
        if (!result) continue; /* One follows each answer. */
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            connection->queue_count = 0;
            return ok;
        }
        /* A server that shuts down sends an error beyond those asked for. */
        struct request request = {0};
        if (answered < connection->queue_count) request = connection->queue[answered++];
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
            if (ok) explain(store, request, result, err);
            if (request.prepares) request.prepares->prepared = NULL;
            ok = false;
        } else if (request.out) {
            read_rows(arena, request.out, result);
        }
        PQclear(result);
    }
}

static bool enqueue(struct store *store, int sent, struct statement *prepares, struct error *err) {
    struct postgres_connection *connection = store->postgres;
    if (!sent) return connection_failure(store, err);
    connection->queue[connection->queue_count++] = (struct request){.prepares = prepares};
    return true;
}

static bool send_statement(struct store *store, struct statement *statement,
                           struct sql_values values, struct error *err) {
    static const Oid TYPES[] = {
        [SQL_NULL] = TYPE_INFERRED, [SQL_INTEGER] = TYPE_BIGINT, [SQL_TEXT] = TYPE_TEXT};
    PGconn *server = store->postgres->server;
    struct arena *arena = &store->postgres->parameters;
    arena_reset(arena);
    Oid *types = ARENA_NEW(arena, Oid, values.count);
    const char **texts = ARENA_NEW(arena, const char *, values.count);
    for (size_t i = 0; i < values.count; i++) {
        struct sql_value value = values.items[i];
        types[i] = TYPES[value.type];
        if (value.type == SQL_TEXT) texts[i] = text_valid(arena, value.text);
        if (value.type == SQL_INTEGER) texts[i] = arena_printf(arena, "%" PRId64, value.integer);
    }
    const char *name = arena_printf(arena, "%p", (void *)statement);
    int count = (int)values.count;
    if (!statement->prepared &&
        !enqueue(store, PQsendPrepare(server, name, statement->sql, count, types), statement, err))
        return false;
    statement->prepared = server;
    return enqueue(store, PQsendQueryPrepared(server, name, count, texts, NULL, NULL, 0), NULL,
                   err);
}

static bool check_own_session(struct store *store, struct error *err) {
    PGconn *server = store->postgres->server;
    switch (postgres_pooling(server, store->place.database_url)) {
    case POOLING_OWN_SESSION: return true;
    case POOLING_NO_ANSWER:
        return give_up(store, *PQerrorMessage(server) ? PQerrorMessage(server) : SILENCE, err);
    case POOLING_SHARED_SESSION: break;
    }
    postgres_refuse_pooler(store, err);
    disconnect(store);
    return false;
}

static bool connect_if_needed(struct store *store, struct error *err) {
    struct postgres_connection *connection = store->postgres;
    if (connection->server) return true;
    PGconn *server = connection->server = postgres_connect(store->place.database_url);
    if (PQstatus(server) != CONNECTION_OK) return connection_failure(store, err);
    if (!check_own_session(store, err)) return false;
    if (PQsetnonblocking(server, true) != 0 || !PQenterPipelineMode(server))
        return connection_failure(store, err);

    int64_t idle_ms = MAX(store->place.lease_s * MS_PER_SECOND, IDLE_TRANSACTION_MS_MIN);
    struct sql_rows rows;
    if (store_query(store, &store->scratch, &rows, SESSION_SQL,
                    SQL_VALUES(sql_text(process_name(&store->scratch)),
                               sql_integer(STATEMENT_MS_MAX), sql_integer(idle_ms)),
                    err))
        return true;
    disconnect(store);
    return false;
}

static bool open_store(struct store *store, enum store_opening opening, struct error *err) {
    (void)opening;
    store->postgres = ARENA_NEW(&store->arena, struct postgres_connection, 1);
    store->postgres->instance = number_at_random();
    if (!connect_if_needed(store, err)) return false;
    const char *encoding = PQparameterStatus(store->postgres->server, "server_encoding");
    if (!encoding || strcmp(encoding, "UTF8") == 0 || strcmp(encoding, "SQL_ASCII") == 0)
        return true;
    return failure(
        err, ERROR_USAGE,
        "%s is in %s, which cannot hold every text; create a database with ENCODING UTF8",
        store->name, encoding);
}

static bool run(struct store *store, struct arena *arena, struct sql_rows *out,
                struct statement *statement, struct sql_values values, bool is_last,
                struct error *err) {
    if (!connect_if_needed(store, err) || !send_statement(store, statement, values, err))
        return false;
    struct postgres_connection *connection = store->postgres;
    connection->queue[connection->queue_count - 1].out = out;
    /* The next statement may need two places in the queue. */
    bool has_room = connection->queue_count + 2 <= POSTGRES_QUEUE_MAX;
    bool may_wait = !is_last || (store->in_transaction && !out);
    return (may_wait && has_room) || collect(store, arena, err);
}

/* A migration may rewrite a long journal, or wait for another process that does. */
static bool run_script(struct store *store, const char *sql, struct error *err) {
    /* A pipeline takes only single statements. */
    const char *single =
        arena_printf(&store->scratch, "DO $do$ BEGIN EXECUTE $script$%s$script$; END $do$", sql);
    struct sql_rows rows;
    store->postgres->is_migrating = true;
    bool ok = store_exec(store, "SELECT set_config('statement_timeout', $1::text, true)",
                         SQL_VALUES(sql_integer(MIGRATION_MS_MAX)), err) &&
              store_query(store, &store->scratch, &rows, single, SQL_NO_VALUES, err);
    store->postgres->is_migrating = false;
    return ok;
}

static bool check_lead(const struct state *leader, struct error *err) {
    return state_holds_lead(leader) || state_refuse_lost(leader, err);
}

static bool begin(struct store *store, const struct state *leader, enum durability durability,
                  struct error *err) {
    struct postgres_connection *connection = store->postgres;
    if (leader && !check_lead(leader, err)) return false;
    bool durable = durability == COMMIT_DURABLE || (leader && lease_is_due(leader));
    if (!store_exec(store, "BEGIN", SQL_NO_VALUES, err) ||
        (!durable && !store_exec(store, "SET LOCAL synchronous_commit = off", SQL_NO_VALUES, err)))
        return false;
    connection->leader = leader;
    connection->renews_from_ms = leader && durable ? clock_steady_ms() : 0;
    if (!leader) return true;
    if (!lease_fence(leader, err)) return false;
    connection->queue[connection->queue_count - 1].fences = leader;
    return true;
}

static bool commit(struct store *store, struct error *err) {
    const struct postgres_connection *connection = store->postgres;
    struct sql_rows rows;
    if ((connection->leader && !check_lead(connection->leader, err)) ||
        !store_query(store, &store->scratch, &rows, "COMMIT", SQL_NO_VALUES, err))
        return false;
    if (connection->renews_from_ms) lease_extend(connection->leader, connection->renews_from_ms);
    return true;
}

static void roll_back(struct store *store) {
    const struct postgres_connection *connection = store->postgres;
    struct error ignored;
    /* Apart, because a request that fails skips the rest of its round trip. */
    if (connection->queue_count > 0) collect(store, NULL, &ignored);
    if (!connection->server) return;
    int sent = PQsendQueryParams(connection->server, "ROLLBACK", 0, NULL, NULL, NULL, NULL, 0);
    if (!enqueue(store, sent, NULL, &ignored) || !collect(store, NULL, &ignored)) disconnect(store);
}

/* Hosted servers may refuse these functions; their timeline then stays unknown. */
static const char READ_LOG_SCRIPT[] =
    "DO $$ BEGIN PERFORM set_config('keepwatch.timeline', "
    "('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint::text, true), "
    "set_config('keepwatch.was_replica', (pg_last_wal_receive_lsn() IS NOT NULL)::text, true); "
    "EXCEPTION WHEN OTHERS THEN NULL; END $$";

/* A row's xmin names the transaction that wrote it. Replication, VACUUM and pg_upgrade keep it,
 * while loading a dump writes the row anew. */
static const char ORIGIN_SQL[] = "SELECT (SELECT xmin::text FROM origin WHERE state_id = $1), "
                                 "NULLIF(current_setting('keepwatch.timeline', true), '')::bigint, "
                                 "current_setting('synchronous_standby_names') <> '' "
                                 "AND current_setting('synchronous_commit') <> 'local', "
                                 "current_setting('keepwatch.was_replica', true) = 'true'";

/* What tells a database from a dump of it, or from a replica that has been promoted. */
static bool find_origin(const struct state *state, struct origin *out, struct error *err) {
    struct store *store = state->store;
    struct sql_rows rows;
    if (!store_exec(store, READ_LOG_SCRIPT, SQL_NO_VALUES, err) ||
        !store_query(store, &store->scratch, &rows, ORIGIN_SQL, SQL_VALUES(sql_integer(state->id)),
                     err))
        return false;
    const struct sql_value *row = rows.items[0];
    *out = (struct origin){row[0].text, row[1].integer, row[2].integer, row[3].integer};
    return true;
}

const struct driver postgres_driver = {
    .open = open_store,
    .close = disconnect,
    .run = run,
    .run_script = run_script,
    .begin = begin,
    .commit = commit,
    .roll_back = roll_back,
    .lead = postgres_lead,
    .resign = postgres_resign,
    .observe = postgres_observe,
    .find_origin = find_origin,
    .insert_verb = "INSERT",
    .without_rowid = "",
    .find_schema_sql =
        "SELECT 1 FROM pg_tables WHERE schemaname = 'keepwatch' AND tablename = 'schema_version'",
    .stamp_origin_sql =
        "UPDATE origin SET stamp = pg_current_xact_id()::xid::text WHERE state_id = $1",
    .lock_schema_script = LOCK_SCHEMA_SCRIPT,
    /* A leader's transaction holds its state's row, through the fence. */
    .lock_deployment_sql =
        "SELECT pg_advisory_xact_lock(hashtextextended($1, 0)), (SELECT count(*) FROM "
        "(SELECT FROM state WHERE deployment = $1 ORDER BY state_id FOR UPDATE) AS locked)",
};
