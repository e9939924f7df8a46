#include "expr/expr.h"

#include <string.h>

void context_bind(struct context *context, const char *name, const struct expr *expr) {
    struct name bound = {name, expr, context->names};
    context->names = arena_copy(context->arena, &bound, sizeof bound);
}

const struct contract *context_contract(const struct context *context, const char *name) {
    for (size_t i = 0; i < context->contract_count; i++)
        if (strcmp(context->contracts[i].name, name) == 0) return &context->contracts[i];
    return NULL;
}

const struct api *context_api(const struct context *context, const char *name) {
    for (size_t i = 0; i < context->api_count; i++)
        if (strcmp(context->apis[i].function->name, name) == 0) return &context->apis[i];
    return NULL;
}

struct text_list context_contract_names(const struct context *context) {
    struct text_list names = {0};
    for (size_t i = 0; i < context->contract_count; i++)
        text_list_add(context->arena, &names, context->contracts[i].name);
    return names;
}

static bool is_usable(struct context *context, const struct expr *expr) {
    if (!expr || !expr->flaw) return expr;
    *context->lacks_key = !expr->source;
    return failure(context->err, ERROR_USAGE, "%s", expr->flaw);
}

struct expr *expr_make(struct context *context, struct expr shape,
                       const struct expr *const *operands, size_t count) {
    shape.operands = arena_copy(context->arena, operands, count * sizeof *operands);
    shape.count = count;
    shape.depth = shape.node_count = 1;
    for (size_t i = 0; i < count; i++) {
        if (!is_usable(context, operands[i])) return NULL;
        if (shape.depth <= operands[i]->depth) shape.depth = operands[i]->depth + 1;
        shape.node_count += operands[i]->node_count;
        shape.needs_node |= operands[i]->needs_node;
        shape.needs_wallet |= operands[i]->needs_wallet;
        shape.needs_api |= operands[i]->needs_api;
    }
    if (shape.depth <= EXPR_DEPTH_MAX && shape.node_count <= EXPR_NODES_MAX)
        return arena_copy(context->arena, &shape, sizeof shape);
    return expr_error(
        context, "an expression may be %d deep and have %d parts, with what its names stand for",
        EXPR_DEPTH_MAX, EXPR_NODES_MAX);
}

struct expr *expr_constant(struct context *context, struct value value) {
    return expr_make(
        context, (struct expr){EXPR_CONSTANT, type_of_kind(value.kind), .value = value}, NULL, 0);
}

static struct expr *read_constant(struct context *context, const struct document *node,
                                  const struct type *type) {
    struct expr *constant =
        expr_make(context, (struct expr){EXPR_CONSTANT, type, .source = node}, NULL, 0);
    struct error err;
    if (!value_read(context->arena, &constant->value, node, type, &err))
        constant->flaw = arena_strdup(context->arena, err.message);
    return constant;
}

struct expr *expr_of_document(struct context *context, const struct document *node) {
    return read_constant(context, node, type_of_document(context->arena, node));
}

const struct expr *expr_entry(struct context *context, const struct document *map,
                              const char *key) {
    struct arena *arena = context->arena;
    const struct document *entry = document_find(map, key);
    if (entry) return expr_of_document(context, entry);
    const char *nearest = text_nearest(key, document_keys(arena, map));
    struct expr *absent = expr_constant(context, (struct value){.kind = VALUE_ANY});
    absent->flaw = arena_printf(arena, "%s:%zu: the manifest %s has no key %s%s%s",
                                context->place->file, context->place->line, map->file, key,
                                nearest ? "; the nearest is " : "", nearest ? nearest : "");
    return absent;
}

const struct expr *expr_input(struct context *context, enum input input, const struct type *type) {
    return expr_make(
        context,
        (struct expr){EXPR_INPUT, type, .index = input, .needs_wallet = input == INPUT_WALLET,
                      .needs_node = input == INPUT_BLOCK_NUMBER || input == INPUT_BLOCK_HEIGHT ||
                                    input == INPUT_BLOCK_TIMESTAMP},
        NULL, 0);
}

/* Whether the type leaves a part open, as "any list" does. */
static bool is_open(const struct type *type) {
    for (size_t i = 0; i < type->count; i++)
        if (is_open(type->fields[i].type)) return true;
    return type->kind == VALUE_ANY || (type->kind == VALUE_LIST && is_open(type->element));
}

