#include "deployment/sample.h"

#include <sys/param.h>

#include "base/map.h"
#include "expr/packed.h"

enum { RECENT_BLOCKS = 2000, NARROWING = 5, LOGS_MAX = 1000, SAMPLES_MAX = 3 };

struct sampling {
    struct scope *scope;
    const struct feed_rules *feed;
    struct log_filter filter;
    int64_t blocks;
    struct feed_notes notes;
};

int64_t sample_blocks(const struct scope *scope) {
    int64_t head = reader_block(scope->evaluator.reader)->number;
    return MAX(1, MIN(head + 1 - scope->profile->manifest->deploy_block, RECENT_BLOCKS));
}

const struct rpc_call *sample_logs(const struct scope *scope, int64_t *blocks,
                                   const struct log_filter *filter) {
    struct reader *reader = scope->evaluator.reader;
    int64_t head = reader_block(reader)->number;
    for (;; *blocks = (*blocks + NARROWING - 1) / NARROWING) {
        const struct rpc_call *call = reader_ask(
            reader, "eth_getLogs",
            logs_params(scope->evaluator.arena, head + 1 - *blocks, head, NULL, filter, false));
        if (call->status == RPC_OK || call->status == RPC_PENDING || *blocks == 1) return call;
    }
}

static enum eval note_recent(void *context, struct error *err) {
    struct sampling *sampling = context;
    struct arena *arena = sampling->notes.arena;
    const struct rpc_call *call =
        sample_logs(sampling->scope, &sampling->blocks, &sampling->filter);
    struct evm_log *logs = NULL;
    size_t count = 0;
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    if (call->status == RPC_OK && !read_logs(arena, &logs, &count, call->result, err))
        return EVAL_UNANSWERED;
    size_t most = sampling->feed->kind == FEED_LOGS ? SAMPLES_MAX : LOGS_MAX;
    enum eval outcome = EVAL_DONE;
    sampling->notes = (struct feed_notes){.arena = arena};
    for (size_t i = count - MIN(count, most); i < count && !eval_has_failed(outcome); i++) {
        struct feed_log seen = {&logs[i], .fingerprint = logs[i].log_index};
        outcome = eval_join(outcome, feed_note_log(sampling->scope, arena, &sampling->notes,
                                                   sampling->feed, seen, err));
    }
    return outcome;
}

/* The newest of the items that the notes leave. */
static struct value sample_items(const struct feed_notes *notes, const struct type *type) {
    struct arena *arena = notes->arena;
    struct map cells = {.arena = arena};
    for (const struct feed_note *note = notes->items; note < notes->items + notes->count; note++) {
        void **slot = map_slot(&cells, note->key);
        bool is_kept = note->change == SET_ADD || (note->change == SET_UPDATE && *slot);
        *slot = is_kept ? packed_merge(arena, *slot ? *slot : "", note->cells) : NULL;
    }
    struct value *items = ARENA_NEW(arena, struct value, SAMPLES_MAX);
    size_t count = 0;
    for (size_t i = notes->count; i-- > 0 && count < SAMPLES_MAX;) {
        void **slot = map_slot(&cells, notes->items[i].key);
        count += *slot && packed_read(arena, &items[count], *slot, type);
        *slot = NULL;
    }
    return (struct value){VALUE_LIST, .items = items, .count = count};
}

bool sample_feed(struct scope *scope, const struct feed_rules *feed, struct error *err) {
    struct arena *arena = scope->evaluator.arena;
    struct reader *reader = scope->evaluator.reader;
    const struct profile *profile = scope->profile;
    struct supply *supplies = ARENA_NEW(arena, struct supply, profile->rules->feed_count);
    struct supply *supply = &supplies[feed->index];
    struct sampling sampling = {scope, feed, feed_filter(arena, profile, feed, scope->identity),
                                sample_blocks(scope), .notes.arena = arena};
    scope->supplies = supplies;
    if (feed->kind == FEED_CHILDREN || sampling.filter.address_count == 0) return true;
    enum eval outcome = reader_settle(reader, note_recent, &sampling, err);
    if (outcome != EVAL_DONE) return outcome == EVAL_FAILED && profile_mismatch(profile, err);
    if (feed->kind == FEED_SET) supply->list = sample_items(&sampling.notes, feed->item);
    for (size_t i = 0; feed->kind == FEED_LOGS && i < sampling.notes.count; i++) {
        const struct feed_note *note = &sampling.notes.items[i];
        const struct trigger *trigger = trigger_unpack(arena, feed, note->key, note->cells);
        if (trigger) *ARENA_PUSH(arena, supply->triggers, supply->trigger_count) = trigger;
    }
    return true;
}
