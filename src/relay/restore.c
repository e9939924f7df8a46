#include "relay/restore.h"

#include <string.h>

#include "base/clock.h"
#include "store/records.h"

static bool raise_halt(struct state *state, struct arena *arena, const char *doubt,
                       struct error *err) {
    struct cursor cursor;
    struct halt *current;
    if (!cursor_load(state, arena, &cursor, err) || !halt_current(state, arena, &current, err))
        return false;
    /* A relay without a cursor starts from now, and one answer does for any number of restores. */
    if (!cursor.exists || (current && strcmp(current->kind, HALT_RESTORED) == 0)) return true;
    struct halt halt = {.kind = HALT_RESTORED, .detail = doubt, .at_ms = clock_wall_ms()};
    struct history_entry entry = {
        .state_id = state->id, .at_ms = halt.at_ms, .kind = "halt", .detail = doubt};
    return halt_raise(state, &halt, err) && history_add(state->store, &entry, err);
}

/* Inside a transaction. */
static bool halt_if_doubted(struct state *state, struct error *err) {
    struct arena arena = {0};
    const char *doubt;
    bool ok = lineage_examine(state, &doubt, err) &&
              (!doubt || raise_halt(state, &arena, doubt, err)) && lineage_adopt(state, doubt, err);
    arena_free(&arena);
    return ok;
}

bool restore_check(struct state *state, struct error *err) {
    bool ok = state_begin(state, COMMIT_DURABLE, err) && halt_if_doubted(state, err);
    return store_end(state->store, ok, err);
}

bool restore_watch(struct state *state, struct error *err) {
    bool went_back;
    if (!lineage_follow(state, &went_back, err)) return false;
    return !went_back ||
           store_end(state->store, store_begin(state->store, err) && halt_if_doubted(state, err),
                     err);
}

bool restore_pass_over(const struct state *state, struct arena *arena, struct cursor *cursor,
                       int64_t from_block, struct error *err) {
    struct store *store = state->store;
    struct sql_rows last;
    const char *doubt; /* The answer also holds for one that no relay has met yet. */
    if (!lineage_examine(state, &doubt, err) || (doubt && !lineage_adopt(state, true, err)) ||
        !store_query(
            store, arena, &last,
            "SELECT MAX(seq) FROM post WHERE state_id = $1 AND block < $2 AND withdrawn = 0",
            SQL_VALUES(sql_integer(state->id), sql_integer(from_block)), err))
        return false;
    struct sql_values up_to =
        SQL_VALUES(sql_integer(state->id), sql_integer(last.items[0][0].integer));
    if (cursor->settled_block < from_block - 1) cursor->settled_block = from_block - 1;
    if (cursor->block < from_block - 1) {
        cursor->block = from_block - 1;
        cursor->has_hash = false;
    }
    return store_exec(store, "DELETE FROM outbox_pending WHERE state_id = $1 AND seq <= $2", up_to,
                      err) &&
           store_exec(
               store,
               "UPDATE outbox_queue SET taken_seq = $2 WHERE state_id = $1 AND taken_seq < $2",
               up_to, err) &&
           store_exec(
               store,
               "UPDATE outbox_queue SET start_seq = $2 WHERE state_id = $1 AND start_seq < $2",
               up_to, err) &&
           cursor_save(state, arena, cursor, err);
}
