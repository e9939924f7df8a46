/* One deployment's store, in SQLite or PostgreSQL: finding it, opening and migrating it, and
 * checking that it is still the one to use. query.h runs statements in it. */
#pragma once

#include "base/settings.h"
#include "store/query.h"

/* From STATE_DIR, DATABASE_URL and LEASE_S. */
MUST_USE bool store_place_read(struct arena *arena, struct store_place *out,
                               struct settings *settings, int64_t chain_id, const char *core,
                               struct error *err);
/* Opens and migrates. With STORE_EXISTING nothing is created, and *out is NULL if the deployment
 * has no store. After PostgreSQL goes away, calls fail with a fault until it can be reached again.
 */
MUST_USE bool store_open(struct store **out, const struct store_place *place,
                         enum store_opening opening, struct error *err);
/* An empty store for the same deployment, which lasts until it is closed. */
MUST_USE bool store_open_in_memory(struct store **out, const struct store_place *place,
                                   struct error *err);
void store_close(struct store *store);
/* The file's path, or the database's name and host without credentials. */
const char *store_place_name(struct arena *arena, const struct store_place *place);

/* The core contracts, in lower case, of all deployments on the place's chain that have a store. */
MUST_USE bool store_list_cores(struct arena *arena, struct text_list *out,
                               const struct store_place *place, struct error *err);

/* An operator's write transaction, beside a running service. Services use state_begin. */
MUST_USE bool store_begin(struct store *store, struct error *err);

/* For src/store alone. The first is store_open, but neither checks nor adds the deployment's row.
 */
MUST_USE bool store_connect(struct store **out, const struct store_place *place,
                            enum store_opening opening, struct error *err);
/* Fails if a newer version has migrated the store, or the deployment has moved. */
MUST_USE bool store_check_usable(struct store *store, struct error *err);
