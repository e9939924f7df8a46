#include "relay/rewind.h"

#include "outbox/outbox.h"

#define LATER_POSTS "state_id = $1 AND block > $2 AND seq > $3 AND withdrawn = 0"

static bool search(struct rpc *rpc, struct checkpoint *out, struct sql_rows rows,
                   struct error *err) {
    for (size_t low = 0, high = rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct sql_value *row = rows.items[middle];
        struct header header;
        struct hash stored;
        if (!header_fetch_at(rpc, &header, row[0].integer, err)) return false;
        if (hash_parse(&stored, row[1].text) && hash_equal(&stored, &header.hash)) {
            *out = (struct checkpoint){row[0].integer, true, stored, row[2].integer};
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return true;
}

bool rewind_find_fork(const struct state *state, struct rpc *rpc, struct checkpoint *out,
                      const struct cursor *cursor, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    *out = (struct checkpoint){.block = cursor->block};
    bool ok = store_query(state->store, &arena, &rows,
                          "SELECT block, hash, last_seq FROM relay_checkpoint "
                          "WHERE state_id = $1 AND block < $2 ORDER BY block",
                          SQL_VALUES(sql_integer(state->id), sql_integer(cursor->block)), err);
    if (ok && rows.count > 0) out->block = rows.items[0][0].integer;
    ok = ok && search(rpc, out, rows, err);
    arena_free(&arena);
    return ok;
}

static bool list_withdrawals(const struct state *state, struct arena *arena, struct rewound *out,
                             struct sql_values later, struct error *err) {
    struct sql_rows rows;
    struct post *posts;
    if (!store_query(state->store, arena, &rows,
                     "SELECT COUNT(*), MIN(seq) FROM post WHERE " LATER_POSTS, later, err))
        return false;
    out->withdrawn_count = rows.items[0][0].integer;
    if (out->withdrawn_count == 0) return true;
    if (!posts_after(state, arena, &posts, &out->listed_count, rows.items[0][1].integer - 1,
                     WITHDRAWALS_LISTED_MAX, err))
        return false;
    out->withdrawals = ARENA_NEW(arena, struct withdrawal, out->listed_count);
    for (size_t i = 0; i < out->listed_count; i++) {
        struct withdrawal *withdrawal = &out->withdrawals[i];
        withdrawal->post = posts[i];
        int64_t event_seq = posts[i].first_seq ? posts[i].first_seq : posts[i].seq;
        if (!outbox_has_had(state, &withdrawal->was_sent, event_seq, err)) return false;
    }
    return true;
}

static bool withdraw_posts(const struct state *state, struct arena *arena, struct rewound *out,
                           const struct checkpoint *target, struct error *err) {
    struct sql_values later = SQL_VALUES(sql_integer(state->id), sql_integer(target->block),
                                         sql_integer(target->last_seq));
    return list_withdrawals(state, arena, out, later, err) &&
           store_exec(state->store,
                      "INSERT INTO relay_orphan (state_id, fingerprint, key, first_seq) "
                      "SELECT state_id, fingerprint, key, COALESCE(NULLIF(first_seq, 0), seq) "
                      "FROM post WHERE " LATER_POSTS " ON CONFLICT DO NOTHING",
                      later, err) &&
           store_exec(state->store, "UPDATE post SET withdrawn = 1 WHERE " LATER_POSTS, later, err);
}

static int64_t lower(int64_t a, int64_t b) {
    return a < b ? a : b;
}

bool rewind_to(const struct state *state, struct arena *arena, struct rewound *out,
               struct cursor *cursor, const struct checkpoint *target, struct error *err) {
    struct store *store = state->store;
    struct sql_value id = sql_integer(state->id), block = sql_integer(target->block);
    struct sql_rows undecodables;
    *out = (struct rewound){.block = target->block};
    if (!withdraw_posts(state, arena, out, target, err) ||
        !store_exec(store, "DELETE FROM relay_child WHERE state_id = $1 AND block > $2",
                    SQL_VALUES(id, block), err) ||
        /* Without a hash to stand on, no checkpoint is known to be good. */
        !store_exec(store, "DELETE FROM relay_checkpoint WHERE state_id = $1 AND block > $2",
                    SQL_VALUES(id, target->has_hash ? block : sql_integer(-1)), err) ||
        !store_query(store, arena, &undecodables,
                     "DELETE FROM relay_undecodable WHERE state_id = $1 AND block > $2 "
                     "RETURNING number",
                     SQL_VALUES(id, block), err))
        return false;
    for (size_t i = 0; i < undecodables.count; i++)
        cursor->undecodable_count =
            lower(cursor->undecodable_count, undecodables.items[i][0].integer - 1);
    cursor->post_count -= out->withdrawn_count;
    cursor->withdrawn_count += out->withdrawn_count;
    cursor->block = target->block;
    cursor->has_hash = target->has_hash;
    cursor->hash = target->hash;
    cursor->settled_block =
        target->has_hash ? lower(cursor->settled_block, target->block) : target->block;
    cursor->start_block = lower(cursor->start_block, target->block + 1);
    cursor->final_block = lower(cursor->final_block, target->block);
    cursor->children_block = lower(cursor->children_block, target->block);
    return cursor_save(state, arena, cursor, err);
}
