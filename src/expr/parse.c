#include "expr/parse.h"

#include <ctype.h>
#include <string.h>

#include "expr/cast.h"

static const struct unit {
    const char *name;
    int64_t factor;
} UNITS[] = {
    {"wei", 1},
    {"gwei", 1000000000},
    {"ether", 1000000000000000000},
    {"tokens", 1000000000000000000},
    {"seconds", 1},
    {"minutes", 60},
    {"hours", 3600},
    {"days", 86400},
    {"weeks", 604800},
};

/* In the plural or not. */
static bool is_unit(const char *written, const char *name) {
    size_t size = strlen(written);
    return strncasecmp(written, name, size) == 0 && (!name[size] || strcmp(name + size, "s") == 0);
}

bool unit_apply(struct arena *arena, struct number *number, const char *unit,
                const struct document *place, struct error *err) {
    struct text_list names = {0};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (is_unit(unit, UNITS[i].name))
            return number_calculate(arena, number, *number, '*',
                                    number_of_integer(arena, UNITS[i].factor), err);
        text_list_add(arena, &names, UNITS[i].name);
    }
    return document_failure(place, err, "unknown unit %s%s", unit,
                            text_suggest(arena, unit, names));
}

struct parser {
    struct context *context;
    struct arena *arena;
    const char *at; /* Never at white space. */
    size_t depth;
};

static const struct expr *parse_or(struct parser *parser);

static void skip(struct parser *parser, size_t size) {
    for (parser->at += size;;) {
        if (isspace((unsigned char)*parser->at))
            parser->at++;
        else if (text_starts_with(parser->at, NO_BREAK_SPACE))
            parser->at += strlen(NO_BREAK_SPACE);
        else
            return;
    }
}

static size_t word_size(const char *text) {
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_' || text[size] == '$') size++;
    return size;
}

static bool take(struct parser *parser, const char *token) {
    size_t size = strlen(token);
    if (strncmp(parser->at, token, size) != 0) return false;
    if (word_size(token) && word_size(parser->at) != size) return false;
    skip(parser, size);
    return true;
}

/* "" if no word follows. */
static const char *take_word(struct parser *parser) {
    size_t size = word_size(parser->at);
    const char *word = arena_copy(parser->arena, parser->at, size);
    skip(parser, size);
    return word;
}

static const struct expr *unexpected(struct parser *parser, const char *wanted) {
    static const char *const ADVICE[][2] = {
        {"&&", "write and"},
        {"||", "write or"},
        {"!", "write not"},
        {"=", "compare with =="},
        {"%", "write | mod(n)"},
        {"?", "write if(condition, a, b)"},
        {"^", "write a power of ten as 1e18"},
        {"*", "write a power of ten as 1e18"},
    };
    if (!*parser->at) return expr_error(parser->context, "expected %s at the end", wanted);
    for (size_t i = 0; i < COUNT_OF(ADVICE); i++)
        if (text_starts_with(parser->at, ADVICE[i][0]))
            return expr_error(parser->context, "unexpected %s; %s", ADVICE[i][0], ADVICE[i][1]);
    return expr_error(parser->context, "expected %s before \"%.30s\"", wanted, parser->at);
}

/* A copy that knows how it was written, from `start` up to here. */
static const struct expr *written(struct parser *parser, const struct expr *expr,
                                  const char *start) {
    if (!expr) return NULL;
    struct expr *copy = arena_copy(parser->arena, expr, sizeof *expr);
    copy->text = text_trim(parser->arena, start, (size_t)(parser->at - start));
    return copy;
}

static const struct expr *parse_closed(struct parser *parser, const char *closer) {
    const struct expr *expr = parse_or(parser);
    return !expr || take(parser, closer) ? expr : unexpected(parser, closer);
}

/* Adds to `out` all up to the closing bracket. */
static bool parse_operands(struct parser *parser, struct expr_list *out, const char *closer) {
    if (take(parser, closer)) return true;
    do {
        const struct expr *operand = parse_or(parser);
        if (!operand) return false;
        *ARENA_PUSH(parser->arena, out->items, out->count) = operand;
    } while (take(parser, ","));
    return take(parser, closer) ||
           unexpected(parser, arena_printf(parser->arena, ", or %s", closer));
}

