#include "relay/resolve.h"

#include <inttypes.h>
#include <string.h>

#include "relay/restore.h"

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
              restore_pass_over(cursor, setup->arena, from_block, err);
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
