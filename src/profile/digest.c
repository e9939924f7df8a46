/* Digests of what expressions mean, however they are laid out or named. Stored acceptances and last
 * runs depend on this encoding, so it uses no enum's number. */
#include <string.h>

#include "expr/print.h"
#include "profile/loader.h"

enum params_as { PARAMS_BY_NAME, PARAMS_BY_VALUE };

static const char *const KIND_NAMES[] = {
    [EXPR_CONSTANT] = "constant",
    [EXPR_INPUT] = "input",
    [EXPR_LIST] = "list",
    [EXPR_FIELD] = "field",
    [EXPR_CALL] = "call",
    [EXPR_API] = "api",
    [EXPR_BALANCE] = "balance",
    [EXPR_ENCODE] = "encode",
    [EXPR_APPLY] = "apply",
    [EXPR_AND] = "and",
    [EXPR_OR] = "or",
    [EXPR_IF] = "if",
    [EXPR_DEFAULT] = "default",
    [EXPR_TEMPLATE] = "template",
};

static const char *const INPUT_NAMES[] = {
    [INPUT_ITEM] = "item",           [INPUT_RESULT] = "result",
    [INPUT_ARGUMENTS] = "args",      [INPUT_CHILD] = "child",
    [INPUT_WALLET] = "wallet",       [INPUT_BLOCK_NUMBER] = "number",
    [INPUT_BLOCK_HEIGHT] = "height", [INPUT_BLOCK_TIMESTAMP] = "time",
    [INPUT_TX_HASH] = "tx",          [INPUT_LOG_ADDRESS] = "emitter",
    [INPUT_LOG_INDEX] = "index",     [INPUT_LOG] = "log",
};

static void put_text(struct buffer *out, const char *text) {
    buffer_printf(out, "%zu:%s", strlen(text), text);
}

static void put_expr(struct buffer *out, const struct expr *expr, enum params_as params) {
    while (expr && (expr->kind == EXPR_GLOBAL || expr->kind == EXPR_LOCAL))
        expr = expr->operands[0];
    buffer_char(out, '(');
    if (expr) put_text(out, KIND_NAMES[expr->kind]);
    if (!expr)
        put_text(out, "none");
    else if (expr->param && params == PARAMS_BY_NAME)
        put_text(out, expr->param);
    else if (expr->kind == EXPR_CONSTANT)
        put_text(out, value_text(out->arena, &expr->value, PRINT_EXACT));
    else if (expr->kind == EXPR_INPUT)
        put_text(out, INPUT_NAMES[expr->index]);
    else if (expr->kind == EXPR_FIELD)
        buffer_printf(out, "%zu", expr->index);
    else if (expr->function || expr->operation)
        put_text(out, expr->function ? expr->function->canonical : expr->operation->name);
    if (expr && expr->kind == EXPR_API) buffer_printf(out, "%zu", expr->index);
    /* Where a call goes is an address, even if a param gives it. */
    for (size_t i = 0; expr && i < expr->count; i++)
        put_expr(out, expr->operands[i],
                 expr->kind == EXPR_CALL && i == CALL_ADDRESS ? PARAMS_BY_VALUE : params);
    buffer_char(out, ')');
}

static void put_contract(struct buffer *out, const struct contract *contract) {
    struct arena scratch = {0};
    const char **signatures = ARENA_NEW(&scratch, const char *, contract->abi.count);
    for (size_t i = 0; i < contract->abi.count; i++)
        signatures[i] = abi_signature_text(&scratch, &contract->abi.items[i]);
    text_list_sort((struct text_list){signatures, contract->abi.count});
    put_text(out, contract->name);
    put_expr(out, contract->address, PARAMS_BY_VALUE);
    for (size_t i = 0; i < contract->abi.count; i++) put_text(out, signatures[i]);
    arena_free(&scratch);
}

static void put_call(struct buffer *out, const struct action_rules *action) {
    put_expr(out, action->call, PARAMS_BY_NAME);
    put_expr(out, action->to, PARAMS_BY_VALUE);
    put_expr(out, action->data, PARAMS_BY_NAME);
}

