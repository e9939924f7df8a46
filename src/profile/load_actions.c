/* The profile's actions, and the ACTIONS setting. */
#include <string.h>

#include "evm/tx.h"
#include "profile/loader.h"

static const char ACTION_KEYS[] =
    "name, enabled, every, cron, for_each, fields, on, confirmations, key, let, when, reason, "
    "call, to, data, selectors, gas, "
    "value, max_fee, overdue, check_every, bounty, bounty_event, bounty_token, expected, effect, "
    "hint";
static const char BOUNTY_EVENT_KEYS[] = "event, when, amount";
static const char BOUNTY_TOKEN_KEYS[] = "price, decimals";

enum { DECIMALS_MAX = 255 };

static bool load_every(struct loader *loader, struct action *action, const struct document *node) {
    return document_expect(node, DOCUMENT_SCALAR, loader->err) &&
           (interval_parse(&action->every, node->text) ||
            document_failure(node, loader->err,
                             "every: expected such as 30s, 15m, 1h, 7d or 100 blocks, found \"%s\"",
                             node->text));
}

static bool load_cron(struct loader *loader, struct action *action, const struct document *node) {
    if (action_has_interval(action))
        return document_failure(node, loader->err, "an action has either every or cron");
    struct cron *cron = ARENA_NEW(loader->arena, struct cron, 1);
    action->cron = cron;
    return document_expect(node, DOCUMENT_SCALAR, loader->err) &&
           (cron_parse(loader->arena, cron, node->text, loader->err) ||
            document_failure(node, loader->err, "cron: %s", loader->err->message));
}

static bool load_overdue(struct loader *loader, struct action *action,
                         const struct document *node) {
    struct interval interval = {.seconds = OVERDUE_NEVER};
    if (!document_expect(node, DOCUMENT_SCALAR, loader->err)) return false;
    if (strcasecmp(node->text, "never") != 0 &&
        (!interval_parse(&interval, node->text) || interval.blocks))
        return document_failure(node, loader->err,
                                "overdue: expected such as 30s, 15m, 1h or never, found \"%s\"",
                                node->text);
    action->overdue_s = interval.seconds;
    return true;
}

static bool load_check_every(struct loader *loader, struct action *action,
                             const struct document *node) {
    struct interval interval;
    if (!document_expect(node, DOCUMENT_SCALAR, loader->err)) return false;
    if (!interval_parse(&interval, node->text) || interval.blocks)
        return document_failure(node, loader->err,
                                "check_every: expected such as 30s, 15m or 1h, found \"%s\"",
                                node->text);
    action->check_every_s = interval.seconds;
    return true;
}

static bool load_gas(struct loader *loader, struct action *action, const struct document *node) {
    return load_count(loader, &action->gas, node, TX_TRANSFER_GAS, TX_GAS_MAX);
}

static bool load_fee_max(struct loader *loader, struct action *action,
                         const struct document *node) {
    struct value fee;
    struct number bare;
    if (!load_value(loader, &fee, node, VALUE_NUMBER)) return false;
    action->fee_max = number_to_wei(fee.number);
    return (action->fee_max > 0 && !number_parse(loader->arena, &bare, node->text)) ||
           document_failure(node, loader->err,
                            "max_fee: expected a price above 0 with its unit, such as 200 gwei");
}

/* The keys that stand for one plain value. */
static bool load_terms(struct loader *loader, struct action *action, const struct document *node) {
    static const struct {
        const char *key;
        bool (*load)(struct loader *loader, struct action *action, const struct document *node);
    } TERMS[] = {{"every", load_every},     {"cron", load_cron},
                 {"overdue", load_overdue}, {"check_every", load_check_every},
                 {"gas", load_gas},         {"max_fee", load_fee_max}};
    for (size_t i = 0; i < COUNT_OF(TERMS); i++) {
        const struct document *entry;
        if (!load_entry(&loader->context, &entry, node, TERMS[i].key) ||
            (entry && !TERMS[i].load(loader, action, entry)))
            return false;
    }
    return true;
}

