#include "store/state.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "store/driver.h"

const char *process_name(struct arena *arena) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    return arena_printf(arena, "pid %d on %s", getpid(), host);
}

const char *service_name(enum state_service service) {
    return service == SERVICE_KEEPER ? "keeper" : "relay";
}

static const char *stored_mode(const struct state *state) {
    return state->key.live ? "live" : "dry-run";
}

bool state_needs_wallet(const struct state *state) {
    return state->key.live && *state->key.wallet;
}

bool state_refuse_held(const struct state *state, const char *holder, struct error *err) {
    return failure(err, ERROR_LOCKED, "another instance (%s) holds the lock of the %s %s in %s",
                   holder, stored_mode(state), service_name(state->key.service),
                   state->store->name);
}

bool state_refuse_wallet(struct state *state, const char *holder, struct error *err) {
    state->wallet_taken = true;
    return failure(err, ERROR_LOCKED,
                   "the keeper of another deployment (%s) uses wallet %s on this chain; they would "
                   "take each other's nonces, so give each deployment a wallet of its own",
                   holder, state->key.wallet);
}

bool state_refuse_lost(const struct state *state, struct error *err) {
    state->lead->until_ms = 0;
    return failure(err, ERROR_LOCKED, "this instance has lost the lead of the %s %s in %s",
                   stored_mode(state), service_name(state->key.service), state->store->name);
}

bool state_claim(struct state *state, struct error *err) {
    struct store *store = state->store;
    struct sql_rows rows;
    if (!store_check_usable(store, err) ||
        !store_query(store, &store->scratch, &rows,
                     "INSERT INTO state (state_id, deployment, chain_id, service, live, wallet, "
                     "holder, started_ms, token) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
                     "ON CONFLICT (state_id) DO UPDATE SET holder = $7, started_ms = $8, "
                     "token = $9, handover = 0, fingerprints = '' RETURNING unsettled",
                     SQL_VALUES(sql_integer(state->id), sql_deployment(store),
                                sql_integer(store->place.chain_id),
                                sql_text(service_name(state->key.service)),
                                sql_integer(state->key.live), sql_text(state->key.wallet),
                                sql_text(process_name(&store->scratch)),
                                sql_integer(clock_wall_ms()), sql_integer(state->lead->token)),
                     err))
        return false;
    state->takeover = rows.items[0][0].integer ? TAKEOVER_EXPIRED : TAKEOVER_FREE;
    return true;
}

bool state_lead(struct state *out, struct store *store, const struct state_key *key,
                struct error *err) {
    *out = (struct state){.store = store, .key = *key, .lead = calloc(1, sizeof(struct lead))};
    INVARIANT(out->lead);
    out->lead->token = number_at_random();
    store_enter(store);
    out->id = number_from_text(text_lower(
        &store->scratch, arena_printf(&store->scratch, "%s %s %s %s", store->place.deployment,
                                      service_name(key->service), stored_mode(out), key->wallet)));
    bool ok = store->driver->lead(out, err);
    store_leave(store);
    if (!ok) state_resign(out);
    return ok;
}

void state_resign(struct state *state) {
    if (!state->lead) return;
    state->store->driver->resign(state);
    free(state->lead);
    state->lead = NULL;
}

bool state_holds_lead(const struct state *state) {
    if (!state->lead) return false;
    /* Once seen to be over, it stays over, even if a late renewal is answered. */
    if (clock_steady_ms() >= state->lead->until_ms) state->lead->until_ms = 0;
    return state->lead->until_ms != 0;
}

bool state_still_leads(const struct state *state) {
    return state_holds_lead(state) && !state->lead->retiring;
}

void state_retire(struct state *state) {
    state->lead->retiring = true;
}

bool state_begin(struct state *state, enum durability durability, struct error *err) {
    INVARIANT(state->lead);
    return store_begin_as(state->store, state, durability, err);
}

bool state_check_writable(struct state *state, struct error *err) {
    if (!atomic_exchange(&state->store->has_rolled_back, false)) return true;
    /* There and back, as SQLite would skip a write that changes nothing. */
    const char *sql = "UPDATE state SET started_ms = started_ms + $2 WHERE state_id = $1";
    bool ok = state_begin(state, COMMIT_DURABLE, err);
    for (int step = 1; ok && step >= -1; step -= 2)
        ok = store_exec(state->store, sql, SQL_VALUES(sql_integer(state->id), sql_integer(step)),
                        err);
    return store_end(state->store, ok, err);
}

bool state_settle_takeover(struct state *state, struct error *err) {
    return store_exec(state->store, "UPDATE state SET unsettled = 0 WHERE state_id = $1",
                      SQL_VALUES(sql_integer(state->id)), err);
}

bool state_set_fingerprints(struct state *state, const char *fingerprints, struct error *err) {
    return store_exec(state->store, "UPDATE state SET fingerprints = $2 WHERE state_id = $1",
                      SQL_VALUES(sql_integer(state->id), sql_text(fingerprints)), err);
}

bool state_list(struct store *store, struct arena *arena, struct state_summary **out, size_t *count,
                struct error *err) {
    struct sql_rows rows;
    *count = 0;
    if (!store_query(store, arena, &rows,
                     "SELECT state_id, service, live, wallet, holder, started_ms, fingerprints "
                     "FROM state "
                     "WHERE deployment = $1 ORDER BY service, live DESC, wallet",
                     SQL_VALUES(sql_deployment(store)), err))
        return false;
    *out = ARENA_NEW(arena, struct state_summary, rows.count);
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        bool is_relay = strcmp(row[1].text, service_name(SERVICE_RELAY)) == 0;
        struct state_key key = {is_relay ? SERVICE_RELAY : SERVICE_KEEPER, row[2].integer,
                                row[3].text};
        (*out)[i] =
            (struct state_summary){.state = {.store = store, .id = row[0].integer, .key = key},
                                   .holder = row[4].text,
                                   .started_ms = row[5].integer,
                                   .fingerprints = row[6].text};
        if (!store->driver->observe(arena, &(*out)[i], err)) return false;
    }
    *count = rows.count;
    return true;
}
