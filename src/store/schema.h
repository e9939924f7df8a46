/* Migrations: the embedded files of src/store/schema/, in order. A store's format is how many of
 * them it has had. */
#pragma once

#include "store/query.h"

/* Applies those that the store lacks. *present is false if it has none and `opening` creates none.
 */
MUST_USE bool schema_migrate(struct store *store, bool *present, enum store_opening opening,
                             struct error *err);
/* Fails if a newer version has migrated the store. */
MUST_USE bool schema_check(struct store *store, struct error *err);
