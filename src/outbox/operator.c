#include "outbox/operator.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "outbox/rows.h"
#include "store/records.h"

const char *outbox_held_advice(struct arena *arena, const char *destination, const char *key) {
    return arena_printf(arena,
                        "See whether it is there, then run: "
                        "keepwatch resolve post %s %s posted|retry|skip",
                        destination, key);
}

const char *outbox_parked_advice(struct arena *arena, const char *destination, const char *key) {
    return arena_printf(arena, "To clear it, run: keepwatch resolve post %s %s retry|skip",
                        destination, key);
}

static bool describe_skips(const struct state *state, struct arena *arena, struct queue_status *out,
                           struct error *err) {
    struct sql_values queue = SQL_VALUES(sql_integer(state->id), sql_text(out->destination));
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows,
                     "SELECT COUNT(*) FROM outbox_delivery "
                     "WHERE state_id = $1 AND destination = $2 AND posted_ms IS NULL",
                     queue, err))
        return false;
    out->skipped = rows.items[0][0].integer;
    if (!out->skipped) return true;
    if (!store_query(
            state->store, arena, &rows,
            "SELECT p.key, s.skip_reason, p.seq, s.skipped_ms FROM (SELECT event_seq, "
            "skip_reason, skipped_ms FROM outbox_delivery WHERE state_id = $1 "
            "AND destination = $2 AND skipped_ms IS NOT NULL ORDER BY skipped_ms DESC "
            "LIMIT 1) AS s CROSS JOIN post p WHERE p.state_id = $1 AND p.seq = s.event_seq",
            queue, err))
        return false;
    if (!rows.count) return true;
    const struct sql_value *row = rows.items[0];
    out->last_skip = (struct parked_post){row[0].text, row[1].text, row[2].integer};
    out->last_skip_ms = row[3].integer;
    return true;
}

