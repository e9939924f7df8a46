#include "store/records.h"

#include <inttypes.h>

#include "store/driver.h"

bool acceptance_add(struct store *store, const struct acceptance *acceptance, struct error *err) {
    return store_exec(store,
                      "INSERT INTO acceptance (deployment, id, revision, digest, modules, at_ms) "
                      "SELECT $1, COALESCE(MAX(id), 0) + 1, $2, $3, $4, $5 "
                      "FROM acceptance WHERE deployment = $1",
                      SQL_VALUES(sql_deployment(store), sql_text(acceptance->revision),
                                 sql_text(acceptance->digest), sql_text(acceptance->modules),
                                 sql_integer(acceptance->at_ms)),
                      err);
}

bool acceptance_latest(struct store *store, struct arena *arena, struct acceptance **out,
                       const char *digest, struct error *err) {
    struct sql_rows rows;
    *out = NULL;
    if (!store_query(store, arena, &rows,
                     "SELECT revision, digest, modules, at_ms FROM acceptance "
                     "WHERE deployment = $1 AND digest = COALESCE($2, digest) "
                     "ORDER BY id DESC LIMIT 1",
                     SQL_VALUES(sql_deployment(store), sql_text(digest)), err))
        return false;
    if (rows.count == 0) return true;
    const struct sql_value *row = rows.items[0];
    *out = ARENA_NEW(arena, struct acceptance, 1);
    **out = (struct acceptance){row[0].text, row[1].text, row[2].text, row[3].integer};
    return true;
}

bool halt_add(struct state *state, struct halt *halt, struct error *err) {
    struct store *store = state->store;
    struct sql_rows rows;
    if (!store_query(store, &store->scratch, &rows,
                     "UPDATE deployment SET halt_count = halt_count + 1 WHERE deployment = $1 "
                     "RETURNING halt_count",
                     SQL_VALUES(sql_deployment(store)), err))
        return false;
    if (rows.count == 0)
        return failure(err, ERROR_FAULT, "the deployment has been removed from %s", store->name);
    halt->id = rows.items[0][0].integer;
    halt->state_id = state->id;
    return store_exec(
        store, "INSERT INTO halt (state_id, id, kind, detail, at_ms) VALUES ($1, $2, $3, $4, $5)",
        SQL_VALUES(sql_integer(state->id), sql_integer(halt->id), sql_text(halt->kind),
                   sql_text(halt->detail), sql_integer(halt->at_ms)),
        err);
}

bool halt_current(const struct state *state, struct arena *arena, struct halt **out,
                  struct error *err) {
    struct sql_rows rows;
    *out = NULL;
    if (!store_query(state->store, arena, &rows,
                     "SELECT id, kind, detail, at_ms FROM halt WHERE state_id = $1 "
                     "ORDER BY id DESC LIMIT 1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    if (rows.count == 0) return true;
    const struct sql_value *row = rows.items[0];
    *out = ARENA_NEW(arena, struct halt, 1);
    **out = (struct halt){row[0].integer, state->id, row[1].text, row[2].text, row[3].integer};
    return true;
}

bool halt_clear(const struct state *state, int64_t id, struct error *err) {
    struct halt *halt;
    if (!halt_current(state, &state->store->scratch, &halt, err)) return false;
    if (!halt || halt->id != id)
        return failure(err, ERROR_OPERATOR,
                       "halt %" PRId64 " is not the %s's current halt; see `keepwatch status`", id,
                       service_name(state->key.service));
    return store_exec(state->store, "DELETE FROM halt WHERE state_id = $1 AND id = $2",
                      SQL_VALUES(sql_integer(state->id), sql_integer(id)), err);
}

static bool drop_old_routine_entries(struct store *store, const char *kind, struct error *err) {
    return store_exec(
        store,
        "DELETE FROM history WHERE deployment = $1 AND routine = 1 AND kind = $3 AND id <= "
        "(SELECT id FROM history WHERE deployment = $1 AND routine = 1 AND kind = $3 "
        "ORDER BY id DESC LIMIT 1 OFFSET $2)",
        SQL_VALUES(sql_deployment(store), sql_integer(HISTORY_ROUTINE_ROWS_MAX), sql_text(kind)),
        err);
}

#define LAST_OF_STATE                                                                              \
    "FROM history WHERE deployment = $1 AND state_id = $2 ORDER BY id DESC LIMIT 1"

bool history_add(struct store *store, const struct history_entry *entry, struct error *err) {
    return store_exec(store,
                      "UPDATE deployment SET history_count = history_count + 1 "
                      "WHERE deployment = $1",
                      SQL_VALUES(sql_deployment(store)), err) &&
           store_exec(store,
                      "INSERT INTO history (deployment, id, state_id, at_ms, kind, detail, "
                      "version, digest, revision, routine) VALUES ($1, (SELECT history_count FROM "
                      "deployment WHERE deployment = $1), $2, $3, $4, $5, $6, "
                      "COALESCE($7, (SELECT digest " LAST_OF_STATE ")), "
                      "COALESCE($8, (SELECT revision " LAST_OF_STATE ")), $9)",
                      SQL_VALUES(sql_deployment(store), sql_integer(entry->state_id),
                                 sql_integer(entry->at_ms), sql_text(entry->kind),
                                 sql_text(entry->detail), sql_text(KEEPWATCH_VERSION),
                                 sql_text(entry->digest), sql_text(entry->revision),
                                 sql_integer(entry->routine)),
                      err) &&
           (!entry->routine || drop_old_routine_entries(store, entry->kind, err));
}

bool history_latest(const struct state *state, struct arena *arena, struct history_entry **out,
                    const char *kind, struct error *err) {
    struct sql_rows rows;
    if (!store_query(
            state->store, arena, &rows,
            "SELECT at_ms, detail FROM history WHERE deployment = $1 AND state_id = $2 "
            "AND kind = $3 ORDER BY id DESC LIMIT 1",
            SQL_VALUES(sql_deployment(state->store), sql_integer(state->id), sql_text(kind)), err))
        return false;
    *out = rows.count ? ARENA_NEW(arena, struct history_entry, 1) : NULL;
    if (*out)
        **out = (struct history_entry){state->id, rows.items[0][0].integer, kind,
                                       .detail = rows.items[0][1].text};
    return true;
}

/* clang-format off */
const struct listing HISTORY_LISTING = {
    "time kind service mode wallet detail version digest revision",
    "SELECT t.id, t.at_ms, t.kind, s.service, " LISTING_MODE ", s.wallet, t.detail, "
    "t.version, t.digest, t.revision FROM history t" LISTING_WITH_STATE
    LISTING_PAGE("history", "deployment", "id"),
};
/* clang-format on */
