#include "keeper/schedule.h"

#include <inttypes.h>
#include <string.h>

#include "sender/entries.h"

enum {
    REMEMBERED_JOBS_MAX = 8 * JOBS_MAX,
    LOADED_AT_ONCE_MAX = 1000,
    FAILURES_FORGIVEN = 1, /* Anyone can lose one race. */
    BACK_OFF_DOUBLINGS_MAX = 10,
    OLD_CALLDATA_CHARS = 1000, /* As the store's migration cut it. */
};

/* A job's id starts with 0x. These mark the two ways to ask for a run that has none. */
enum { BY_CALL = '@', BY_NAME = '#' };

/* An action's start is kept as a given run, under its call's digest after this sign. */
enum { START = '^' };

struct schedule_entry {
    enum { UNKNOWN, WANTED, LOADED } state;
    struct last_run run;
    struct schedule_entry *next_wanted;
    char key[];
};

const struct last_run *schedule_ask(struct schedule *schedule, const char *job_id) {
    schedule->known.arena = &schedule->arena;
    struct schedule_entry *entry =
        map_intern(&schedule->known, bytes_of_text(job_id), sizeof *entry);
    if (entry->state == UNKNOWN) {
        entry->state = WANTED;
        entry->next_wanted = schedule->wanted;
        schedule->wanted = entry;
    }
    return entry->state == LOADED ? &entry->run : NULL;
}

const struct last_run *schedule_ask_old(struct schedule *schedule, struct arena *arena,
                                        const char *name, const struct evm_call *call) {
    if (!call) return schedule_ask(schedule, arena_printf(arena, "%c%s", BY_NAME, name));
    return schedule_ask(schedule, arena_printf(arena, "%c%s%.*s", BY_CALL,
                                               hex_text(arena, BYTES_OF(call->to.bytes)),
                                               OLD_CALLDATA_CHARS, hex_text(arena, call->data)));
}

static const char *start_id(struct arena *arena, const struct action *action) {
    return arena_printf(arena, "%c%s", START, action->call_digest);
}

bool schedule_ask_start(struct schedule *schedule, struct arena *arena, struct last_run *out,
                        const struct action *action, const struct header *block) {
    const struct last_run *stored = schedule_ask(schedule, start_id(arena, action));
    if (!stored) return false;
    if (!schedule->first_time) schedule->first_time = block->timestamp;
    *out = (struct last_run){true, .block_time =
                                       stored->has_run ? stored->block_time : schedule->first_time};
    return true;
}

bool schedule_save_starts(struct schedule *schedule, struct state *state,
                          const struct profile *profile, const struct header *head,
                          struct error *err) {
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->action_count; i++) {
        const struct action *action = &profile->actions[i];
        if (!action->cron || !action->enabled) continue;
        if (!schedule->first_time) schedule->first_time = head->timestamp;
        const char *id = start_id(&arena, action);
        ok = state_begin(state, COMMIT_DURABLE, err) &&
             store_end(state->store,
                       store_exec(state->store,
                                  "INSERT INTO given_run (deployment, job_id, block, block_time) "
                                  "VALUES ($1, $2, 0, $3) ON CONFLICT DO NOTHING",
                                  SQL_VALUES(sql_deployment(state->store), sql_text(id),
                                             sql_integer(schedule->first_time)),
                                  err),
                       err);
    }
    arena_free(&arena);
    return ok;
}

/* Each wallet's last call and last run. An abandoned call may have run. */
#define IS_RUN "outcome IN ('success', 'no_effect', 'abandoned')"
#define NEWEST(cell, key, more) OF_NEWEST_RECEIPT(cell, "s.state_id", key, "$2", more)
/* clang-format off */
#define SELECT_RUNS(key, more)                                                                     \
    "SELECT " NEWEST("block", key, more) ", "                                                      \
    NEWEST("CASE WHEN outcome = 'cancelled' THEN 0 ELSE failures END", key, more) ", "             \
    NEWEST("block", key, more " AND " IS_RUN) ", " NEWEST("block_time", key, more " AND " IS_RUN)  \
    " FROM state s WHERE s.deployment = $1"
/* clang-format on */

