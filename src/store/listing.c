#include "store/listing.h"

bool listing_read(const struct listing *listing, struct store *store, struct arena *arena,
                  struct sql_rows *out, int64_t state_id, int64_t last_key, struct error *err) {
    struct sql_value owner = state_id ? sql_integer(state_id) : sql_deployment(store);
    return store_query(store, arena, out, listing->sql, SQL_VALUES(owner, sql_integer(last_key)),
                       err);
}