static const struct expr *convert_items(struct context *context, const struct expr *list,
                                        const struct type *wanted) {
    const struct expr **items = ARENA_NEW(context->arena, const struct expr *, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const struct type *type = wanted->element ? wanted->element : wanted->fields[i].type;
        items[i] = expr_convert(context, list->operands[i], type);
        if (!items[i]) return NULL;
    }
    return expr_make(context, (struct expr){EXPR_LIST, wanted, .text = list->text}, items,
                     list->count);
}

const struct expr *expr_convert(struct context *context, const struct expr *expr,
                                const struct type *wanted) {
    if (expr && expr->source && !is_open(wanted)) {
        struct expr *constant = read_constant(context, expr->source, wanted);
        constant->param = expr->param;
        constant->text = expr->text;
        expr = constant;
    }
    if (!expr || !is_usable(context, expr)) return NULL;
    bool same_shape = wanted->kind == VALUE_LIST ||
                      (wanted->kind == VALUE_RECORD && wanted->count == expr->count);
    if (expr->kind == EXPR_LIST && same_shape && !is_open(wanted))
        return convert_items(context, expr, wanted);
    if (type_fits(expr->type, wanted)) return expr;
    return expr_error(context, "expected %s, but %s is %s", type_name(context->arena, wanted),
                      expr->text ? expr->text : "this", type_name(context->arena, expr->type));
}

const struct expr *expr_list(struct context *context, const struct expr *const *items,
                             size_t count) {
    struct type_field *fields = ARENA_NEW(context->arena, struct type_field, count);
    bool uniform = true;
    for (size_t i = 0; i < count; i++) {
        fields[i] = (struct type_field){"", items[i]->type};
        uniform &= type_fits(items[i]->type, items[0]->type) && !is_open(items[i]->type);
    }

    const struct type *type = !count    ? type_of_kind(VALUE_LIST)
                              : uniform ? type_list_of(context->arena, items[0]->type)
                                        : type_record_of(context->arena, fields, count);
    return expr_make(context, (struct expr){EXPR_LIST, type, .text = "the list"}, items, count);
}

const struct expr *expr_field_at(struct context *context, const struct expr *record, size_t index) {
    if (record->kind == EXPR_LIST) return record->operands[index];
    struct expr shape = {EXPR_FIELD, record->type->fields[index].type, .index = index};
    return expr_make(context, shape, &record, 1);
}

const struct expr *expr_field(struct context *context, const struct expr *record,
                              const char *name) {
    if (!record || record->type->kind == VALUE_ANY) return record;
    if (record->source && record->source->kind == DOCUMENT_MAP)
        return expr_entry(context, record->source, name);
    struct text_list names = {0};
    for (size_t i = 0; i < record->type->count; i++) {
        const char *field = record->type->fields[i].name;
        if (strcmp(field, name) == 0) return expr_field_at(context, record, i);
        if (*field) text_list_add(context->arena, &names, field);
    }
    if (record->alias && strcmp(record->alias, name) == 0) return record;
    if (filter_find(name))
        return expr_error(context, "%s is a filter; write %s | %s", name, record->text, name);
    if (record->alias && *record->alias) text_list_add(context->arena, &names, record->alias);
    return expr_error(
        context, "%s has no field %s%s", record->text, name,
        names.count ? text_suggest(context->arena, name, names)
        : record->type->count
            ? "; its fields have no names, so write [0], [1], ..."
            : arena_printf(context->arena, "; it is %s", type_name(context->arena, record->type)));
}

const struct expr *expr_index(struct context *context, const struct expr *list,
                              const struct expr *index) {
    if (!list || !index) return NULL;
    if (list->flaw && !list->source) return list;
    bool is_constant = index->kind == EXPR_CONSTANT && !index->flaw;
    if (is_constant && index->value.kind == VALUE_TEXT)
        return expr_field(context, list, (const char *)index->value.bytes.data);
    if (list->type->kind != VALUE_RECORD)
        return expr_apply(context, operation_find("index"), (const struct expr *[]){list, index},
                          2);
    int64_t position, last = (int64_t)list->type->count - 1;
    if (is_constant && index->value.kind == VALUE_NUMBER &&
        number_to_integer(&position, index->value.number, 0, last))
        return expr_field_at(context, list, (size_t)position);
    return expr_error(context, "%s has the fields [0] to [%d]", list->text, (int)last);
}

