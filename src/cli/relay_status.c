#include "cli/relay_status.h"

#include <inttypes.h>
#include <string.h>

#include "cli/output.h"
#include "cli/queue_status.h"
#include "cli/relay_output.h"
#include "relay/restore.h"

bool relay_read_from_block(const struct invocation *invocation, int64_t *out, struct error *err) {
    const char *text = invocation->options[OPTION_FROM_BLOCK];
    wei block = -1;
    if (text && (!wei_parse(&block, text, UNIT_WEI) || block < 0 || block > INT64_MAX / 2))
        return failure(err, ERROR_USAGE, "--from-block needs a block number, not \"%s\"", text);
    *out = (int64_t)block;
    return true;
}

static void put_cursor(struct buffer *out, const struct state *state, const struct cursor *cursor,
                       const struct relay_summary *summary) {
    output_open_line(out, "cursor");
    json_put_bool(out, "live", state->key.live);
    json_put_integer(out, "block", cursor->block);
    json_put_text(out, "hash", cursor->has_hash ? hash_text(out->arena, &cursor->hash) : NULL);
    json_put_integer(out, "start_block", cursor->start_block);
    json_put_integer(out, "head", summary->head);
    json_put_text(out, "head_moved_at", clock_text(out->arena, summary->head_moved_ms));
    json_put_integer(out, "posts", summary->post_count);
    json_put_integer(out, "withdrawn", summary->withdrawn_count);
    json_put_integer(out, "undecodable", summary->undecodable_count);
    output_close_line(out);
}

static bool print_cursor(struct buffer *out, const struct state *state, const struct cursor *cursor,
                         const struct relay_summary *summary, struct error *err) {
    struct arena *arena = out->arena;
    output_field(out, "  Cursor",
                 arena_printf(arena, "block %" PRId64 " %s", cursor->block,
                              cursor->has_hash ? hash_text(arena, &cursor->hash) : "(not read)"));
    output_field(out, "  Final head",
                 arena_printf(arena, "block %" PRId64 ", seen %s", summary->head,
                              clock_text(arena, summary->head_moved_ms)));
    output_field(out, "  Posts",
                 arena_printf(arena, "%" PRId64 " since block %" PRId64 ", %" PRId64 " withdrawn",
                              summary->post_count, cursor->start_block, summary->withdrawn_count));
    struct sql_rows last;
    if (!store_query(state->store, arena, &last,
                     "SELECT key, reason FROM relay_undecodable WHERE state_id = $1 "
                     "ORDER BY number DESC LIMIT 1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    if (last.count > 0)
        output_field(out, "  Undecodable",
                     arena_printf(arena, "%" PRId64 "; the last is %s: %s",
                                  summary->undecodable_count, last.items[0][0].text,
                                  last.items[0][1].text));
    return true;
}

bool relay_print_status(const struct setup *setup, const struct state *state, struct buffer *out,
                        struct error *err) {
    bool json = setup->invocation->json;
    struct cursor cursor;
    struct relay_summary summary;
    if (!cursor_load(state, &cursor, RELAY_CONSUMER, err) ||
        !relay_summary_load(state, out->arena, &summary, err))
        return false;
    if (cursor.exists && json) put_cursor(out, state, &cursor, &summary);
    if (cursor.exists && !json && !print_cursor(out, state, &cursor, &summary, err)) return false;
    if (!cursor.exists && !json) output_field(out, "  Cursor", "none yet");
    return !state->key.live || queue_print_status(state, out->arena, out, json, err);
}

static bool choose_target(struct setup *setup, struct checkpoint *out, const struct cursor *cursor,
                          const struct relay_summary *summary, struct error *err) {
    bool is_foreign = strcmp(summary->deployment, setup->place.deployment) != 0;
    int64_t from_block;
    if (!relay_read_from_block(setup->invocation, &from_block, err)) return false;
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
        .detail = arena_printf(setup->invocation->arena,
                               "halt %" PRId64 " (%s): going on from block %" PRId64, halt->id,
                               halt->detail, from_block),
        .digest = setup->profile->digest,
        .revision = summary->revision,
    };
    return halt_clear(state, halt->id, err) && history_add(state->store, &entry, err);
}

static bool resolve_restored(struct setup *setup, const struct state *state,
                             const struct halt *halt, struct cursor *cursor,
                             const struct relay_summary *summary, struct error *err) {
    int64_t from_block;
    if (!relay_read_from_block(setup->invocation, &from_block, err)) return false;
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
              restore_pass_over(cursor, setup->invocation->arena, from_block, err);
    return store_end(state->store, ok, err);
}

bool relay_resolve_halt(struct setup *setup, const struct state *state, const struct halt *halt,
                        struct error *err) {
    struct arena *arena = setup->invocation->arena;
    struct cursor cursor;
    struct relay_summary summary;
    struct checkpoint target;
    if (!cursor_load(state, &cursor, RELAY_CONSUMER, err) ||
        !relay_summary_load(state, arena, &summary, err))
        return false;
    if (!cursor.exists) return failure(err, ERROR_FAULT, "the halted relay has lost its cursor");
    if (strcmp(halt->kind, HALT_RESTORED) == 0)
        return resolve_restored(setup, state, halt, &cursor, &summary, err);
    if (!choose_target(setup, &target, &cursor, &summary, err)) return false;

    if (strcmp(summary.deployment, setup->place.deployment) != 0) summary.modules = "";
    summary.deployment = setup->place.deployment;
    struct rewound rewound;
    bool ok = store_begin(state->store, err) &&
              end_halt(setup, state, halt, &summary, target.block + 1, err) &&
              relay_withdraw_posts(state, arena, &rewound, &summary, target.block, err) &&
              cursor_rewind(&cursor, arena, &target, err);
    if (!store_end(state->store, ok, err)) return false;
    struct buffer out = {.arena = arena};
    relay_output_rewound(&out, setup->invocation->json, &rewound);
    output_flush(&out);
    return true;
}
