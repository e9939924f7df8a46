#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/lineage.h"
#include "store/sqlite_file.h"

static bool path_failure(const char *path, struct error *err) {
    if (errno == EEXIST)
        return failure(err, ERROR_USAGE,
                       "%s exists, and a backup overwrites nothing; name a new file", path);
    return failure(err, errno == ENOENT ? ERROR_USAGE : ERROR_FAULT, "cannot write %s: %s", path,
                   strerror(errno));
}

static bool write_copy(struct store *store, const char *path, struct error *err) {
    if (access(path, F_OK) == 0) {
        errno = EEXIST;
        return path_failure(path, err);
    }
    char *draft = arena_printf(&store->scratch, "%s%s.XXXXXX", *path == '/' ? "" : "./", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) return path_failure(path, err);
    /* Whoever restores the copy, and however, its relay then waits to be told where to go on. */
    bool ok = (store_exec(store, "VACUUM INTO $1", SQL_VALUES(sql_text(draft)), err) ||
               failure_in(err, "cannot back up to %s", path)) &&
              sqlite_run_once(draft, LINEAGE_DISOWN_SQL, draft, err) &&
              ((fsync(file) == 0 && link(draft, path) == 0 &&
                folder_sync(dirname(arena_strdup(&store->scratch, path)))) ||
               path_failure(path, err));
    close(file);
    unlink(draft);
    return ok;
}

bool store_back_up(struct store *store, const char *path, struct error *err) {
    INVARIANT(!store->place.database_url);
    store_enter(store);
    bool ok = write_copy(store, path, err);
    store_leave(store);
    return ok;
}
