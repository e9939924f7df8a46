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

static const struct rpc_call *ask_recent(const struct sampling *sampling) {
    struct reader *reader = sampling->scope->evaluator.reader;
    int64_t head = reader_block(reader)->number;
    return reader_ask(reader, "eth_getLogs",
                      logs_params(sampling->notes.arena, head + 1 - sampling->blocks, head, NULL,
                                  &sampling->filter, false));
}

static enum eval note_recent(void *context, struct error *err) {
    struct sampling *sampling = context;
    struct arena *arena = sampling->notes.arena;
    const struct rpc_call *call = ask_recent(sampling);
    while (call->status != RPC_OK && call->status != RPC_PENDING && sampling->blocks > 1) {
        sampling->blocks = (sampling->blocks + NARROWING - 1) / NARROWING;
        call = ask_recent(sampling);
    }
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
    int64_t age = reader_block(reader)->number + 1 - profile->manifest->deploy_block;
    struct sampling sampling = {scope, feed, feed_filter(arena, profile, feed, scope->identity),
                                MAX(1, MIN(age, RECENT_BLOCKS)), .notes.arena = arena};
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
