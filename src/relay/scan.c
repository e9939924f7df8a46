#include "relay/scan.h"

#include <inttypes.h>
#include <string.h>

#include "relay/prefetch.h"

enum {
    /* Views are read at the pass's head, whose state a node keeps for only a few minutes. */
    PASS_MS_MAX = MS_PER_MINUTE,
    MISSES_MAX = 8, /* Of a log that has been seen. */
    REREAD_PAUSE_MS_MIN = MS_PER_SECOND,
    REREAD_PAUSE_SLOTS = 3,
    REREAD_PAUSE_MS_MAX = MS_PER_MINUTE,
};

struct scan {
    struct reading reading;
    struct stretch stretch;
    struct lookback lookback;
    void (*on_commit)(struct relay *relay);
    int64_t deadline_ms;
    int64_t reached; /* The last block of the stretch that is stored. */
};

bool scan_is_finalized(const struct relay *relay) {
    const char *tag = relay->options.finality.tag;
    return tag && strcmp(tag, "finalized") == 0;
}

/* How many of the ranges may be stored now. */
static size_t admit(struct scan *scan, struct range **ranges, size_t count) {
    for (size_t i = 0; i < count && !scan->reading.only_children; i++) {
        struct range *range = ranges[i];
        if (!lookback_admit(&scan->lookback, (struct stretch){range->from, range->to}, range->logs))
            return i;
        range->settled = scan->lookback.settled;
    }
    return count;
}

static bool store_ranges(struct relay *relay, struct scan *scan, struct error *err) {
    const struct relay_listener *listener = &relay->options.listener;
    const struct reading *reading = &scan->reading;
    size_t taken = 0, count = 0;
    while (count == taken && clock_steady_ms() < scan->deadline_ms &&
           !rpc_is_stopping(relay->options.rpc)) {
        struct range **ranges;
        if (!prefetch_take(relay->prefetch, &ranges, &taken, err)) return false;
        scan->lookback.span = prefetch_reach(relay->prefetch);
        count = admit(scan, ranges, taken);
        if (count == 0) break;
        if (!ledger_commit(&relay->ledger, ranges, count, reading, err)) return false;
        for (size_t i = 0; i < count && !reading->only_children; i++)
            listener->stored(listener->context, ranges[i]);
        scan->on_commit(relay);
        scan->reached = ranges[count - 1]->to;
        if (scan->reached <= reading->read_before) continue;
        relay->health.progress_ms = clock_wall_ms();
        listener->progressed(
            listener->context,
            &(struct relay_progress){scan->reached, scan->stretch.to, reading->only_children});
    }
    return true;
}

static void plan_round(struct relay *relay, struct scan *scan) {
    const struct cursor *cursor = &relay->ledger.cursor;
    struct lookback *lookback = &scan->lookback;
    int64_t known = cursor->block < relay->head.number ? cursor->block : relay->head.number;
    bool only_children =
        announce_has_children(relay->options.profile) && cursor->children_block < known;
    lookback->span = prefetch_reach(relay->prefetch);
    scan->stretch = only_children ? (struct stretch){cursor->children_block + 1, known}
                                  : lookback_plan(lookback, cursor->block);
    scan->reached = -1;
    scan->reading = (struct reading){
        .head = relay->head,
        .viewed = relay->viewed,
        .read_before = only_children ? -1 : cursor->block,
        .announced_from = only_children ? 0 : cursor->start_block,
        .tip = lookback_is_waiting(lookback) ? lookback->waiting : relay->head.number,
        .head_is_finalized = scan_is_finalized(relay),
        .only_children = only_children,
        .with_payload = relay->options.with_payload,
    };
}

static bool read_round(struct relay *relay, struct scan *scan, struct error *err) {
    struct arena arena = {0};
    watch_aim(&relay->watch, &arena, &scan->reading, &relay->ledger);
    prefetch_begin(relay->prefetch, &scan->reading, scan->stretch.from, scan->stretch.to);
    bool ok = store_ranges(relay, scan, err);
    prefetch_end(relay->prefetch);
    arena_free(&arena);
    return ok;
}

/* Doubtful blocks are read along with new ones. They get a query of their own only at the start,
 * and less and less often while the chain stands still. */
static bool is_reread_due(struct relay *relay) {
    int64_t now_ms = clock_steady_ms(), slot_ms = relay->options.profile->manifest->chain.slot_ms;
    bool is_due = !relay->reread_ms || (!relay->new_block && now_ms >= relay->reread_ms);
    if (!is_due && !relay->new_block) return false;
    if (relay->new_block || !relay->reread_ms)
        relay->reread_pause_ms = REREAD_PAUSE_MS_MIN + REREAD_PAUSE_SLOTS * slot_ms;
    else if (relay->reread_pause_ms < REREAD_PAUSE_MS_MAX)
        relay->reread_pause_ms *= 2;
    relay->reread_ms = now_ms + relay->reread_pause_ms;
    return is_due;
}

/* Each round runs until the set of children grows, or a log must wait for earlier blocks. */
bool scan_to_head(struct relay *relay, void (*on_commit)(struct relay *relay), struct error *err) {
    const struct cursor *cursor = &relay->ledger.cursor;
    struct scan scan = {
        .lookback = {.settled = cursor->settled_block, .head = relay->head.number, .waiting = -1},
        .on_commit = on_commit,
        .deadline_ms = clock_steady_ms() + PASS_MS_MAX,
    };
    bool ok = true, wants_head = is_reread_due(relay) || cursor->block < relay->head.number;
    int misses = 0;
    while (ok && clock_steady_ms() < scan.deadline_ms && !rpc_is_stopping(relay->options.rpc)) {
        plan_round(relay, &scan);
        relay->caught_up =
            scan.stretch.from > scan.stretch.to || !(wants_head || scan.reading.only_children);
        if (relay->caught_up) break;
        ok = read_round(relay, &scan, err);
        if (scan.reading.only_children) continue;
        if (!lookback_is_waiting(&scan.lookback))
            wants_head = scan.reached < relay->head.number;
        else if (ok && scan.reached == scan.lookback.waiting && ++misses == MISSES_MAX)
            ok = failure(err, ERROR_FAULT,
                         "the node gives the logs of block %" PRId64
                         " only at times; one of its backends may be behind",
                         scan.lookback.waiting);
    }
    if (!relay->caught_up && wants_head) relay->reread_ms = 0;
    if (relay->caught_up || !ok) prefetch_rest(relay->prefetch);
    return ok;
}
