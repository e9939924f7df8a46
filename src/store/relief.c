#include "store/relief.h"

#include "store/postgres.h"

enum { ASKED = -1 };

bool relief_read(const struct state *state, enum relief_stage *out, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok =
        store_query(state->store, &arena, &rows, "SELECT relief FROM state WHERE state_id = $1",
                    SQL_VALUES(sql_integer(state->id)), err);
    int64_t relief = rows.count ? rows.items[0][0].integer : 0;
    *out = relief == ASKED ? RELIEF_WANTED : relief ? RELIEF_OFFERED : RELIEF_NONE;
    arena_free(&arena);
    return ok;
}

bool relief_ask(struct state *state, bool wanted, struct error *err) {
    bool ok = state_begin(state, COMMIT_RELAXED, err) &&
              store_exec(state->store, "UPDATE state SET relief = $2 WHERE state_id = $1",
                         SQL_VALUES(sql_integer(state->id), sql_integer(wanted ? ASKED : 0)), err);
    return store_end(state->store, ok, err);
}

bool relief_offer(const struct state *state, struct error *err) {
    return store_exec(state->store,
                      "UPDATE state SET relief = $2 WHERE state_id = $1 AND relief = $3",
                      SQL_VALUES(sql_integer(state->id),
                                 sql_integer(state->store->postgres->instance), sql_integer(ASKED)),
                      err);
}
