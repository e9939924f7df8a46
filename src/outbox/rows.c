#include "outbox/rows.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/records.h"

#define OF_QUEUE " WHERE state_id = $1 AND destination = $2"
#define QUEUE_KEY(queue) sql_integer((queue).state->id), sql_text((queue).destination)

#define LAST_SEQ "(SELECT COALESCE(MAX(seq), 0) FROM post WHERE state_id = $1)"
#define SELECT_QUEUE                                                                               \
    "SELECT destination, start_seq, taken_seq, posted, newest_id, not_before_ms, problem, "        \
    "start_block, sign_ins_spent_ms, refused_credentials "                                         \
    "FROM outbox_queue"
#define PENDING_COLUMNS                                                                            \
    "event_seq, seq, key, token, body, target, status, attempts, first_sent_ms, contested, "       \
    "reason, waiting_since_ms"
#define SELECT_PENDING "SELECT " PENDING_COLUMNS " FROM outbox_pending" OF_QUEUE

static const char *const STATUS_NAMES[] = {
    [PENDING_UNSENT] = "unsent", [PENDING_UNCLEAR] = "unclear", [PENDING_DUPLICATE] = "duplicate",
    [PENDING_HELD] = "held",     [PENDING_PARKED] = "parked",   [PENDING_SHELVED] = "shelved",
};

const char *pending_status_name(enum pending_status status) {
    return STATUS_NAMES[status];
}

static enum pending_status status_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(STATUS_NAMES); i++)
        if (strcmp(name, STATUS_NAMES[i]) == 0) return (enum pending_status)i;
    return PENDING_HELD;
}

static bool report_return(struct queue_id queue, struct arena *arena, int64_t taken_seq,
                          struct error *err) {
    int64_t missed, since_ms;
    if (!posts_waiting(queue.state, &missed, &since_ms, taken_seq, queue.destination, err))
        return false;
    const char *detail = arena_printf(
        arena, "%s is back in PUBLISH_TO and starts from now, without %" PRId64 " earlier posts",
        queue.destination, missed);
    log_warning("%s", detail);
    return history_add(queue.state->store,
                       &(struct history_entry){.state_id = queue.state->id,
                                               .at_ms = clock_wall_ms(),
                                               .kind = "destination",
                                               .detail = detail},
                       err);
}

static bool activate(struct queue_id queue, struct arena *arena, bool is_first_start,
                     struct error *err) {
    struct store *store = queue.state->store;
    struct sql_rows rows;
    if (!store_query(store, arena, &rows, "SELECT active, taken_seq FROM outbox_queue" OF_QUEUE,
                     SQL_VALUES(QUEUE_KEY(queue)), err))
        return false;
    if (rows.count && rows.items[0][0].integer) return true;
    if (rows.count && !report_return(queue, arena, rows.items[0][1].integer, err)) return false;
    /* On a first start it takes every post, so that --from-block holds. */
    return store_exec(
        store,
        "INSERT INTO outbox_queue "
        "(state_id, destination, active, start_seq, taken_seq, start_block) "
        "VALUES ($1, $2, 1, " LAST_SEQ ", " LAST_SEQ ", $3) "
        "ON CONFLICT (state_id, destination) DO UPDATE SET active = 1, start_block = $3, "
        "start_seq = excluded.start_seq, taken_seq = excluded.taken_seq",
        SQL_VALUES(QUEUE_KEY(queue), sql_integer(is_first_start ? -1 : START_BLOCK_UNKNOWN)), err);
}

bool queues_activate(const struct state *state, struct arena *arena, struct text_list destinations,
                     bool is_first_start, struct error *err) {
    for (size_t i = 0; i < destinations.count; i++)
        if (!activate((struct queue_id){state, destinations.items[i]}, arena, is_first_start, err))
            return false;
    const char *names = arena_printf(arena, " %s ", text_join(arena, destinations, " "));
    return store_exec(state->store,
                      "UPDATE outbox_queue SET active = 0 WHERE state_id = $1 "
                      "AND $2 NOT LIKE '% ' || destination || ' %'",
                      SQL_VALUES(sql_integer(state->id), sql_text(names)), err);
}

static struct queue_row queue_of(const struct sql_value *row) {
    return (struct queue_row){row[0].text,    row[1].integer, row[2].integer, row[3].integer,
                              row[4].text,    row[5].integer, row[6].text,    row[7].integer,
                              row[8].integer, row[9].text};
}

bool queues_active(const struct state *state, struct arena *arena, struct queue_row **out,
                   size_t *count, struct error *err) {
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows,
                     SELECT_QUEUE " WHERE state_id = $1 AND active = 1 ORDER BY destination",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    *count = rows.count;
    *out = ARENA_NEW(arena, struct queue_row, rows.count);
    for (size_t i = 0; i < rows.count; i++) (*out)[i] = queue_of(rows.items[i]);
    return true;
}

