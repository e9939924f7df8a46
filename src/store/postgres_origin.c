/* What tells a PostgreSQL database from a dump of it, or from a replica that has been promoted. */
#include "store/postgres.h"

/* Hosted servers may refuse these functions; their timeline then stays unknown. */
static const char READ_LOG_SCRIPT[] =
    "DO $$ BEGIN PERFORM set_config('keepwatch.timeline', "
    "('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint::text, true), "
    "set_config('keepwatch.was_replica', (pg_last_wal_receive_lsn() IS NOT NULL)::text, true); "
    "EXCEPTION WHEN OTHERS THEN NULL; END $$";

/* A row's xmin names the transaction that wrote it. Replication, VACUUM and pg_upgrade keep it,
 * while loading a dump writes the row anew. */
static const char ORIGIN_SQL[] = "SELECT (SELECT xmin::text FROM origin WHERE state_id = $1), "
                                 "NULLIF(current_setting('keepwatch.timeline', true), '')::bigint, "
                                 "current_setting('synchronous_standby_names') <> '' "
                                 "AND current_setting('synchronous_commit') <> 'local', "
                                 "current_setting('keepwatch.was_replica', true) = 'true'";

bool postgres_find_origin(const struct state *state, struct origin *out, bool *was_replica,
                          struct error *err) {
    struct store *store = state->store;
    struct sql_rows rows;
    if (!store_exec(store, READ_LOG_SCRIPT, SQL_NO_VALUES, err) ||
        !store_query(store, &store->scratch, &rows, ORIGIN_SQL, SQL_VALUES(sql_integer(state->id)),
                     err))
        return false;
    const struct sql_value *row = rows.items[0];
    *out = (struct origin){row[0].text, row[1].integer, row[2].integer};
    *was_replica = row[3].integer;
    return true;
}
