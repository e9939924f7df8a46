#include "store/handover.h"

#include "store/postgres.h"

/* The column holds 0, this, or the instance of the standby that has offered. */
enum { ASKED = -1 };

bool handover_read(const struct state *state, enum handover_stage *out, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok =
        store_query(state->store, &arena, &rows, "SELECT handover FROM state WHERE state_id = $1",
                    SQL_VALUES(sql_integer(state->id)), err);
    int64_t stored = rows.count ? rows.items[0][0].integer : 0;
    *out = stored == ASKED ? HANDOVER_WANTED : stored ? HANDOVER_OFFERED : HANDOVER_NONE;
    arena_free(&arena);
    return ok;
}

bool handover_request(struct state *state, bool wanted, struct error *err) {
    bool ok = state_begin(state, COMMIT_RELAXED, err) &&
              store_exec(state->store, "UPDATE state SET handover = $2 WHERE state_id = $1",
                         SQL_VALUES(sql_integer(state->id), sql_integer(wanted ? ASKED : 0)), err);
    return store_end(state->store, ok, err);
}

bool handover_offer(const struct state *state, struct error *err) {
    return store_exec(state->store,
                      "UPDATE state SET handover = $2 WHERE state_id = $1 AND handover = $3",
                      SQL_VALUES(sql_integer(state->id),
                                 sql_integer(state->store->postgres->instance), sql_integer(ASKED)),
                      err);
}
