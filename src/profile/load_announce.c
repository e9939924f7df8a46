/* The profile's children and announcements. */

#include "base/setting_table.h"
#include "profile/loader.h"

static const char ENTRY_KEYS[] = "event, enabled, let, when, text, link, plot, to";
static const char PLOT_KEYS[] = "name, value";
static const char ORIGIN_KEYS[] = "event, when, address";

static bool is_followed(const struct profile_rules *rules, const struct contract *contract) {
    const struct child_kind *kind = rules_child_kind(rules, contract);
    return !kind || kind->enabled;
}

/* The names that an entry for this event sees. */
static bool open_event(struct loader *loader, struct context *out, struct event_source source,
                       const struct document *node) {
    const struct child_kind *kind = rules_child_kind(loader->rules, source.contract);
    *out = kind ? kind->context : loader->context;
    bind_event(out, source.event);
    return kind || source.contract->address ||
           document_failure(node, loader->err, "%s needs an address for its events to be found",
                            source.contract->name);
}

static bool load_kind(struct loader *loader, struct child_kind *kind, const struct document *node) {
    kind->contract = context_contract(&loader->context, node->key);
    kind->context = loader->context;
    kind->context.child = kind->contract;
    if (!load_enabled(loader, &kind->enabled, node) || !load_locals(&kind->context, node, "facts"))
        return false;
    for (const struct name *name = kind->context.names; name != loader->context.names;
         name = name->outer) {
        if (name->expr->kind != EXPR_LOCAL || name->expr->type->kind >= VALUE_LIST) continue;
        *ARENA_PUSH(loader->arena, kind->facts, kind->fact_count) =
            (struct fact){arena_printf(loader->arena, "%s:%.10s", name->name,
                                       digest_expr(loader->arena, name->expr)),
                          name->expr};
    }
    return true;
}

static bool load_origin(struct loader *loader, struct context *context, struct child_origin origin,
                        const struct document *node) {
    const struct document *address;
    if (!document_require(node, &address, "address", loader->err) ||
        !load_expr(context, &origin.when, node, "when", VALUE_BOOL))
        return false;
    const struct expr *found = expr_parse(context, address);
    const struct type *type = type_of_kind(VALUE_ADDRESS);
    if (found && found->type->kind == VALUE_LIST) type = type_list_of(loader->arena, type);
    origin.address = expr_convert(context, found, type);
    struct profile_rules *rules = loader->rules;
    if (origin.kind->enabled && is_followed(rules, origin.source.contract))
        *ARENA_PUSH(loader->arena, rules->origins, rules->origin_count) = origin;
    return origin.address;
}

static bool load_origins(struct loader *loader, const struct child_kind *kind,
                         const struct document *node) {
    if (!document_expect_keys(loader->arena, node, ORIGIN_KEYS, loader->err)) return false;
    const struct document *event = document_get(node, "event");
    struct context context = loader->context;
    struct event_sources sources = {0};
    if (!event) return load_origin(loader, &context, (struct child_origin){.kind = kind}, node);
    if (!load_event(&context, &sources, event)) return false;
    for (size_t i = 0; i < sources.count; i++)
        if (!open_event(loader, &context, sources.items[i], event) ||
            !load_origin(loader, &context, (struct child_origin){kind, .source = sources.items[i]},
                         node))
            return false;
    return true;
}

bool load_children(struct loader *loader) {
    struct profile_rules *rules = loader->rules;
    struct document_list entries;
    if (!load_names(&loader->context, &entries, loader->root, "children")) return false;
    rules->kinds = ARENA_NEW(loader->arena, struct child_kind, entries.count);
    rules->kind_count = entries.count;
    for (size_t i = 0; i < entries.count; i++)
        if (!load_kind(loader, &rules->kinds[i], &entries.items[i])) return false;
    for (size_t i = 0; i < entries.count; i++) {
        const struct document *found;
        if (!document_require(&entries.items[i], &found, "found", loader->err)) return false;
        struct document_list origins = document_items(found);
        for (size_t j = 0; j < origins.count; j++)
            if (!load_origins(loader, &rules->kinds[i], &origins.items[j])) return false;
    }
    return true;
}

