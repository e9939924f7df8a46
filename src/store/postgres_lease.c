/* Leading under PostgreSQL. The lease is in the state's row. Advisory locks, which end with their
 * session, show who is connected: the leader locks its token, and standbys share the state's id. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/handover.h"
#include "store/postgres.h"
#include "store/succession.h"

#define NOW_MS "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
#define SERVER_STARTED_MS "(extract(epoch FROM pg_postmaster_start_time()) * 1000)::bigint"
#define CONNECTED "NOT pg_try_advisory_xact_lock_shared(token)"
#define SESSIONS_LOCKING_1                                                                         \
    "pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND objsubid = 1 "     \
    "AND datname = current_database() AND (classid::bigint << 32 | objid::bigint) = $1"
/* This state, and any other that has its wallet. No leader can renew while the server is down, so
 * a restart gives each a whole lease in which to come back. */
#define RIVALS_SQL                                                                                 \
    "SELECT state_id, token, holder, deployment, lease_end_ms = 0, instance, machine, "            \
    "pid, " CONNECTED ", "                                                                         \
    "server_started_ms <> " SERVER_STARTED_MS ", " NOW_MS " < GREATEST(lease_end_ms, CASE WHEN "   \
    "server_started_ms <> " SERVER_STARTED_MS " THEN " SERVER_STARTED_MS " + $4 END), "            \
    "CASE WHEN state_id <> $1 THEN NOT pg_try_advisory_xact_lock(state_id) END, "                  \
    "handover > 0 AND handover <> $5 AND " NOW_MS " - given_back_ms BETWEEN 0 AND $6 FROM state "  \
    "WHERE state_id = $1 OR (live = 1 AND chain_id = $2 AND lower(wallet) = lower($3)) "           \
    "ORDER BY state_id"

enum {
    RENEWALS_PER_LEASE = 3,
    FIRST_TURN_MS = 2000, /* For the standby that has offered to take over. */
    TRUSTED_PERCENT = 90, /* Of a lease, by our own clock, which may run slow. */
};

struct renewer {
    struct state state; /* A copy for the thread. */
    pthread_t thread;
    int stop_event;
    int socket; /* A duplicate of the connection's. */
};

struct rival {
    int64_t state_id, token;
    const char *holder, *deployment;
    struct predecessor facts;
};

static int64_t lease_ms(const struct state *state) {
    return state->store->place.lease_s * MS_PER_SECOND;
}

static int64_t trusted_ms(const struct state *state) {
    return lease_ms(state) * TRUSTED_PERCENT / 100;
}

static int64_t due_in_ms(const struct state *leader) {
    int64_t renewed_ms = leader->lead->until_ms - trusted_ms(leader);
    return renewed_ms + lease_ms(leader) / RENEWALS_PER_LEASE - clock_steady_ms();
}

bool lease_is_due(const struct state *leader) {
    return due_in_ms(leader) <= 0;
}

void lease_extend(const struct state *leader, int64_t from_ms) {
    int64_t until_ms = leader->lead->until_ms;
    if (clock_steady_ms() < until_ms)
        atomic_compare_exchange_strong(&leader->lead->until_ms, &until_ms,
                                       from_ms + trusted_ms(leader));
}

/* The division fails the transaction in the server, so no round trip is spent on asking first. */
bool lease_fence(const struct state *leader, struct error *err) {
    return store_exec(leader->store,
                      "WITH renewed AS (UPDATE state SET lease_end_ms = " NOW_MS " + $3 "
                      "WHERE state_id = $1 AND token = $2 AND lease_end_ms > " NOW_MS
                      " RETURNING 1) SELECT 1 / count(*) AS fence FROM renewed",
                      SQL_VALUES(sql_integer(leader->id), sql_integer(leader->lead->token),
                                 sql_integer(lease_ms(leader))),
                      err);
}

static void *keep_lease(void *argument) {
    enum { RETRY_MS = 50 };
    struct renewer *renewer = argument;
    struct state *state = &renewer->state;
    while (state_holds_lead(state)) {
        struct pollfd ends[] = {{renewer->stop_event, POLLIN, 0}, {renewer->socket, POLLRDHUP, 0}};
        int64_t wait_ms = due_in_ms(state);
        if (poll(ends, COUNT_OF(ends), wait_ms > RETRY_MS ? (int)wait_ms : RETRY_MS) > 0) break;
        struct error err;
        if (lease_is_due(state) &&
            !store_end(state->store, state_begin(state, COMMIT_DURABLE, &err), &err) &&
            err.kind != ERROR_LOCKED)
            log_warning("cannot renew the lease: %s", err.message);
    }
    state->lead->until_ms = 0;
    return NULL;
}

