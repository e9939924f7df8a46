/* The files in STATE_DIR: creating them, and explaining what is wrong with them. */
#pragma once

#include <sqlite3.h>

#include "store/driver.h"

bool sqlite_in_memory(const struct store_place *place);
const char *sqlite_path(struct arena *arena, const struct store_place *place);

/* *exists is false if there is no store and `opening` creates none. */
MUST_USE bool sqlite_prepare_file(struct store *store, bool *exists, enum store_opening opening,
                                  struct error *err);
/* With its parents, for this user alone. */
MUST_USE bool folder_create(struct arena *arena, const char *folder, struct error *err);
/* Puts the folder's entries on disk, or sets errno. */
MUST_USE bool folder_sync(const char *folder);
/* An empty file that only this user can read. */
MUST_USE bool file_create_private(const char *path, struct error *err);
/* Runs a script in a file that no store has open. Errors call the file `name`. */
MUST_USE bool sqlite_run_once(const char *draft, const char *sql, const char *name,
                              struct error *err);
/* Explain the last failure on `db`, or errno's, and what to do about it. Both return false. */
bool sqlite_failure(sqlite3 *db, const char *path, struct error *err);
bool sqlite_file_failure(const char *path, struct error *err);
