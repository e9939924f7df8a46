#include "profile/feed.h"

#include <inttypes.h>
#include <string.h>

#include "expr/packed.h"
#include "profile/loader.h"

enum { KEY_CHARS_MAX = 256 }; /* A longer one is hashed, since PostgreSQL could not index it. */

static bool is_of_children(struct event_source source) {
    return source.event && !source.contract->address;
}

bool feed_is_used(const struct action *action) {
    return action->enabled && action->rules->feed && !feed_is_empty(action->rules->feed);
}

bool feed_is_any_used(const struct profile *profile) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (feed_is_used(&profile->actions[i])) return true;
    return false;
}

bool feed_serves_any_logs(const struct profile *profile) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (feed_is_used(&profile->actions[i]) && rules_serve_logs(profile->actions[i].rules))
            return true;
    return false;
}

bool feed_follows_children(const struct feed_rules *feed) {
    for (size_t i = 0; i < feed->sources.count; i++)
        if (is_of_children(feed->sources.items[i])) return true;
    return feed->kind == FEED_CHILDREN;
}

bool feed_hears(const struct profile *profile, const struct feed_rules *feed,
                const struct child *child) {
    for (size_t i = 0; i < feed->sources.count; i++)
        if (strcmp(feed->sources.items[i].contract->name, child->kind) == 0) return true;
    return announce_is_factory(profile, child);
}

const char *feed_digest(struct arena *arena, const struct profile *profile,
                        const struct feed_rules *feed) {
    return digest_feed(arena, profile->rules, feed);
}

struct filter_parts {
    struct arena *arena;
    struct address *addresses;
    size_t address_count;
    struct hash *topics;
    size_t topic_count;
};

static void add_address(struct filter_parts *parts, const struct address *address) {
    *ARENA_PUSH(parts->arena, parts->addresses, parts->address_count) = *address;
}

static void add_topic(struct filter_parts *parts, const struct hash *topic) {
    for (size_t i = 0; i < parts->topic_count; i++)
        if (hash_equal(&parts->topics[i], topic)) return;
    *ARENA_PUSH(parts->arena, parts->topics, parts->topic_count) = *topic;
}

struct log_filter feed_filter(struct arena *arena, const struct profile *profile,
                              const struct feed_rules *feed, const struct identity *identity) {
    struct filter_parts parts = {.arena = arena};
    struct log_filter origins = {0};
    if (feed_follows_children(feed))
        origins = announce_filter(arena, profile, identity, LOGS_OF_ORIGINS);
    for (size_t i = 0; i < origins.address_count; i++) add_address(&parts, &origins.addresses[i]);
    for (size_t i = 0; i < origins.topic_count; i++) add_topic(&parts, &origins.topics[i]);
    for (size_t i = 0; i < feed->sources.count; i++) {
        struct event_source source = feed->sources.items[i];
        add_topic(&parts, &source.event->hash);
        if (!is_of_children(source))
            add_address(&parts, &identity->modules[source.contract->address->index].address);
    }
    for (size_t i = 0; !feed->sources.count && i < feed->watch_count; i++) {
        add_address(&parts, &feed->watches[i].address);
        add_topic(&parts, &feed->watches[i].topics[0]);
    }
    return (struct log_filter){parts.addresses, parts.address_count, parts.topics,
                               parts.topic_count};
}

static bool is_from(const struct scope *scope, struct event_source source, struct feed_log seen) {
    if (!seen.log->topic_count || !hash_equal(seen.log->topics, &source.event->hash)) return false;
    if (is_of_children(source))
        return seen.emitter && strcmp(seen.emitter->kind, source.contract->name) == 0;
    return address_equal(&seen.log->address, scope_address(scope, source.contract));
}

static const char *pack_item(struct buffer *out, const struct feed_rules *feed,
                             const struct set_entry *entry, const struct value *arguments) {
    buffer_char(out, ';');
    for (size_t field = 1; field < feed->item->count; field++) {
        if (entry->arguments[field] != NO_ARGUMENT)
            (feed->is_collected[field] ? packed_append_element : packed_append)(
                out, &arguments->items[entry->arguments[field]]);
        buffer_char(out, ';');
    }
    return buffer_text(out);
}

