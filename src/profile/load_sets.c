/* The profile's `sets`, and the lists that an action's `for_each` can name. */
#include <string.h>

#include "profile/loader.h"

static const char SET_KEYS[] = "add, update, remove, collect";
static const char ENTRY_KEYS[] = "event, key, when";

struct feed_rules *load_new_feed(struct loader *loader, enum feed_kind kind, const char *name) {
    struct profile_rules *rules = loader->rules;
    struct feed_rules *feed = ARENA_NEW(loader->arena, struct feed_rules, 1);
    *feed = (struct feed_rules){kind, name, .index = rules->feed_count};
    *ARENA_PUSH(loader->arena, rules->feeds, rules->feed_count) = feed;
    return feed;
}

bool load_emitter(struct loader *loader, struct context *context, struct event_source source) {
    bool is_child = rules_child_kind(loader->rules, source.contract);
    if (is_child) context->child = source.contract;
    return is_child || source.contract->address ||
           expr_error(context, "%s needs an address for its events to be found",
                      source.contract->name);
}

static bool load_entry_of(struct loader *loader, struct feed_rules *set, struct set_entry entry,
                          const struct document *node) {
    struct context context = loader->context;
    context.has_wallet = false;
    bind_event(&context, entry.source.event);
    if (!load_emitter(loader, &context, entry.source) ||
        !load_expr(&context, &entry.when, node, "when", VALUE_BOOL) ||
        !load_expr(&context, &entry.key, node, "key", VALUE_ANY))
        return false;
    if (set->entry_count) entry.key = expr_convert(&context, entry.key, set->entries->key->type);
    if (!entry.key) return false;
    if (entry.key->needs_node || (entry.when && entry.when->needs_node))
        return expr_error(&context, "a set is kept from its logs alone, with no view call or "
                                    "`block`; put that into the action's `when`");
    *ARENA_PUSH(loader->arena, set->entries, set->entry_count) = entry;
    return true;
}

static bool load_entries(struct loader *loader, struct feed_rules *set, enum set_change change,
                         const struct document *list) {
    struct document_list nodes = document_items(list);
    if (nodes.count > NAMES_MAX)
        return document_failure(list, loader->err, "more than %d entries", NAMES_MAX);
    for (size_t at = 0; at < nodes.count; at++) {
        const struct document *node = &nodes.items[at], *event, *key;
        size_t first = set->sources.count;
        if (!document_expect_keys(loader->arena, node, ENTRY_KEYS, loader->err) ||
            !document_require(node, &event, "event", loader->err) ||
            !document_require(node, &key, "key", loader->err) ||
            !load_event(&loader->context, &set->sources, event))
            return false;
        for (size_t i = first; i < set->sources.count; i++)
            if (!load_entry_of(loader, set,
                               (struct set_entry){change, .source = set->sources.items[i]}, node))
                return false;
    }
    return true;
}

/* The first field is the key, which goes by that name unless an argument does. */
static size_t find_field(const struct type *record, const char *name) {
    size_t at = 1;
    while (at < record->count && strcmp(record->fields[at].name, name) != 0) at++;
    return at;
}

static bool gather_fields(struct loader *loader, struct feed_rules *set,
                          const struct document *node) {
    struct arena *arena = loader->arena;
    struct type *item = ARENA_NEW(arena, struct type, 1);
    struct type_field *fields = NULL;
    *ARENA_PUSH(arena, fields, item->count) = (struct type_field){"key", set->entries->key->type};
    for (size_t i = 0; i < set->entry_count && set->entries[i].change != SET_REMOVE; i++) {
        const struct type *own = type_of_abi(arena, set->entries[i].source.event->inputs);
        for (const struct type_field *field = own->fields; field < own->fields + own->count;
             field++) {
            item->fields = fields;
            size_t at = find_field(item, field->name);
            if (at < item->count && !type_fits(field->type, fields[at].type))
                return document_failure(node, loader->err,
                                        "%s: %s is %s in one event and %s in another; rename one "
                                        "of them in the abi",
                                        set->name, field->name, type_name(arena, fields[at].type),
                                        type_name(arena, field->type));
            if (at == item->count && *field->name) *ARENA_PUSH(arena, fields, item->count) = *field;
            if (strcmp(field->name, "key") == 0) fields->name = "";
        }
    }
    item->kind = VALUE_RECORD;
    item->fields = fields;
    set->item = item;
    return item->count <= ABI_FIELDS_MAX ||
           document_failure(node, loader->err, "%s: more than %d fields", set->name,
                            ABI_FIELDS_MAX);
}

