#include "relay/range.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct work {
    struct fetch *fetch;
    struct range *range;
    const struct reading *reading;
    struct reader *reader;
    struct scope *scope;
    struct scope *former_scope;
    struct arena scratch; /* For one log. */
    struct fetched fetched;
    const int64_t *fingerprints;
    size_t unfollowed_count; /* The undecodables that the search for children left. */
};

typedef enum eval log_step(struct work *work, struct scope *scope, size_t index,
                           const struct child *emitter, struct error *err);

bool reading_hears(const struct reading *reading, const struct child *child) {
    return !reading->only_children || announce_is_factory(reading->profile, child);
}

static const char *copy_or_null(struct arena *arena, const char *text) {
    return text ? arena_strdup(arena, text) : NULL;
}

static const char *key_of(struct work *work, const struct evm_log *log) {
    struct buffer key = {.arena = &work->scratch};
    hex_append(&key, BYTES_OF(log_origin(log)->bytes));
    buffer_char(&key, ':');
    wei_append(&key, log->log_index, UNIT_WEI);
    return arena_copy(&work->range->arena, key.data, key.size);
}

static void add_undecodable(struct work *work, const struct evm_log *log, const char *reason) {
    struct range *range = work->range;
    if (log->block_number < work->reading->announced_from) return;
    struct undecodable item = {key_of(work, log), log->block_number,
                               text_printable(&range->arena, reason)};
    /* A factory's log may fail twice: as a child's creation, and as an announcement. */
    for (size_t i = 0; i < work->unfollowed_count; i++)
        if (strcmp(range->undecodables[i].key, item.key) == 0) return;
    *ARENA_PUSH(&range->arena, range->undecodables, range->undecodable_count) = item;
}

static const struct followed *find_child(const struct work *work, const struct address *address) {
    const struct followed *known = children_find(work->reading->children, address);
    return known ? known : children_find(&work->range->children, address);
}

static bool precedes(const struct evm_log *log, const struct followed *child) {
    return log->block_number < child->block ||
           (log->block_number == child->block && log->tx_index < child->tx_index);
}

static enum eval step_one(struct work *work, log_step *step, size_t index, struct error *err) {
    const struct evm_log *log = &work->fetched.logs.items[index];
    const struct followed *emitter = find_child(work, &log->address);
    if (emitter && precedes(log, emitter)) return EVAL_DONE;
    struct child child = emitter ? emitter->child : (struct child){0}; /* The list may move. */
    bool retired = filter_has_address(&work->reading->retired, &log->address);
    arena_reset(&work->scratch);
    return step(work, retired ? work->former_scope : work->scope, index, emitter ? &child : NULL,
                err);
}

/* Takes the step for each log from `start` on. The views that they need travel together. */
static bool step_all(struct work *work, log_step *step, size_t start, struct error *err) {
    size_t end = work->fetched.logs.count;
    bool *done = ARENA_NEW(work->fetch->arena, bool, end);
    for (;;) {
        bool pending = false;
        for (size_t i = start; i < end; i++) {
            if (done[i]) continue;
            switch (step_one(work, step, i, err)) {
            case EVAL_DONE: done[i] = true; break;
            case EVAL_PENDING: pending = true; break;
            case EVAL_UNANSWERED: return false;
            case EVAL_FAILED:
                add_undecodable(work, &work->fetched.logs.items[i], err->message);
                done[i] = true;
                break;
            }
        }
        if (!pending) return true;
        if (!reader_fetch(work->reader, err)) return false;
    }
}

static enum eval find_children(struct work *work, struct scope *scope, size_t index,
                               const struct child *emitter, struct error *err) {
    const struct evm_log *log = &work->fetched.logs.items[index];
    struct child *found;
    size_t count;
    enum eval eval =
        announce_find_children(scope, &work->scratch, &found, &count, log, emitter, err);
    for (size_t i = 0; eval == EVAL_DONE && i < count; i++)
        if (!filter_has_address(&work->reading->filter, &found[i].address) &&
            !children_find(work->reading->children, &found[i].address))
            children_add(&work->range->arena, &work->range->children, &found[i], log->block_number,
                         log->tx_index);
    return eval;
}

/* Asks for the logs of the children that were just added, and appends them. */
static bool fetch_newborn(struct work *work, struct error *err) {
    struct arena *arena = work->fetch->arena;
    struct children *children = &work->range->children, newborn = {0};
    /* Logs from before a creation are not announced, but fetch_confirm counts them. */
    int64_t from = work->fetch->may_lag ? work->range->from : work->range->to;
    struct log_query query = {from, work->range->to, work->reading->filter};
    for (size_t i = children->sorted_count; i < children->count; i++) {
        const struct followed *item = &children->items[i];
        if (children_find(children, &item->address) || !reading_hears(work->reading, &item->child))
            continue;
        *ARENA_PUSH(arena, newborn.items, newborn.count) = *item;
        if (item->block < query.from) query.from = item->block;
    }
    children_sort(children);
    children_sort(&newborn);
    if (newborn.count == 0) return true;
    struct address *addresses = ARENA_NEW(arena, struct address, newborn.count);
    for (size_t i = 0; i < newborn.count; i++) addresses[i] = newborn.items[i].address;
    query.filter.addresses = addresses;
    query.filter.address_count = newborn.count;

    struct fetched more;
    if (!fetch_logs(work->fetch, &more, &query, err)) return false;
    if (!hash_equal(&more.last.hash, &work->fetched.last.hash))
        return failure(err, ERROR_FAULT, "block %" PRId64 " changed while it was read", query.to);
    logs_append(arena, &work->fetched.logs, more.logs);
    return true;
}

