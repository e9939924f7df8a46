#include "relay/restore.h"

#include <string.h>

#include "base/clock.h"
#include "deployment/halt.h"
#include "outbox/operator.h"

static bool raise_halt(struct state *state, struct arena *arena, const char *doubt,
                       struct error *err) {
    struct cursor cursor;
    struct halt *current;
    if (!cursor_load(state, &cursor, RELAY_CONSUMER, err) ||
        !halt_current(state, arena, &current, err))
        return false;
    /* A relay without a cursor starts from now, and one answer does for any number of restores. */
    if (!cursor.exists || (current && strcmp(current->kind, HALT_RESTORED) == 0)) return true;
    struct halt halt = {.kind = HALT_RESTORED, .detail = doubt, .at_ms = clock_wall_ms()};
    return halt_raise(state, &halt, NULL, NULL, err);
}

/* Inside a transaction. */
static bool halt_if_doubted(struct state *state, struct error *err) {
    struct arena arena = {0};
    const char *doubt;
    bool ok = lineage_examine(state, &doubt, err) &&
              (!doubt || raise_halt(state, &arena, doubt, err)) && lineage_adopt(state, doubt, err);
    arena_free(&arena);
    return ok;
}

bool restore_check(struct state *state, struct error *err) {
    bool ok = state_begin(state, COMMIT_DURABLE, err) && halt_if_doubted(state, err);
    return store_end(state->store, ok, err);
}

bool restore_watch(struct state *state, struct error *err) {
    bool went_back;
    if (!lineage_follow(state, &went_back, err)) return false;
    return !went_back ||
           store_end(state->store, store_begin(state->store, err) && halt_if_doubted(state, err),
                     err);
}

bool restore_pass_over(struct cursor *cursor, struct arena *arena, int64_t from_block,
                       struct error *err) {
    const struct state *state = cursor->state;
    const char *doubt; /* The answer also holds for one that no relay has met yet. */
    if (!lineage_examine(state, &doubt, err) || (doubt && !lineage_adopt(state, true, err)))
        return false;
    if (cursor->settled_block < from_block - 1) cursor->settled_block = from_block - 1;
    if (cursor->block < from_block - 1) {
        cursor->block = from_block - 1;
        cursor->has_hash = false;
    }
    return outbox_pass_over(state, from_block - 1, err) && cursor_save(cursor, arena, err);
}
