#include "keeper/feed_rows.h"

#define FOR_EACH_TABLE(before, after)                                                              \
    {before "scan_cursor" after, before "scan_checkpoint" after, before "scan_child" after,        \
     before "feed_item" after, before "feed_undo" after}

enum { TABLE_COUNT = 5 };

static bool run_all(struct state *state, const char *const statements[TABLE_COUNT],
                    struct sql_values values, struct error *err) {
    bool ok = state_begin(state, COMMIT_DURABLE, err);
    for (size_t i = 0; ok && i < TABLE_COUNT; i++)
        ok = store_exec(state->store, statements[i], values, err);
    return store_end(state->store, ok, err);
}

bool feed_rows_erase(struct state *state, const char *consumer, struct error *err) {
    static const char *const ERASE[] = FOR_EACH_TABLE("DELETE FROM ", OF_CURSOR);
    return run_all(state, ERASE, SQL_VALUES(sql_integer(state->id), sql_text(consumer)), err);
}

bool feed_rows_keep_only(struct state *state, struct text_list consumers, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok = store_query(state->store, &arena, &rows,
                          "SELECT consumer FROM scan_cursor WHERE state_id = $1",
                          SQL_VALUES(sql_integer(state->id)), err);
    for (size_t i = 0; ok && i < rows.count; i++)
        if (!text_list_has(consumers, rows.items[i][0].text))
            ok = feed_rows_erase(state, rows.items[i][0].text, err);
    arena_free(&arena);
    return ok;
}

static bool find_if_running(struct store *store, struct arena *arena, const char **wallet,
                            int64_t id, struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!state_list(store, arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (states[i].state.id == id && states[i].running) *wallet = states[i].state.key.wallet;
    return true;
}

bool feed_rows_claim(struct state *state, struct arena *arena, struct claim *out,
                     const char *consumer, struct error *err) {
    static const char *const MOVE[] = FOR_EACH_TABLE("UPDATE ", " SET state_id = $3" OF_CURSOR);
    struct sql_rows rows;
    *out = (struct claim){0};
    if (!store_query(state->store, arena, &rows,
                     "SELECT s.state_id FROM state s JOIN scan_cursor c ON c.state_id = s.state_id "
                     "WHERE s.deployment = $1 AND s.live = 1 AND c.consumer = $2 "
                     "ORDER BY c.start_block, s.state_id",
                     SQL_VALUES(sql_deployment(state->store), sql_text(consumer)), err))
        return false;
    /* Two first starts at one moment leave two cursors. The first counts. */
    if (rows.count == 0 || rows.items[0][0].integer == state->id) return true;
    int64_t owner = rows.items[0][0].integer;
    out->has_moved = true;
    if (!find_if_running(state->store, arena, &out->holder, owner, err) ||
        (rows.count > 1 && !feed_rows_erase(state, consumer, err)))
        return false;
    return out->holder ||
           run_all(state, MOVE,
                   SQL_VALUES(sql_integer(owner), sql_text(consumer), sql_integer(state->id)), err);
}

bool feed_rows_seal(const struct cursor *cursor, int64_t block, const struct hash *hash,
                    struct error *err) {
    struct arena arena = {0};
    bool ok =
        cursor_add_checkpoint(cursor, &arena, block, hash, err) &&
        store_exec(cursor->state->store, "DELETE FROM scan_checkpoint" OF_CURSOR " AND block < $3",
                   SQL_VALUES(CURSOR_KEY(cursor), sql_integer(block)), err);
    arena_free(&arena);
    return ok;
}