/* The newborn's logs came in replies of their own. */
static bool confirm_newborn(struct work *work, struct error *err) {
    const struct children *children = &work->range->children;
    struct log_query query = {work->range->from, work->range->to, work->reading->filter};
    size_t count = query.filter.address_count;
    struct address *addresses =
        ARENA_NEW(work->fetch->arena, struct address, count + children->count);
    for (size_t i = 0; i < count; i++) addresses[i] = query.filter.addresses[i];
    for (size_t i = 0; i < children->count; i++)
        if (reading_hears(work->reading, &children->items[i].child))
            addresses[count++] = children->items[i].address;
    if (count == query.filter.address_count) return true;
    qsort(addresses, count, sizeof *addresses, address_compare);
    query.filter.addresses = addresses;
    query.filter.address_count = count;
    return fetch_confirm(work->fetch, work->fetched.logs, &query, err);
}

/* A child may be a factory too, so this goes on until a generation creates none. */
static bool follow_children(struct work *work, struct error *err) {
    struct log_list *logs = &work->fetched.logs;
    for (size_t seen = 0; seen < logs->count;) {
        if (!step_all(work, find_children, seen, err)) return false;
        seen = logs->count;
        if (!fetch_newborn(work, err)) return false;
    }
    logs_sort(logs);
    work->unfollowed_count = work->range->undecodable_count;
    return confirm_newborn(work, err);
}

static const char *payload_of(struct work *work, const struct evm_log *log,
                              const struct abi_value *arguments) {
    struct buffer json = {.arena = &work->scratch};
    json_open(&json, NULL, '{');
    json_put_text(&json, "address", address_text(&work->scratch, &log->address));
    abi_put_json(&json, "args", arguments);
    json_close(&json, '}');
    return arena_copy(&work->range->arena, json.data, json.size);
}

static int64_t time_of(const struct fetched *fetched, const struct evm_log *log) {
    if (log->block_timestamp > 0) return log->block_timestamp;
    const struct header *first = &fetched->first, *last = &fetched->last;
    if (last->number <= first->number) return last->timestamp;
    double share =
        (double)(log->block_number - first->number) / (double)(last->number - first->number);
    return first->timestamp + (int64_t)(share * (double)(last->timestamp - first->timestamp));
}

static enum eval word(struct work *work, struct scope *scope, size_t index,
                      const struct child *emitter, struct error *err) {
    const struct evm_log *log = &work->fetched.logs.items[index];
    struct arena *arena = &work->range->arena;
    struct announcement words;
    if (log->block_number < work->reading->announced_from) return EVAL_DONE;
    enum eval eval = announce_word(scope, &work->scratch, &words, log, emitter, err);
    if (eval != EVAL_DONE || words.kind == ANNOUNCE_NOTHING) return eval;
    if (words.kind == ANNOUNCE_UNDECODABLE) {
        add_undecodable(work, log, words.text);
        return EVAL_DONE;
    }
    struct found_post *found = &work->range->posts[index];
    found->post = (struct post){
        .key = key_of(work, log),
        .block = log->block_number,
        .event = arena_strdup(arena, words.event),
        .text = arena_strdup(arena, words.text),
        .brief = copy_or_null(arena, words.brief),
        .link = copy_or_null(arena, words.link),
        .payload = work->reading->with_payload ? payload_of(work, log, &words.arguments) : NULL,
    };
    found->block_hash = log->block_hash;
    found->block_time = time_of(&work->fetched, log);
    found->fingerprint = work->fingerprints[index];
    if (words.has_value) {
        found->plot_name = copy_or_null(arena, words.value_name);
        found->plot_value = arena_printf(arena, "%.9g", words.value);
    }
    return EVAL_DONE;
}

static bool word_all(struct work *work, struct error *err) {
    struct range *range = work->range;
    struct log_list logs = work->fetched.logs;
    if (logs.count == 0) return true;
    work->fingerprints = logs_fingerprints(work->fetch->arena, logs);
    range->posts = ARENA_NEW(&range->arena, struct found_post, logs.count);
    if (!step_all(work, word, 0, err)) return false;
    for (size_t i = 0; i < logs.count; i++)
        if (range->posts[i].post.key) range->posts[range->post_count++] = range->posts[i];
    return true;
}

bool range_read(struct fetch *fetch, struct range *range, const struct reading *reading,
                struct error *err) {
    struct work work = {.fetch = fetch, .range = range, .reading = reading};
    struct log_query query = {range->from, range->to, reading->filter};
    fetch->read_before = reading->read_before;
    fetch->may_lag = range->to > reading->head.number - LAG_BLOCKS_MAX;
    fetch->ends_at_tip = range->to == reading->tip;
    fetch->may_reorg = !reading->head_is_finalized;
    if (!fetch_logs(fetch, &work.fetched, &query, err)) return false;
    range->parent = work.fetched.parent;
    range->hash = work.fetched.last.hash;

    work.reader = reader_create(fetch->arena, fetch->rpc, &reading->viewed);
    work.scope = scope_create(fetch->arena, reading->profile, reading->identity, work.reader, NULL);
    if (reading->former)
        work.former_scope =
            scope_create(fetch->arena, reading->profile, reading->former, work.reader, NULL);
    bool ok = (!announce_has_children(reading->profile) || follow_children(&work, err)) &&
              (reading->only_children || word_all(&work, err));
    struct log_list logs = work.fetched.logs;
    range->logs =
        (struct stretch){logs.count ? logs.items[0].block_number : -1, logs_last_block(logs)};
    arena_free(&work.scratch);
    return ok;
}
