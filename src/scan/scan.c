#include "scan/scan.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    MISSES_MAX = 8,
    REREAD_PAUSE_MS_MIN = MS_PER_SECOND,
    REREAD_PAUSE_SLOTS = 3,
    REREAD_PAUSE_MS_MAX = 2 * MS_PER_MINUTE,
};

/* A step is made of rounds. Each runs until the set of children grows, or a log must wait for
 * earlier blocks. */
struct step {
    const struct scan_goal *goal;
    int64_t deadline_ms;
    struct scan_round round;
    struct block_range blocks;
    int64_t reached; /* The last of those blocks that is stored. */
};

void scan_init(struct scan *scan, const struct scan_options *options) {
    *scan = (struct scan){
        .options = *options,
        .prefetch = prefetch_create(options->rpc),
        .reread_pause = {.min_ms = REREAD_PAUSE_MS_MIN + REREAD_PAUSE_SLOTS * options->slot_ms,
                         .max_ms = REREAD_PAUSE_MS_MAX},
    };
}

void scan_free(struct scan *scan) {
    prefetch_destroy(scan->prefetch);
    arena_free(&scan->arena);
    arena_free(&scan->scratch);
}

static bool has_children(const struct scan *scan) {
    return scan->options.consumer.find_children != NULL;
}

static int64_t now_ms(const struct scan *scan) {
    struct clock *clock = rpc_clock(scan->options.rpc);
    return clock->now_ms(clock);
}

bool scan_load(struct scan *scan, struct error *err) {
    arena_reset(&scan->arena);
    scan->children = (struct children){0};
    scan->topics_are_checked = false;
    scan->lookback.waiting = -1;
    scan->loaded =
        cursor_load(scan->options.state, &scan->cursor, scan->options.consumer.name, err) &&
        (!has_children(scan) ||
         cursor_load_children(&scan->cursor, &scan->arena, &scan->children, err));
    return scan->loaded;
}

void scan_start(struct scan *scan, int64_t start_block, const struct header *head) {
    struct cursor *cursor = &scan->cursor;
    int64_t undeployed = scan->options.deploy_block - 1;
    cursor->exists = true;
    cursor->has_hash = start_block == START_AFTER_HEAD;
    cursor->hash = head->hash;
    cursor->block = cursor->has_hash ? head->number : start_block - 1;
    cursor->start_block = cursor->block + 1;
    cursor->final_block =
        cursor->has_hash && scan->options.heads_are_finalized ? cursor->block : -1;
    cursor->children_block = MIN(cursor->block, undeployed);
    cursor->settled_block = cursor->block;
    /* The search for earlier children may meet a lagging backend too. */
    if (has_children(scan))
        cursor->settled_block = MIN(cursor->block, MAX(head->number - LAG_BLOCKS_MAX, undeployed));
}

/* Ends a transaction that moves the cursor. */
static bool commit(struct scan *scan, bool ok, struct range *const *ranges, size_t count,
                   struct error *err) {
    const struct consumer *consumer = &scan->options.consumer;
    ok = ok && consumer->commit(consumer->context, ranges, count, err) &&
         cursor_save(&scan->cursor, &scan->scratch, err);
    scan->loaded = store_end(scan->options.state->store, ok, err);
    arena_reset(&scan->scratch);
    return scan->loaded;
}

bool scan_save(struct scan *scan, enum durability durability, struct error *err) {
    return commit(scan, state_begin(scan->options.state, durability, err), NULL, 0, err);
}

static bool store_children(struct scan *scan, const struct children *children, struct error *err) {
    for (size_t i = 0; i < children->count; i++) {
        const struct followed *item = &children->items[i];
        children_add(&scan->arena, &scan->children, &item->child, item->block, item->tx_index);
        if (!cursor_add_child(&scan->cursor, &scan->scratch, item, err)) return false;
    }
    children_sort(&scan->children);
    return true;
}

