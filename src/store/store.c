#include "store/store.h"

#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/embedded.h"
#include "store/driver.h"
#include "store/postgres_server.h"
#include "store/sqlite_file.h"

enum { LEASE_S_MAX = 3600 };

static const char MIGRATIONS_FOLDER[] = "src/store/schema/";
static const char WITHOUT_ROWID[] = "{without_rowid}";
static const char FIRST_SCRIPT[] = "CREATE TABLE schema_version (version BIGINT NOT NULL);"
                                   "INSERT INTO schema_version VALUES (0)";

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
    store->place.folder = arena_strdup_optional(&store->arena, place->folder);
    store->place.database_url = arena_strdup_optional(&store->arena, place->database_url);
    store->place.deployment = arena_strdup(&store->arena, place->deployment);
    store->name = store_place_name(&store->arena, place);
    return store;
}

bool store_open_in_memory(struct store **out, const struct store_place *place, struct error *err) {
    struct store_place memory = *place;
    memory.folder = ":memory:";
    memory.database_url = NULL;
    return store_open(out, &memory, STORE_CREATE, err);
}

void store_close(struct store *store) {
    if (!store) return;
    if (store->connection) store->driver->close(store);
    arena_free(&store->scratch);
    arena_free(&store->arena);
    free(store);
}

/* The embedded files of src/store/schema/, in order. A store's format is how many it has had. */
struct migrations {
    const struct embedded_file *files;
    int64_t count;
};

static struct migrations find_migrations(void) {
    struct migrations found = {0};
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (text_starts_with(file->path, MIGRATIONS_FOLDER) && found.count++ == 0)
            found.files = file;
    return found;
}

static bool read_version(struct store *store, int64_t *out, struct error *err) {
    struct sql_rows rows;
    *out = 0;
    if (!store_query(store, &store->scratch, &rows, store->driver->find_schema_sql, SQL_NO_VALUES,
                     err))
        return false;
    if (rows.count == 0) return true;
    if (!store_query(store, &store->scratch, &rows, "SELECT MAX(version) FROM schema_version",
                     SQL_NO_VALUES, err))
        return false;
    *out = rows.items[0][0].integer;
    int64_t known = find_migrations().count;
    if (*out >= 0 && *out <= known) return true;
    return failure(err, ERROR_USAGE,
                   "%s was written by a newer keepwatch (format %" PRId64 "; this one knows up to "
                   "%" PRId64 "); upgrade keepwatch",
                   store->name, *out, known);
}

static const char *in_dialect(struct store *store, const char *text) {
    struct buffer sql = {.arena = &store->scratch};
    for (const char *mark; (mark = strstr(text, WITHOUT_ROWID));) {
        buffer_append(&sql, text, (size_t)(mark - text));
        buffer_puts(&sql, store->driver->without_rowid);
        text = mark + strlen(WITHOUT_ROWID);
    }
    buffer_puts(&sql, text);
    return buffer_text(&sql);
}

static bool apply_missing(struct store *store, struct migrations migrations, struct error *err) {
    const struct driver *driver = store->driver;
    const char *lock = driver->lock_schema_script;
    int64_t version; /* Read again under the lock: another process may have got here first. */
    if ((lock && !driver->run_script(store, lock, err)) || !read_version(store, &version, err) ||
        (version == 0 && !driver->run_script(store, FIRST_SCRIPT, err)))
        return false;
    for (; version < migrations.count; version++)
        if (!driver->run_script(store, in_dialect(store, migrations.files[version].text), err))
            return failure_in(err, "cannot bring the store to format %" PRId64, version + 1);
    return store_exec(store, "UPDATE schema_version SET version = $1",
                      SQL_VALUES(sql_integer(version)), err);
}

/* *present is false if the store has had no migration, and `opening` creates nothing. */
static bool migrate(struct store *store, bool *present, enum store_opening opening,
                    struct error *err) {
    struct migrations migrations = find_migrations();
    int64_t version;
    if (!read_version(store, &version, err)) return false;
    *present = version > 0 || opening == STORE_CREATE;
    if (!*present || version == migrations.count) return true;
    return store_begin_as(store, NULL, COMMIT_RELAXED, err) &&
           store_end(store, apply_missing(store, migrations, err), err);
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
              (!store->connection || migrate(store, &present, opening, err));
    store_leave(store);
    keep_if(out, ok && present);
    return ok;
}

static void list_files(struct arena *arena, struct text_list *out, struct store_place place) {
    glob_t found;
    place.deployment = "*";
    if (glob(sqlite_path(arena, &place), 0, NULL, &found) != 0) return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = strrchr(found.gl_pathv[i], '/') + 1;
        text_list_add(arena, out, arena_copy(arena, name, strcspn(name, ".")));
    }
    globfree(&found);
}

static bool list_rows(struct arena *arena, struct text_list *out, const struct store_place *place,
                      struct error *err) {
    struct store *store;
    struct sql_rows rows = {0};
    bool ok = store_connect(&store, place, STORE_EXISTING, err) &&
              (!store || store_query(store, arena, &rows, "SELECT deployment FROM deployment",
                                     SQL_NO_VALUES, err));
    for (size_t i = 0; ok && i < rows.count; i++) text_list_add(arena, out, rows.items[i][0].text);
    store_close(store);
    return ok;
}

bool store_list_cores(struct arena *arena, struct text_list *out, const struct store_place *place,
                      struct error *err) {
    struct text_list names = *out = (struct text_list){0};
    if (!place->database_url)
        list_files(arena, &names, *place);
    else if (!list_rows(arena, &names, place, err))
        return false;
    const char *chain = arena_printf(arena, "%" PRId64 "-", place->chain_id);
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], chain))
            text_list_add(arena, out, names.items[i] + strlen(chain));
    return true;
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
    int64_t version;
    return read_version(store, &version, err) && check_deployment(store, &present, err);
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
    const char *sql = "INSERT INTO deployment (deployment) VALUES ($1) ON CONFLICT DO NOTHING";
    return check_nothing_left_behind(store, err) &&
           store_begin_as(store, NULL, COMMIT_RELAXED, err) &&
           store_end(store, store_exec(store, sql, SQL_VALUES(sql_deployment(store)), err), err);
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