static void start_keeping(struct state *state) {
    struct renewer *renewer = state->lead->hold = malloc(sizeof *renewer);
    INVARIANT(renewer);
    *renewer = (struct renewer){
        .state = *state,
        .stop_event = eventfd(0, EFD_CLOEXEC),
        .socket = fcntl(PQsocket(state->store->postgres->server), F_DUPFD_CLOEXEC, 0)};
    state->store->postgres->lead = state->lead;
    INVARIANT(renewer->stop_event >= 0 &&
              pthread_create(&renewer->thread, NULL, keep_lease, renewer) == 0);
}

static struct rival read_rival(const struct state *state, const struct sql_value *row) {
    return (struct rival){
        .state_id = row[0].integer,
        .token = row[1].integer,
        .holder = row[2].text,
        .deployment = row[3].text,
        .facts = {.resigned = row[4].integer || row[5].integer == state->store->postgres->instance,
                  .process = process_fate(&state->store->scratch, row[6].text, row[7].integer),
                  .connected = row[8].integer,
                  .server_restarted = row[9].integer,
                  .lease_runs = row[10].integer,
                  .has_standbys = row[11].integer,
                  .promised = row[12].integer}};
}

/* Shows this session as a standby for that state, or for none. */
static bool stand_by_for(struct store *store, int64_t state_id, struct error *err) {
    int64_t before = store->postgres->standing_by_for;
    if (before == state_id) return true;
    struct sql_rows rows;
    if (!store_query(store, &store->scratch, &rows,
                     "SELECT pg_advisory_unlock_shared(NULLIF($1, 0)), "
                     "pg_advisory_lock_shared(NULLIF($2, 0))",
                     SQL_VALUES(sql_integer(before), sql_integer(state_id)), err))
        return false;
    store->postgres->standing_by_for = state_id;
    return true;
}

/* Fails if any of them keeps this process from leading. */
static bool find_rivals(struct state *state, struct rival **out, size_t *count, const char *sql,
                        struct error *err) {
    struct store *store = state->store;
    struct sql_rows rows;
    const char *wallet = state_needs_wallet(state) ? state->key.wallet : NULL;
    if (!store_query(store, &store->scratch, &rows, sql,
                     SQL_VALUES(sql_integer(state->id), sql_integer(store->place.chain_id),
                                sql_text(wallet), sql_integer(lease_ms(state)),
                                sql_integer(store->postgres->instance), sql_integer(FIRST_TURN_MS)),
                     err))
        return false;
    *out = ARENA_NEW(&store->scratch, struct rival, rows.count);
    for (*count = 0; *count < rows.count; ++*count) {
        struct rival rival = (*out)[*count] = read_rival(state, rows.items[*count]);
        if (succession_decide(rival.facts) != SUCCESSION_WAIT) continue;
        if (rival.state_id != state->id)
            state_refuse_wallet(
                state,
                arena_printf(&store->scratch, "%s, deployment %s", rival.holder, rival.deployment),
                err);
        else if (stand_by_for(store, state->id, err))
            state_refuse_held(state,
                              rival.facts.promised ? "one that reaches a node" : rival.holder, err);
        return false;
    }
    return true;
}

/* One that is frozen in a transaction would keep its rows locked. Another role's session cannot be
 * ended from here; its idle time-out does that. */
static bool end_session(struct store *store, const struct rival *rival, struct error *err) {
    return !rival->facts.connected ||
           store_exec(store,
                      "SELECT pg_terminate_backend(pid) FROM " SESSIONS_LOCKING_1
                      " AND mode = 'ExclusiveLock' AND usename = current_user",
                      SQL_VALUES(sql_integer(rival->token)), err);
}

static bool depose(struct store *store, const struct rival *rival, struct error *err) {
    bool may_be_alive = succession_decide(rival->facts) == SUCCESSION_IN_DOUBT;
    return store_exec(store,
                      "UPDATE state SET token = 0, lease_end_ms = 0, "
                      "unsettled = GREATEST(unsettled, $2) WHERE state_id = $1",
                      SQL_VALUES(sql_integer(rival->state_id), sql_integer(may_be_alive)), err);
}