static void place_arguments(struct arena *arena, const struct type *item, struct set_entry *entry) {
    const struct abi_type *inputs = entry->source.event->inputs;
    entry->arguments = ARENA_NEW(arena, size_t, item->count);
    for (size_t i = 0; i < item->count; i++) entry->arguments[i] = NO_ARGUMENT;
    for (size_t i = 0; i < inputs->size; i++) {
        size_t at = find_field(item, inputs->fields[i].name);
        if (at < item->count) entry->arguments[at] = i;
    }
}

/* Turns the named fields into lists. */
static bool load_collected(struct loader *loader, struct feed_rules *set,
                           const struct document *list) {
    struct arena *arena = loader->arena;
    size_t count = set->item->count;
    struct type_field *fields = arena_copy(arena, set->item->fields, count * sizeof *fields);
    struct text_list names = {0};
    for (size_t i = 1; i < count; i++) text_list_add(arena, &names, fields[i].name);
    set->is_collected = ARENA_NEW(arena, bool, count);
    struct document_list nodes = document_items(list);
    for (size_t i = 0; i < nodes.count; i++) {
        const struct document *node = &nodes.items[i];
        if (!document_expect(node, DOCUMENT_SCALAR, loader->err)) return false;
        size_t at = find_field(set->item, node->text);
        if (at == count)
            return document_failure(node, loader->err, "collect: %s has no field %s%s", set->name,
                                    node->text, text_suggest(arena, node->text, names));
        fields[at].type = type_list_of(arena, set->item->fields[at].type);
        set->is_collected[at] = true;
    }
    set->item = type_record_of(arena, fields, count);
    return true;
}

static bool load_set(struct loader *loader, const struct document *node) {
    const struct document *add, *update, *remove, *collect;
    if (!load_check_name(&loader->context, node) ||
        !document_expect_keys(loader->arena, node, SET_KEYS, loader->err) ||
        !document_require(node, &add, "add", loader->err) ||
        !load_entry(&loader->context, &update, node, "update") ||
        !load_entry(&loader->context, &remove, node, "remove") ||
        !load_entry(&loader->context, &collect, node, "collect"))
        return false;
    if (context_contract(&loader->context, node->key))
        return document_failure(node, loader->err, "%s is a contract already", node->key);
    struct feed_rules *set = load_new_feed(loader, FEED_SET, node->key);
    if (!load_entries(loader, set, SET_ADD, add)) return false;
    if (!set->entry_count) return document_failure(add, loader->err, "add: name an event");
    if (!load_entries(loader, set, SET_UPDATE, update) ||
        !load_entries(loader, set, SET_REMOVE, remove) || !gather_fields(loader, set, node))
        return false;
    for (size_t i = 0; i < set->entry_count; i++)
        place_arguments(loader->arena, set->item, &set->entries[i]);
    return load_collected(loader, set, collect);
}

bool load_sets(struct loader *loader) {
    struct document_list entries;
    if (!load_names(&loader->context, &entries, loader->root, "sets")) return false;
    for (size_t i = 0; i < entries.count; i++)
        if (!load_set(loader, &entries.items[i])) return false;
    return true;
}

