#include "scan/range.h"

#include <inttypes.h>

struct log_filter range_filter(struct arena *arena, const struct scan_round *round,
                               struct log_filter filter, const struct children *children) {
    const struct consumer *consumer = round->consumer;
    struct address *addresses = ARENA_NEW(arena, struct address, children->count);
    size_t count = 0;
    for (size_t i = 0; i < children->count; i++)
        if (!round->only_children ||
            consumer->is_factory(consumer->decoder, &children->items[i].child))
            addresses[count++] = children->items[i].address;
    return filter_add(arena, filter, addresses, count);
}

struct walk {
    struct decoding *decoding;
    size_t first;
    log_step *step;
    void *context;
    bool *done; /* For each log. */
};

static bool precedes(const struct evm_log *log, const struct followed *child) {
    return log->block_number < child->block ||
           (log->block_number == child->block && log->tx_index < child->tx_index);
}

static enum eval step_one(const struct walk *walk, const struct evm_log *log, struct error *err) {
    const struct followed *emitter = children_find(walk->decoding->round->children, &log->address);
    if (!emitter) emitter = children_find(&walk->decoding->range->children, &log->address);
    if (!emitter) return walk->step(walk->context, log, NULL, err);
    struct child child = emitter->child; /* The step may move the list. */
    return precedes(log, emitter) ? EVAL_DONE : walk->step(walk->context, log, &child, err);
}

static enum eval step_all(void *context, struct error *err) {
    const struct walk *walk = context;
    struct log_list logs = walk->decoding->fetched.logs;
    enum eval outcome = EVAL_DONE;
    for (size_t i = walk->first; i < logs.count && !eval_has_failed(outcome); i++) {
        if (walk->done[i]) continue;
        enum eval own = step_one(walk, &logs.items[i], err);
        walk->done[i] = own == EVAL_DONE;
        outcome = eval_join(outcome, own);
    }
    return outcome;
}

bool range_each_log(struct decoding *decoding, size_t first, log_step *step, void *context,
                    struct error *err) {
    struct walk walk = {decoding, first, step, context,
                        ARENA_NEW(decoding->arena, bool, decoding->fetched.logs.count)};
    return reader_settle(decoding->reader, step_all, &walk, err) == EVAL_DONE;
}

void range_add_child(struct decoding *decoding, const struct child *child,
                     const struct evm_log *log) {
    struct range *range = decoding->range;
    if (!filter_has_address(&decoding->round->filter, &child->address) &&
        !children_find(decoding->round->children, &child->address))
        children_add(&range->arena, &range->children, child, log->block_number, log->tx_index);
}

/* Appends the logs of the children that were just added. A query by topic has brought them among
 * `all`; otherwise they are asked for. */
static bool fetch_new_children(struct fetch *fetch, struct decoding *decoding, struct log_list all,
                               struct error *err) {
    struct range *range = decoding->range;
    struct children *children = &range->children, added = {0};
    /* Logs from before a creation are not decoded, but fetch_confirm counts them. */
    struct log_query query = {fetch->may_lag ? range->from : range->to, range->to,
                              .filter = decoding->round->filter};
    for (size_t i = children->sorted_count; i < children->count; i++) {
        const struct followed *item = &children->items[i];
        if (children_find(children, &item->address)) continue;
        *ARENA_PUSH(fetch->arena, added.items, added.count) = *item;
        if (item->block < query.from) query.from = item->block;
    }
    children_sort(children);
    children_sort(&added);
    query.filter.address_count = 0;
    query.filter = range_filter(fetch->arena, decoding->round, query.filter, &added);
    if (query.filter.address_count == 0) return true;
    if (fetch->by_topic) {
        logs_append(fetch->arena, &decoding->fetched.logs, logs_pick(fetch->arena, all, &query));
        return true;
    }

    struct fetched more;
    if (!fetch_logs(fetch, &more, &query, err)) return false;
    if (!hash_equal(&more.last.hash, &range->hash))
        return failure(err, ERROR_FAULT, "block %" PRId64 " changed while it was read", query.to);
    logs_append(fetch->arena, &decoding->fetched.logs, more.logs);
    return true;
}

/* A child may be a factory too, so this goes on until a generation creates none. */
static bool follow_children(struct fetch *fetch, struct decoding *decoding, struct log_list all,
                            struct error *err) {
    const struct scan_round *round = decoding->round;
    const struct range *range = decoding->range;
    struct log_list *logs = &decoding->fetched.logs;
    for (size_t seen = 0; seen < logs->count;) {
        if (!round->consumer->find_children(round->consumer->decoder, decoding, seen, err))
            return false;
        seen = logs->count;
        if (!fetch_new_children(fetch, decoding, all, err)) return false;
    }
    if (range->children.count == 0) return true;
    logs_sort(logs);
    if (fetch->by_topic || !fetch->may_lag) return true;
    /* The new children's logs came in replies of their own. */
    struct log_query query = {
        range->from, range->to,
        .filter = range_filter(fetch->arena, round, round->filter, &range->children)};
    return query.filter.address_count == round->filter.address_count ||
           fetch_confirm(fetch, *logs, &query, err);
}

/* With a checkpoint at each block that has a log, a reorg undoes only the logs that it touched. */
static void note_blocks(struct range *range, struct log_list logs, const struct scan_round *round) {
    range->logs =
        (struct block_range){logs.count ? logs.items[0].block_number : -1, logs_last_block(logs)};
    if (round->head_is_finalized) return;
    for (size_t i = 0; i < logs.count; i++) {
        int64_t block = logs.items[i].block_number;
        bool starts_block = i == 0 || logs.items[i - 1].block_number < block;
        if (starts_block && block >= round->start_block &&
            block > round->head.number - REORG_DEPTH_BLOCKS)
            *ARENA_PUSH(&range->arena, range->checkpoints, range->checkpoint_count) =
                (struct checkpoint){block, true, logs.items[i].block_hash};
    }
}

bool range_read(struct fetch *fetch, struct range *range, const struct scan_round *round,
                struct error *err) {
    const struct consumer *consumer = round->consumer;
    struct decoding decoding = {.round = round, .range = range, .arena = fetch->arena};
    struct log_query query = {range->from, range->to, round->filter, fetch->by_topic};
    fetch->read_before = round->read_before;
    fetch->may_lag = range->to > round->head.number - LAG_BLOCKS_MAX;
    fetch->ends_at_tip = range->to == round->tip;
    fetch->may_reorg = !round->head_is_finalized;
    fetch->head = &round->head;
    fetch->read_hash = round->read_hash;
    fetch->unvouched = round->unvouched;
    if (!fetch_logs(fetch, &decoding.fetched, &query, err)) return false;
    range->parent = decoding.fetched.parent;
    range->hash = decoding.fetched.last.hash;
    struct log_list all = decoding.fetched.logs;
    query.any_address = false;
    if (fetch->by_topic) decoding.fetched.logs = logs_pick(fetch->arena, all, &query);

    decoding.reader = reader_create(fetch->arena, fetch->rpc, &round->viewed);
    bool ok = (!consumer->find_children || follow_children(fetch, &decoding, all, err)) &&
              (round->only_children || consumer->decode(consumer->decoder, &decoding, err));
    fetch->state_is_pruned = !ok && reader_met_pruned_state(decoding.reader);
    if (fetch->by_topic) {
        fetch->yield.own_logs = decoding.fetched.logs.count;
        fetch->yield.foreign_logs = all.count - decoding.fetched.logs.count;
    }
    if (ok) note_blocks(range, decoding.fetched.logs, round);
    return ok;
}
