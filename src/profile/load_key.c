/* What makes a job the same job in the next block, and after a restart: its call and its key. */
#include <string.h>

#include "profile/loader.h"

enum { CALL_DIGEST_CHARS = 34 };

static bool is_part_of_item(const struct expr *expr) {
    while (expr->kind == EXPR_FIELD || expr->kind == EXPR_LOCAL) expr = expr->operands[0];
    return expr->kind == EXPR_INPUT && expr->index == INPUT_ITEM;
}

/* Adds each part of the item that the expression uses, once. */
static void find_parts(struct arena *arena, struct expr_list *out, const struct expr *expr) {
    if (!expr || expr->kind == EXPR_GLOBAL) return;
    if (!is_part_of_item(expr)) {
        for (size_t i = 0; i < expr->count; i++) find_parts(arena, out, expr->operands[i]);
        return;
    }
    const char *digest = digest_expr(arena, expr);
    for (size_t i = 0; i < out->count; i++)
        if (strcmp(digest_expr(arena, out->items[i]), digest) == 0) return;
    *ARENA_PUSH(arena, out->items, out->count) = expr;
}

static bool has_parts(const struct type *type) {
    return type && (type->kind == VALUE_RECORD || type->kind == VALUE_LIST);
}

/* Whether the parts name a job, rather than hold figures that may change while it stays the same.
 */
static bool name_a_job(struct expr_list parts) {
    if (parts.count == 1) return !has_parts(parts.items[0]->type);
    for (size_t i = 0; i < parts.count; i++)
        if (parts.items[i]->type->kind != VALUE_ADDRESS) return false;
    return parts.count > 0;
}

static bool looks_like_a_name(const struct expr *part) {
    static const char *const ENDINGS[] = {".id", "_id", "Id",  "ID",   "ndex",
                                          "key", "Key", "ash", "ound", "poch"};
    size_t size = strlen(part->text);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (size >= strlen(ENDINGS[i]) &&
            strcmp(part->text + size - strlen(ENDINGS[i]), ENDINGS[i]) == 0)
            return true;
    return part->type->kind == VALUE_ADDRESS;
}

/* With a figure in its key, a job would be new in every block: its pending call would be cancelled,
 * and its failures forgotten. Where no part looks like a name, the first is taken for it. */
static void drop_figures(struct expr_list *parts) {
    size_t kept = 0;
    for (size_t i = 0; i < parts->count; i++)
        if (looks_like_a_name(parts->items[i])) parts->items[kept++] = parts->items[i];
    parts->count = kept ? kept : parts->count > 0;
}

/* Without a `key`, a tuple's job is known by those of its fields that the call uses. */
static bool infer_key(struct context *context, struct action *action, struct action_rules *rules,
                      const struct document *node) {
    if (!rules->for_each || !has_parts(rules->for_each->type->element)) return true;
    struct expr_list parts = {0};
    find_parts(context->arena, &parts, rules->call);
    find_parts(context->arena, &parts, rules->to);
    find_parts(context->arena, &parts, rules->data);
    action->keys_may_change = rules->for_each->needs_node && !name_a_job(parts);
    if (action->keys_may_change) drop_figures(&parts);
    if (parts.count == 1) rules->key = parts.items[0];
    if (parts.count > 1 && !(rules->key = expr_list(context, parts.items, parts.count)))
        return false;
    return !action->keys_may_change || !action_has_interval(action) ||
           document_failure(node, context->err,
                            "%s: `%s` must know a job again when the figures in its item have "
                            "changed; add a `key` that names the job, such as key: item.id",
                            action->name, action->cron ? "cron" : "every");
}

bool load_key(struct context *context, struct action *action, struct action_rules *rules,
              const struct document *node) {
    action->call_digest =
        arena_copy(context->arena, digest_call(context->arena, rules), CALL_DIGEST_CHARS);
    if (rules_serve_logs(rules)) return true; /* The log is the key. */
    struct context without_apis = *context;
    without_apis.may_ask_apis = false;
    if (!load_expr(&without_apis, &rules->key, node, "key", VALUE_ANY)) return false;
    rules->states_key = rules->key;
    if (!rules->key && rules->feed && rules->feed->kind == FEED_SET) {
        rules->key = expr_field_at(context, expr_input(context, INPUT_ITEM, rules->feed->item), 0);
        return true;
    }
    return rules->states_key || infer_key(context, action, rules, node);
}