static bool add_selector(struct loader *loader, struct buffer *out, const char *text) {
    uint8_t selector[SELECTOR_BYTES];
    struct abi abi = {0};
    if (strchr(text, '(')) {
        if (!abi_add_signature(loader->arena, &abi, text, loader->err)) return false;
        memcpy(selector, abi.items->hash.bytes, sizeof selector);
    } else if (!hex_parse_exact(selector, sizeof selector, text)) {
        return failure(loader->err, ERROR_USAGE, "expected such as 0x322e9f04 or work(uint256)");
    }
    buffer_append(out, selector, sizeof selector);
    return true;
}

/* A list of selectors and signatures, or an expression that gives one. */
static bool load_selectors(struct loader *loader, struct bytes *out, const struct document *node) {
    if (node->kind == DOCUMENT_SCALAR && !strchr(node->text, '(')) {
        const struct expr *expr = expr_parse(&loader->context, node);
        if (expr && expr->source)
            node = expr->source;
        else if (!expr_convert(&loader->context, expr, type_of_kind(VALUE_TEXT)))
            return false;
    }
    struct document_list items = document_items(node);
    struct buffer selectors = {.arena = loader->arena};
    for (size_t i = 0; i < items.count; i++) {
        const struct document *item = &items.items[i];
        if (!document_expect(item, DOCUMENT_SCALAR, loader->err)) return false;
        if (!add_selector(loader, &selectors, item->text))
            return document_failure(item, loader->err, "the selector \"%s\": %s", item->text,
                                    loader->err->message);
    }
    *out = bytes_of_buffer(&selectors);
    return items.count || document_failure(node, loader->err, "list at least one selector");
}

static bool load_call(struct loader *loader, struct context *context, struct action_rules *rules,
                      const struct document *node) {
    const struct document *selectors = document_get(node, "selectors");
    if (!load_expr(context, &rules->call, node, "call", VALUE_ANY)) return false;
    if (rules->call && rules->call->kind != EXPR_CALL)
        return expr_error(context, "call: expected a contract's function, such as job.work()");
    if (rules->call && rules->call->function->mutability >= ABI_VIEW)
        return expr_error(context, "%s is a view, so sending it would only cost gas",
                          rules->call->text);
    if (!load_expr(context, &rules->to, node, "to", VALUE_ADDRESS) ||
        !load_expr(context, &rules->data, node, "data", VALUE_BYTES))
        return false;
    if (rules->call ? rules->to || rules->data || selectors : !rules->to || !rules->data)
        return document_failure(node, loader->err, "an action has either call, or to and data");
    if ((rules->call ? rules->call->operands[CALL_ADDRESS] : rules->to)->needs_api)
        return document_failure(node, loader->err,
                                "an API's answer cannot choose where a call goes");
    if (selectors) return load_selectors(loader, &rules->selectors, selectors);
    return !rules->data || !(rules->data->needs_node || rules_serve_logs(rules)) ||
           expr_error(context, "data comes from %s, so list the selectors that may be signed",
                      rules->data->needs_api ? "an API" : "a contract");
}

static bool load_call_value(struct context *context, struct action_rules *rules,
                            const struct document *node) {
    if (!load_expr(context, &rules->value, node, "value", VALUE_NUMBER)) return false;
    return !rules->value || !rules->call || rules->call->function->mutability == ABI_PAYABLE ||
           expr_error(context, "%s takes no value, since the abi does not say that it is payable",
                      rules->call->function->canonical);
}

static bool check_emitter(struct context *context, const struct action_rules *rules,
                          const struct event_source *source) {
    return source->contract->address || !rules->call || rules->call->contract == source->contract ||
           expr_error(context, "%s has no address and is not called, so its logs cannot be found",
                      source->contract->name);
}

static bool load_bounty_event(struct loader *loader, struct action_rules *rules,
                              const struct document *node) {
    const struct document *event, *amount;
    struct event_sources sources = {0};
    if (!document_expect_keys(loader->arena, node, BOUNTY_EVENT_KEYS, loader->err) ||
        !document_require(node, &event, "event", loader->err) ||
        !document_require(node, &amount, "amount", loader->err) ||
        !load_event(&loader->context, &sources, event))
        return false;
    for (size_t i = 0; i < sources.count; i++) {
        struct context context = loader->context;
        struct bounty_event *bounty =
            ARENA_PUSH(loader->arena, rules->bounty_events, rules->bounty_event_count);
        bounty->source = sources.items[i];
        bind_event(&context, bounty->source.event);
        bind_wallet(&context);
        if (!check_emitter(&context, rules, &bounty->source) ||
            !load_expr(&context, &bounty->when, node, "when", VALUE_BOOL) ||
            !load_expr(&context, &bounty->amount, node, "amount", VALUE_NUMBER))
            return false;
        if (bounty->amount->needs_node || (bounty->when && bounty->when->needs_node))
            return expr_error(&context,
                              "bounty_event is read from the log alone, with no view call");
    }
    return true;
}

