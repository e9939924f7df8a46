#include "store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "store/driver.h"
#include "store/postgres_server.h"
#include "store/schema.h"
#include "store/sqlite_file.h"

enum { LEASE_S_MAX = 3600 };

static const char *default_folder(struct arena *arena, const struct settings *settings) {
    const char *state_home = settings_environment(settings, "XDG_STATE_HOME");
    const char *home = settings_environment(settings, "HOME");
    if (state_home && *state_home == '/') return arena_printf(arena, "%s/keepwatch", state_home);
    return home ? arena_printf(arena, "%s/.local/state/keepwatch", home) : NULL;
}

bool store_place_read(struct arena *arena, struct store_place *out, struct settings *settings,
                      int64_t chain_id, const char *core, struct error *err) {
    const char *deployment =
        arena_printf(arena, "%" PRId64 "-%s", chain_id, text_lower(arena, core));
    *out = (struct store_place){.deployment = deployment, .chain_id = chain_id};
    if (!settings_text(settings, &out->folder, "STATE_DIR", err) ||
        !settings_text(settings, &out->database_url, "DATABASE_URL", err) ||
        !settings_integer(settings, &out->lease_s, "LEASE_S", 1, LEASE_S_MAX, err))
        return false;

    const char *home = settings_environment(settings, "HOME");
    if (!out->folder)
        out->folder = default_folder(arena, settings);
    else if (strncmp(out->folder, "~/", 2) == 0) /* No shell has expanded it in a .env file. */
        out->folder = home ? arena_printf(arena, "%s%s", home, out->folder + 1) : NULL;
    if (out->database_url) return postgres_check_url(out->database_url, err);
    return out->folder || failure(err, ERROR_USAGE, "HOME is not set: set STATE_DIR to a path");
}

const char *store_place_name(struct arena *arena, const struct store_place *place) {
    return place->database_url ? postgres_name(arena, place->database_url)
                               : sqlite_path(arena, place);
}

static const char *copy_optional(struct arena *arena, const char *text) {
    return text ? arena_strdup(arena, text) : NULL;
}

static struct store *store_create(const struct store_place *place) {
    struct store *store = malloc(sizeof *store);
    INVARIANT(store);
    *store = (struct store){.driver = place->database_url ? &postgres_driver : &sqlite_driver,
                            .place = *place};
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&store->mutex, &recursive);
    pthread_mutexattr_destroy(&recursive);
    store->place.folder = copy_optional(&store->arena, place->folder);
    store->place.database_url = copy_optional(&store->arena, place->database_url);
    store->place.deployment = arena_strdup(&store->arena, place->deployment);
    store->name = store_place_name(&store->arena, place);
    return store;
}

void store_close(struct store *store) {
    if (!store) return;
    if (store->connection) store->driver->close(store);
    arena_free(&store->scratch);
    arena_free(&store->arena);
    free(store);
}

static void keep_if(struct store **store, bool keep) {
    if (keep) return;
    store_close(*store);
    *store = NULL;
}

bool store_connect(struct store **out, const struct store_place *place, enum store_opening opening,
                   struct error *err) {
    struct store *store = *out = store_create(place);
    bool present = false;
    store_enter(store);
    bool ok = store->driver->open(store, opening, err) &&
              (!store->connection || schema_migrate(store, &present, opening, err));
    store_leave(store);
    keep_if(out, ok && present);
    return ok;
}

static bool check_deployment(struct store *store, bool *present, struct error *err) {
    struct sql_rows rows;
    if (!store_query(store, &store->scratch, &rows,
                     "SELECT presence, moved_to FROM deployment WHERE deployment = $1",
                     SQL_VALUES(sql_deployment(store)), err))
        return false;
    *present = rows.count > 0;
    const char *presence = *present ? rows.items[0][0].text : "";
    if (strcmp(presence, "moved") == 0)
        return failure(err, ERROR_USAGE,
                       "the state in %s has moved to %s; set DATABASE_URL to use it there",
                       store->name, rows.items[0][1].text);
    if (strcmp(presence, "arriving") == 0)
        return failure(err, ERROR_USAGE,
                       "the move to %s has not finished; run `keepwatch move` again", store->name);
    return true;
}

bool store_check_usable(struct store *store, struct error *err) {
    bool present;
    return schema_check(store, err) && check_deployment(store, &present, err);
}

bool store_begin(struct store *store, struct error *err) {
    const char *lock = store->driver->lock_deployment_sql;
    if (!store_begin_as(store, NULL, COMMIT_DURABLE, err)) return false;
    bool ok = (!lock || store_exec(store, lock, SQL_VALUES(sql_deployment(store)), err)) &&
              store_check_usable(store, err);
    return ok || store_end(store, false, err);
}

/* To start afresh in PostgreSQL would forget the open transactions and waiting posts in SQLite. */
static bool check_nothing_left_behind(struct store *store, struct error *err) {
    struct store_place local = store->place;
    if (!local.database_url || !local.folder) return true;
    local.database_url = NULL;
    struct store *old;
    if (!store_connect(&old, &local, STORE_EXISTING, err)) return false;
    struct sql_rows live = {0};
    bool ok = !old || store_query(old, &store->scratch, &live,
                                  "SELECT 1 FROM state, deployment "
                                  "WHERE live = 1 AND presence = 'here'",
                                  SQL_NO_VALUES, err);
    if (ok && live.count > 0)
        ok = failure(err, ERROR_USAGE,
                     "this deployment has live state in %s and none in %s; run `keepwatch move`, "
                     "or take that file away to start afresh",
                     old->name, store->name);
    store_close(old);
    return ok;
}

static bool add_deployment(struct store *store, struct error *err) {
    return check_nothing_left_behind(store, err) &&
           store_begin_as(store, NULL, COMMIT_RELAXED, err) &&
           store_end(store,
                     store_exec(store,
                                "INSERT INTO deployment (deployment) VALUES ($1) "
                                "ON CONFLICT DO NOTHING",
                                SQL_VALUES(sql_deployment(store)), err),
                     err);
}

bool store_open(struct store **out, const struct store_place *place, enum store_opening opening,
                struct error *err) {
    if (!store_connect(out, place, opening, err)) return false;
    if (!*out) return true;
    bool present = false;
    store_enter(*out);
    bool ok = check_deployment(*out, &present, err);
    if (ok && !present && opening == STORE_CREATE) present = ok = add_deployment(*out, err);
    store_leave(*out);
    keep_if(out, ok && present);
    return ok;
}
