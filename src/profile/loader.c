#include "profile/loader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "profile/scope.h"

bool load_names(struct context *context, struct document_list *out, const struct document *owner,
                const char *key) {
    const struct document *map = document_get(owner, key);
    *out = (struct document_list){0};
    if (!map) return true;
    if (!document_expect(map, DOCUMENT_MAP, context->err)) return false;
    *out = (struct document_list){map->items, map->count};
    return map->count <= NAMES_MAX ||
           document_failure(map, context->err, "%s: more than %d names", key, NAMES_MAX);
}

bool load_check_name(struct context *context, const struct document *entry) {
    struct text_list taken = text_split(
        context->arena, "and, or, not, if, range, true, false, manifest, block, tx, args, wallet");
    const char *name = entry->key;
    struct document place = {.file = entry->file, .line = entry->key_line};
    bool is_word = *name && !isdigit((unsigned char)*name) && strlen(name) <= NAME_BYTES_MAX;
    for (const char *at = name; *at; at++) is_word &= isalnum((unsigned char)*at) || *at == '_';
    if (!is_word)
        return document_failure(&place, context->err,
                                "\"%.80s\" cannot be a name; use up to %d letters, digits and _, "
                                "with no digit first",
                                name, NAME_BYTES_MAX);
    bool is_taken = text_list_has(taken, name);
    for (const struct name *bound = context->names; bound; bound = bound->outer)
        is_taken |= strcmp(bound->name, name) == 0;
    return !is_taken ||
           document_failure(&place, context->err, "the name %s already has a meaning here", name);
}

bool load_word_name(struct loader *loader, const char **out, const struct document *owner,
                    const char *kind) {
    const struct document *name;
    if (!document_require(owner, &name, "name", loader->err) ||
        !load_text(&loader->context, out, owner, "name"))
        return false;
    return (!strpbrk(*out, " ,[]") && strlen(*out) <= NAME_BYTES_MAX) ||
           document_failure(name, loader->err, "%s's name is one word of up to %d letters", kind,
                            NAME_BYTES_MAX);
}

bool load_count(struct loader *loader, int64_t *out, const struct document *node, int64_t min,
                int64_t max) {
    struct value value;
    return !node || (load_value(loader, &value, node, VALUE_NUMBER) &&
                     (number_to_integer(out, value.number, min, max) ||
                      document_failure(node, loader->err,
                                       "%s: expected a whole number from %" PRId64 " to %" PRId64,
                                       node->key, min, max)));
}

bool load_text(struct context *context, const char **out, const struct document *owner,
               const char *key) {
    const struct document *node = document_get(owner, key);
    if (!node) return true;
    if (!document_expect(node, DOCUMENT_SCALAR, context->err)) return false;
    const char *text = text_printable(context->arena, node->text);
    *out = text_trim(context->arena, text, strlen(text));
    return **out || document_failure(node, context->err, "%s is empty", key);
}

bool load_entry(struct context *context, const struct document **out, const struct document *owner,
                const char *key) {
    *out = document_get(owner, key);
    for (size_t i = 0; !*out && owner->kind == DOCUMENT_MAP && i < owner->count; i++)
        if (strcmp(owner->items[i].key, key) == 0)
            return document_failure(&owner->items[i], context->err,
                                    "%s has no value; give it one or remove it", key);
    return true;
}

bool load_expr(struct context *context, const struct expr **out, const struct document *owner,
               const char *key, enum value_kind kind) {
    const struct document *node;
    if (!load_entry(context, &node, owner, key)) return false;
    if (node) *out = expr_compile(context, node, kind);
    return !node || *out;
}

bool load_template(struct context *context, const struct expr **out, const struct document *owner,
                   const char *key) {
    const struct document *node;
    if (!load_entry(context, &node, owner, key)) return false;
    if (node) *out = template_compile(context, node);
    return !node || *out;
}

bool load_value(struct loader *loader, struct value *out, const struct document *node,
                enum value_kind kind) {
    const struct expr *expr = expr_compile(&loader->context, node, kind);
    if (!expr) return false;
    if (expr->needs_node)
        return document_failure(node, loader->err,
                                "%s must be known without a node: take it from the manifest or "
                                "from a param",
                                expr->text);
    struct frame frame =
        scope_frame(scope_create(loader->arena, loader->profile, NULL, NULL, NULL));
    return expr_eval(&frame, out, expr, loader->err) == EVAL_DONE ||
           document_failure(node, loader->err, "%s", loader->err->message);
}

bool load_enabled(struct loader *loader, bool *out, const struct document *owner) {
    const struct document *node;
    struct value value = value_of_bool(true);
    if (!load_entry(&loader->context, &node, owner, "enabled") ||
        (node && !load_value(loader, &value, node, VALUE_BOOL)))
        return false;
    *out = value.truth;
    return true;
}

