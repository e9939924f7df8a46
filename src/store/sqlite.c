/* The SQLite driver: statements, transactions, and the locks by which a process leads. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/lineage.h"
#include "store/mark_file.h"

enum {
    BUSY_WAIT_MS_MAX = 10000,
    BUSY_NAP_US = 200,
    BUSY_LONG_NAP_US = 2000,
    BUSY_SHORT_NAPS = 500,
    CHECKPOINT_PAGES = 500,
    CHECKPOINT_PAGES_MAX = 1000,
    HOLDER_BYTES_MAX = 256,
    OPEN_FLAGS = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
};

/* A restored backup may not be in WAL mode yet. */
static const char SETUP_SQL[] = "PRAGMA journal_mode = WAL;"
                                "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
                                "PRAGMA secure_delete = OFF; PRAGMA cell_size_check = ON;"
                                "PRAGMA journal_size_limit = 33554432";

struct sqlite_connection {
    sqlite3 *db;
    enum durability durability;
    bool has_unsynced; /* The last commit was relaxed. */
    int64_t busy_since_ms;
};

static bool fail(struct store *store, struct error *err) {
    return sqlite_failure(store->sqlite->db, store->name, err);
}

static bool run_script(struct store *store, const char *sql, struct error *err) {
    return sqlite3_exec(store->sqlite->db, sql, NULL, NULL, NULL) == SQLITE_OK || fail(store, err);
}

/* SQLite's own handler naps for up to 100 ms, which would lose a keeper its race. */
static int wait_for_writer(void *context, int naps) {
    struct sqlite_connection *connection = context;
    if (naps == 0) connection->busy_since_ms = clock_steady_ms();
    usleep(naps < BUSY_SHORT_NAPS ? BUSY_NAP_US : BUSY_LONG_NAP_US);
    return clock_steady_ms() - connection->busy_since_ms < BUSY_WAIT_MS_MAX;
}

/* Before 3.51.3, a checkpoint that starts while another connection's commit resets the log can
 * lose pages (SQLite's "WAL-reset bug"). So a second connection holds the write lock meanwhile, and
 * if a writer has it, a later commit tries again. SQLite's own FULL checkpoint would not do: it
 * goes on without the lock if it cannot get it, and waits for readers while it has it. */
