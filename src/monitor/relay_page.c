#include "monitor/relay_page.h"

#include "outbox/operator.h"
#include "relay/rows.h"
#include "scan/cursor.h"

enum { POSTS_SHOWN = 8, PARKED_SHOWN = 5 };

static bool add_cursor(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    struct cursor cursor;
    struct relay_summary summary;
    if (!cursor_load(&snapshot->state, &cursor, RELAY_CONSUMER, err)) return false;
    if (!cursor.exists) return true;
    if (!relay_summary_load(&snapshot->state, arena, &summary, err)) return false;
    fields_add(arena, out,
               FIELDS(INTEGER_FIELD("cursor", cursor.block),
                      INTEGER_FIELD("startBlock", cursor.start_block),
                      INTEGER_FIELD("finalBlock", summary.head),
                      INTEGER_FIELD("finalBlockMs", summary.head_moved_ms),
                      INTEGER_FIELD("postTotal", summary.post_count)));
    return true;
}

static bool add_unposted(struct snapshot *snapshot, struct fields *list, const char *destination,
                         const char *outcome, struct parked_post which, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    struct dated_post *post;
    size_t count;
    if (!posts_before(&snapshot->state, arena, &post, &count, which.seq + 1, 1, err)) return false;
    fields_add_object(arena, list,
                      FIELDS(TEXT_FIELD("destination", destination), TEXT_FIELD("outcome", outcome),
                             TEXT_FIELD("key", which.key), TEXT_FIELD("reason", which.reason),
                             TEXT_FIELD("text", count ? post->post.text : NULL)));
    return true;
}

static bool add_queues(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    struct queue_status *queues = NULL;
    size_t count = 0;
    bool ok =
        !snapshot->state.key.live || outbox_status(&snapshot->state, arena, &queues, &count, err);
    struct fields list = {0}, unposted = {0};
    for (size_t i = 0; ok && i < count; i++) {
        const struct queue_status *it = &queues[i];
        const char *name = it->destination;
        fields_add_object(
            arena, &list,
            FIELDS(TEXT_FIELD("destination", name), INTEGER_FIELD("posted", it->posted),
                   INTEGER_FIELD("waiting", it->waiting), INTEGER_FIELD("skipped", it->skipped),
                   INTEGER_FIELD("parked", (int64_t)it->parked_post_count),
                   INTEGER_FIELD("waitingSinceMs", it->waiting_since_ms),
                   BOOL_FIELD("isHeld", it->held_key), TEXT_FIELD("problem", it->problem)));
        if (it->held_key)
            ok = add_unposted(snapshot, &unposted, name, "held",
                              (struct parked_post){it->held_key, it->problem, it->held_seq}, err);
        for (size_t j = 0; ok && j < it->parked_post_count && j < PARKED_SHOWN; j++)
            ok = add_unposted(snapshot, &unposted, name, "parked", it->parked_posts[j], err);
        if (ok && outbox_has_just_skipped(it, snapshot->health.now_ms))
            ok = add_unposted(snapshot, &unposted, name, "skipped", it->last_skip, err);
    }
    fields_add(arena, out, FIELDS(ARRAY_FIELD("queues", list), ARRAY_FIELD("unposted", unposted)));
    return ok;
}

static bool add_post(struct snapshot *snapshot, struct fields *list, const struct dated_post *dated,
                     struct error *err) {
    struct arena *arena = snapshot->health.arena;
    const struct post *post = &dated->post;
    struct post_fate *fates = NULL;
    size_t count = 0;
    if (snapshot->state.key.live &&
        !outbox_fates(&snapshot->state, arena, &fates, &count, post, err))
        return false;
    struct fields results = {0};
    for (size_t i = 0; i < count; i++)
        fields_add_object(arena, &results,
                          FIELDS(TEXT_FIELD("destination", fates[i].destination),
                                 TEXT_FIELD("outcome", fates[i].outcome),
                                 TEXT_FIELD("detail", fates[i].detail),
                                 INTEGER_FIELD("atMs", fates[i].at_ms)));
    fields_add_object(
        arena, list,
        FIELDS(INTEGER_FIELD("seq", post->seq), TEXT_FIELD("key", post->key),
               INTEGER_FIELD("block", post->block), INTEGER_FIELD("time", dated->block_time),
               TEXT_FIELD("event", post->event), TEXT_FIELD("text", post->text),
               BOOL_FIELD("isWithdrawn", dated->is_withdrawn), ARRAY_FIELD("results", results)));
    return true;
}

static bool add_posts(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    int64_t before = request_number(snapshot->request, "before");
    struct dated_post *posts;
    size_t count;
    struct fields list = {0};
    if (!posts_before(&snapshot->state, arena, &posts, &count, before ? before : INT64_MAX,
                      POSTS_SHOWN + 1, err))
        return false;
    for (size_t i = 0; i < count && i < POSTS_SHOWN; i++)
        if (!add_post(snapshot, &list, &posts[i], err)) return false;
    fields_add(arena, out,
               FIELDS(ARRAY_FIELD("posts", list), BOOL_FIELD("hasOlder", count > POSTS_SHOWN)));
    return true;
}

static bool add_plots(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    struct sql_rows rows;
    struct fields list = {0};
    if (!posts_plotted(&snapshot->state, arena, &rows, err)) return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        struct fields cells =
            FIELDS(cell_field(NULL, row[0]), cell_field(NULL, row[1]), cell_field(NULL, row[2]));
        fields_add(arena, &list, FIELDS(ARRAY_FIELD(NULL, fields_keep(arena, cells))));
    }
    fields_add(arena, out, FIELDS(ARRAY_FIELD("values", list)));
    return true;
}

bool relay_page_add(struct snapshot *snapshot, struct fields *out, struct error *err) {
    return add_cursor(snapshot, out, err) && add_queues(snapshot, out, err) &&
           add_posts(snapshot, out, err) && add_plots(snapshot, out, err);
}
