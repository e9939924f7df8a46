#include "relay/restore.h"

bool restore_pass_over(const struct state *state, struct arena *arena, struct cursor *cursor,
                       int64_t from_block, struct error *err) {
    struct store *store = state->store;
    struct sql_rows last;
    if (!store_query(
            store, arena, &last,
            "SELECT MAX(seq) FROM post WHERE state_id = $1 AND block < $2 AND withdrawn = 0",
            SQL_VALUES(sql_integer(state->id), sql_integer(from_block)), err))
        return false;
    struct sql_values up_to =
        SQL_VALUES(sql_integer(state->id), sql_integer(last.items[0][0].integer));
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