bool queue_load(struct queue_id queue, struct arena *arena, struct queue_row *out,
                struct error *err) {
    struct sql_rows rows;
    if (!store_query(queue.state->store, arena, &rows, SELECT_QUEUE OF_QUEUE,
                     SQL_VALUES(QUEUE_KEY(queue)), err))
        return false;
    if (!rows.count)
        return failure(err, ERROR_FAULT, "the store has lost the queue of %s", queue.destination);
    *out = queue_of(rows.items[0]);
    return true;
}

bool queue_lock(struct queue_id queue, struct error *err) {
    return store_exec(queue.state->store, "UPDATE outbox_queue SET active = active" OF_QUEUE,
                      SQL_VALUES(QUEUE_KEY(queue)), err);
}

bool queue_clear_problem(struct queue_id queue, struct error *err) {
    return store_exec(queue.state->store, "UPDATE outbox_queue SET problem = NULL" OF_QUEUE,
                      SQL_VALUES(QUEUE_KEY(queue)), err);
}

bool queue_note(struct queue_id queue, const struct destination *destination, const char *problem,
                struct error *err) {
    const struct sign_ins *sign_ins = &destination->sign_ins;
    return store_exec(queue.state->store,
                      "UPDATE outbox_queue SET not_before_ms = $3, problem = $4, "
                      "sign_ins_spent_ms = $5, refused_credentials = $6" OF_QUEUE,
                      SQL_VALUES(QUEUE_KEY(queue), sql_integer(destination->not_before_ms),
                                 sql_text(problem), sql_integer(sign_ins->spent_ms),
                                 sql_text(sign_ins_refused_credentials(sign_ins))),
                      err);
}

bool queue_is_noted(const struct queue_row *row, const struct destination *destination,
                    const char *problem) {
    return row->not_before_ms == destination->not_before_ms &&
           row->sign_ins_spent_ms == destination->sign_ins.spent_ms &&
           strcmp(row->problem, problem) == 0;
}

bool queue_set_start_block(struct queue_id queue, int64_t block, struct error *err) {
    return store_exec(queue.state->store, "UPDATE outbox_queue SET start_block = $3" OF_QUEUE,
                      SQL_VALUES(QUEUE_KEY(queue), sql_integer(block)), err);
}

bool queue_take(struct queue_id queue, int64_t seq, struct error *err) {
    return store_exec(queue.state->store, "UPDATE outbox_queue SET taken_seq = $3" OF_QUEUE,
                      SQL_VALUES(QUEUE_KEY(queue), sql_integer(seq)), err);
}

bool queue_posted_at(struct queue_id queue, struct arena *arena, int64_t *out_ms, int64_t nth,
                     int64_t since_ms, struct error *err) {
    struct sql_rows rows;
    if (!store_query(queue.state->store, arena, &rows,
                     "SELECT posted_ms FROM outbox_delivery" OF_QUEUE
                     " AND posted_ms > $3 ORDER BY posted_ms DESC LIMIT 1 OFFSET $4",
                     SQL_VALUES(QUEUE_KEY(queue), sql_integer(since_ms), sql_integer(nth - 1)),
                     err))
        return false;
    *out_ms = rows.count ? rows.items[0][0].integer : 0;
    return true;
}

static bool select_pending(struct queue_id queue, struct arena *arena, struct pending **out,
                           size_t *count, const char *sql, struct sql_values values,
                           struct error *err) {
    struct sql_rows rows;
    if (!store_query(queue.state->store, arena, &rows, sql, values, err)) return false;
    *count = rows.count;
    *out = rows.count ? ARENA_NEW(arena, struct pending, rows.count) : NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        (*out)[i] = (struct pending){
            row[0].integer,
            row[1].integer,
            row[2].text,
            row[3].text,
            row[4].text,
            row[5].text,
            status_named(row[6].text),
            row[7].integer,
            row[8].integer,
            row[9].integer != 0,
            row[10].text,
            row[11].integer,
        };
    }
    return true;
}

bool pending_head(struct queue_id queue, struct arena *arena, struct pending **out,
                  struct error *err) {
    size_t count;
    /* Asked this way, SQLite uses the index instead of reading every parked post. */
    return select_pending(queue, arena, out, &count,
                          SELECT_PENDING
                          " AND event_seq IN (SELECT event_seq FROM outbox_pending" OF_QUEUE
                          " AND status IN ('unsent', 'unclear', 'duplicate', 'held')) "
                          "ORDER BY status = 'unsent', seq LIMIT 1",
                          SQL_VALUES(QUEUE_KEY(queue)), err);
}

bool pending_least_tried(struct queue_id queue, struct arena *arena, struct pending **out,
                         int64_t seq, struct error *err) {
    size_t count;
    /* Until a send may have arrived, first_sent_ms is the time of the last one. */
    return select_pending(queue, arena, out, &count,
                          SELECT_PENDING " AND status IN ('unsent', 'unclear') AND seq > $3 "
                                         "ORDER BY first_sent_ms, seq LIMIT 1",
                          SQL_VALUES(QUEUE_KEY(queue), sql_integer(seq)), err);
}