/* NULL unless the text is the name of a set or of a kind of children. */
static const struct feed_rules *find_feed(struct loader *loader, const char *text) {
    const struct profile_rules *rules = loader->rules;
    const char *name = text_trim(loader->arena, text, strlen(text));
    for (const struct name *bound = loader->context.names; bound; bound = bound->outer)
        if (strcmp(bound->name, name) == 0) return NULL;
    for (size_t i = 0; i < rules->feed_count; i++)
        if (rules->feeds[i]->kind != FEED_LOGS && strcmp(rules->feeds[i]->name, name) == 0)
            return rules->feeds[i];
    const struct child_kind *kind =
        rules_child_kind(rules, context_contract(&loader->context, name));
    if (!kind) return NULL;
    struct feed_rules *feed = load_new_feed(loader, FEED_CHILDREN, name);
    feed->item = type_of_kind(VALUE_ADDRESS);
    feed->children = kind;
    return feed;
}

/* A bare value is the first field. Bytes, a text or a list may be left out, and is then empty. */
static bool read_entry(struct loader *loader, struct value *out, const struct document *node,
                       const struct type *type, const char *names) {
    struct value *fields = ARENA_NEW(loader->arena, struct value, type->count);
    bool is_bare = node->kind == DOCUMENT_SCALAR;
    *out = (struct value){VALUE_RECORD, .items = fields, .count = type->count};
    if (!is_bare && !document_expect_keys(loader->arena, node, names, loader->err)) return false;
    for (size_t i = 0; i < type->count; i++) {
        const struct type_field *field = &type->fields[i];
        const struct document *given = is_bare && i == 0 ? node : document_get(node, field->name);
        fields[i].kind = field->type->kind;
        if (given && !value_read(loader->arena, &fields[i], given, field->type, loader->err))
            return false;
        if (!given && (fields[i].kind < VALUE_BYTES || fields[i].kind == VALUE_RECORD))
            return document_failure(node, loader->err, "this entry needs its %s", field->name);
    }
    return true;
}

/* Reads a list of the manifest as records with the given fields. */
static bool apply_fields(struct loader *loader, struct context *context, const struct expr **list,
                         const struct document *node) {
    struct arena *arena = loader->arena;
    struct abi abi = {0};
    if (!document_expect(node, DOCUMENT_SCALAR, loader->err)) return false;
    if (!abi_add_signature(arena, &abi, arena_printf(arena, "function f(%s)", node->text),
                           loader->err))
        return document_failure(node, loader->err, "fields: %s", loader->err->message);
    const struct type *type = type_of_abi(arena, abi.items->inputs);
    if (!*list || !((*list)->source || ((*list)->kind == EXPR_LIST && !(*list)->count)))
        return document_failure(node, loader->err,
                                "fields is for a for_each over a list of the manifest");
    struct text_list names = {0};
    for (size_t i = 0; i < type->count; i++) text_list_add(arena, &names, type->fields[i].name);
    const char *keys = text_join(arena, names, ", ");
    struct document_list nodes = document_items((*list)->source);
    struct value *items = ARENA_NEW(arena, struct value, nodes.count);
    for (size_t i = 0; i < nodes.count; i++)
        if (!read_entry(loader, &items[i], &nodes.items[i], type, keys)) return false;
    struct expr shape = {EXPR_CONSTANT, type_list_of(arena, type), .text = (*list)->text,
                         .value = {VALUE_LIST, .items = items, .count = nodes.count}};
    *list = expr_make(context, shape, NULL, 0);
    return true;
}

bool load_for_each(struct loader *loader, struct context *context, struct action_rules *rules,
                   const struct document *action) {
    const struct document *node, *fields;
    if (!load_entry(context, &node, action, "for_each") ||
        !load_entry(context, &fields, action, "fields"))
        return false;
    if (node && node->kind == DOCUMENT_SCALAR) rules->feed = find_feed(loader, node->text);
    if (rules->feed) {
        struct expr shape = {EXPR_CONSTANT, type_list_of(loader->arena, rules->feed->item),
                             .text = rules->feed->name, .needs_node = true};
        rules->for_each = expr_make(context, shape, NULL, 0);
    } else if (node) {
        const struct expr *list = expr_parse(context, node);
        rules->for_each = fields && list && list->source
                              ? list
                              : expr_convert(context, list, type_of_kind(VALUE_LIST));
        if (!rules->for_each) return false;
    }
    return !fields || apply_fields(loader, context, &rules->for_each, fields);
}