static const struct document *literal(struct parser *parser, const char *text) {
    const struct document *place = parser->context->place;
    struct document node = {DOCUMENT_SCALAR, place->file, place->line, .text = text};
    return arena_copy(parser->arena, &node, sizeof node);
}

static const struct expr *parse_string(struct parser *parser) {
    const char *end = strchr(parser->at + 1, *parser->at);
    if (!end) return expr_error(parser->context, "the text %.30s has no closing quote", parser->at);
    size_t size = (size_t)(end - parser->at) - 1;
    const char *text = arena_copy(parser->arena, parser->at + 1, size);
    skip(parser, size + 2);
    struct expr *expr = expr_constant(parser->context, value_of_text(bytes_of_text(text), false));
    expr->source = literal(parser, text);
    return expr;
}

static const struct expr *parse_number(struct parser *parser) {
    if (strncasecmp(parser->at, "0x", 2) == 0) {
        const struct expr *hex =
            expr_of_document(parser->context, literal(parser, take_word(parser)));
        return hex->type->kind != VALUE_TEXT
                   ? hex
                   : expr_error(parser->context, "%s is not hex", hex->source->text);
    }
    size_t size = word_size(parser->at);
    if (parser->at[size] == '.') size += 1 + word_size(parser->at + size + 1);
    if (tolower((unsigned char)parser->at[size - 1]) == 'e' && parser->at[size] == '-')
        size += 1 + word_size(parser->at + size + 1);
    const char *text = arena_copy(parser->arena, parser->at, size);
    struct number number;
    if (!number_parse(parser->arena, &number, text))
        return expr_error(parser->context,
                          "%s is not a number; write such as 12, 0.5 ether or 2 hours", text);
    skip(parser, size);
    struct parser ahead = *parser;
    const char *unit = take_word(&ahead);
    if (*unit && strcmp(unit, "and") != 0 && strcmp(unit, "or") != 0) {
        if (!unit_apply(parser->arena, &number, unit, parser->context->place, parser->context->err))
            return NULL;
        *parser = ahead;
    }
    return expr_constant(parser->context, value_of_number(number));
}

static const struct expr *contract_address(struct parser *parser, const struct contract *contract) {
    if (contract == parser->context->child)
        return expr_input(parser->context, INPUT_CHILD, type_of_kind(VALUE_ADDRESS));
    return contract->address
               ? contract->address
               : expr_error(parser->context,
                            "%s has no address here; write %s(address), or give it an address "
                            "above this line",
                            contract->name, contract->name);
}

/* Whether ".name(" follows. */
static bool call_follows(struct parser parser) {
    return take(&parser, ".") && *take_word(&parser) && take(&parser, "(");
}

/* After the contract's name: ".f(...)" or "(address).f(...)". */
static const struct expr *parse_call(struct parser *parser, const struct contract *contract) {
    const struct expr *address =
        take(parser, "(")
            ? expr_convert(parser->context, parse_closed(parser, ")"), type_of_kind(VALUE_ADDRESS))
            : contract_address(parser, contract);
    if (!address) return NULL;
    if (!call_follows(*parser)) return unexpected(parser, "a call such as .name()");
    take(parser, ".");
    const char *function = take_word(parser);
    take(parser, "(");
    struct expr_list arguments = {0};
    if (!parse_operands(parser, &arguments, ")")) return NULL;
    return expr_call(parser->context, contract, address, function, arguments);
}

static const struct expr *parse_function(struct parser *parser, const char *name) {
    struct expr_list operands = {0};
    bool is_if = strcmp(name, "if") == 0;
    if (!parse_operands(parser, &operands, ")")) return NULL;
    if (strcmp(name, "encode") == 0)
        return expr_encode(parser->context, operands.items, operands.count);
    if (operands.count != (is_if ? 3 : 1))
        return expr_error(parser->context, "expected %s(%s)", name,
                          is_if ? "condition, a, b" : "x");
    if (is_if) return expr_if(parser->context, operands.items);
    if (strcmp(name, "balance") == 0) return expr_balance(parser->context, operands.items[0]);
    if (cast_exists(name)) return expr_cast(parser->context, name, operands.items[0]);
    return expr_apply(parser->context, function_find(name), operands.items, 1);
}

