#include "scan/cursor.h"

#include <inttypes.h>
#include <sys/param.h>

#define COLUMNS                                                                                    \
    "start_block, block, hash, settled_block, topics_digest, final_block, children_block"

bool cursor_load(const struct state *state, struct cursor *out, const char *consumer,
                 struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    *out = (struct cursor){.state = state, .consumer = consumer};
    bool ok =
        store_query(state->store, &arena, &rows, "SELECT " COLUMNS " FROM scan_cursor" OF_CURSOR,
                    SQL_VALUES(CURSOR_KEY(out)), err);
    if (ok && rows.count > 0) {
        const struct sql_value *row = rows.items[0];
        out->exists = true;
        out->start_block = row[0].integer;
        out->block = row[1].integer;
        out->has_hash = row[2].type != SQL_NULL;
        out->settled_block = row[3].integer;
        out->topics_digest = row[4].integer;
        out->final_block = row[5].integer;
        out->children_block = row[6].integer;
        if (out->has_hash && !hash_parse(&out->hash, row[2].text))
            ok = failure(err, ERROR_FAULT, "the %s's cursor is damaged; restore the store's backup",
                         service_name(state->key.service));
    }
    arena_free(&arena);
    return ok;
}

/* Keeps one checkpoint beyond the depth, so that every reorg within it has one below. */
static bool prune_checkpoints(const struct cursor *cursor, struct error *err) {
    return store_exec(
        cursor->state->store,
        "DELETE FROM scan_checkpoint" OF_CURSOR " AND block < "
        "(SELECT MAX(block) FROM scan_checkpoint" OF_CURSOR " AND block <= $3)",
        SQL_VALUES(CURSOR_KEY(cursor), sql_integer(cursor->block - REORG_DEPTH_BLOCKS)), err);
}

bool cursor_save(const struct cursor *cursor, struct arena *arena, struct error *err) {
    if (cursor->has_hash &&
        !cursor_add_checkpoint(cursor, arena, cursor->block, &cursor->hash, err))
        return false;
    return prune_checkpoints(cursor, err) &&
           store_exec(
               cursor->state->store,
               "INSERT INTO scan_cursor (state_id, consumer, " COLUMNS ") "
               "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (state_id, consumer) "
               "DO UPDATE SET (" COLUMNS ") = ($3, $4, $5, $6, $7, $8, $9)",
               SQL_VALUES(CURSOR_KEY(cursor), sql_integer(cursor->start_block),
                          sql_integer(cursor->block),
                          sql_text(cursor->has_hash ? hash_text(arena, &cursor->hash) : NULL),
                          sql_integer(cursor->settled_block), sql_integer(cursor->topics_digest),
                          sql_integer(cursor->final_block), sql_integer(cursor->children_block)),
               err);
}

bool cursor_rewind(struct cursor *cursor, struct arena *arena, const struct checkpoint *target,
                   struct error *err) {
    struct store *store = cursor->state->store;
    int64_t block = target->block;
    cursor->block = block;
    cursor->has_hash = target->has_hash;
    cursor->hash = target->hash;
    cursor->settled_block = target->has_hash ? MIN(cursor->settled_block, block) : block;
    cursor->start_block = MIN(cursor->start_block, block + 1);
    cursor->final_block = MIN(cursor->final_block, block);
    cursor->children_block = MIN(cursor->children_block, block);
    return store_exec(store, "DELETE FROM scan_child" OF_CURSOR " AND block > $3",
                      SQL_VALUES(CURSOR_KEY(cursor), sql_integer(block)), err) &&
           /* Without a hash to stand on, no checkpoint is known to be good. */
           store_exec(store, "DELETE FROM scan_checkpoint" OF_CURSOR " AND block > $3",
                      SQL_VALUES(CURSOR_KEY(cursor), sql_integer(target->has_hash ? block : -1)),
                      err) &&
           cursor_save(cursor, arena, err);
}