bool scan_add_children(struct scan *scan, const struct children *children, struct error *err) {
    struct children unknown = {0};
    for (size_t i = 0; i < children->count; i++)
        if (!children_find(&scan->children, &children->items[i].address))
            *ARENA_PUSH(&scan->scratch, unknown.items, unknown.count) = children->items[i];
    if (unknown.count == 0) return true;
    bool ok = state_begin(scan->options.state, COMMIT_RELAXED, err) &&
              store_children(scan, &unknown, err);
    return commit(scan, ok, NULL, 0, err);
}

bool scan_rewind(struct scan *scan, const struct checkpoint *fork, struct error *err) {
    const struct consumer *consumer = &scan->options.consumer;
    scan->loaded = false;
    bool ok = state_begin(scan->options.state, COMMIT_DURABLE, err) &&
              consumer->rewind(consumer->context, fork->block, err) &&
              cursor_rewind(&scan->cursor, &scan->scratch, fork, err);
    return store_end(scan->options.state->store, ok, err);
}

/* Whether each range continues the chain that was read before it, and the last ends at the head. */
static bool are_one_chain(struct checkpoint last, struct range *const *ranges, size_t count,
                          const struct header *head, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        const struct range *range = ranges[i];
        bool goes_further = range->to > last.block;
        INVARIANT(range->from <= last.block + 1);
        if ((goes_further && last.has_hash && !hash_equal(&range->parent, &last.hash)) ||
            (range->to == last.block && last.has_hash && !hash_equal(&range->hash, &last.hash)) ||
            (range->to == head->number && !hash_equal(&range->hash, &head->hash)))
            return failure(err, ERROR_FAULT,
                           "the chain changed while blocks %" PRId64 " to %" PRId64 " were read",
                           range->from, range->to);
        if (goes_further) last = (struct checkpoint){range->to, true, range->hash};
    }
    return true;
}

static void move_cursor(struct scan *scan, const struct range *range,
                        const struct scan_round *round) {
    struct cursor *cursor = &scan->cursor;
    if (has_children(scan)) cursor->children_block = MAX(cursor->children_block, range->to);
    if (round->only_children) return;
    cursor->settled_block = scan->lookback.settled;
    if (range->to <= cursor->block) return;
    cursor->block = range->to;
    cursor->hash = range->hash;
    cursor->has_hash = true;
    if (round->head_is_finalized) cursor->final_block = range->to;
}

static bool add_checkpoints(struct scan *scan, const struct range *range, struct error *err) {
    const struct cursor *cursor = &scan->cursor;
    for (size_t i = 0; i < range->checkpoint_count; i++)
        if (!cursor_add_checkpoint(cursor, &scan->scratch, range->checkpoints[i].block,
                                   &range->checkpoints[i].hash, err))
            return false;
    return range->to <= cursor->block || cursor->has_hash || cursor->block < 0 ||
           cursor_add_checkpoint(cursor, &scan->scratch, cursor->block, &range->parent, err);
}

static bool absorb(struct scan *scan, const struct scan_round *round, struct range *const *ranges,
                   size_t count) {
    const struct consumer *consumer = &scan->options.consumer;
    if (!consumer->absorb || round->only_children || ranges[count - 1]->children.count ||
        !consumer->absorb(consumer->context, ranges, count))
        return false;
    for (size_t i = 0; i < count; i++) move_cursor(scan, ranges[i], round);
    return true;
}

static bool commit_ranges(struct scan *scan, const struct scan_round *round,
                          struct range *const *ranges, size_t count, struct error *err) {
    enum durability durability = COMMIT_RELAXED;
    for (size_t i = 0; i < count; i++)
        if (ranges[i]->is_durable) durability = COMMIT_DURABLE;
    bool ok = state_begin(scan->options.state, durability, err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = store_children(scan, &ranges[i]->children, err) &&
             (round->only_children || add_checkpoints(scan, ranges[i], err));
        move_cursor(scan, ranges[i], round);
    }
    return commit(scan, ok, ranges, round->only_children ? 0 : count, err);
}

