#include "relay/cursor.h"

#define COLUMNS                                                                                    \
    "deployment, start_block, block, hash, final_block, children_block, head, head_moved_ms, "     \
    "last_seq, post_count, withdrawn_count, undecodable_count, revision, modules, changed_block, " \
    "settled_block, sought"

bool cursor_load(const struct state *state, struct arena *arena, struct cursor *out,
                 struct error *err) {
    struct sql_rows rows;
    *out = (struct cursor){.revision = "", .modules = ""};
    if (!store_query(state->store, arena, &rows,
                     "SELECT " COLUMNS " FROM relay_cursor WHERE state_id = $1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    if (rows.count == 0) return true;
    const struct sql_value *row = rows.items[0];
    *out = (struct cursor){
        .exists = true,
        .deployment = row[0].text,
        .start_block = row[1].integer,
        .block = row[2].integer,
        .has_hash = row[3].type != SQL_NULL,
        .final_block = row[4].integer,
        .children_block = row[5].integer,
        .head = row[6].integer,
        .head_moved_ms = row[7].integer,
        .last_seq = row[8].integer,
        .post_count = row[9].integer,
        .withdrawn_count = row[10].integer,
        .undecodable_count = row[11].integer,
        .revision = row[12].text,
        .modules = row[13].text,
        .changed_block = row[14].integer,
        .settled_block = row[15].integer,
        .sought = row[16].integer,
    };
    return !out->has_hash || hash_parse(&out->hash, row[3].text) ||
           failure(err, ERROR_FAULT, "the relay's cursor is damaged; restore the store's backup");
}

bool cursor_save(const struct state *state, struct arena *arena, const struct cursor *cursor,
                 struct error *err) {
    struct sql_value id = sql_integer(state->id);
    return store_exec(state->store, "DELETE FROM relay_cursor WHERE state_id = $1", SQL_VALUES(id),
                      err) &&
           store_exec(
               state->store,
               "INSERT INTO relay_cursor (state_id, " COLUMNS ") "
               "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, "
               "$17, $18)",
               SQL_VALUES(id, sql_text(cursor->deployment), sql_integer(cursor->start_block),
                          sql_integer(cursor->block),
                          sql_text(cursor->has_hash ? hash_text(arena, &cursor->hash) : NULL),
                          sql_integer(cursor->final_block), sql_integer(cursor->children_block),
                          sql_integer(cursor->head), sql_integer(cursor->head_moved_ms),
                          sql_integer(cursor->last_seq), sql_integer(cursor->post_count),
                          sql_integer(cursor->withdrawn_count),
                          sql_integer(cursor->undecodable_count), sql_text(cursor->revision),
                          sql_text(cursor->modules), sql_integer(cursor->changed_block),
                          sql_integer(cursor->settled_block), sql_integer(cursor->sought)),
               err);
}