static struct sql_query query_runs(const struct schedule_entry *entry, const struct store *store,
                                   struct arena *arena) {
    static const char BY_ID_SQL[] =
        SELECT_RUNS("job_id", "") " UNION ALL SELECT block, 0, block, block_time FROM given_run "
                                  "WHERE deployment = $1 AND job_id = $2";
    static const char BY_NAME_SQL[] = SELECT_RUNS("job", " AND job_id LIKE '@%'");
    bool by_name = *entry->key == BY_NAME;
    return sql_query(arena, by_name ? BY_NAME_SQL : BY_ID_SQL,
                     SQL_VALUES(sql_deployment(store), sql_text(entry->key + by_name)));
}

static void read_runs(struct schedule_entry *entry, struct sql_rows rows) {
    struct last_run *run = &entry->run;
    *run = (struct last_run){0};
    for (size_t i = 0; i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        if (row[0].type != SQL_NULL && row[0].integer >= run->tried_block) {
            run->tried_block = row[0].integer;
            run->failures = row[1].integer;
        }
        run->has_run |= row[2].type != SQL_NULL;
        if (row[2].integer > run->block) run->block = row[2].integer;
        if (row[3].integer > run->block_time) run->block_time = row[3].integer;
    }
    entry->state = LOADED;
}

static const char UNSETTLED_SQL[] =
    "SELECT a.job_id, a.block, a.hash FROM state s CROSS JOIN keeper k "
    "CROSS JOIN attempt a WHERE s.deployment = $1 AND s.state_id <> $2 "
    "AND k.state_id = s.state_id AND a.state_id = s.state_id "
    "AND a.nonce >= k.nonce AND a.kind = 'call' ORDER BY a.block, a.ordinal";

static void read_unsettled(struct schedule *schedule, struct sql_rows rows) {
    for (size_t i = 0; i < rows.count; i++) {
        struct schedule_entry *entry = map_get(&schedule->known, rows.items[i][0].text);
        if (entry && hash_parse(&entry->run.unsettled_hash, rows.items[i][2].text))
            entry->run.unsettled_block = rows.items[i][1].integer;
    }
}

static bool load_some(struct schedule *schedule, struct store *store, struct arena *arena,
                      struct error *err) {
    struct sql_query *queries = NULL;
    size_t count = 0;
    for (const struct schedule_entry *entry = schedule->wanted; entry && count < LOADED_AT_ONCE_MAX;
         entry = entry->next_wanted)
        *ARENA_PUSH(arena, queries, count) = query_runs(entry, store, arena);
    *ARENA_PUSH(arena, queries, count) = sql_query(
        arena, UNSETTLED_SQL, SQL_VALUES(sql_deployment(store), sql_integer(schedule->state_id)));
    if (!store_query_all(store, arena, queries, count, err)) return false;
    for (size_t i = 0; i + 1 < count; i++) {
        read_runs(schedule->wanted, queries[i].rows);
        schedule->wanted = schedule->wanted->next_wanted;
    }
    read_unsettled(schedule, queries[count - 1].rows);
    return true;
}

static bool load_wanted(struct schedule *schedule, struct store *store, struct error *err) {
    struct arena arena = {0};
    while (schedule->wanted && load_some(schedule, store, &arena, err)) arena_reset(&arena);
    arena_free(&arena);
    bool ok = !schedule->wanted;
    if (!ok) schedule_clear(schedule);
    return ok;
}

enum eval schedule_run(struct schedule *schedule, struct store *store, eval_step *step,
                       void *context, struct error *err) {
    for (;;) {
        enum eval outcome = step(context, err);
        if (!schedule->wanted) return outcome;
        if (!load_wanted(schedule, store, err)) return EVAL_UNANSWERED;
    }
}

struct scheduled_step {
    struct schedule *schedule;
    struct store *store;
    eval_step *step;
    void *context;
};

static enum eval run_scheduled(void *context, struct error *err) {
    const struct scheduled_step *it = context;
    return schedule_run(it->schedule, it->store, it->step, it->context, err);
}

bool schedule_settle(struct schedule *schedule, struct store *store, struct reader *reader,
                     eval_step *step, void *context, struct error *err) {
    struct scheduled_step scheduled = {schedule, store, step, context};
    return reader_settle(reader, run_scheduled, &scheduled, err) == EVAL_DONE;
}

