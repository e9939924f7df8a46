#include "outbox/post.h"

#include <stdio.h>
#include <string.h>

enum { NAME_BYTES_MAX = 32 };

static const char *text_or_null(struct sql_value cell) {
    return cell.type == SQL_NULL ? NULL : cell.text;
}

bool posts_after(const struct state *state, struct arena *arena, struct post **out, size_t *count,
                 int64_t seq, int64_t limit, struct error *err) {
    struct sql_rows rows;
    if (!store_query(
            state->store, arena, &rows,
            "SELECT seq, key, block, event, text, brief, link, payload, first_seq, destinations "
            "FROM post WHERE state_id = $1 AND seq > $2 AND withdrawn = 0 "
            "ORDER BY seq LIMIT $3",
            SQL_VALUES(sql_integer(state->id), sql_integer(seq), sql_integer(limit)), err))
        return false;
    *out = ARENA_NEW(arena, struct post, rows.count);
    *count = rows.count;
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        (*out)[i] = (struct post){
            .seq = row[0].integer,
            .key = row[1].text,
            .block = row[2].integer,
            .event = row[3].text,
            .text = row[4].text,
            .brief = text_or_null(row[5]),
            .link = text_or_null(row[6]),
            .payload = row[7].type == SQL_NULL ? "{}" : row[7].text,
            .first_seq = row[8].integer,
            .to = text_or_null(row[9]),
        };
    }
    return true;
}

bool posts_waiting(const struct state *state, int64_t *count, int64_t *since_ms, int64_t seq,
                   const char *destination, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    const char *pattern = destination ? arena_printf(&arena, "%%,%s,%%", destination) : "%";
    bool ok =
        store_query(state->store, &arena, &rows,
                    "SELECT COUNT(*), MIN(stored_ms) FROM post "
                    "WHERE state_id = $1 AND seq > $2 AND withdrawn = 0 "
                    "AND (destinations IS NULL OR destinations LIKE $3)",
                    SQL_VALUES(sql_integer(state->id), sql_integer(seq), sql_text(pattern)), err);
    *count = ok ? rows.items[0][0].integer : 0;
    *since_ms = ok ? rows.items[0][1].integer : 0;
    arena_free(&arena);
    return ok;
}

bool posts_last_seq(const struct state *state, int64_t *out, int64_t block, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok = store_query(state->store, &arena, &rows,
                          "SELECT seq FROM post WHERE state_id = $1 AND block <= $2 "
                          "AND withdrawn = 0 ORDER BY seq DESC LIMIT 1",
                          SQL_VALUES(sql_integer(state->id), sql_integer(block)), err);
    *out = ok && rows.count ? rows.items[0][0].integer : 0;
    arena_free(&arena);
    return ok;
}

bool post_is_for(const struct post *post, const char *destination) {
    char sought[NAME_BYTES_MAX];
    snprintf(sought, sizeof sought, ",%s,", destination);
    return !post->to || strstr(post->to, sought);
}

int64_t post_event_seq(const struct post *post) {
    return post->first_seq ? post->first_seq : post->seq;
}

bool post_has_returned(const struct post *post) {
    return post->first_seq != 0 && post->first_seq != post->seq;
}

bool posts_before(const struct state *state, struct arena *arena, struct dated_post **out,
                  size_t *count, int64_t seq, int64_t limit, struct error *err) {
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows,
                     "SELECT seq, key, block, event, text, link, first_seq, block_time, withdrawn, "
                     "destinations "
                     "FROM post WHERE state_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3",
                     SQL_VALUES(sql_integer(state->id), sql_integer(seq), sql_integer(limit)), err))
        return false;
    *out = ARENA_NEW(arena, struct dated_post, rows.count);
    *count = rows.count;
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        (*out)[i] = (struct dated_post){
            {row[0].integer, row[1].text, row[2].integer, row[3].text, row[4].text,
             .link = text_or_null(row[5]), .first_seq = row[6].integer, .to = text_or_null(row[9])},
            row[7].integer,
            row[8].integer,
        };
    }
    return true;
}

bool posts_plotted(const struct state *state, struct arena *arena, struct sql_rows *out,
                   struct error *err) {
    /* The inner limit bounds the work where few posts have a value to plot. */
    return store_query(state->store, arena, out,
                       "SELECT block_time, plot_name, plot_value FROM (SELECT seq, withdrawn, "
                       "block_time, plot_name, plot_value FROM post WHERE state_id = $1 "
                       "ORDER BY seq DESC LIMIT 2000) AS newest WHERE withdrawn = 0 "
                       "AND plot_name IS NOT NULL ORDER BY seq DESC LIMIT 500",
                       SQL_VALUES(sql_integer(state->id)), err);
}

/* clang-format off */
const struct listing POST_LISTING = {
    "mode key block block_time event text link state",
    "SELECT t.seq, " LISTING_MODE ", t.key, t.block, t.block_time * 1000, t.event, t.text, "
    "t.link, CASE WHEN t.withdrawn <> 0 THEN 'withdrawn' WHEN t.first_seq <> 0 THEN 'restored' "
    "ELSE 'stored' END FROM post t" LISTING_WITH_STATE
    LISTING_PAGE("post", "state_id", "seq"),
};
/* clang-format on */