static bool load_bounty_token(struct loader *loader, struct context *context,
                              struct action_rules *rules, const struct document *node) {
    const struct document *price, *decimals;
    struct value wei_per_token = value_of_number(rules->wei_per_unit);
    int64_t count = 0;
    if (!document_expect_keys(loader->arena, node, BOUNTY_TOKEN_KEYS, loader->err) ||
        !document_require(node, &price, "price", loader->err) ||
        !document_require(node, &decimals, "decimals", loader->err) ||
        !load_expr(context, &rules->token_price, node, "price", VALUE_NUMBER) ||
        !load_count(loader, &count, decimals, 0, DECIMALS_MAX))
        return false;
    if (rules->token_price->kind == EXPR_CONSTANT) {
        wei_per_token = rules->token_price->value;
        rules->token_price = NULL;
    }
    rules->wei_per_unit = number_shift(wei_per_token.number, -(int)count);
    return rules->bounty || rules->bounty_events ||
           document_failure(node, loader->err, "bounty_token needs a bounty or a bounty_event");
}

static bool load_bounty(struct loader *loader, struct context context, struct action_rules *rules,
                        const struct document *node) {
    struct context for_price = context;
    context.may_ask_apis = false;
    if (rules->call && rules->call->function->outputs->size) {
        struct expr result = {EXPR_INPUT, rules->call->type, .index = INPUT_RESULT,
                              .alias = rules->call->alias};
        context_bind(&context, "result", expr_make(&context, result, NULL, 0));
    }
    const struct document *event, *token;
    rules->wei_per_unit = number_of_integer(loader->arena, 1);
    return load_expr(&context, &rules->bounty, node, "bounty", VALUE_NUMBER) &&
           load_entry(&context, &event, node, "bounty_event") &&
           load_entry(&context, &token, node, "bounty_token") &&
           (!event || load_bounty_event(loader, rules, event)) &&
           (!token || load_bounty_token(loader, &for_price, rules, token));
}

/* An error is NotDue, NotDue() or job.NotDue. Anything else is a revert string, unless it looks
 * like a slip for an error. */
static const char *load_refusal(struct loader *loader, const struct document *node) {
    if (!document_expect(node, DOCUMENT_SCALAR, loader->err)) return NULL;
    const struct abi *errors = &loader->rules->errors;
    const char *name = node->text, *point = strchr(name, '.');
    if (point &&
        context_contract(&loader->context, arena_copy(loader->arena, name, (size_t)(point - name))))
        name = point + 1;
    struct text_list names = {0};
    for (const struct abi_item *error = errors->items; names.count < errors->count; error++) {
        if (!strcmp(error->name, name) || !strcmp(error->canonical, name)) return error->name;
        text_list_add(loader->arena, &names, error->name);
    }
    const char *nearest = node->quoted || strchr(name, ' ') ? NULL : text_nearest(name, names);
    if (!nearest) return node->text;
    document_error(node, loader->err,
                   "no abi has an error %s; did you mean %s? If it is a revert string, quote it",
                   name, nearest);
    return NULL;
}

static bool load_expected(struct loader *loader, struct text_list *out,
                          const struct document *node) {
    struct document_list items = document_items(node);
    for (size_t i = 0; i < items.count; i++) {
        const char *refusal = load_refusal(loader, &items.items[i]);
        if (!refusal) return false;
        text_list_add(loader->arena, out, refusal);
    }
    return true;
}

static bool load_effects(struct context *context, struct action_rules *rules,
                         const struct document *node) {
    struct document_list items = document_items(node);
    for (size_t i = 0; i < items.count; i++)
        if (!load_event(context, &rules->effects, &items.items[i]) ||
            !check_emitter(context, rules, &rules->effects.items[rules->effects.count - 1]))
            return false;
    return true;
}