static void checkpoint_alone(sqlite3 *db, const char *name) {
    sqlite3 *guard;
    if (sqlite3_open_v2(sqlite3_db_filename(db, name), &guard, OPEN_FLAGS, NULL) == SQLITE_OK &&
        sqlite3_exec(guard, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK)
        sqlite3_wal_checkpoint(db, name);
    sqlite3_close(guard);
}

/* A send may be waiting for a durable commit, so relaxed ones do the checkpoints if they can. */
static int checkpoint_if_due(void *context, sqlite3 *db, const char *name, int pages) {
    const struct sqlite_connection *connection = context;
    bool relaxed = connection->durability == COMMIT_RELAXED;
    if (pages >= (relaxed ? CHECKPOINT_PAGES : CHECKPOINT_PAGES_MAX)) checkpoint_alone(db, name);
    return SQLITE_OK;
}

/* Else each allocation of SQLite's takes a mutex. */
static void configure_library(void) {
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static bool open_store(struct store *store, enum store_opening opening, struct error *err) {
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure_library);
    bool exists = true;
    if (!sqlite_in_memory(&store->place) && !sqlite_prepare_file(store, &exists, opening, err))
        return false;
    if (!exists) return true;
    struct sqlite_connection *connection = ARENA_NEW(&store->arena, struct sqlite_connection, 1);
    store->sqlite = connection;
    if (sqlite3_open_v2(store->name, &connection->db, OPEN_FLAGS, NULL) != SQLITE_OK)
        return fail(store, err);
    sqlite3_busy_handler(connection->db, wait_for_writer, connection);
    sqlite3_wal_hook(connection->db, checkpoint_if_due, connection);
    return run_script(store, SETUP_SQL, err);
}

static void close_store(struct store *store) {
    for (size_t i = 0; i < store->statement_count; i++)
        sqlite3_finalize(store->statements[i]->prepared);
    sqlite3_close(store->sqlite->db);
}

/* SQLite takes $2 for a name; ?2 is the second value. The next value needs no number, which spares
 * a search that is quadratic in a long INSERT. */
static bool prepare(struct store *store, struct statement *statement, struct error *err) {
    char *sql = arena_strdup(&store->scratch, statement->sql);
    long highest = 0;
    for (char *mark = sql, *end; (mark = strchr(mark, '$')); mark++) {
        if (!isdigit(mark[1])) continue;
        long number = strtol(mark + 1, &end, 10);
        if (number == highest + 1) memset(mark, ' ', (size_t)(end - mark));
        if (number > highest) highest = number;
        *mark = '?';
    }
    sqlite3_stmt *prepared;
    int result =
        sqlite3_prepare_v3(store->sqlite->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL);
    statement->prepared = prepared;
    return result == SQLITE_OK || fail(store, err);
}

static int bind_value(sqlite3_stmt *prepared, int number, const struct sql_value *value) {
    switch (value->type) {
    case SQL_INTEGER: return sqlite3_bind_int64(prepared, number, value->integer);
    case SQL_TEXT:
        return sqlite3_bind_text(prepared, number, value->text, (int)strlen(value->text),
                                 SQLITE_STATIC);
    case SQL_NULL: break;
    }
    return sqlite3_bind_null(prepared, number);
}

static const struct sql_value *read_row(struct arena *arena, sqlite3_stmt *prepared) {
    int count = sqlite3_column_count(prepared);
    struct sql_value *row = arena_alloc(arena, (size_t)count * sizeof *row);
    for (int i = 0; i < count; i++) {
        if (sqlite3_column_type(prepared, i) == SQLITE_INTEGER) {
            row[i] = sql_integer(sqlite3_column_int64(prepared, i));
            continue;
        }
        const char *text = (const char *)sqlite3_column_text(prepared, i);
        row[i] = sql_text(arena_strdup_optional(arena, text));
    }
    return row;
}

static bool run(struct store *store, struct arena *arena, struct sql_rows *out,
                struct statement *statement, struct sql_values values, bool is_last,
                struct error *err) {
    (void)is_last;
    if (!statement->prepared && !prepare(store, statement, err)) return false;
    sqlite3_stmt *prepared = statement->prepared;
    INVARIANT((size_t)sqlite3_bind_parameter_count(prepared) == values.count);
    for (size_t i = 0; i < values.count; i++)
        if (bind_value(prepared, (int)i + 1, &values.items[i]) != SQLITE_OK)
            return fail(store, err);
    int result;
    while ((result = sqlite3_step(prepared)) == SQLITE_ROW)
        if (out) *ARENA_PUSH(arena, out->items, out->count) = read_row(arena, prepared);
    bool ok = result == SQLITE_DONE || fail(store, err);
    sqlite3_reset(prepared);
    return ok;
}

/* The kernel lock keeps other leaders out, unless somebody removes its file. */
static bool check_lead(const struct state *leader, struct error *err) {
    struct sql_rows rows;
    if (!store_query(leader->store, &leader->store->scratch, &rows,
                     "SELECT 1 FROM state WHERE state_id = $1 AND token = $2",
                     SQL_VALUES(sql_integer(leader->id), sql_integer(leader->lead->token)), err))
        return false;
    return rows.count > 0 || state_refuse_lost(leader, err);
}

static bool begin(struct store *store, const struct state *leader, enum durability durability,
                  struct error *err) {
    if (durability != store->sqlite->durability) {
        const char *sql = durability == COMMIT_DURABLE ? "PRAGMA synchronous = FULL"
                                                       : "PRAGMA synchronous = NORMAL";
        if (!run_script(store, sql, err)) return false;
        store->sqlite->durability = durability;
    }
    return store_exec(store, "BEGIN IMMEDIATE", SQL_NO_VALUES, err) &&
           (!leader || check_lead(leader, err));
}

/* Since the last call. */
static int pages_written(sqlite3 *db) {
    int pages = 0, most = 0;
    sqlite3_db_status(db, SQLITE_DBSTATUS_CACHE_WRITE, &pages, &most, true);
    return pages;
}

static bool sync_log(struct store *store, struct error *err) {
    sqlite3_file *log = NULL;
    sqlite3_file_control(store->sqlite->db, NULL, SQLITE_FCNTL_JOURNAL_POINTER, &log);
    return !log || !log->pMethods || log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) == SQLITE_OK ||
           sqlite_file_failure(store->name, err);
}

static bool commit(struct store *store, struct error *err) {
    struct sqlite_connection *connection = store->sqlite;
    pages_written(connection->db);
    if (!store_exec(store, "COMMIT", SQL_NO_VALUES, err)) return false;
    connection->has_unsynced = connection->durability == COMMIT_RELAXED;
    /* SQLite syncs nothing for a commit that changes nothing, but earlier ones are promised too. */
    return connection->has_unsynced || pages_written(connection->db) > 0 || sync_log(store, err);
}

static bool flush(struct store *store, struct error *err) {
    bool has_unsynced = store->sqlite->has_unsynced;
    store->sqlite->has_unsynced = false;
    return !has_unsynced || sync_log(store, err);
}