static enum scan_result store_ranges(struct scan *scan, struct step *step,
                                     struct range *const *ranges, size_t count, struct error *err) {
    const struct consumer *consumer = &scan->options.consumer;
    const struct scan_round *round = &step->round;
    struct checkpoint last = {scan->cursor.block, scan->cursor.has_hash, scan->cursor.hash};
    size_t decoded_count = round->only_children ? 0 : count;
    if (!are_one_chain(last, ranges, decoded_count, &round->head, err)) return SCAN_CHAIN_CHANGED;
    if (!absorb(scan, round, ranges, count) && !commit_ranges(scan, round, ranges, count, err))
        return SCAN_FAILED;

    step->reached = ranges[count - 1]->to;
    struct scan_progress progress = {step->reached, step->blocks.to, round->only_children};
    consumer->committed(consumer->context, ranges, decoded_count,
                        step->reached > round->read_before ? &progress : NULL);
    return SCAN_UNFINISHED;
}

/* How many of the ranges may be stored now. */
static size_t admit(struct scan *scan, struct range *const *ranges, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct block_range blocks = {ranges[i]->from, ranges[i]->to};
        if (!lookback_admit(&scan->lookback, blocks, ranges[i]->logs)) return i;
    }
    return count;
}

static enum scan_result take_ranges(struct scan *scan, struct step *step, struct error *err) {
    for (;;) {
        struct range **ranges;
        size_t taken;
        enum scan_result result = prefetch_take(scan->prefetch, &ranges, &taken, err);
        if (result != SCAN_UNFINISHED) return result;
        size_t count = step->round.only_children ? taken : admit(scan, ranges, taken);
        if (count == 0) return SCAN_UNFINISHED;
        result = store_ranges(scan, step, ranges, count, err);
        if (result != SCAN_UNFINISHED || count < taken || now_ms(scan) >= step->deadline_ms ||
            rpc_is_stopping(scan->options.rpc))
            return result;
    }
}

static void plan_round(struct scan *scan, struct step *step) {
    const struct cursor *cursor = &scan->cursor;
    const struct header *head = &step->goal->head;
    struct lookback *lookback = &scan->lookback;
    int64_t known = MIN(cursor->block, head->number);
    bool only_children = has_children(scan) && cursor->children_block < known;
    lookback_fit(lookback, prefetch_reach(scan->prefetch));
    step->blocks = only_children ? (struct block_range){cursor->children_block + 1, known}
                                 : lookback_plan(lookback, cursor->block);
    step->reached = -1;
    step->round = (struct scan_round){
        .consumer = &scan->options.consumer,
        .children = &scan->children,
        .head = *head,
        .viewed = step->goal->viewed,
        .read_before = only_children ? -1 : cursor->block,
        .read_hash = cursor->has_hash ? cursor->hash : (struct hash){0},
        .start_block = cursor->start_block,
        .tip = lookback_is_waiting(lookback) ? lookback->waiting : head->number,
        .unvouched = only_children ? (struct block_range){0, -1} : lookback_unvouched(lookback),
        .head_is_finalized = scan->options.heads_are_finalized,
        .only_children = only_children,
    };
}

static enum scan_result read_round(struct scan *scan, struct step *step, struct error *err) {
    const struct consumer *consumer = &scan->options.consumer;
    struct scan_round *round = &step->round;
    struct arena arena = {0};
    struct log_filter own = consumer->filter(consumer->decoder, &arena, round->only_children);
    round->filter = range_filter(&arena, round, own, &scan->children);
    prefetch_begin(scan->prefetch, round, step->blocks.from, step->blocks.to);
    enum scan_result result = take_ranges(scan, step, err);
    prefetch_end(scan->prefetch);
    arena_free(&arena);
    bool missed = result == SCAN_UNFINISHED && !round->only_children &&
                  lookback_is_waiting(&scan->lookback) && step->reached == scan->lookback.waiting;
    if (!missed || ++scan->misses < MISSES_MAX) return result;
    error_set(err, ERROR_FAULT,
              "the node gives the logs of block %" PRId64
              " only at times; one of its backends may be behind",
              scan->lookback.waiting);
    return SCAN_FAILED;
}