/* Gives two values one type: a constant takes that of the other. */
static bool unify(struct context *context, const struct expr **a, const struct expr **b) {
    if (!*a || !*b) return false;
    bool first_yields = ((*a)->source && !(*b)->source) || is_open((*a)->type);
    const struct expr **yielding = first_yields ? a : b, *firm = first_yields ? *b : *a;
    *yielding = is_usable(context, firm) ? expr_convert(context, *yielding, firm->type) : NULL;
    return *yielding;
}

/* An expression whose value is that of one of its last two operands. */
static const struct expr *make_choice(struct context *context, enum expr_kind kind,
                                      const struct expr **operands, size_t count) {
    const struct expr **a = &operands[count - 2], **b = &operands[count - 1];
    if (!unify(context, a, b)) return NULL;
    const struct type *type = is_open((*a)->type) ? (*b)->type : (*a)->type;
    if (is_open(type)) return expr_error(context, "neither choice shows what its list would hold");
    return expr_make(context, (struct expr){kind, .type = type}, operands, count);
}

static const struct expr *accept_operand(struct context *context, const struct operation *operation,
                                         const struct expr *operand, unsigned kinds) {
    struct text_list names = {0};
    for (enum value_kind kind = VALUE_NUMBER; operand && kind <= VALUE_RECORD; kind++) {
        if (kinds == KIND_BIT(kind)) return expr_convert(context, operand, type_of_kind(kind));
        if (kinds & KIND_BIT(kind))
            text_list_add(context->arena, &names, type_name(context->arena, type_of_kind(kind)));
    }
    if (!operand || (kinds | KIND_BIT(VALUE_ANY)) & KIND_BIT(operand->type->kind)) return operand;
    return expr_error(context, "%s needs %s, but %s is %s", operation->name,
                      text_join(context->arena, names, " or "), operand->text,
                      type_name(context->arena, operand->type));
}

const struct expr *expr_apply(struct context *context, const struct operation *operation,
                              const struct expr *const *operands, size_t count) {
    size_t most = 0;
    while (most < OPERANDS_MAX && operation->accepts[most]) most++;
    if (count < operation->required || count > most)
        return expr_error(context, "%s takes %s%zu in brackets, not %zu", operation->name,
                          most > operation->required ? "up to " : "", most - 1, count - 1);
    const struct expr *taken[OPERANDS_MAX] = {0};
    for (size_t i = 0; i < count; i++) taken[i] = operands[i];
    bool is_equality = operation == operation_find("==") || operation == operation_find("!=");
    if (is_equality && !unify(context, &taken[0], &taken[1])) return NULL;
    for (size_t i = 0; i < count; i++) {
        taken[i] = accept_operand(context, operation, taken[i], operation->accepts[i]);
        if (!taken[i]) return NULL;
    }
    const struct type *type = type_of_kind(operation->result);
    if (operation->result == VALUE_LIST)
        type = type_list_of(context->arena, type_of_kind(VALUE_NUMBER));
    if (operation == function_find("keccak256")) type = &TYPE_OF_BYTES32;
    if (operation->result == VALUE_ANY && taken[0] && taken[0]->type->element)
        type = taken[0]->type->element;
    return expr_make(context, (struct expr){EXPR_APPLY, type, .operation = operation}, taken,
                     count);
}

const struct expr *expr_logic(struct context *context, enum expr_kind kind, const struct expr *a,
                              const struct expr *b) {
    const struct type *type = type_of_kind(VALUE_BOOL);
    a = b ? expr_convert(context, a, type) : NULL;
    b = a ? expr_convert(context, b, type) : NULL;
    return expr_make(context, (struct expr){kind, .type = type}, (const struct expr *[]){a, b}, 2);
}

const struct expr *expr_if(struct context *context, const struct expr *const operands[3]) {
    const struct expr *taken[] = {expr_convert(context, operands[0], type_of_kind(VALUE_BOOL)),
                                  operands[1], operands[2]};
    return taken[0] ? make_choice(context, EXPR_IF, taken, COUNT_OF(taken)) : NULL;
}

const struct expr *expr_default(struct context *context, const struct expr *expr,
                                const struct expr *fallback) {
    if (expr->kind == EXPR_CONSTANT) return expr->flaw && !expr->source ? fallback : expr;
    return make_choice(context, EXPR_DEFAULT, (const struct expr *[]){expr, fallback}, 2);
}