static bool load_action_name(struct loader *loader, struct action *action,
                             const struct document *node) {
    if (!load_word_name(loader, &action->name, node, "an action")) return false;
    for (const struct action *other = loader->profile->actions; other != action; other++)
        if (strcasecmp(other->name, action->name) == 0)
            return document_failure(document_get(node, "name"), loader->err,
                                    "there is an action %s already", other->name);
    return true;
}

void bind_item(struct context *context, const struct expr *list) {
    const struct type *type = list->type->element ? list->type->element : list->type;
    struct expr item = {EXPR_INPUT, type, .index = INPUT_ITEM, .needs_node = list->needs_node};
    context_bind(context, "item", expr_make(context, item, NULL, 0));
}

static bool load_action(struct loader *loader, struct action *action, const struct document *node) {
    struct action_rules *rules = ARENA_NEW(loader->arena, struct action_rules, 1);
    struct context context = loader->context;
    if (!document_expect_keys(loader->arena, node, ACTION_KEYS, loader->err) ||
        !load_action_name(loader, action, node) || !load_enabled(loader, &action->enabled, node) ||
        !load_terms(loader, action, node) || !load_for_each(loader, &context, rules, node))
        return false;
    if (rules->for_each) bind_item(&context, rules->for_each);
    if (!load_on(loader, &context, rules, action->name, node)) return false;
    context.may_ask_apis = true;
    if (!load_locals(&context, node, "let") ||
        !load_expr(&context, &rules->when, node, "when", VALUE_BOOL) ||
        !load_template(&context, &rules->reason, node, "reason") ||
        !load_call(loader, &context, rules, node) || !load_call_value(&context, rules, node) ||
        !load_key(&context, action, rules, node) || !load_bounty(loader, context, rules, node) ||
        !load_expected(loader, &rules->expected, document_get(node, "expected")) ||
        !load_effects(&context, rules, document_get(node, "effect")) ||
        !load_text(&context, &rules->hint, node, "hint"))
        return false;
    action->rules = rules;
    action->over_list = rules->for_each || rules->feed;
    action->has_condition = rules->when;
    action->paid = rules->bounty || rules->bounty_events;
    const struct expr *parts[] = {rules->when, rules->call, rules->data, rules->value,
                                  rules->token_price};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        action->asks_apis |= parts[i] && parts[i]->needs_api;
    action->carries_value = rules->value;
    action->paid_in_token = document_get(node, "bounty_token");
    return true;
}

static bool choose_actions(struct loader *loader, struct action *actions, size_t count) {
    struct text_list chosen, names = {0};
    if (!settings_list(loader->settings, &chosen, "ACTIONS", loader->err)) return false;
    for (size_t i = 0; i < count; i++) {
        text_list_add(loader->arena, &names, actions[i].name);
        if (chosen.count) actions[i].enabled = false;
    }
    for (size_t i = 0; i < chosen.count; i++) {
        size_t found;
        if (!text_list_find(&found, names, chosen.items[i]))
            return failure(loader->err, ERROR_USAGE, "ACTIONS: the profile %s has no action %s%s",
                           loader->profile->name, chosen.items[i],
                           text_suggest(loader->arena, chosen.items[i], names));
        actions[found].enabled = true;
    }
    return true;
}

bool load_actions(struct loader *loader) {
    const struct document *node = document_get(loader->root, "actions");
    if (node && node->kind == DOCUMENT_MAP && !document_get(node, "name"))
        return document_failure(node, loader->err,
                                "actions: expected a list; start each with \"- name:\"");
    struct document_list items = document_items(node);
    if (items.count > NAMES_MAX)
        return document_failure(items.items, loader->err, "more than %d actions", NAMES_MAX);
    struct action *actions = ARENA_NEW(loader->arena, struct action, items.count);
    loader->profile->actions = actions;
    loader->profile->action_count = items.count;
    for (size_t i = 0; i < items.count; i++)
        if (!load_action(loader, &actions[i], &items.items[i])) return false;
    return choose_actions(loader, actions, items.count);
}
