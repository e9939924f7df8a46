/* An action's `on` and `confirmations`: the logs that it serves. */
#include <string.h>

#include "profile/feed.h"
#include "profile/loader.h"

static const char WATCH_KEYS[] = "address, topics";

enum { CONFIRMATIONS_MAX = 100000 };

/* Tells the jobs of one log apart, by all that their watch stands for. */
static int64_t tag_of(struct arena *arena, const struct watch *watch) {
    struct buffer text = {.arena = arena};
    buffer_append(&text, &watch->address, sizeof watch->address);
    buffer_append(&text, watch->topics, sizeof watch->topics);
    for (size_t i = 0; i < LOG_TOPICS_MAX; i++) buffer_char(&text, watch->has_topic[i] ? '1' : '0');
    if (watch->item) value_append(&text, watch->item, PRINT_EXACT);
    struct hash hash = keccak256(bytes_of_buffer(&text));
    return (int64_t)(wei_from_big_endian((struct bytes){hash.bytes, sizeof(int64_t)}) >> 1);
}

/* A shorter topic is padded as an address or a number is, and an empty one matches any. */
static bool set_topics(struct watch *watch, const struct value *topics) {
    if (topics->count == 0 || topics->count > LOG_TOPICS_MAX ||
        topics->items->bytes.size != WORD_BYTES)
        return false;
    for (size_t i = 0; i < topics->count; i++) {
        struct bytes topic = topics->items[i].bytes;
        if (topic.size > WORD_BYTES) return false;
        watch->has_topic[i] = topic.size;
        if (topic.size)
            memcpy(watch->topics[i].bytes + WORD_BYTES - topic.size, topic.data, topic.size);
    }
    return true;
}

static bool load_raw_watches(struct loader *loader, struct context *context,
                             struct feed_rules *feed, const struct document *node) {
    const struct document *written;
    const struct expr *address = NULL;
    if (!document_expect_keys(loader->arena, node, WATCH_KEYS, loader->err) ||
        !document_require(node, &written, "address", loader->err) ||
        !document_require(node, &written, "topics", loader->err) ||
        !load_expr(context, &address, node, "address", VALUE_ADDRESS))
        return false;
    const struct expr *topics =
        expr_convert(context, expr_parse(context, written),
                     type_list_of(loader->arena, type_of_kind(VALUE_BYTES)));
    if (!topics) return false;
    if (address->needs_node || topics->needs_node)
        return expr_error(context, "on: address and topics must be known without a node");
    struct frame frame =
        scope_frame(scope_create(loader->arena, loader->profile, NULL, NULL, NULL));
    for (struct watch *watch = feed->watches; watch < feed->watches + feed->watch_count; watch++) {
        struct value emitter, list;
        frame.inputs[INPUT_ITEM] = watch->item;
        if (expr_eval(&frame, &emitter, address, loader->err) != EVAL_DONE ||
            expr_eval(&frame, &list, topics, loader->err) != EVAL_DONE)
            return document_failure(node, loader->err, "%s", loader->err->message);
        watch->address = emitter.address;
        if (!set_topics(watch, &list))
            return expr_error(context,
                              "expected 1 to %d topics of up to 32 bytes, the first of them an "
                              "event's hash; found %s",
                              LOG_TOPICS_MAX, value_text(loader->arena, &list, PRINT_FULL));
    }
    return true;
}

/* One watch for each item of the list, or one alone. */
static bool make_watches(struct loader *loader, struct context *context, struct feed_rules *feed,
                         const struct expr *for_each) {
    struct value list = {.count = 1};
    struct frame frame =
        scope_frame(scope_create(loader->arena, loader->profile, NULL, NULL, NULL));
    if (for_each && for_each->needs_node)
        return expr_error(context, "with `on`, for_each takes only a list that is known without a "
                                   "node, such as one of the manifest");
    if (for_each && expr_eval(&frame, &list, for_each, loader->err) != EVAL_DONE)
        return expr_error(context, "%s", loader->err->message);
    if (list.count > NAMES_MAX)
        return expr_error(context, "with `on`, for_each takes at most %d items", NAMES_MAX);
    feed->watches = ARENA_NEW(loader->arena, struct watch, list.count);
    feed->watch_count = list.count;
    for (size_t i = 0; for_each && i < list.count; i++) feed->watches[i].item = &list.items[i];
    return true;
}

/* As an announcement's, but `block` stays the block of the call. */
static void bind_log(struct context *context, const struct feed_rules *feed) {
    const struct expr *log = expr_input(context, INPUT_LOG, feed->item);
    const struct expr *hash = expr_field_at(context, log, TRIGGER_TX_HASH);
    struct type_field field = {"hash", hash->type};
    struct expr tx = {EXPR_LIST,
                      .type = type_record_of(context->arena,
                                             arena_copy(context->arena, &field, sizeof field), 1)};
    context_bind(context, "log", log);
    if (feed->sources.count) bind_arguments(context, feed->sources.items->event);
    context_bind(context, "tx", expr_make(context, tx, &hash, 1));
}

static bool load_named_event(struct loader *loader, struct context *context,
                             struct feed_rules *feed, const struct document *node) {
    if (!load_event(context, &feed->sources, node)) return false;
    struct event_source source = feed->sources.items[0];
    if (feed->sources.count > 1)
        return expr_error(context, "%s is overloaded; name one form, such as %s.%s", node->text,
                          source.contract->name, source.event->canonical);
    return load_emitter(loader, context, source);
}

bool load_on(struct loader *loader, struct context *context, struct action_rules *rules,
             const char *name, const struct document *action) {
    static const char *const EXCLUDED[] = {"every", "cron", "key", "check_every"};
    const struct document *node, *confirmations;
    if (!load_entry(context, &node, action, "on") ||
        !load_entry(context, &confirmations, action, "confirmations"))
        return false;
    if (!node)
        return !confirmations ||
               document_failure(confirmations, loader->err, "confirmations needs `on`");
    context->place = node;
    if (node->kind == DOCUMENT_LIST)
        return expr_error(context, "`on` takes one event, so give each an action of its own");
    for (size_t i = 0; i < COUNT_OF(EXCLUDED); i++)
        if (document_get(action, EXCLUDED[i]))
            return expr_error(context, "`on` makes one call for each log, so it takes no `%s`",
                              EXCLUDED[i]);
    struct feed_rules *feed = load_new_feed(loader, FEED_LOGS, name);
    feed->item = trigger_log_type(loader->arena);
    rules->feed = feed;
    if (!make_watches(loader, context, feed, rules->for_each) ||
        !(node->kind == DOCUMENT_MAP ? load_raw_watches(loader, context, feed, node)
                                     : load_named_event(loader, context, feed, node)))
        return false;
    for (size_t i = 0; i < feed->watch_count; i++)
        feed->watches[i].tag = tag_of(loader->arena, &feed->watches[i]);
    bind_log(context, feed);
    return load_count(loader, &feed->confirmations, confirmations, 0, CONFIRMATIONS_MAX);
}