/* A kind of event that the consumer has gained is read from the cursor on, not in doubtful blocks.
 */
static void check_topics(struct scan *scan) {
    const struct consumer *consumer = &scan->options.consumer;
    struct cursor *cursor = &scan->cursor;
    struct log_filter filter = consumer->filter(consumer->decoder, &scan->scratch, false);
    uint64_t sum = has_children(scan); /* A sum, so that the order does not matter. */
    for (size_t i = 0; i < filter.topic_count; i++)
        sum += (uint64_t)fingerprint_of(BYTES_OF(filter.topics[i].bytes));
    int64_t digest = (int64_t)(sum % INT64_MAX);
    if (cursor->topics_digest && cursor->topics_digest != digest)
        cursor->settled_block = cursor->block;
    cursor->topics_digest = digest;
    scan->topics_are_checked = true;
}

/* Doubtful blocks are read along with new ones. They get a query of their own only at the start,
 * and less and less often while the chain stands still. */
static bool is_reread_due(struct scan *scan, bool is_new_block) {
    bool is_first = !scan->reread_ms;
    if (!is_first && !is_new_block && now_ms(scan) < scan->reread_ms) return false;
    if (is_first || is_new_block) backoff_reset(&scan->reread_pause);
    scan->reread_ms = now_ms(scan) + backoff_next_ms(&scan->reread_pause);
    return is_first || !is_new_block;
}

enum scan_result scan_step(struct scan *scan, const struct scan_goal *goal, struct error *err) {
    struct lookback *lookback = &scan->lookback;
    struct step step = {.goal = goal, .deadline_ms = now_ms(scan) + goal->duration_ms};
    int64_t head = goal->head.number;
    if (!scan->topics_are_checked) check_topics(scan);
    lookback->settled = scan->cursor.settled_block;
    lookback->head = head;
    if (lookback->waiting > head || !lookback_is_waiting(lookback)) lookback->waiting = -1;
    if (lookback->waiting < 0) scan->misses = 0;
    bool wants_head = is_reread_due(scan, goal->is_new_block) || scan->cursor.block < head;

    enum scan_result result = SCAN_UNFINISHED;
    for (int rounds = 0; result == SCAN_UNFINISHED; rounds++) {
        plan_round(scan, &step);
        bool only_children = step.round.only_children;
        if (step.blocks.from > step.blocks.to || !(wants_head || only_children))
            result = SCAN_CAUGHT_UP;
        else if (rpc_is_stopping(scan->options.rpc) ||
                 (rounds > 0 && now_ms(scan) >= step.deadline_ms))
            break;
        else
            result = read_round(scan, &step, err);
        if (!only_children && !lookback_is_waiting(lookback)) wants_head = step.reached < head;
    }
    if (result != SCAN_CAUGHT_UP && wants_head) scan->reread_ms = 0;
    /* A log that waits outlasts a short step, or the next one would only find it again. */
    if (result == SCAN_UNFINISHED) return result;
    lookback->waiting = -1;
    prefetch_rest(scan->prefetch);
    return result;
}

struct initial_children {
    struct scope *scope;
    struct child_list list;
};

static enum eval find_initial_children(void *context, struct error *err) {
    struct initial_children *found = context;
    return announce_initial_children(found->scope, &found->list, err);
}

bool scan_initial_children(struct arena *arena, struct children *out, struct scope *scope,
                           struct error *err) {
    struct initial_children found = {.scope = scope};
    *out = (struct children){0};
    if (reader_settle(scope->evaluator.reader, find_initial_children, &found, err) != EVAL_DONE)
        return false;
    for (size_t i = 0; i < found.list.count; i++)
        children_add(arena, out, &found.list.items[i], -1, 0);
    children_sort(out);
    return true;
}