bool expr_is_function(const char *name) {
    return !strcmp(name, "if") || !strcmp(name, "encode") || !strcmp(name, "balance") ||
           function_find(name) || cast_exists(name);
}

static const struct expr *refuse_api(struct context *context, const char *name) {
    return expr_error(context,
                      "%s asks an API, which only a let and an action's when, reason, arguments, "
                      "data, value and token price may do",
                      name);
}

static const struct expr *parse_api(struct parser *parser, const struct api *api) {
    struct expr_list arguments = {0};
    if (!parser->context->may_ask_apis) return refuse_api(parser->context, api->function->name);
    if (!parse_operands(parser, &arguments, ")")) return NULL;
    return expr_api(parser->context, api, arguments.items, arguments.count);
}

static const struct expr *unknown_callee(struct parser *parser, const char *name) {
    struct context *context = parser->context;
    if (*parser->at == '(' && filter_find(name))
        return expr_error(context, "%s is a filter; write x | %s", name, name);
    return expr_error(context,
                      "a call is contract.f() or contract(address).f(), and %s is no contract%s",
                      name, text_suggest(parser->arena, name, context_contract_names(context)));
}

static const struct expr *unknown_name(struct parser *parser, const char *name) {
    static const char *const ADVICE[][2] = {
        {"yes", "true"},
        {"on", "true"},
        {"no", "false"},
        {"off", "false"},
        {"now", "block.timestamp"},
        {"params", "the param's name alone"},
        {"reads", "the read's name alone"},
        {"event", "the argument's name alone"},
    };
    struct context *context = parser->context;
    for (size_t i = 0; i < COUNT_OF(ADVICE); i++)
        if (strcmp(name, ADVICE[i][0]) == 0)
            return expr_error(context, "unknown name %s; write %s", name, ADVICE[i][1]);
    struct text_list known = context_contract_names(context);
    for (const struct name *bound = context->names; bound; bound = bound->outer)
        text_list_add(parser->arena, &known, bound->name);
    text_list_add(parser->arena, &known, "manifest");
    return expr_error(context, "unknown name %s%s", name, text_suggest(parser->arena, name, known));
}

static const struct expr *parse_name(struct parser *parser) {
    struct context *context = parser->context;
    const char *name = take_word(parser);
    const struct contract *contract = context_contract(context, name);
    const struct api *api = context_api(context, name);
    if (*parser->at == '(' || call_follows(*parser)) {
        if (contract) return parse_call(parser, contract);
        if (api && take(parser, "(")) return parse_api(parser, api);
        return expr_is_function(name) && take(parser, "(") ? parse_function(parser, name)
                                                           : unknown_callee(parser, name);
    }
    for (const struct name *bound = context->names; bound; bound = bound->outer) {
        if (strcmp(bound->name, name) != 0) continue;
        if (bound->expr->needs_api && !context->may_ask_apis) return refuse_api(context, name);
        return context->has_wallet || !bound->expr->needs_wallet
                   ? bound->expr
                   : expr_error(context,
                                "%s needs the keeper's wallet, which checks, children and "
                                "announcements do not have",
                                name);
    }
    if (contract && *parser->at == '.')
        return expr_error(context, "%s is a contract, so a call follows: %s.f(), with its brackets",
                          name, name);
    if (contract) return contract_address(parser, contract);
    if (strcmp(name, "manifest") == 0)
        return take(parser, ".") ? expr_entry(context, context->manifest, take_word(parser))
                                 : expr_of_document(context, context->manifest);
    if (!strcasecmp(name, "true") || !strcasecmp(name, "false"))
        return expr_constant(context, value_of_bool(!strcasecmp(name, "true")));
    return unknown_name(parser, name);
}

