#include "store/schema.h"

#include <inttypes.h>
#include <string.h>

#include "base/embedded.h"
#include "base/text.h"
#include "store/driver.h"

static const char FOLDER[] = "src/store/schema/";
static const char WITHOUT_ROWID[] = "{without_rowid}";
static const char FIRST_SCRIPT[] = "CREATE TABLE schema_version (version BIGINT NOT NULL);"
                                   "INSERT INTO schema_version VALUES (0)";

struct migrations {
    const struct embedded_file *files;
    int64_t count;
};

static struct migrations find_migrations(void) {
    struct migrations found = {0};
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (text_starts_with(file->path, FOLDER) && found.count++ == 0) found.files = file;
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

bool schema_check(struct store *store, struct error *err) {
    int64_t version;
    return read_version(store, &version, err);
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

bool schema_migrate(struct store *store, bool *present, enum store_opening opening,
                    struct error *err) {
    struct migrations migrations = find_migrations();
    int64_t version;
    if (!read_version(store, &version, err)) return false;
    *present = version > 0 || opening == STORE_CREATE;
    if (!*present || version == migrations.count) return true;
    return store_begin_as(store, NULL, COMMIT_RELAXED, err) &&
           store_end(store, apply_missing(store, migrations, err), err);
}