static bool note_change(struct frame *frame, struct feed_notes *out, const struct feed_rules *feed,
                        const struct set_entry *entry, struct error *err) {
    struct abi_value decoded;
    if (!abi_decode_log(frame->arena, &decoded, entry->source.event, frame->log, err)) return false;
    struct value arguments = value_of_abi(frame->arena, &decoded), key;
    struct value child = value_of_address(&frame->log->address);
    struct frame inner = *frame;
    inner.inputs[INPUT_ARGUMENTS] = &arguments;
    inner.inputs[INPUT_CHILD] = &child;
    bool holds;
    if (expr_holds(&inner, &holds, entry->when, err) != EVAL_DONE) return false;
    if (!holds) return true;
    if (expr_eval(&inner, &key, entry->key, err) != EVAL_DONE) return false;
    struct buffer text = {.arena = frame->arena};
    packed_append(&text, &key);
    const char *name = buffer_text(&text);
    if (strlen(name) > KEY_CHARS_MAX) {
        struct hash digest = keccak256(bytes_of_buffer(&text));
        name = arena_printf(frame->arena, "#%s", hash_text(frame->arena, &digest));
    }
    struct feed_note note = {entry->change, arena_strdup(out->arena, name),
                             .block = frame->log->block_number};
    if (entry->change != SET_REMOVE)
        note.cells = arena_strdup(out->arena, pack_item(&text, feed, entry, &arguments));
    *ARENA_PUSH(out->arena, out->items, out->count) = note;
    return true;
}

/* A set that has passed over a log is wrong. But anyone may have written a child. */
static enum eval note_changes(struct scope *scope, struct arena *scratch, struct feed_notes *out,
                              const struct feed_rules *feed, struct feed_log seen,
                              struct error *err) {
    struct frame frame = {&scope->evaluator, scratch, .log = seen.log};
    for (const struct set_entry *entry = feed->entries; entry < feed->entries + feed->entry_count;
         entry++)
        if (is_from(scope, entry->source, seen) && !note_change(&frame, out, feed, entry, err) &&
            !is_of_children(entry->source))
            return eval_failure(err, "the log of %s.%s in %s: %s", entry->source.contract->name,
                                entry->source.event->name, hash_text(scratch, &seen.log->tx_hash),
                                err->message);
    return EVAL_DONE;
}

const struct type *trigger_log_type(struct arena *arena) {
    const struct type *number = type_of_kind(VALUE_NUMBER), *bytes = type_of_kind(VALUE_BYTES);
    const struct type_field fields[TRIGGER_FIELD_COUNT] = {
        [TRIGGER_ADDRESS] = {"address", type_of_kind(VALUE_ADDRESS)},
        [TRIGGER_INDEX] = {"index", number},
        [TRIGGER_TOPICS] = {"topics", type_list_of(arena, bytes)},
        [TRIGGER_DATA] = {"data", bytes},
        [TRIGGER_BLOCK] = {"blockNumber", number},
        [TRIGGER_BLOCK_HASH] = {"blockHash", bytes},
        [TRIGGER_TIMESTAMP] = {"timestamp", number},
        [TRIGGER_TX_HASH] = {"", bytes},
        [TRIGGER_WATCH] = {"", number},
    };
    return type_record_of(arena, arena_copy(arena, fields, sizeof fields), COUNT_OF(fields));
}

static const char *pack_trigger(struct arena *arena, const struct evm_log *log, int64_t timestamp,
                                const struct watch *watch) {
    struct value topics[LOG_TOPICS_MAX];
    for (size_t i = 0; i < log->topic_count; i++)
        topics[i] = value_of_bytes(BYTES_OF(log->topics[i].bytes));
    const struct value fields[TRIGGER_FIELD_COUNT] = {
        [TRIGGER_ADDRESS] = value_of_address(&log->address),
        [TRIGGER_INDEX] = value_of_number(number_of_integer(arena, log->log_index)),
        [TRIGGER_TOPICS] = {VALUE_LIST, .items = topics, .count = log->topic_count},
        [TRIGGER_DATA] = value_of_bytes(log->data),
        [TRIGGER_BLOCK] = value_of_number(number_of_integer(arena, log->block_number)),
        [TRIGGER_BLOCK_HASH] = value_of_bytes(BYTES_OF(log->block_hash.bytes)),
        [TRIGGER_TIMESTAMP] = value_of_number(number_of_integer(arena, timestamp)),
        [TRIGGER_TX_HASH] = value_of_bytes(BYTES_OF(log->tx_hash.bytes)),
        [TRIGGER_WATCH] = value_of_number(number_of_integer(arena, watch->tag)),
    };
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        packed_append(&out, &fields[i]);
        buffer_char(&out, ';');
    }
    return buffer_text(&out);
}