bool pending_of_event(struct queue_id queue, struct arena *arena, struct pending **out,
                      int64_t event_seq, struct error *err) {
    size_t count;
    return select_pending(queue, arena, out, &count, SELECT_PENDING " AND event_seq = $3",
                          SQL_VALUES(QUEUE_KEY(queue), sql_integer(event_seq)), err);
}

bool pending_all(struct queue_id queue, struct arena *arena, struct pending **out, size_t *count,
                 struct error *err) {
    return select_pending(queue, arena, out, count, SELECT_PENDING " ORDER BY seq",
                          SQL_VALUES(QUEUE_KEY(queue)), err);
}

bool pending_save(struct queue_id queue, const struct pending *pending, struct error *err) {
    return store_exec(
        queue.state->store,
        "INSERT INTO outbox_pending (state_id, destination, " PENDING_COLUMNS ") "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) "
        "ON CONFLICT (state_id, destination, event_seq) DO UPDATE SET seq = $4, key = $5, "
        "token = $6, body = $7, target = $8, status = $9, attempts = $10, first_sent_ms = $11, "
        "contested = $12, reason = $13",
        SQL_VALUES(QUEUE_KEY(queue), sql_integer(pending->event_seq), sql_integer(pending->seq),
                   sql_text(pending->key), sql_text(pending->token), sql_text(pending->body),
                   sql_text(pending->target), sql_text(STATUS_NAMES[pending->status]),
                   sql_integer(pending->attempts), sql_integer(pending->first_sent_ms),
                   sql_integer(pending->contested), sql_text(pending->reason),
                   sql_integer(pending->waiting_since_ms)),
        err);
}

bool pending_drop(struct queue_id queue, int64_t event_seq, struct error *err) {
    return store_exec(queue.state->store,
                      "DELETE FROM outbox_pending" OF_QUEUE " AND event_seq = $3",
                      SQL_VALUES(QUEUE_KEY(queue), sql_integer(event_seq)), err);
}

bool pending_finish(struct queue_id queue, struct arena *arena, int64_t event_seq,
                    const char *service_id, struct error *err) {
    struct store *store = queue.state->store;
    struct sql_value posted_ms = service_id ? sql_integer(clock_wall_ms()) : sql_text(NULL);
    struct sql_value known_id = sql_text(service_id && *service_id ? service_id : NULL);
    struct sql_rows added;
    if (!pending_drop(queue, event_seq, err) ||
        !store_query(store, arena, &added,
                     "INSERT INTO outbox_delivery (state_id, destination, event_seq, posted_ms, "
                     "service_id) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING "
                     "RETURNING event_seq",
                     SQL_VALUES(QUEUE_KEY(queue), sql_integer(event_seq), posted_ms, known_id),
                     err))
        return false;
    return !added.count || !service_id ||
           store_exec(store,
                      "UPDATE outbox_queue SET posted = posted + 1, "
                      "newest_id = COALESCE($3, newest_id)" OF_QUEUE,
                      SQL_VALUES(QUEUE_KEY(queue), known_id), err);
}

bool pending_skip(struct queue_id queue, struct arena *arena, const struct pending *pending,
                  struct error *err) {
    return pending_finish(queue, arena, pending->event_seq, NULL, err) &&
           store_exec(queue.state->store,
                      "UPDATE outbox_delivery SET skipped_ms = $4, skip_reason = $5" OF_QUEUE
                      " AND event_seq = $3",
                      SQL_VALUES(QUEUE_KEY(queue), sql_integer(pending->event_seq),
                                 sql_integer(clock_wall_ms()), sql_text(pending->reason)),
                      err);
}

bool pending_contest_all(const struct state *state, struct error *err) {
    return store_exec(state->store,
                      "UPDATE outbox_pending SET contested = 1 WHERE state_id = $1 "
                      "AND status = 'unclear'",
                      SQL_VALUES(sql_integer(state->id)), err);
}

bool queue_has_finished(struct queue_id queue, struct arena *arena, bool *out, int64_t event_seq,
                        struct error *err) {
    struct sql_rows rows;
    bool ok = store_query(queue.state->store, arena, &rows,
                          "SELECT 1 FROM outbox_delivery" OF_QUEUE " AND event_seq = $3",
                          SQL_VALUES(QUEUE_KEY(queue), sql_integer(event_seq)), err);
    *out = ok && rows.count > 0;
    return ok;
}

/* clang-format off */
const struct listing DELIVERY_LISTING = {
    "key destination outcome time service_id",
    "SELECT t.event_seq, p.key, t.destination, "
    "CASE WHEN t.posted_ms IS NULL THEN 'skipped' ELSE 'posted' END, t.posted_ms, t.service_id "
    "FROM outbox_delivery t LEFT JOIN post p ON p.state_id = t.state_id AND p.seq = t.event_seq"
    LISTING_PAGE("outbox_delivery", "state_id", "event_seq") ", t.destination",
};
/* clang-format on */
