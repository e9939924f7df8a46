/* The profile's own alerts. */
#include <string.h>

#include "profile/loader.h"

static const char ALERT_KEYS[] = "name, enabled, for_each, let, when, for, text";

static bool load_name(struct loader *loader, struct alert_rules *alert,
                      const struct document *node) {
    if (!load_word_name(loader, &alert->name, node, "an alert")) return false;
    for (size_t i = 0; i < loader->rules->alert_count; i++)
        if (strcasecmp(loader->rules->alerts[i].name, alert->name) == 0)
            return document_failure(document_get(node, "name"), loader->err,
                                    "there is an alert %s already", alert->name);
    return true;
}

static bool load_wait(struct loader *loader, struct alert_rules *alert,
                      const struct document *node) {
    const struct document *wait;
    struct interval interval;
    if (!load_entry(&loader->context, &wait, node, "for")) return false;
    if (!wait) return true;
    if (!document_expect(wait, DOCUMENT_SCALAR, loader->err)) return false;
    if (!interval_parse(&interval, wait->text) || interval.blocks)
        return document_failure(wait, loader->err,
                                "for: expected such as 30s, 15m or 1h, found \"%s\"", wait->text);
    alert->wait_s = interval.seconds;
    return true;
}

static bool load_alert(struct loader *loader, const struct document *node) {
    struct alert_rules alert = {0};
    struct context context = loader->context;
    const struct document *when;
    struct action_rules list = {0};
    bool enabled;
    if (!document_expect_keys(loader->arena, node, ALERT_KEYS, loader->err) ||
        !load_name(loader, &alert, node) || !load_enabled(loader, &enabled, node) ||
        !document_require(node, &when, "when", loader->err) || !load_wait(loader, &alert, node) ||
        !load_for_each(loader, &context, &list, node))
        return false;
    alert.for_each = list.for_each;
    alert.feed = list.feed;
    if (alert.for_each) bind_item(&context, alert.for_each);
    if (!load_locals(&context, node, "let") ||
        !load_expr(&context, &alert.when, node, "when", VALUE_BOOL) ||
        !load_template(&context, &alert.text, node, "text"))
        return false;
    struct profile_rules *rules = loader->rules;
    if (enabled) *ARENA_PUSH(loader->arena, rules->alerts, rules->alert_count) = alert;
    return true;
}

bool load_alerts(struct loader *loader) {
    struct document_list items = document_items(document_get(loader->root, "alerts"));
    if (items.count > NAMES_MAX)
        return document_failure(items.items, loader->err, "more than %d alerts", NAMES_MAX);
    for (size_t i = 0; i < items.count; i++)
        if (!load_alert(loader, &items.items[i])) return false;
    return true;
}
