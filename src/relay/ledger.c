#include "relay/ledger.h"

#include <inttypes.h>
#include <string.h>

#define POST_COLUMNS                                                                               \
    "post (state_id, seq, key, block, block_time, stored_ms, fingerprint, event, text, brief, "    \
    "link, payload, first_seq, plot_name, plot_value)"
enum { POST_COLUMN_COUNT = 15 };

static bool load_orphans(struct ledger *ledger, struct error *err) {
    struct sql_rows rows;
    ledger->orphans = (struct orphans){0};
    if (!store_query(ledger->state->store, &ledger->scratch, &rows,
                     "SELECT fingerprint, key, first_seq FROM relay_orphan WHERE state_id = $1",
                     SQL_VALUES(sql_integer(ledger->state->id)), err))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        orphans_add(&ledger->arena, &ledger->orphans, rows.items[i][0].integer,
                    rows.items[i][1].text, rows.items[i][2].integer);
    orphans_sort(&ledger->orphans);
    return true;
}

bool ledger_load(struct ledger *ledger, bool with_children, struct error *err) {
    arena_reset(&ledger->arena);
    ledger->children = (struct children){0};
    ledger->loaded =
        cursor_load(ledger->state, &ledger->arena, &ledger->cursor, err) &&
        load_orphans(ledger, err) &&
        (!with_children || children_load(ledger->state, &ledger->arena, &ledger->children, err));
    arena_free(&ledger->scratch);
    return ledger->loaded;
}

void ledger_free(struct ledger *ledger) {
    arena_free(&ledger->arena);
    arena_free(&ledger->scratch);
}

static bool add_checkpoint(struct ledger *ledger, int64_t block, const struct hash *hash,
                           struct error *err) {
    return store_exec(ledger->state->store,
                      "INSERT INTO relay_checkpoint (state_id, block, hash, last_seq) "
                      "VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                      SQL_VALUES(sql_integer(ledger->state->id), sql_integer(block),
                                 sql_text(hash_text(&ledger->scratch, hash)),
                                 sql_integer(ledger->cursor.last_seq)),
                      err);
}

/* Keeps one checkpoint beyond the depth, so that every reorg within it has one below. */
static bool prune_checkpoints(struct ledger *ledger, struct error *err) {
    return store_exec(
        ledger->state->store,
        "DELETE FROM relay_checkpoint WHERE state_id = $1 AND block < "
        "(SELECT MAX(block) FROM relay_checkpoint WHERE state_id = $1 AND block <= $2)",
        SQL_VALUES(sql_integer(ledger->state->id),
                   sql_integer(ledger->cursor.block - REORG_DEPTH_BLOCKS)),
        err);
}

static bool add_children(struct ledger *ledger, const struct children *children,
                         struct error *err) {
    for (size_t i = 0; i < children->count; i++) {
        const struct followed *item = &children->items[i];
        children_add(&ledger->arena, &ledger->children, &item->child, item->block, item->tx_index);
    }
    children_sort(&ledger->children);
    return children_save(ledger->state, &ledger->scratch, children, err);
}

static bool add_undecodables(struct ledger *ledger, const struct range *range, struct error *err) {
    struct store *store = ledger->state->store;
    struct sql_value id = sql_integer(ledger->state->id);
    int64_t *count = &ledger->cursor.undecodable_count;
    for (size_t i = 0; i < range->undecodable_count; i++) {
        const struct undecodable *item = &range->undecodables[i];
        ++*count;
        if (!store_exec(store,
                        "INSERT INTO relay_undecodable (state_id, number, key, block, reason) "
                        "VALUES ($1, $2, $3, $4, $5)",
                        SQL_VALUES(id, sql_integer(*count), sql_text(item->key),
                                   sql_integer(item->block), sql_text(item->reason)),
                        err))
            return false;
    }
    return range->undecodable_count == 0 ||
           store_exec(store, "DELETE FROM relay_undecodable WHERE state_id = $1 AND number <= $2",
                      SQL_VALUES(id, sql_integer(*count - UNDECODABLE_ROWS_MAX)), err);
}

static bool number_post(struct ledger *ledger, struct found_post *found, struct error *err) {
    struct post *post = &found->post;
    post->seq = ++ledger->cursor.last_seq;
    post->first_seq = orphans_match(&ledger->orphans, found->fingerprint, post->key, post->seq);
    ledger->cursor.post_count++;
    if (!post_has_returned(post)) return true;
    ledger->cursor.withdrawn_count--;
    return store_exec(
        ledger->state->store, "DELETE FROM relay_orphan WHERE state_id = $1 AND fingerprint = $2",
        SQL_VALUES(sql_integer(ledger->state->id), sql_integer(found->fingerprint)), err);
}