/* An expression, or {call, from} with any of `more_keys`. */
static const struct expr *load_read(struct context *context, const struct document *node,
                                    const char *more_keys) {
    if (node->kind != DOCUMENT_MAP) return expr_parse(context, node);
    const char *keys = arena_printf(context->arena, "call, from, %s", more_keys);
    const struct document *written;
    const struct expr *from = NULL;
    if (!document_expect_keys(context->arena, node, keys, context->err) ||
        !document_require(node, &written, "call", context->err) ||
        !load_expr(context, &from, node, "from", VALUE_ADDRESS))
        return NULL;
    const struct expr *call = expr_compile(context, written, VALUE_ANY);
    if (!call || !from) return call;
    if (call->kind != EXPR_CALL)
        return expr_error(context, "from needs a plain call, such as job.check()");
    const struct expr *operands[] = {call->operands[CALL_ADDRESS], call->operands[CALL_ARGUMENTS],
                                     from};
    return expr_make(context, *call, operands, COUNT_OF(operands));
}

const struct expr *load_named(struct context *context, const struct document *entry,
                              enum expr_kind kind, size_t slot, const char *more_keys) {
    if (!load_check_name(context, entry)) return NULL;
    const struct expr *expr = load_read(context, entry, more_keys);
    if (expr && expr->kind != EXPR_CONSTANT) { /* A constant needs no slot. */
        struct expr shape = {kind, expr->type, .index = slot, .alias = expr->alias,
                             .text = expr->text};
        expr = expr_make(context, shape, &expr, 1);
    }
    if (expr) context_bind(context, entry->key, expr);
    return expr;
}

bool load_locals(struct context *context, const struct document *owner, const char *key) {
    struct document_list entries;
    if (!load_names(context, &entries, owner, key)) return false;
    for (size_t i = 0; i < entries.count; i++) {
        const struct document *entry = &entries.items[i];
        if (context->local_count == LOCALS_MAX)
            return document_failure(entry, context->err, "more than %d names in one entry",
                                    LOCALS_MAX);
        if (!load_named(context, entry, EXPR_LOCAL, context->local_count++, "")) return false;
    }
    return true;
}

static bool add_events(struct context *context, struct event_sources *out,
                       const struct contract *contract, const char *name) {
    struct text_list names = {0};
    size_t count_before = out->count;
    for (size_t i = 0; i < contract->abi.count; i++) {
        const struct abi_item *item = &contract->abi.items[i];
        if (item->kind != ABI_EVENT) continue;
        const char *own_name = strchr(name, '(') ? item->canonical : item->name;
        text_list_add(context->arena, &names, own_name);
        if (strcmp(own_name, name) != 0) continue;
        if (item->anonymous)
            return expr_error(context, "%s is anonymous, so its logs cannot be told from others",
                              name);
        *ARENA_PUSH(context->arena, out->items, out->count) = (struct event_source){contract, item};
    }
    return out->count > count_before ||
           expr_error(context, "the abi of %s has no event %s%s", contract->name, name,
                      text_suggest(context->arena, name, names));
}

bool load_event(struct context *context, struct event_sources *out, const struct document *node) {
    if (!document_expect(node, DOCUMENT_SCALAR, context->err)) return false;
    context->place = node;
    struct buffer text = {.arena = context->arena};
    for (const char *at = node->text; *at; at++)
        if (!isspace((unsigned char)*at)) buffer_char(&text, *at);
    char *event = buffer_text(&text);
    const char *name = strsep(&event, ".");
    if (!event)
        return expr_error(context, "expected a contract and its event, such as %s.%s",
                          context->contracts->name, name);
    const struct contract *contract = context_contract(context, name);
    if (contract) return add_events(context, out, contract, event);
    return expr_error(context, "unknown contract %s%s", name,
                      text_suggest(context->arena, name, context_contract_names(context)));
}

void bind_inputs(struct context *context, const char *name, const struct input_field *inputs,
                 size_t count) {
    struct type_field *fields = ARENA_NEW(context->arena, struct type_field, count);
    const struct expr **values = ARENA_NEW(context->arena, const struct expr *, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = (struct type_field){inputs[i].name, type_of_kind(inputs[i].kind)};
        values[i] = expr_input(context, inputs[i].input, fields[i].type);
    }
    struct expr shape = {EXPR_LIST, .type = type_record_of(context->arena, fields, count)};
    context_bind(context, name, expr_make(context, shape, values, count));
}

void bind_arguments(struct context *context, const struct abi_item *event) {
    const struct type *type = type_of_abi(context->arena, event->inputs);
    const struct expr *arguments = expr_input(context, INPUT_ARGUMENTS, type);
    for (size_t i = 0; i < type->count; i++)
        if (*type->fields[i].name)
            context_bind(context, type->fields[i].name, expr_field_at(context, arguments, i));
    context_bind(context, "args", arguments);
}

void bind_event(struct context *context, const struct abi_item *event) {
    static const struct input_field TX[] = {{"hash", INPUT_TX_HASH, VALUE_BYTES}};
    static const struct input_field LOG[] = {{"address", INPUT_LOG_ADDRESS, VALUE_ADDRESS},
                                             {"index", INPUT_LOG_INDEX, VALUE_NUMBER}};
    bind_inputs(context, "log", LOG, COUNT_OF(LOG));
    bind_arguments(context, event);
    bind_inputs(context, "tx", TX, COUNT_OF(TX));
}

void bind_wallet(struct context *context) {
    context->has_wallet = true;
    context_bind(context, "wallet", expr_input(context, INPUT_WALLET, type_of_kind(VALUE_ADDRESS)));
}