static bool load_plot(struct context *context, struct announce_entry *entry,
                      const struct document *node) {
    const struct document *plot = document_get(node, "plot"), *value;
    if (!plot) return true;
    if (plot->kind != DOCUMENT_MAP) {
        entry->plot_name = plot->text;
        return load_expr(context, &entry->plot, node, "plot", VALUE_NUMBER);
    }
    if (!document_expect_keys(context->arena, plot, PLOT_KEYS, context->err) ||
        !document_require(plot, &value, "value", context->err))
        return false;
    entry->plot_name = value->text;
    return load_expr(context, &entry->plot, plot, "value", VALUE_NUMBER) &&
           load_text(context, &entry->plot_name, plot, "name");
}

static bool load_link(struct context *context, struct announce_entry *entry,
                      const struct document *node) {
    if (!load_template(context, &entry->link, node, "link")) return false;
    const struct document *link = document_get(node, "link");
    return !link || *link->text == '{' || text_is_link(link->text) ||
           document_failure(link, context->err,
                            "link: expected such as https://etherscan.io/tx/{tx.hash}");
}

static bool load_to(struct context *context, const char **out, const struct document *node) {
    const struct document *to;
    if (!load_entry(context, &to, node, "to")) return false;
    if (!to) return true;
    struct document_list items = document_items(to);
    struct text_list known = text_split(context->arena, PUBLISH_DESTINATIONS), chosen = {0};
    for (size_t i = 0; i < items.count; i++) {
        if (!document_expect(&items.items[i], DOCUMENT_SCALAR, context->err)) return false;
        struct text_list names = text_split(context->arena, items.items[i].text);
        for (size_t j = 0, found; j < names.count; j++) {
            if (!text_list_find(&found, known, names.items[j]))
                return document_failure(&items.items[i], context->err,
                                        "to: \"%s\" is no destination%s", names.items[j],
                                        text_suggest(context->arena, names.items[j], known));
            text_list_add(context->arena, &chosen, known.items[found]);
        }
    }
    *out = arena_printf(context->arena, ",%s,", text_join(context->arena, chosen, ","));
    return chosen.count || document_failure(to, context->err, "to: name at least one destination");
}

static bool load_announcement(struct loader *loader, const struct document *node) {
    struct profile_rules *rules = loader->rules;
    const struct document *event, *text;
    struct event_sources sources = {0};
    bool enabled;
    if (!document_expect_keys(loader->arena, node, ENTRY_KEYS, loader->err) ||
        !load_enabled(loader, &enabled, node) ||
        !document_require(node, &event, "event", loader->err) ||
        !document_require(node, &text, "text", loader->err) ||
        !load_event(&loader->context, &sources, event))
        return false;
    for (size_t i = 0; i < sources.count; i++) {
        struct announce_entry entry = {.source = sources.items[i]};
        struct context context;
        if (!open_event(loader, &context, entry.source, event) ||
            !load_locals(&context, node, "let") ||
            !load_expr(&context, &entry.when, node, "when", VALUE_BOOL) ||
            !load_template(&context, &entry.text, node, "text") ||
            !load_link(&context, &entry, node) || !load_plot(&context, &entry, node) ||
            !load_to(&context, &entry.to, node))
            return false;
        if (!entry.text->count) return document_failure(text, loader->err, "text is empty");
        if (enabled && is_followed(rules, entry.source.contract))
            *ARENA_PUSH(loader->arena, rules->entries, rules->entry_count) = entry;
    }
    return true;
}

bool load_announce(struct loader *loader) {
    struct document_list items = document_items(document_get(loader->root, "announce"));
    if (items.count > NAMES_MAX)
        return document_failure(items.items, loader->err, "more than %d announcements", NAMES_MAX);
    for (size_t i = 0; i < items.count; i++)
        if (!load_announcement(loader, &items.items[i])) return false;
    return true;
}
