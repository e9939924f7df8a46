#include "store/lineage.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/driver.h"
#include "store/mark_file.h"

/* A mark that starts at the clock's time passes every older one, as sends are slower than this. */
enum { MARKS_PER_MS = 1000 };

struct lineage_facts {
    int64_t mark;      /* In the store. */
    int64_t seen_mark; /* The highest that this process or its mark file knows. */
    bool has_origin;   /* False before the relay's first start. */
    struct origin recorded, found;
    bool led_last; /* This process led, and has seen no other lead since. */
};

static const char *judge(const struct lineage_facts *facts) {
    if (facts->mark < facts->seen_mark)
        return "the store has gone back in time, and does not know of the last posts that were "
               "sent";
    if (!facts->has_origin) return NULL;
    if (strcmp(facts->recorded.stamp, facts->found.stamp) != 0)
        return "this store is a backup or a copy, which does not know what was posted after it "
               "was taken";
    bool promoted = facts->recorded.timeline && facts->found.timeline > facts->recorded.timeline;
    if (!promoted || facts->led_last || (facts->recorded.synchronous && facts->found.was_replica))
        return NULL;
    return "the database is a recovered backup or a promoted replica that commits did not wait "
           "for, so it may not know of the last posts that were sent";
}

static bool read_stored(const struct state *state, struct lineage_facts *out, struct error *err) {
    struct sql_rows rows;
    *out = (struct lineage_facts){0};
    if (!store_query(state->store, &state->store->scratch, &rows,
                     "SELECT send_mark, stamp, timeline, synchronous FROM state "
                     "LEFT JOIN origin USING (state_id) WHERE state_id = $1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    if (rows.count == 0) return true;
    const struct sql_value *row = rows.items[0];
    out->mark = row[0].integer;
    out->has_origin = row[1].type != SQL_NULL;
    out->recorded = (struct origin){row[1].text, row[2].integer, .synchronous = row[3].integer};
    return true;
}

bool lineage_examine(const struct state *state, const char **doubt, struct error *err) {
    struct store *store = state->store;
    struct lineage_facts facts;
    if (!read_stored(state, &facts, err)) return false;
    struct mark_file file = mark_file_find(&store->scratch, &store->place);
    facts.seen_mark = MAX(store->lineage.seen_mark, file.mark);
    facts.led_last = store->lineage.led_last;
    if (!store->driver->find_origin(state, &facts.found, err)) return false;
    *doubt = judge(&facts);
    return true;
}

static bool record_origin(const struct state *state, struct error *err) {
    struct store *store = state->store;
    const char *stamp_sql = store->driver->stamp_origin_sql;
    struct origin origin;
    return store->driver->find_origin(state, &origin, err) &&
           store_exec(store,
                      "INSERT INTO origin VALUES ($1, $2, $3, $4) ON CONFLICT (state_id) "
                      "DO UPDATE SET stamp = $2, timeline = $3, synchronous = $4",
                      SQL_VALUES(sql_integer(state->id), sql_text(origin.stamp),
                                 sql_integer(origin.timeline), sql_integer(origin.synchronous)),
                      err) &&
           (!stamp_sql || store_exec(store, stamp_sql, SQL_VALUES(sql_integer(state->id)), err));
}

static void warn_of_mark_file(struct store *store, const struct error *err) {
    if (store->lineage.warned) return;
    store->lineage.warned = true;
    log_warning("after a restart, the relay may not notice a store that has gone back: %s",
                err->message);
}

/* Only after the commit, or a crash would leave a mark for a send that never happened. */
static void record_mark(struct store *store) {
    struct lineage_memory *memory = &store->lineage;
    struct error err;
    memory->seen_mark = memory->next_mark;
    memory->led_last = memory->next_led_last;
    if (!mark_file_advance(&store->scratch, &store->place, memory->file_mark, memory->seen_mark,
                           &err))
        warn_of_mark_file(store, &err);
    memory->file_mark = memory->seen_mark;
}

static void record_after_commit(const struct state *state, int64_t mark) {
    struct store *store = state->store;
    store->lineage.next_led_last = state->lead;
    store->lineage.next_mark = mark;
    store->after_commit = record_mark;
}

bool lineage_adopt(const struct state *state, bool anew, struct error *err) {
    struct store *store = state->store;
    struct lineage_facts stored;
    struct mark_file file;
    if (!mark_file_establish(&store->scratch, &file, &store->place, err)) {
        /* PostgreSQL's clients need no disk. */
        if (!store->place.database_url) return false;
        warn_of_mark_file(store, err);
    }
    if (!read_stored(state, &stored, err)) return false;
    int64_t mark = MAX(stored.mark, MAX(store->lineage.seen_mark, file.mark));
    int64_t clock_mark = clock_wall_ms() * MARKS_PER_MS;
    if (anew || !stored.has_origin) mark = MAX(mark + 1, clock_mark);
    store->lineage.file_mark = file.mark;
    record_after_commit(state, mark);
    return record_origin(state, err) &&
           store_exec(store, "UPDATE state SET send_mark = $2 WHERE state_id = $1",
                      SQL_VALUES(sql_integer(state->id), sql_integer(mark)), err);
}

bool lineage_note_send(struct state *state, struct error *err) {
    struct store *store = state->store;
    struct sql_rows rows;
    if (!store_query(store, &store->scratch, &rows,
                     "UPDATE state SET send_mark = send_mark + 1 WHERE state_id = $1 "
                     "AND send_mark >= $2 AND NOT EXISTS (SELECT 1 FROM halt WHERE state_id = $1 "
                     "AND kind = '" HALT_RESTORED "') RETURNING send_mark",
                     SQL_VALUES(sql_integer(state->id), sql_integer(store->lineage.seen_mark)),
                     err))
        return false;
    if (rows.count == 0) return state_refuse_lost(state, err);
    record_after_commit(state, rows.items[0][0].integer);
    return true;
}

bool lineage_follow(const struct state *state, bool *went_back, struct error *err) {
    struct lineage_memory *memory = &state->store->lineage;
    struct lineage_facts stored;
    store_enter(state->store);
    if (!memory->seen_mark)
        memory->seen_mark = mark_file_find(&state->store->scratch, &state->store->place).mark;
    bool ok = read_stored(state, &stored, err);
    *went_back = stored.mark < memory->seen_mark;
    memory->seen_mark = MAX(memory->seen_mark, stored.mark);
    memory->led_last = false;
    store_leave(state->store);
    return ok;
}

bool lineage_hand_over(struct store *from, struct store *to, struct error *err) {
    struct sql_rows rows;
    if (!store_query(from, &from->scratch, &rows, "SELECT state_id FROM origin", SQL_NO_VALUES,
                     err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        int64_t id = rows.items[i][0].integer;
        const char *doubt;
        if (!lineage_examine(&(struct state){.store = from, .id = id}, &doubt, err) ||
            (!doubt && !record_origin(&(struct state){.store = to, .id = id}, err)))
            return false;
    }
    return true;
}
