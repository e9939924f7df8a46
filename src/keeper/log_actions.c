#include "keeper/log_actions.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "store/query.h"

enum column { NAME, DIGEST, ID, FIRST_BLOCK, IS_CURRENT };
enum likeness { SAME_NAME = 1, SAME_CALL = 2 };

struct matching {
    struct arena *arena;
    const struct action **actions;
    size_t count;
    struct sql_rows known; /* The newest first. */
    struct map taken;
    const char **ids;
};

static const char **id_of(const struct matching *matching, const struct action *action) {
    return &matching->ids[action->rules->feed->index];
}

static void match(struct matching *matching, bool is_current, unsigned likeness) {
    for (size_t i = 0; i < matching->known.count; i++) {
        const struct sql_value *row = matching->known.items[i];
        if (row[IS_CURRENT].integer != is_current) continue;
        for (size_t j = 0; j < matching->count && !map_get(&matching->taken, row[ID].text); j++) {
            const struct action *action = matching->actions[j];
            if (*id_of(matching, action) ||
                (likeness & SAME_NAME && strcmp(row[NAME].text, action->name) != 0) ||
                (likeness & SAME_CALL && strcmp(row[DIGEST].text, action->call_digest) != 0))
                continue;
            *id_of(matching, action) = row[ID].text;
            *map_slot(&matching->taken, row[ID].text) = matching;
        }
    }
}

/* It follows from the store alone, so two wallets that start at once agree on it. */
static const char *new_id(const struct matching *matching, const struct action *action) {
    const char *id = arena_printf(matching->arena, "on %s", action->name);
    for (int number = 2; map_get(&matching->taken, id); number++)
        id = arena_printf(matching->arena, "on %s %d", action->name, number);
    return id;
}

#define OF_LIVE_STATES                                                                             \
    " state_id IN (SELECT state_id FROM state WHERE deployment = $1 AND live = 1)"

static bool identify(struct matching *matching, int64_t *first_block, const struct state *state,
                     struct error *err) {
    struct store *store = state->store;
    if (!store_query(store, matching->arena, &matching->known,
                     "SELECT name, digest, id, first_block, CASE WHEN seen_ms = "
                     "(SELECT MAX(seen_ms) FROM log_action WHERE deployment = $1 AND id = a.id) "
                     "AND id IN (SELECT consumer FROM scan_cursor WHERE" OF_LIVE_STATES
                     ") THEN 1 ELSE 0 END "
                     "FROM log_action a WHERE deployment = $1 ORDER BY seen_ms DESC, id",
                     SQL_VALUES(sql_deployment(store)), err))
        return false;
    for (int is_current = true; is_current >= false; is_current--) {
        match(matching, is_current, SAME_NAME | SAME_CALL);
        match(matching, is_current, SAME_CALL);
        match(matching, is_current, SAME_NAME);
    }
    for (size_t i = 0; i < matching->known.count; i++) {
        *map_slot(&matching->taken, matching->known.items[i][ID].text) = matching;
        *first_block = MAX(*first_block, matching->known.items[i][FIRST_BLOCK].integer);
    }
    /* The times keep the profile's order, which tells renamed actions with one call apart. */
    int64_t now_ms = clock_wall_ms();
    for (size_t i = 0; i < matching->count; i++) {
        const struct action *action = matching->actions[i];
        const char **id = id_of(matching, action);
        if (!*id) *id = new_id(matching, action);
        if (state->key.live &&
            !store_exec(store,
                        "INSERT INTO log_action VALUES ($1, $2, $3, $4, $5, 0) ON CONFLICT "
                        "(deployment, name, digest) DO UPDATE SET id = $4, seen_ms = $5",
                        SQL_VALUES(sql_deployment(store), sql_text(action->name),
                                   sql_text(action->call_digest), sql_text(*id),
                                   sql_integer(now_ms - (int64_t)i)),
                        err))
            return false;
    }
    return true;
}

bool log_actions_identify(struct state *state, struct arena *arena, struct log_actions *out,
                          const struct profile *profile, struct error *err) {
    *out = (struct log_actions){.ids = ARENA_NEW(arena, const char *, profile->rules->feed_count)};
    struct matching matching = {arena, .taken.arena = arena, .ids = out->ids};
    for (size_t i = 0; i < profile->action_count; i++)
        if (rules_serve_logs(profile->actions[i].rules))
            *ARENA_PUSH(arena, matching.actions, matching.count) = &profile->actions[i];
    if (matching.count == 0) return true;
    bool ok = state_begin(state, COMMIT_DURABLE, err) &&
              identify(&matching, &out->first_block, state, err);
    return store_end(state->store, ok, err);
}

#define OF_LIVE_LOG_ACTIONS " WHERE consumer LIKE 'on %' AND" OF_LIVE_STATES

bool log_actions_find_oldest(struct store *store, struct arena *arena, int64_t *out,
                             struct error *err) {
    struct sql_rows rows;
    if (!store_query(store, arena, &rows,
                     "SELECT block + 1 FROM scan_cursor" OF_LIVE_LOG_ACTIONS
                     " UNION ALL SELECT block FROM feed_item" OF_LIVE_LOG_ACTIONS
                     " ORDER BY 1 LIMIT 1",
                     SQL_VALUES(sql_deployment(store)), err))
        return false;
    *out = rows.count ? rows.items[0][0].integer : -1;
    return true;
}

bool log_actions_pass_over(struct store *store, int64_t first_block, struct error *err) {
    struct sql_values values = SQL_VALUES(sql_deployment(store), sql_integer(first_block));
    return store_exec(store,
                      "UPDATE log_action SET first_block = $2 "
                      "WHERE deployment = $1 AND first_block < $2",
                      values, err) &&
           store_exec(store, "DELETE FROM feed_item" OF_LIVE_LOG_ACTIONS " AND block < $2", values,
                      err);
}
