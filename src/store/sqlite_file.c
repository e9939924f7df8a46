#include "store/sqlite_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* SQLite would take a shorter file for a new store. */
enum { PAGE_BYTES_MIN = 512 };

/* Large pages make a backfill half as fast again, and a small commit no slower. */
static const char CREATE_SQL[] =
    "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA journal_mode = WAL";

static const char FULL_ADVICE[] = "the disk is full; free some space";
static const char READ_ONLY_ADVICE[] =
    "it is read-only; let this user write to it and to its folder, or change STATE_DIR";
static const char DAMAGED_ADVICE[] =
    "the store is damaged; stop the services, set the file aside and restore a backup";

bool sqlite_in_memory(const struct store_place *place) {
    return strcmp(place->folder, ":memory:") == 0;
}

const char *sqlite_path(struct arena *arena, const struct store_place *place) {
    if (sqlite_in_memory(place)) return ":memory:";
    return arena_printf(arena, "%s/%s.sqlite", place->folder, place->deployment);
}

static const char *system_advice(int number) {
    if (number == ENOSPC || number == EDQUOT || number == EFBIG) return FULL_ADVICE;
    if (number == EACCES || number == EPERM || number == EROFS) return READ_ONLY_ADVICE;
    return "check the path and its disk";
}

static bool explain(const char *path, const char *cause, const char *advice, struct error *err) {
    return failure(err, ERROR_FAULT, "cannot use %s (%s): %s", path, cause, advice);
}

bool sqlite_file_failure(const char *path, struct error *err) {
    return explain(path, strerror(errno), system_advice(errno), err);
}

bool sqlite_failure(sqlite3 *db, const char *path, struct error *err) {
    const char *cause = sqlite3_errmsg(db);
    int system_error = sqlite3_system_errno(db) ? sqlite3_system_errno(db) : errno;
    switch (sqlite3_errcode(db)) {
    case SQLITE_FULL: return explain(path, cause, FULL_ADVICE, err);
    case SQLITE_READONLY: return explain(path, cause, READ_ONLY_ADVICE, err);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return explain(path, cause, DAMAGED_ADVICE, err);
    case SQLITE_BUSY:
        return explain(path, cause, "another process keeps it locked; end or resume that one", err);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: return explain(path, cause, system_advice(system_error), err);
    default: return failure(err, ERROR_FAULT, "%s: %s", path, cause);
    }
}

bool folder_create(struct arena *arena, const char *folder, struct error *err) {
    char *path = arena_printf(arena, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST) return sqlite_file_failure(path, err);
        *slash = '/';
    }
    return true;
}

bool folder_sync(const char *folder) {
    int file = open(folder, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    bool ok = fsync(file) == 0;
    int cause = errno;
    close(file);
    errno = cause;
    return ok;
}

bool file_create_private(const char *path, struct error *err) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return (file >= 0 && close(file) == 0) || sqlite_file_failure(path, err);
}

bool sqlite_run_once(const char *draft, const char *sql, const char *name, struct error *err) {
    sqlite3 *db;
    bool ok = (sqlite3_open(draft, &db) == SQLITE_OK &&
               sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK) ||
              sqlite_failure(db, name, err);
    sqlite3_close(db);
    return ok;
}

/* The file appears whole and in WAL mode, after one fsync. SQLite gives its -wal and -shm the same
 * mode. */
static bool create_file(struct arena *arena, const char *path, struct error *err) {
    const char *draft = arena_printf(arena, "%s.new", path);
    unlink(draft);
    /* The log of a store that has been removed must not be played into the new one. */
    unlink(arena_printf(arena, "%s-wal", path));
    unlink(arena_printf(arena, "%s-shm", path));
    return file_create_private(draft, err) && sqlite_run_once(draft, CREATE_SQL, path, err) &&
           (rename(draft, path) == 0 || sqlite_file_failure(path, err));
}

bool sqlite_prepare_file(struct store *store, bool *exists, enum store_opening opening,
                         struct error *err) {
    struct stat file;
    *exists = stat(store->name, &file) == 0;
    if (*exists)
        return file.st_size >= PAGE_BYTES_MIN ||
               explain(store->name, "the file is cut short", DAMAGED_ADVICE, err);
    if (errno != ENOENT) return sqlite_file_failure(store->name, err);
    if (opening == STORE_EXISTING) return true;

    if (!folder_create(&store->scratch, store->place.folder, err)) return false;
    int folder = open(store->place.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return sqlite_file_failure(store->place.folder, err);
    /* Of two processes that start at once, one creates it. */
    *exists = (flock(folder, LOCK_EX) == 0 || sqlite_file_failure(store->place.folder, err)) &&
              (access(store->name, F_OK) == 0 || create_file(&store->scratch, store->name, err));
    close(folder);
    return *exists;
}