static void roll_back(struct store *store) {
    sqlite3_exec(store->sqlite->db, "ROLLBACK", NULL, NULL, NULL);
}

static bool find_origin(const struct state *state, struct origin *out, struct error *err) {
    (void)err;
    struct store *store = state->store;
    *out = (struct origin){.stamp = mark_file_find(&store->scratch, &store->place).birth};
    return true;
}

/* Kernel locks on .lock files, which name their holder. They are open file description locks, which
 * can be tested without being taken. */
struct locks {
    int state_file;
    int wallet_file;
};

static const char *state_lock_path(struct arena *arena, const struct state *state) {
    const struct store_place *place = &state->store->place;
    const struct state_key *key = &state->key;
    return arena_printf(arena, "%s/%s.%s-%s%s%s.lock", place->folder, place->deployment,
                        service_name(key->service), key->live ? "live" : "dry-run",
                        *key->wallet ? "-" : "", text_lower(arena, key->wallet));
}

static const char *wallet_lock_path(struct arena *arena, const struct state *state) {
    const struct store_place *place = &state->store->place;
    return arena_printf(arena, "%s/wallet-%" PRId64 "-%s.lock", place->folder, place->chain_id,
                        text_lower(arena, state->key.wallet));
}

/* Success with a *holder means that another process has the lock. */
static bool take_lock(struct store *store, int *file, const char **holder, const char *path,
                      struct error *err) {
    struct arena *arena = &store->scratch;
    *file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*file < 0) return sqlite_file_failure(path, err);
    if (fcntl(*file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        /* Padded, so that one write replaces the last holder's name. */
        const char *line = arena_printf(
            arena, "%-*s\n", HOLDER_BYTES_MAX - 1,
            arena_printf(arena, "%s, deployment %s", process_name(arena), store->place.deployment));
        return write(*file, line, strlen(line)) > 0 || sqlite_file_failure(path, err);
    }
    if (errno != EAGAIN && errno != EACCES) return sqlite_file_failure(path, err);
    char line[HOLDER_BYTES_MAX];
    ssize_t size = read(*file, line, sizeof line);
    *holder = size > 0 ? text_trim(arena, line, (size_t)size) : "just starting";
    return true;
}

static bool take_locks(struct state *state, struct locks *locks, struct error *err) {
    struct store *store = state->store;
    struct arena *arena = &store->scratch;
    const char *holder = NULL;
    if (!take_lock(store, &locks->state_file, &holder, state_lock_path(arena, state), err))
        return false;
    if (holder)
        return state_refuse_held(state, arena_copy(arena, holder, strcspn(holder, ",")), err);
    if (!state_needs_wallet(state)) return true;
    if (!take_lock(store, &locks->wallet_file, &holder, wallet_lock_path(arena, state), err))
        return false;
    return !holder || state_refuse_wallet(state, holder, err);
}

static bool lead(struct state *state, struct error *err) {
    struct store *store = state->store;
    struct locks *locks = state->lead->hold = malloc(sizeof *locks);
    INVARIANT(locks);
    *locks = (struct locks){-1, -1};
    state->lead->until_ms = INT64_MAX;
    return (sqlite_in_memory(&store->place) || take_locks(state, locks, err)) &&
           store_begin_as(store, NULL, COMMIT_RELAXED, err) &&
           store_end(store, state_claim(state, err), err);
}

static void resign(struct state *state) {
    struct locks *locks = state->lead->hold;
    if (locks->wallet_file >= 0) close(locks->wallet_file);
    if (locks->state_file >= 0) close(locks->state_file);
    free(locks);
}

static bool observe(struct arena *arena, struct state_summary *summary, struct error *err) {
    const char *path = state_lock_path(arena, &summary->state);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return errno == ENOENT || sqlite_file_failure(path, err);
    struct flock lock = {.l_type = F_WRLCK};
    bool ok = fcntl(file, F_OFD_GETLK, &lock) == 0 || sqlite_file_failure(path, err);
    close(file);
    summary->running = lock.l_type != F_UNLCK;
    return ok;
}

const struct driver sqlite_driver = {
    .open = open_store,
    .close = close_store,
    .run = run,
    .run_script = run_script,
    .begin = begin,
    .commit = commit,
    .roll_back = roll_back,
    .flush = flush,
    .lead = lead,
    .resign = resign,
    .observe = observe,
    .find_origin = find_origin,
    /* Spares the journal that would undo half a statement: the transaction is undone anyway. */
    .insert_verb = "INSERT OR FAIL",
    .without_rowid = "WITHOUT ROWID",
    .find_schema_sql = "SELECT 1 FROM sqlite_schema WHERE name = 'schema_version'",
};
