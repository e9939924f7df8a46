#include "relay/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "outbox/operator.h"

#define SUMMARY_COLUMNS                                                                            \
    "deployment, head, head_moved_ms, last_seq, post_count, withdrawn_count, undecodable_count, "  \
    "revision, modules, changed_block"
#define LATER_POSTS "state_id = $1 AND seq > $2 AND withdrawn = 0"
#define POST_COLUMNS                                                                               \
    "post (state_id, seq, key, block, block_time, stored_ms, fingerprint, event, text, brief, "    \
    "link, payload, first_seq, plot_name, plot_value, destinations)"
enum { POST_COLUMN_COUNT = 16 };

bool relay_summary_load(const struct state *state, struct arena *arena, struct relay_summary *out,
                        struct error *err) {
    struct sql_rows rows;
    *out = (struct relay_summary){.deployment = "", .revision = "", .modules = ""};
    if (!store_query(state->store, arena, &rows,
                     "SELECT " SUMMARY_COLUMNS " FROM relay_summary WHERE state_id = $1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    if (rows.count == 0) return true;
    const struct sql_value *row = rows.items[0];
    *out = (struct relay_summary){row[0].text,    row[1].integer, row[2].integer, row[3].integer,
                                  row[4].integer, row[5].integer, row[6].integer, row[7].text,
                                  row[8].text,    row[9].integer};
    return true;
}

bool relay_summary_save(const struct state *state, const struct relay_summary *summary,
                        struct error *err) {
    return store_exec(
        state->store,
        "INSERT INTO relay_summary (state_id, " SUMMARY_COLUMNS ") "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (state_id) "
        "DO UPDATE SET (" SUMMARY_COLUMNS ") = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        SQL_VALUES(sql_integer(state->id), sql_text(summary->deployment),
                   sql_integer(summary->head), sql_integer(summary->head_moved_ms),
                   sql_integer(summary->last_seq), sql_integer(summary->post_count),
                   sql_integer(summary->withdrawn_count), sql_integer(summary->undecodable_count),
                   sql_text(summary->revision), sql_text(summary->modules),
                   sql_integer(summary->changed_block)),
        err);
}

/* Each one's first_seq, under its fingerprint and under its key. */
bool relay_load_orphans(const struct state *state, struct arena *arena, struct map *out,
                        struct error *err) {
    struct sql_rows rows;
    *out = (struct map){.arena = arena};
    if (!store_query(state->store, arena, &rows,
                     "SELECT CAST(fingerprint AS TEXT), key, first_seq FROM relay_orphan WHERE "
                     "state_id = $1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        int64_t *first_seq = arena_copy(arena, &rows.items[i][2].integer, sizeof *first_seq);
        *map_slot(out, rows.items[i][0].text) = first_seq;
        *map_slot(out, rows.items[i][1].text) = first_seq;
    }
    return true;
}

/* See struct post. */
static int64_t first_seq_of(const struct map *orphans, const struct found_post *found) {
    if (orphans->count == 0) return 0;
    char fingerprint[sizeof "9223372036854775807"];
    snprintf(fingerprint, sizeof fingerprint, "%" PRId64, found->fingerprint);
    const int64_t *same = map_get(orphans, fingerprint);
    if (same) return *same;
    return map_get(orphans, found->post.key) ? found->post.seq : 0;
}

static bool add_undecodables(const struct state *state, struct relay_summary *summary,
                             const struct post_batch *batch, struct error *err) {
    struct store *store = state->store;
    struct sql_value id = sql_integer(state->id);
    int64_t *count = &summary->undecodable_count;
    for (size_t i = 0; i < batch->undecodable_count; i++) {
        const struct undecodable *item = &batch->undecodables[i];
        ++*count;
        if (!store_exec(store,
                        "INSERT INTO relay_undecodable (state_id, number, key, block, reason) "
                        "VALUES ($1, $2, $3, $4, $5)",
                        SQL_VALUES(id, sql_integer(*count), sql_text(item->key),
                                   sql_integer(item->block), sql_text(item->reason)),
                        err))
            return false;
    }
    return batch->undecodable_count == 0 ||
           store_exec(store, "DELETE FROM relay_undecodable WHERE state_id = $1 AND number <= $2",
                      SQL_VALUES(id, sql_integer(*count - UNDECODABLE_ROWS_MAX)), err);
}

static bool number_post(const struct state *state, struct relay_summary *summary,
                        const struct map *orphans, struct found_post *found, struct error *err) {
    struct post *post = &found->post;
    post->seq = ++summary->last_seq;
    post->first_seq = first_seq_of(orphans, found);
    summary->post_count++;
    if (!post_has_returned(post)) return true;
    summary->withdrawn_count--;
    return store_exec(state->store,
                      "DELETE FROM relay_orphan WHERE state_id = $1 AND fingerprint = $2",
                      SQL_VALUES(sql_integer(state->id), sql_integer(found->fingerprint)), err);
}

static bool insert_posts(const struct state *state, struct arena *arena,
                         const struct post_batch *batch, int64_t now_ms, struct error *err) {
    size_t value_count = batch->post_count * POST_COLUMN_COUNT;
    struct sql_value *values = arena_alloc(arena, value_count * sizeof *values);
    for (size_t i = 0; i < batch->post_count; i++) {
        const struct found_post *found = &batch->posts[i];
        const struct post *post = &found->post;
        const struct sql_value row[POST_COLUMN_COUNT] = {
            sql_integer(state->id),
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
            sql_text(post->to),
        };
        memcpy(values + i * POST_COLUMN_COUNT, row, sizeof row);
    }
    return value_count == 0 || store_insert(state->store, POST_COLUMNS, POST_COLUMN_COUNT,
                                            (struct sql_values){values, value_count}, err);
}

bool relay_add_posts(const struct state *state, struct relay_summary *summary,
                     const struct map *orphans, struct range *const *ranges, size_t count,
                     int64_t now_ms, struct error *err) {
    struct arena scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct post_batch *batch = ranges[i]->decoded;
        for (size_t j = 0; ok && j < batch->post_count; j++)
            ok = number_post(state, summary, orphans, &batch->posts[j], err);
        arena_reset(&scratch);
        ok = ok && insert_posts(state, &scratch, batch, now_ms, err) &&
             add_undecodables(state, summary, batch, err);
    }
    arena_free(&scratch);
    return ok && relay_summary_save(state, summary, err);
}

static bool list_withdrawals(const struct state *state, struct arena *arena, struct rewound *out,
                             int64_t kept_seq, struct error *err) {
    struct post *posts;
    int64_t since_ms;
    if (!posts_waiting(state, &out->withdrawn_count, &since_ms, kept_seq, NULL, err) ||
        !posts_after(state, arena, &posts, &out->listed_count, kept_seq, WITHDRAWALS_LISTED_MAX,
                     err))
        return false;
    out->withdrawals = ARENA_NEW(arena, struct withdrawal, out->listed_count);
    for (size_t i = 0; i < out->listed_count; i++) {
        out->withdrawals[i].post = posts[i];
        if (!outbox_has_had(state, &out->withdrawals[i].was_sent, post_event_seq(&posts[i]), err))
            return false;
    }
    return true;
}

bool relay_withdraw_posts(const struct state *state, struct arena *arena, struct rewound *out,
                          struct relay_summary *summary, int64_t block, struct error *err) {
    struct store *store = state->store;
    struct sql_rows undecodables;
    int64_t kept_seq;
    *out = (struct rewound){.block = block};
    if (!posts_last_seq(state, &kept_seq, block, err)) return false;
    struct sql_values later = SQL_VALUES(sql_integer(state->id), sql_integer(kept_seq));
    if (!list_withdrawals(state, arena, out, kept_seq, err) ||
        !store_exec(store,
                    "INSERT INTO relay_orphan (state_id, fingerprint, key, first_seq) "
                    "SELECT state_id, fingerprint, key, COALESCE(NULLIF(first_seq, 0), seq) "
                    "FROM post WHERE " LATER_POSTS " ON CONFLICT DO NOTHING",
                    later, err) ||
        !store_exec(store, "UPDATE post SET withdrawn = 1 WHERE " LATER_POSTS, later, err) ||
        !store_query(
            store, arena, &undecodables,
            "DELETE FROM relay_undecodable WHERE state_id = $1 AND block > $2 RETURNING number",
            SQL_VALUES(sql_integer(state->id), sql_integer(block)), err))
        return false;
    for (size_t i = 0; i < undecodables.count; i++)
        summary->undecodable_count =
            MIN(summary->undecodable_count, undecodables.items[i][0].integer - 1);
    summary->post_count -= out->withdrawn_count;
    summary->withdrawn_count += out->withdrawn_count;
    return relay_summary_save(state, summary, err);
}

bool relay_last_undecodable(const struct state *state, struct arena *arena, const char **out,
                            struct error *err) {
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows,
                     "SELECT key || ': ' || reason FROM relay_undecodable WHERE state_id = $1 "
                     "ORDER BY number DESC LIMIT 1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    *out = rows.count ? rows.items[0][0].text : NULL;
    return true;
}