static bool is_watched(const struct watch *watch, const struct evm_log *log) {
    for (size_t i = 0; i < LOG_TOPICS_MAX; i++)
        if (watch->has_topic[i] &&
            (i >= log->topic_count || !hash_equal(&watch->topics[i], &log->topics[i])))
            return false;
    return address_equal(&watch->address, &log->address);
}

/* Not every node puts the time into a log. */
static enum eval find_time(struct reader *reader, int64_t *out, const struct evm_log *log,
                           struct error *err) {
    struct header block = *reader_block(reader);
    if (!log->block_timestamp && log->block_number != block.number) {
        const struct rpc_call *call = reader_header(reader, log->block_number);
        if (call->status == RPC_PENDING) return EVAL_PENDING;
        if (!read_header(&block, call, err)) return EVAL_UNANSWERED;
    }
    *out = log->block_timestamp ? log->block_timestamp : block.timestamp;
    return EVAL_DONE;
}

enum eval feed_note_log(struct scope *scope, struct arena *scratch, struct feed_notes *out,
                        const struct feed_rules *feed, struct feed_log seen, struct error *err) {
    if (feed->kind != FEED_LOGS) return note_changes(scope, scratch, out, feed, seen, err);
    const struct evm_log *log = seen.log;
    if (feed->sources.count && !is_from(scope, feed->sources.items[0], seen)) return EVAL_DONE;
    for (size_t i = 0; i < feed->watch_count; i++) {
        const struct watch *watch = &feed->watches[i];
        if (!feed->sources.count && !is_watched(watch, log)) continue;
        int64_t timestamp;
        enum eval outcome = find_time(scope->evaluator.reader, &timestamp, log, err);
        if (outcome != EVAL_DONE) return outcome;
        struct feed_note note = {
            SET_ADD,
            arena_printf(out->arena, "%s:%016" PRIx64, hash_text(scratch, &log->tx_hash),
                         (uint64_t)seen.fingerprint ^ (uint64_t)watch->tag),
            arena_strdup(out->arena, pack_trigger(scratch, log, timestamp, watch)),
            log->block_number};
        *ARENA_PUSH(out->arena, out->items, out->count) = note;
    }
    return EVAL_DONE;
}

/* False if it is the log of another event. */
static bool decode_arguments(struct arena *arena, struct trigger *trigger,
                             const struct abi_item *event) {
    const struct value *topics = &trigger->log.items[TRIGGER_TOPICS];
    struct evm_log *log = ARENA_NEW(arena, struct evm_log, 1);
    log->data = trigger->log.items[TRIGGER_DATA].bytes;
    for (size_t i = 0; i < topics->count && i < LOG_TOPICS_MAX; i++)
        if (topics->items[i].bytes.size == WORD_BYTES)
            memcpy(&log->topics[log->topic_count++], topics->items[i].bytes.data, WORD_BYTES);
    if (!hash_equal(log->topics, &event->hash)) return false;
    struct abi_value decoded;
    struct error err;
    if (abi_decode_log(arena, &decoded, event, log, &err))
        trigger->arguments = value_of_abi(arena, &decoded);
    else
        trigger->fault = arena_printf(
            arena, "its log does not decode as %s (are the right arguments indexed?): %s",
            event->canonical, err.message);
    return true;
}

struct trigger *trigger_unpack(struct arena *arena, const struct feed_rules *feed, const char *key,
                               const char *cells) {
    struct trigger *trigger = ARENA_NEW(arena, struct trigger, 1);
    int64_t tag, block;
    if (!packed_read(arena, &trigger->log, cells, feed->item) ||
        !number_to_integer(&tag, trigger->log.items[TRIGGER_WATCH].number, 0, INT64_MAX) ||
        !number_to_integer(&block, trigger->log.items[TRIGGER_BLOCK].number, 0, INT64_MAX / 2))
        return NULL;
    size_t at = 0;
    while (at < feed->watch_count && feed->watches[at].tag != tag) at++;
    if (at == feed->watch_count) return NULL;
    trigger->key = key;
    trigger->ripe_block = block + feed->confirmations;
    trigger->item = feed->watches[at].item;
    if (!feed->sources.count) return trigger;
    struct event_source source = feed->sources.items[0];
    bool is_its_event = decode_arguments(arena, trigger, source.event);
    return is_its_event && !(trigger->fault && is_of_children(source)) ? trigger : NULL;
}