static bool take_lease(struct state *state, struct error *err) {
    struct store *store = state->store;
    /* Rows that do not exist yet cannot be locked, so contenders first queue by name. */
    const char *name =
        arena_printf(&store->scratch, "lead %s",
                     state_needs_wallet(state) ? state->key.wallet : store->place.deployment);
    struct rival *rivals;
    size_t count;
    if (!store_exec(store, "SELECT pg_advisory_xact_lock(hashtextextended(lower($1), 0))",
                    SQL_VALUES(sql_text(name)), err) ||
        !find_rivals(state, &rivals, &count, RIVALS_SQL " FOR UPDATE", err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!depose(store, &rivals[i], err)) return false;
    if (!stand_by_for(store, 0, err) || !state_claim(state, err)) return false;
    state->lead->until_ms = clock_steady_ms() + trusted_ms(state);
    return store_exec(store,
                      "UPDATE state SET lease_end_ms = " NOW_MS
                      " + $2, server_started_ms = " SERVER_STARTED_MS
                      ", instance = $3, machine = $4, pid = $5 WHERE state_id = $1 "
                      "RETURNING pg_advisory_lock(token)",
                      SQL_VALUES(sql_integer(state->id), sql_integer(lease_ms(state)),
                                 sql_integer(store->postgres->instance),
                                 sql_text(process_machine(&store->scratch)), sql_integer(getpid())),
                      err);
}

bool postgres_lead(struct state *state, struct error *err) {
    struct store *store = state->store;
    INVARIANT(!store->postgres->lead);
    struct rival *rivals;
    size_t count;
    /* The first check takes no lock, so standbys never delay the leader. */
    if (!find_rivals(state, &rivals, &count, RIVALS_SQL, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (!end_session(store, &rivals[i], err)) return false;
    if (!store_begin_as(store, NULL, COMMIT_DURABLE, err) ||
        !store_end(store, take_lease(state, err), err))
        return false;
    start_keeping(state);
    return true;
}

void postgres_resign(struct state *state) {
    struct store *store = state->store;
    struct renewer *renewer = state->lead->hold;
    if (!renewer) return;
    eventfd_write(renewer->stop_event, 1);
    pthread_join(renewer->thread, NULL);
    close(renewer->stop_event);
    close(renewer->socket);
    free(renewer);

    store_enter(store);
    store->postgres->lead = NULL;
    struct error err;
    if (store->postgres->server &&
        !store_exec(store,
                    "WITH given_back AS (UPDATE state SET lease_end_ms = 0, given_back_ms = " NOW_MS
                    " WHERE state_id = $1 AND token = $2) SELECT pg_advisory_unlock($2)",
                    SQL_VALUES(sql_integer(state->id), sql_integer(state->lead->token)), &err))
        log_warning("cannot give the lease back: %s", err.message);
    store_leave(store);
}

bool postgres_observe(struct arena *arena, struct state_summary *summary, struct error *err) {
    struct store *store = summary->state.store;
    struct sql_rows running, standbys;
    struct sql_values id = SQL_VALUES(sql_integer(summary->state.id));
    if (!store_query(store, arena, &running,
                     "SELECT FROM state WHERE state_id = $1 AND lease_end_ms > " NOW_MS
                     " AND token IN (SELECT classid::bigint << 32 | objid::bigint FROM pg_locks "
                     "WHERE locktype = 'advisory' AND mode = 'ExclusiveLock')",
                     id, err) ||
        !store_query(store, arena, &standbys,
                     "SELECT replace(application_name, 'keepwatch ', '') FROM " SESSIONS_LOCKING_1
                     " AND mode = 'ShareLock' ORDER BY 1",
                     id, err))
        return false;
    summary->running = running.count > 0;
    for (size_t i = 0; i < standbys.count; i++)
        text_list_add(arena, &summary->standbys, standbys.items[i][0].text);
    return true;
}

/* The column `handover` holds 0, this, or the instance of the standby that has offered. */
enum { ASKED = -1 };

bool handover_read(const struct state *state, enum handover_stage *out, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok =
        store_query(state->store, &arena, &rows, "SELECT handover FROM state WHERE state_id = $1",
                    SQL_VALUES(sql_integer(state->id)), err);
    int64_t stored = rows.count ? rows.items[0][0].integer : 0;
    *out = stored == ASKED ? HANDOVER_WANTED : stored ? HANDOVER_OFFERED : HANDOVER_NONE;
    arena_free(&arena);
    return ok;
}

bool handover_request(struct state *state, bool wanted, struct error *err) {
    bool ok = state_begin(state, COMMIT_RELAXED, err) &&
              store_exec(state->store, "UPDATE state SET handover = $2 WHERE state_id = $1",
                         SQL_VALUES(sql_integer(state->id), sql_integer(wanted ? ASKED : 0)), err);
    return store_end(state->store, ok, err);
}

bool handover_offer(const struct state *state, struct error *err) {
    return store_exec(state->store,
                      "UPDATE state SET handover = $2 WHERE state_id = $1 AND handover = $3",
                      SQL_VALUES(sql_integer(state->id),
                                 sql_integer(state->store->postgres->instance), sql_integer(ASKED)),
                      err);
}