static const struct expr *parse_primary(struct parser *parser) {
    if (*parser->at == '"' || *parser->at == '\'') return parse_string(parser);
    if (isdigit((unsigned char)*parser->at)) return parse_number(parser);
    if (word_size(parser->at)) return parse_name(parser);
    if (take(parser, "(")) return parse_closed(parser, ")");
    if (!take(parser, "[")) return unexpected(parser, "a value");
    struct expr_list items = {0};
    if (!parse_operands(parser, &items, "]")) return NULL;
    return expr_list(parser->context, items.items, items.count);
}

static const struct expr *parse_postfix(struct parser *parser) {
    const char *start = parser->at;
    const struct expr *expr = parse_primary(parser);
    while ((expr = written(parser, expr, start))) {
        if (call_follows(*parser))
            return expr_error(parser->context, "to call %s, name its contract: contract(%s)%.30s",
                              expr->text, expr->text, parser->at);
        if (take(parser, "."))
            expr = word_size(parser->at) ? expr_field(parser->context, expr, take_word(parser))
                                         : unexpected(parser, "a field's name");
        else if (take(parser, "["))
            expr = expr_index(parser->context, expr, parse_closed(parser, "]"));
        else
            break;
    }
    return expr;
}

typedef const struct expr *parse_level(struct parser *parser);

/* Any number of `sign`, then an operand. */
static const struct expr *parse_prefixed(struct parser *parser, const char *sign,
                                         const char *operation, parse_level *operand) {
    const char *start = parser->at;
    size_t count = 0;
    while (take(parser, sign)) count++;
    const struct expr *expr = operand(parser);
    for (; expr && count; count--)
        expr = written(parser, expr_apply(parser->context, operation_find(operation), &expr, 1),
                       start);
    return expr;
}

static const struct expr *parse_signed(struct parser *parser) {
    return parse_prefixed(parser, "-", "negate", parse_postfix);
}

/* Operands joined from the left by any of the signs, which end with NULL. */
static const struct expr *parse_joined(struct parser *parser, const char *const *signs,
                                       parse_level *operand) {
    const char *start = parser->at;
    const struct expr *pair[2] = {operand(parser)};
    while (pair[0]) {
        const char *const *sign = signs;
        while (*sign && !take(parser, *sign)) sign++;
        if (!*sign) break;
        pair[1] = operand(parser);
        if (!pair[1]) return NULL;
        const struct operation *operation = operation_find(*sign);
        enum expr_kind logic = strcmp(*sign, "and") == 0 ? EXPR_AND : EXPR_OR;
        pair[0] = written(parser,
                          operation ? expr_apply(parser->context, operation, pair, 2)
                                    : expr_logic(parser->context, logic, pair[0], pair[1]),
                          start);
    }
    return pair[0];
}

static const struct expr *parse_product(struct parser *parser) {
    return parse_joined(parser, (const char *[]){"*", "/", NULL}, parse_signed);
}

static const struct expr *parse_filter(struct parser *parser, const struct expr *input) {
    const char *name = take_word(parser);
    if (!*name) return unexpected(parser, "a filter");
    const struct operation *filter = filter_find(name);
    if (!filter && strcmp(name, "default") != 0) {
        struct text_list names = filter_names(parser->arena);
        text_list_add(parser->arena, &names, "default");
        return expr_error(parser->context, "unknown filter %s%s", name,
                          text_suggest(parser->arena, name, names));
    }
    struct expr_list operands = {0};
    *ARENA_PUSH(parser->arena, operands.items, operands.count) = input;
    if (take(parser, "(") && !parse_operands(parser, &operands, ")")) return NULL;
    if (*parser->at && strchr("+-*/", *parser->at))
        return expr_error(
            parser->context,
            "a filter takes all the arithmetic before it; to go on, write (x | %s) %c y", name,
            *parser->at);
    if (filter) return expr_apply(parser->context, filter, operands.items, operands.count);
    return operands.count == 2 ? expr_default(parser->context, input, operands.items[1])
                               : expr_error(parser->context, "expected default(value)");
}

