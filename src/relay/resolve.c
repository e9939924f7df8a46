#include "relay/resolve.h"

#include <inttypes.h>
#include <string.h>

#include "outbox/operator.h"
#include "store/lineage.h"

static bool halt_as_restored(struct state *state, struct arena *arena, const char *doubt,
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
              (!doubt || halt_as_restored(state, &arena, doubt, err)) &&
              lineage_adopt(state, doubt, err);
    arena_free(&arena);
    return ok;
}

bool relay_check_restore(struct state *state, struct error *err) {
    bool ok = state_begin(state, COMMIT_DURABLE, err) && halt_if_doubted(state, err);
    return store_end(state->store, ok, err);
}

bool relay_check_restore_as_standby(struct state *state, struct error *err) {
    bool went_back;
    if (!lineage_follow(state, &went_back, err)) return false;
    return !went_back ||
           store_end(state->store, store_begin(state->store, err) && halt_if_doubted(state, err),
                     err);
}

/* Counts every event before that block as handled, by the scan and by each destination. */
static bool pass_over(struct cursor *cursor, struct arena *arena, int64_t from_block,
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

static bool choose_target(struct setup *setup, struct checkpoint *out, const struct cursor *cursor,
                          const struct relay_summary *summary, int64_t from_block,
                          struct error *err) {
    bool is_foreign = strcmp(summary->deployment, setup->place.deployment) != 0;
    if (from_block > cursor->block + 1 && !is_foreign)
        return failure(err, ERROR_USAGE,
                       "--from-block %" PRId64 " would skip blocks: the cursor is at %" PRId64,
                       from_block, cursor->block);
    *out = (struct checkpoint){.block = from_block - 1};
    if (from_block >= 0) return true;
    if (!is_foreign && (!setup_node(setup, err) || !reorg_find_fork(cursor, setup->rpc, out, err)))
        return false;
    return out->has_hash ||
           failure(err, ERROR_OPERATOR,
                   "no block that the relay remembers is on this node's chain. Check RPC_URL and "
                   "DEPLOYMENT; if they are right, say where to read again with --from-block N");
}

/* Inside a transaction. */
static bool end_halt(const struct setup *setup, const struct state *state, const struct halt *halt,
                     const struct relay_summary *summary, int64_t from_block, struct error *err) {
    struct history_entry entry = {
        .state_id = state->id,
        .at_ms = clock_wall_ms(),
        .kind = "resolve",
        .detail = arena_printf(setup->arena, "halt %" PRId64 " (%s): going on from block %" PRId64,
                               halt->id, halt->detail, from_block),
        .digest = setup->profile->digest,
        .revision = summary->revision,
    };
    return halt_clear(state, halt->id, err) && history_add(state->store, &entry, err);
}

static bool resolve_restored(struct setup *setup, const struct state *state,
                             const struct halt *halt, struct cursor *cursor,
                             const struct relay_summary *summary, int64_t from_block,
                             struct error *err) {
    if (from_block < 0)
        return failure(err, ERROR_OPERATOR,
                       "add --from-block N, the block after the last event that your channels "
                       "show; the backup had read up to block %" PRId64,
                       cursor->block);
    struct header head;
    if (!setup_node(setup, err) || !header_fetch(setup->rpc, &head, "latest", err)) return false;
    if (from_block > head.number + 1)
        return failure(err, ERROR_USAGE,
                       "--from-block %" PRId64
                       " would skip future blocks: the chain is at %" PRId64,
                       from_block, head.number);
    bool ok = store_begin(state->store, err) &&
              end_halt(setup, state, halt, summary, from_block, err) &&
              pass_over(cursor, setup->arena, from_block, err);
    return store_end(state->store, ok, err);
}

bool relay_resolve(struct setup *setup, const struct state *state, struct rewound **out,
                   const struct halt *halt, int64_t from_block, struct error *err) {
    *out = NULL;
    struct arena *arena = setup->arena;
    struct cursor cursor;
    struct relay_summary summary;
    struct checkpoint target;
    if (!cursor_load(state, &cursor, RELAY_CONSUMER, err) ||
        !relay_summary_load(state, arena, &summary, err))
        return false;
    if (!cursor.exists) return failure(err, ERROR_FAULT, "the halted relay has lost its cursor");
    if (strcmp(halt->kind, HALT_RESTORED) == 0)
        return resolve_restored(setup, state, halt, &cursor, &summary, from_block, err);
    if (!choose_target(setup, &target, &cursor, &summary, from_block, err)) return false;

    if (strcmp(summary.deployment, setup->place.deployment) != 0) summary.modules = "";
    summary.deployment = setup->place.deployment;
    *out = ARENA_NEW(arena, struct rewound, 1);
    bool ok = store_begin(state->store, err) &&
              end_halt(setup, state, halt, &summary, target.block + 1, err) &&
              relay_withdraw_posts(state, arena, *out, &summary, target.block, err) &&
              cursor_rewind(&cursor, arena, &target, err);
    return store_end(state->store, ok, err);
}