void schedule_forget(struct schedule *schedule, const char *job_id) {
    struct schedule_entry *entry = map_get(&schedule->known, job_id);
    if (entry && entry->state == LOADED) entry->state = UNKNOWN;
    if (*job_id == BY_CALL) schedule_clear(schedule); /* It is also known by its name. */
}

void schedule_clear(struct schedule *schedule) {
    arena_free(&schedule->arena);
    *schedule = (struct schedule){schedule->state_id, .others_version = schedule->others_version,
                                  .first_time = schedule->first_time};
}

bool schedule_tidy(struct schedule *schedule, const struct state *state, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok = store_query(
        state->store, &arena, &rows,
        "SELECT CAST((SELECT COALESCE(SUM(k.receipts), 0) FROM keeper k JOIN state s ON "
        "s.state_id = k.state_id WHERE s.deployment = $1 AND s.state_id <> $2) + "
        "(SELECT COALESCE(MAX(id), 0) FROM acceptance WHERE deployment = $1) AS BIGINT)",
        SQL_VALUES(sql_deployment(state->store), sql_integer(state->id)), err);
    int64_t version = ok ? rows.items[0][0].integer : -1;
    if (version != schedule->others_version || schedule->known.count > REMEMBERED_JOBS_MAX)
        schedule_clear(schedule);
    schedule->others_version = version;
    arena_free(&arena);
    return ok;
}

bool schedule_give_run(struct store *store, const char *job_id, int64_t block, int64_t block_time,
                       struct error *err) {
    return store_exec(store,
                      "INSERT INTO given_run (deployment, job_id, block, block_time) "
                      "VALUES ($1, $2, $3, $4) ON CONFLICT (deployment, job_id) "
                      "DO UPDATE SET block = $3, block_time = $4",
                      SQL_VALUES(sql_deployment(store), sql_text(job_id), sql_integer(block),
                                 sql_integer(block_time)),
                      err);
}

bool schedule_copy_runs(struct store *to, struct store *from, const struct header *block,
                        struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok = store_query(
        from, &arena, &rows,
        "SELECT job_id, max(block), max(block_time) FROM (SELECT job_id, block, block_time "
        "FROM state s CROSS JOIN receipt r WHERE s.deployment = $1 AND r.state_id = s.state_id "
        "AND " IS_RUN " UNION ALL SELECT job_id, block, block_time FROM given_run "
        "WHERE deployment = $1) AS runs WHERE block <= $2 AND block_time <= $3 GROUP BY job_id",
        SQL_VALUES(sql_deployment(from), sql_integer(block->number), sql_integer(block->timestamp)),
        err);
    for (size_t i = 0; ok && i < rows.count; i++)
        ok = schedule_give_run(to, rows.items[i][0].text, rows.items[i][1].integer,
                               rows.items[i][2].integer, err);
    arena_free(&arena);
    return ok;
}

int64_t schedule_next_time(const struct action *action, const struct last_run *last) {
    if (!last->has_run) return 0;
    if (action->cron) return cron_next(action->cron, last->block_time);
    return action->every.seconds ? last->block_time + action->every.seconds : 0;
}

const char *schedule_interval(struct arena *arena, const struct action *action,
                              const struct last_run *last, const struct header *head) {
    int64_t block = last->block + action->every.blocks;
    int64_t time = schedule_next_time(action, last);
    if (!last->has_run) return NULL;
    if (action->every.blocks && head->number < block)
        return arena_printf(arena, "next run in %" PRId64 " blocks, at block %" PRId64,
                            block - head->number, block);
    if (head->timestamp >= time) return NULL;
    return arena_printf(arena, "next run in %s, at %s",
                        clock_duration_text(arena, (time - head->timestamp) * MS_PER_SECOND),
                        clock_text(arena, time * MS_PER_SECOND));
}

const char *schedule_back_off(struct arena *arena, const struct last_run *last,
                              const struct header *head) {
    if (last->failures <= FAILURES_FORGIVEN) return NULL;
    int64_t doublings =
        last->failures < BACK_OFF_DOUBLINGS_MAX ? last->failures : BACK_OFF_DOUBLINGS_MAX;
    int64_t end = last->tried_block + (INT64_C(1) << doublings);
    if (head->number >= end) return NULL;
    return arena_printf(arena,
                        "backing off until block %" PRId64 ": its last %" PRId64
                        " calls reverted or had no effect",
                        end, last->failures);
}