static const struct expr *parse_filtered(struct parser *parser) {
    const char *start = parser->at;
    const struct expr *expr = parse_joined(parser, (const char *[]){"+", "-", NULL}, parse_product);
    while (expr && strncmp(parser->at, "||", 2) != 0 && take(parser, "|"))
        expr = written(parser, parse_filter(parser, expr), start);
    return expr;
}

static const struct expr *parse_comparison(struct parser *parser) {
    return parse_joined(parser, (const char *[]){"==", "!=", "<=", ">=", "<", ">", NULL},
                        parse_filtered);
}

static const struct expr *parse_not(struct parser *parser) {
    return parse_prefixed(parser, "not", "not", parse_comparison);
}

static const struct expr *parse_and(struct parser *parser) {
    return parse_joined(parser, (const char *[]){"and", NULL}, parse_not);
}

static const struct expr *parse_or(struct parser *parser) {
    if (++parser->depth > EXPR_DEPTH_MAX)
        return expr_error(parser->context, "brackets nest more than %d deep", EXPR_DEPTH_MAX);
    const struct expr *expr = parse_joined(parser, (const char *[]){"or", NULL}, parse_and);
    parser->depth--;
    return expr;
}

static bool parser_start(struct parser *parser, struct context *context,
                         const struct document *node) {
    context->place = node;
    *parser = (struct parser){context, context->arena, .at = node->text};
    return document_expect(node, DOCUMENT_SCALAR, context->err) &&
           (strlen(node->text) <= EXPR_BYTES_MAX ||
            expr_error(context, "this is longer than %d bytes", EXPR_BYTES_MAX));
}

const struct expr *expr_parse(struct context *context, const struct document *node) {
    if (node->kind == DOCUMENT_LIST) {
        const struct expr **items = ARENA_NEW(context->arena, const struct expr *, node->count);
        for (size_t i = 0; i < node->count; i++) {
            items[i] = expr_parse(context, &node->items[i]);
            if (!items[i]) return NULL;
        }
        context->place = node;
        return expr_list(context, items, node->count);
    }
    struct parser parser;
    if (!parser_start(&parser, context, node)) return NULL;
    skip(&parser, 0);
    const struct expr *expr = parse_or(&parser);
    return expr && *parser.at ? unexpected(&parser, "an operator") : expr;
}

const struct expr *expr_compile(struct context *context, const struct document *node,
                                enum value_kind kind) {
    return expr_convert(context, expr_parse(context, node), type_of_kind(kind));
}

/* The text up to the next expression; {{ and }} stand for a brace. */
static const struct expr *parse_plain(struct parser *parser) {
    struct buffer text = {.arena = parser->arena};
    for (const char *at; *(at = parser->at); parser->at++) {
        bool is_brace = *at == '{' || *at == '}';
        if (is_brace && at[1] != *at) break;
        parser->at += is_brace;
        if (*at != '\n' || at[1]) buffer_char(&text, *at); /* A YAML block ends in a line break. */
    }
    return expr_constant(parser->context, value_of_text(bytes_of_buffer(&text), false));
}

const struct expr *template_compile(struct context *context, const struct document *node) {
    struct parser parser;
    struct expr_list parts = {0};
    if (!parser_start(&parser, context, node)) return NULL;
    while (*parser.at) {
        const struct expr *part = parse_plain(&parser);
        if (part->value.bytes.size) *ARENA_PUSH(parser.arena, parts.items, parts.count) = part;
        if (!*parser.at) break;
        if (!take(&parser, "{"))
            return expr_error(context, "a } without a {; write }} for a brace");
        part = parse_or(&parser);
        if (!part) return NULL;
        if (*parser.at != '}') return unexpected(&parser, "}");
        parser.at++;
        *ARENA_PUSH(parser.arena, parts.items, parts.count) = part;
    }
    return expr_make(context, (struct expr){EXPR_TEMPLATE, .type = type_of_kind(VALUE_TEXT)},
                     parts.items, parts.count);
}