const struct expr *expr_balance(struct context *context, const struct expr *address) {
    address = expr_convert(context, address, type_of_kind(VALUE_ADDRESS));
    return expr_make(context,
                     (struct expr){EXPR_BALANCE, type_of_kind(VALUE_NUMBER), .needs_node = true},
                     &address, 1);
}

static const struct expr *call_function(struct context *context, const struct contract *contract,
                                        const struct expr *address, const struct abi_item *function,
                                        const struct expr *arguments) {
    const struct type *type = type_of_abi(context->arena, function->outputs);
    struct expr shape = {EXPR_CALL, type, .contract = contract, .function = function,
                         .needs_node = true};
    if (type->count == 1) {
        shape.type = type->fields->type;
        shape.alias = type->fields->name;
    }
    arguments = expr_convert(context, arguments, type_of_abi(context->arena, function->inputs));
    return expr_make(context, shape, (const struct expr *[]){address, arguments}, 2);
}

const struct expr *expr_api(struct context *context, const struct api *api,
                            const struct expr *const *arguments, size_t count) {
    const struct abi_item *function = api->function;
    if (count != function->inputs->size)
        return expr_error(context, "these %zu arguments do not fit %s", count, function->canonical);
    struct expr given = {EXPR_LIST, type_of_kind(VALUE_LIST),
                         arena_copy(context->arena, arguments, count * sizeof *arguments),
                         .count = count};
    const struct expr *list =
        expr_convert(context, &given, type_of_abi(context->arena, function->inputs));
    const struct type *type = type_of_abi(context->arena, function->outputs);
    const struct expr **results = ARENA_NEW(context->arena, const struct expr *, type->count);
    for (size_t i = 0; i < type->count; i++) {
        struct expr shape = {EXPR_API,
                             type->fields[i].type,
                             .index = i,
                             .function = function,
                             .api = api,
                             .alias = type->fields[i].name,
                             .text = function->name,
                             .needs_node = true,
                             .needs_api = true};
        results[i] = expr_make(context, shape, &list, 1);
    }
    if (type->count == 1) return results[0];
    return expr_make(context, (struct expr){EXPR_LIST, .type = type}, results, type->count);
}

/* How many arguments had to be read as another type. */
static size_t conversions(const struct expr *call, const struct expr *arguments) {
    size_t count = 0;
    for (size_t i = 0; i < arguments->count; i++)
        count += !type_fits(arguments->operands[i]->type,
                            call->operands[CALL_ARGUMENTS]->operands[i]->type);
    return count;
}

const struct expr *expr_call(struct context *context, const struct contract *contract,
                             const struct expr *address, const char *function,
                             struct expr_list arguments) {
    struct arena *arena = context->arena;
    /* Not made by expr_list: a constant's flaw may pass once it is read as the parameter's type. */
    struct expr list = {EXPR_LIST, type_of_kind(VALUE_LIST), arguments.items,
                        .count = arguments.count};
    struct text_list names = {0}, overloads = {0};
    const struct expr *best = NULL;
    size_t tried = 0, ties = 0;
    for (size_t i = 0; i < contract->abi.count; i++) {
        const struct abi_item *item = &contract->abi.items[i];
        if (item->kind != ABI_FUNCTION) continue;
        text_list_add(arena, &names, item->name);
        if (strcmp(item->name, function) != 0) continue;
        text_list_add(arena, &overloads, item->canonical);
        if (item->inputs->size != arguments.count) continue;
        tried++;
        const struct expr *call = call_function(context, contract, address, item, &list);
        if (!call || (best && conversions(call, &list) > conversions(best, &list))) continue;
        if (best && strcmp(best->function->canonical, item->canonical) == 0) continue;
        ties = best && conversions(call, &list) == conversions(best, &list) ? ties + 1 : 0;
        best = call;
    }
    if (!overloads.count)
        return expr_error(context, "the abi of %s has no function %s%s", contract->name, function,
                          text_suggest(arena, function, names));
    if (ties)
        return expr_error(context, "these arguments fit more than one of %s; keep one in the abi",
                          text_join(arena, overloads, ", "));
    if (best || tried == 1) return best;
    return expr_error(context, "these %zu arguments do not fit %s", arguments.count,
                      text_join(arena, overloads, " or "));
}