static bool add_posts(struct ledger *ledger, struct range *range, const struct reading *reading,
                      struct error *err) {
    size_t value_count = range->post_count * POST_COLUMN_COUNT;
    struct sql_value *values = arena_alloc(&ledger->scratch, value_count * sizeof *values);
    int64_t now_ms = clock_wall_ms();
    for (size_t i = 0; i < range->post_count; i++) {
        struct found_post *found = &range->posts[i];
        const struct post *post = &found->post;
        if (!number_post(ledger, found, err)) return false;
        const struct sql_value row[POST_COLUMN_COUNT] = {
            sql_integer(ledger->state->id),
            sql_integer(post->seq),
            sql_text(post->key),
            sql_integer(post->block),
            sql_integer(found->block_time),
            sql_integer(now_ms),
            sql_integer(found->fingerprint),
            sql_text(post->event),
            sql_text(post->text),
            sql_text(post->brief),
            sql_text(post->link),
            sql_text(post->payload),
            sql_integer(post->first_seq),
            sql_text(found->plot_name),
            sql_text(found->plot_value),
        };
        memcpy(values + i * POST_COLUMN_COUNT, row, sizeof row);

        /* With a checkpoint at each such block, a reorg withdraws only posts that it touched. */
        bool ends_block = i + 1 == range->post_count || found[1].post.block > post->block;
        bool may_reorg =
            !reading->head_is_finalized && post->block > reading->head.number - REORG_DEPTH_BLOCKS;
        if (ends_block && may_reorg &&
            !add_checkpoint(ledger, post->block, &found->block_hash, err))
            return false;
    }
    return value_count == 0 || store_insert(ledger->state->store, POST_COLUMNS, POST_COLUMN_COUNT,
                                            (struct sql_values){values, value_count}, err);
}

static bool add_range(struct ledger *ledger, struct range *range, const struct reading *reading,
                      struct error *err) {
    struct cursor *cursor = &ledger->cursor;
    arena_reset(&ledger->scratch);
    if (announce_has_children(reading->profile) && cursor->children_block < range->to)
        cursor->children_block = range->to;
    if (!add_children(ledger, &range->children, err)) return false;
    if (reading->only_children) return true;

    INVARIANT(range->from <= cursor->block + 1);
    bool goes_further = range->to > cursor->block;
    ledger->chain_changed =
        (goes_further && cursor->has_hash && !hash_equal(&range->parent, &cursor->hash)) ||
        (range->to == reading->head.number && !hash_equal(&range->hash, &reading->head.hash));
    if (ledger->chain_changed)
        return failure(err, ERROR_FAULT,
                       "the chain changed while blocks %" PRId64 " to %" PRId64 " were read",
                       range->from, range->to);
    if (goes_further && !cursor->has_hash && cursor->block >= 0 &&
        !add_checkpoint(ledger, cursor->block, &range->parent, err))
        return false;
    if (!add_posts(ledger, range, reading, err) || !add_undecodables(ledger, range, err))
        return false;
    cursor->settled_block = range->settled;
    if (!goes_further) return true;
    cursor->block = range->to;
    cursor->hash = range->hash;
    cursor->has_hash = true;
    if (reading->head_is_finalized) cursor->final_block = range->to;
    return true;
}

static bool end(struct ledger *ledger, bool ok, struct error *err) {
    const struct cursor *cursor = &ledger->cursor;
    ok = ok && (!cursor->has_hash || add_checkpoint(ledger, cursor->block, &cursor->hash, err)) &&
         prune_checkpoints(ledger, err) &&
         cursor_save(ledger->state, &ledger->scratch, cursor, err);
    ledger->loaded = store_end(ledger->state->store, ok, err);
    arena_reset(&ledger->scratch);
    return ledger->loaded;
}

bool ledger_save(struct ledger *ledger, const struct children *children, enum durability durability,
                 struct error *err) {
    return end(ledger,
               state_begin(ledger->state, durability, err) && add_children(ledger, children, err),
               err);
}

bool ledger_commit(struct ledger *ledger, struct range *const *ranges, size_t count,
                   const struct reading *reading, struct error *err) {
    enum durability durability = COMMIT_RELAXED;
    for (size_t i = 0; i < count; i++)
        if (ranges[i]->post_count > 0) durability = COMMIT_DURABLE;
    struct cursor before = ledger->cursor;
    bool ok = state_begin(ledger->state, durability, err);
    for (size_t i = 0; ok && i < count; i++) ok = add_range(ledger, ranges[i], reading, err);
    if (end(ledger, ok, err)) return true;
    ledger->cursor = before;
    return false;
}