bool cursor_add_checkpoint(const struct cursor *cursor, struct arena *arena, int64_t block,
                           const struct hash *hash, struct error *err) {
    return store_exec(
        cursor->state->store,
        "INSERT INTO scan_checkpoint (state_id, consumer, block, hash) "
        "VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        SQL_VALUES(CURSOR_KEY(cursor), sql_integer(block), sql_text(hash_text(arena, hash))), err);
}

/* An endpoint that is stuck on a lost fork has other blocks too, so one that differs must be on the
 * head's chain. A finalized block is not given up for one that is not yet final. */
static bool fetch_at_cursor(const struct cursor *cursor, struct rpc *rpc, struct header *out,
                            const struct header *head, struct error *err) {
    if (!header_fetch_at(rpc, out, cursor->block, err)) return false;
    if (hash_equal(&out->hash, &cursor->hash)) return true;
    if (head->number > cursor->block) return header_fetch_below(rpc, out, out->number, head, err);
    return cursor->final_block < cursor->block ||
           failure(
               err, ERROR_FAULT,
               "the node has another block there, which is not final; it may be on a lost fork");
}

enum cursor_check reorg_check(const struct cursor *cursor, struct rpc *rpc, struct hash *found,
                              const struct header *head, struct error *err) {
    struct header header = *head;
    if (!cursor->has_hash) return CURSOR_ON_CHAIN;
    if (head->number == cursor->block + 1 && !hash_is_zero(&head->parent)) {
        header.hash = head->parent;
    } else if (head->number != cursor->block && !fetch_at_cursor(cursor, rpc, &header, head, err)) {
        error_set(err, err->kind, "cannot verify the checkpoint at block %" PRId64 ": %s",
                  cursor->block, err->message);
        return CURSOR_UNCHECKED;
    }
    *found = header.hash;
    return hash_equal(found, &cursor->hash) ? CURSOR_ON_CHAIN : CURSOR_REPLACED;
}

bool reorg_find_fork(const struct cursor *cursor, struct rpc *rpc, struct checkpoint *out,
                     struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows = {0};
    bool ok = store_query(cursor->state->store, &arena, &rows,
                          "SELECT block, hash FROM scan_checkpoint" OF_CURSOR
                          " AND block < $3 ORDER BY block",
                          SQL_VALUES(CURSOR_KEY(cursor), sql_integer(cursor->block)), err);
    *out =
        (struct checkpoint){.block = ok && rows.count ? rows.items[0][0].integer : cursor->block};
    for (size_t low = 0, high = rows.count; ok && low < high;) {
        size_t middle = low + (high - low) / 2;
        struct checkpoint stored = {.block = rows.items[middle][0].integer, .has_hash = true};
        struct header header;
        ok = header_fetch_at(rpc, &header, stored.block, err);
        if (ok && hash_parse(&stored.hash, rows.items[middle][1].text) &&
            hash_equal(&stored.hash, &header.hash)) {
            *out = stored;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    arena_free(&arena);
    return ok;
}

enum reorg_kind reorg_judge(const struct cursor *cursor, const struct checkpoint *fork,
                            int64_t deploy_block) {
    if (cursor->final_block > fork->block ||
        (cursor->final_block == fork->block && !fork->has_hash))
        return REORG_OF_FINALIZED_BLOCK;
    /* A scan that started on the way may see the very block that it started from replaced. */
    bool is_at_start = fork->block == cursor->start_block - 1 &&
                       cursor->start_block > deploy_block && fork->block > 0;
    return fork->has_hash || is_at_start ? REORG_ORDINARY : REORG_TOO_DEEP;
}

bool cursor_add_child(const struct cursor *cursor, struct arena *arena, const struct followed *item,
                      struct error *err) {
    return store_exec(
        cursor->state->store,
        "INSERT INTO scan_child (state_id, consumer, address, block, tx_index, kind, facts) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7)",
        SQL_VALUES(CURSOR_KEY(cursor), sql_text(hex_text(arena, BYTES_OF(item->address.bytes))),
                   sql_integer(item->block), sql_integer(item->tx_index),
                   sql_text(item->child.kind), sql_text(item->child.facts)),
        err);
}

bool cursor_load_children(const struct cursor *cursor, struct arena *arena, struct children *out,
                          struct error *err) {
    struct arena scratch = {0};
    struct sql_rows rows;
    bool ok = store_query(cursor->state->store, &scratch, &rows,
                          "SELECT address, kind, facts, block, tx_index FROM scan_child" OF_CURSOR,
                          SQL_VALUES(CURSOR_KEY(cursor)), err);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        struct child child = {.kind = row[1].text,
                              .facts = row[2].type == SQL_NULL ? NULL : row[2].text};
        ok = address_parse(&child.address, row[0].text, err);
        if (ok) children_add(arena, out, &child, row[3].integer, row[4].integer);
    }
    children_sort(out);
    arena_free(&scratch);
    return ok;
}