static void put_action(struct buffer *out, const struct action_rules *action) {
    put_expr(out, action->for_each, PARAMS_BY_NAME);
    put_call(out, action);
    put_text(out, hex_text(out->arena, action->selectors));
    if (action->states_key) put_expr(out, action->key, PARAMS_BY_NAME);
    if (action->value) {
        put_text(out, "value");
        put_expr(out, action->value, PARAMS_BY_VALUE);
    }
}

static void put_source(struct buffer *out, struct event_source source) {
    put_text(out, source.event ? source.contract->name : "");
    put_text(out, source.event ? abi_signature_text(out->arena, source.event) : "");
}

static void put_feed(struct buffer *out, const struct profile_rules *rules,
                     const struct feed_rules *feed, enum params_as params) {
    static const char *const CHANGES[] = {
        [SET_ADD] = "add", [SET_UPDATE] = "update", [SET_REMOVE] = "remove"};
    bool has_children = feed->children;
    put_text(out, feed->children ? feed->name : feed->entry_count ? "set" : "on");
    for (size_t i = 0; i < feed->sources.count; i++) {
        put_source(out, feed->sources.items[i]);
        has_children |= !feed->sources.items[i].contract->address;
    }
    for (size_t i = 0; i < feed->entry_count; i++) {
        put_text(out, CHANGES[feed->entries[i].change]);
        put_expr(out, feed->entries[i].key, params);
        put_expr(out, feed->entries[i].when, params);
    }
    for (size_t i = 0; feed->is_collected && i < feed->item->count; i++)
        if (feed->is_collected[i]) buffer_printf(out, "collect %zu;", i);
    for (size_t i = 0; i < feed->watch_count; i++)
        put_text(out, wei_quantity(out->arena, feed->watches[i].tag));
    for (size_t i = 0; has_children && i < rules->origin_count; i++) {
        put_text(out, rules->origins[i].kind->contract->name);
        put_source(out, rules->origins[i].source);
        put_expr(out, rules->origins[i].when, params);
        put_expr(out, rules->origins[i].address, params);
    }
}

static const char *finish(struct buffer *out) {
    struct hash hash = keccak256(bytes_of_buffer(out));
    return hash_text(out->arena, &hash);
}

const char *digest_expr(struct arena *arena, const struct expr *expr) {
    struct buffer out = {.arena = arena};
    put_expr(&out, expr, PARAMS_BY_VALUE);
    return finish(&out);
}

const char *digest_call(struct arena *arena, const struct action_rules *action) {
    struct buffer out = {.arena = arena};
    put_call(&out, action);
    if (rules_serve_logs(action) && action->feed->sources.count)
        put_text(&out, action->feed->sources.items->event->canonical);
    return finish(&out);
}

const char *digest_feed(struct arena *arena, const struct profile_rules *rules,
                        const struct feed_rules *feed) {
    struct buffer out = {.arena = arena};
    put_feed(&out, rules, feed, PARAMS_BY_VALUE);
    return finish(&out);
}

const char *digest_profile(struct arena *arena, const struct profile *profile,
                           bool serves_children) {
    const struct profile_rules *rules = profile->rules;
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < rules->contract_count; i++) put_contract(&out, &rules->contracts[i]);
    put_expr(&out, rules->revision, PARAMS_BY_NAME);
    put_text(&out, "checks");
    for (size_t i = 0; i < rules->checks.count; i++)
        put_expr(&out, rules->checks.items[i], PARAMS_BY_NAME);
    put_text(&out, "reads");
    for (size_t i = 0; i < rules->read_count; i++) {
        put_expr(&out, rules->reads[i].value, PARAMS_BY_NAME);
        put_expr(&out, rules->reads[i].check, PARAMS_BY_NAME);
    }
    for (size_t i = 0; i < rules->api_count; i++) {
        put_text(&out, "api");
        put_text(&out, rules->apis[i].binding);
    }
    put_text(&out, "actions");
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action_rules *action = profile->actions[i].rules;
        if (action->feed && feed_is_empty(action->feed)) continue; /* It can sign nothing. */
        if (action->feed && action->feed->children && !serves_children) continue;
        put_action(&out, action);
        if (action->feed) put_feed(&out, rules, action->feed, PARAMS_BY_NAME);
    }
    return finish(&out);
}