static bool describe_queue(const struct state *state, struct arena *arena, struct queue_status *out,
                           const struct queue_row *row, struct error *err) {
    struct pending *all;
    size_t count;
    *out = (struct queue_status){.destination = row->destination,
                                 .posted = row->posted,
                                 .problem = *row->problem ? row->problem : NULL};
    if (!describe_skips(state, arena, out, err) ||
        !posts_waiting(state, &out->waiting, &out->waiting_since_ms, row->taken_seq,
                       row->destination, err) ||
        !pending_all((struct queue_id){state, row->destination}, arena, &all, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct pending *pending = &all[i];
        if (pending->status == PENDING_SHELVED) continue;
        if (pending->status == PENDING_PARKED) {
            *ARENA_PUSH(arena, out->parked_posts, out->parked_post_count) =
                (struct parked_post){pending->key, pending->reason, pending->seq};
            continue;
        }
        out->waiting++;
        if (!out->waiting_since_ms || pending->waiting_since_ms < out->waiting_since_ms)
            out->waiting_since_ms = pending->waiting_since_ms;
        if (pending->status != PENDING_HELD) continue;
        out->held_key = pending->key;
        out->held_seq = pending->seq;
        out->held_body = pending->body;
        out->problem = pending->reason;
    }
    return true;
}

bool outbox_status(const struct state *state, struct arena *arena, struct queue_status **out,
                   size_t *count, struct error *err) {
    struct queue_row *rows;
    if (!queues_active(state, arena, &rows, count, err)) return false;
    *out = ARENA_NEW(arena, struct queue_status, *count);
    for (size_t i = 0; i < *count; i++)
        if (!describe_queue(state, arena, &(*out)[i], &rows[i], err)) return false;
    return true;
}

bool outbox_has_just_skipped(const struct queue_status *queue, int64_t now_ms) {
    return queue->last_skip_ms && imaxabs(now_ms - queue->last_skip_ms) < MS_PER_DAY;
}

static bool find_fate(const struct state *state, struct arena *arena, struct post_fate *out,
                      const struct queue_row *queue, const struct post *post, struct error *err) {
    int64_t event_seq = post_event_seq(post);
    struct sql_rows done;
    struct pending *pending;
    if (!store_query(state->store, arena, &done,
                     "SELECT posted_ms, service_id, skipped_ms, skip_reason FROM outbox_delivery "
                     "WHERE state_id = $1 AND event_seq = $2 AND destination = $3",
                     SQL_VALUES(sql_integer(state->id), sql_integer(event_seq),
                                sql_text(queue->destination)),
                     err) ||
        !pending_of_event((struct queue_id){state, queue->destination}, arena, &pending, event_seq,
                          err))
        return false;
    const struct sql_value *row = done.count ? done.items[0] : NULL;
    *out = (struct post_fate){queue->destination, "waiting", .detail = ""};
    if (row && row[0].type != SQL_NULL) {
        *out = (struct post_fate){queue->destination, "posted", row[1].text, row[0].integer};
    } else if (row) {
        *out = (struct post_fate){queue->destination, "skipped",
                                  *row[3].text ? row[3].text : "by an operator", row[2].integer};
    } else if (pending) {
        out->detail = pending->reason;
        if (pending->status == PENDING_HELD || pending->status == PENDING_PARKED)
            out->outcome = pending_status_name(pending->status);
    } else if (!post_is_for(post, queue->destination)) {
        out->outcome = "passed over";
        out->detail = "its announcement's `to` leaves this destination out";
    } else if (post->seq <= queue->taken_seq || event_seq <= queue->start_seq) {
        out->outcome = "passed over";
        out->detail = "it is from before this destination began";
    }
    return true;
}

bool outbox_fates(const struct state *state, struct arena *arena, struct post_fate **out,
                  size_t *count, const struct post *post, struct error *err) {
    struct queue_row *rows;
    if (!queues_active(state, arena, &rows, count, err)) return false;
    *out = ARENA_NEW(arena, struct post_fate, *count);
    for (size_t i = 0; i < *count; i++)
        if (!find_fate(state, arena, &(*out)[i], &rows[i], post, err)) return false;
    return true;
}

bool outbox_unclear(const struct state *state, struct arena *arena, struct text_list *out,
                    struct error *err) {
    struct queue_row *rows;
    size_t count;
    *out = (struct text_list){0};
    if (!queues_active(state, arena, &rows, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        struct pending *head;
        if (!pending_head((struct queue_id){state, rows[i].destination}, arena, &head, err))
            return false;
        if (head && head->status == PENDING_UNCLEAR)
            text_list_add(arena, out,
                          arena_printf(arena, "post %s to %s", head->key, rows[i].destination));
    }
    return true;
}

bool outbox_has_had(const struct state *state, bool *out, int64_t event_seq, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok =
        store_query(state->store, &arena, &rows,
                    "SELECT 1 FROM outbox_delivery WHERE state_id = $1 AND event_seq = $2 UNION "
                    "SELECT 1 FROM outbox_pending WHERE state_id = $1 AND event_seq = $2 "
                    "AND status NOT IN ('unsent', 'parked')",
                    SQL_VALUES(sql_integer(state->id), sql_integer(event_seq)), err);
    *out = ok && rows.count > 0;
    arena_free(&arena);
    return ok;
}

bool outbox_pass_over(const struct state *state, int64_t block, struct error *err) {
    struct store *store = state->store;
    int64_t seq;
    if (!posts_last_seq(state, &seq, block, err)) return false;
    struct sql_values up_to = SQL_VALUES(sql_integer(state->id), sql_integer(seq));
    return store_exec(store, "DELETE FROM outbox_pending WHERE state_id = $1 AND seq <= $2", up_to,
                      err) &&
           store_exec(
               store,
               "UPDATE outbox_queue SET taken_seq = $2 WHERE state_id = $1 AND taken_seq < $2",
               up_to, err) &&
           store_exec(
               store,
               "UPDATE outbox_queue SET start_seq = $2 WHERE state_id = $1 AND start_seq < $2",
               up_to, err);
}

static bool takes_answer(const struct pending *pending, enum post_answer answer) {
    if (pending->status == PENDING_HELD || pending->status == PENDING_PARKED) return true;
    /* One that keeps failing can be taken out of the queue's way. */
    return pending->status == PENDING_UNSENT && answer == ANSWER_SKIP;
}

static bool find_answered(struct queue_id queue, struct arena *arena, struct pending *out,
                          const char *key, enum post_answer answer, struct error *err) {
    struct pending *all;
    size_t count;
    if (!queue_lock(queue, err) || !pending_all(queue, arena, &all, &count, err)) return false;
    const char *status = "answered already, or never was held or parked";
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(all[i].key, key) != 0) continue;
        *out = all[i];
        if (takes_answer(out, answer)) return true;
        status = "in the relay's hands";
    }
    return failure(err, ERROR_OPERATOR, "post %s of %s is %s; see keepwatch status", key,
                   queue.destination, status);
}

static bool write_answer(struct queue_id queue, struct arena *arena, const char *key,
                         enum post_answer answer, struct error *err) {
    static const char *const WORDS[] = {"posted", "retry", "skip"};
    struct pending pending;
    if (!find_answered(queue, arena, &pending, key, answer, err)) return false;
    const char *known = arena_printf(
        arena, "post %s %s %s: it was %s after %" PRId64 " unclear sends (%s); body %s",
        queue.destination, pending.key, WORDS[answer], pending_status_name(pending.status),
        pending.attempts, pending.reason, pending.body);
    pending.status = PENDING_UNSENT;
    return (answer == ANSWER_RETRY ? pending_save(queue, &pending, err)
                                   : pending_finish(queue, arena, pending.event_seq,
                                                    answer == ANSWER_POSTED ? "" : NULL, err)) &&
           queue_clear_problem(queue, err) &&
           history_add(queue.state->store,
                       &(struct history_entry){.state_id = queue.state->id,
                                               .at_ms = clock_wall_ms(),
                                               .kind = "resolve",
                                               .detail = known},
                       err);
}

bool outbox_resolve(const struct state *state, struct arena *arena, const char *destination,
                    const char *key, enum post_answer answer, struct error *err) {
    return store_end(
        state->store,
        store_begin(state->store, err) &&
            write_answer((struct queue_id){state, destination}, arena, key, answer, err),
        err);
}
