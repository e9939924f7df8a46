/* Declarations as people write them. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "evm/abi.h"

enum { WORD_BITS = 8 * WORD_BYTES, FUNCTION_BYTES = 24, DECIMALS_MAX = 80, QUOTED_BYTES_MAX = 24 };

static const char *const KINDS[] = {
    [ABI_FUNCTION] = "function", [ABI_EVENT] = "event", [ABI_ERROR] = "error"};
static const char *const MUTABILITIES[] = {[ABI_NONPAYABLE] = "nonpayable",
                                           [ABI_PAYABLE] = "payable",
                                           [ABI_VIEW] = "view",
                                           [ABI_PURE] = "pure"};

static const struct {
    const char *name;
    struct abi_type type;
} PLAIN_TYPES[] = {
    {"address", {.kind = ABI_ADDRESS, .canonical = "address"}},
    {"bool", {.kind = ABI_BOOL, .canonical = "bool"}},
    {"bytes", {.kind = ABI_BYTES, .canonical = "bytes", .dynamic = true}},
    {"string", {.kind = ABI_STRING, .canonical = "string", .dynamic = true}},
    {"uint", {.kind = ABI_UINT, .canonical = "uint256", .size = WORD_BITS}},
    {"int", {.kind = ABI_INT, .canonical = "int256", .size = WORD_BITS}},
    {"ufixed", {.kind = ABI_UINT, .canonical = "ufixed128x18", .size = 128}},
    {"fixed", {.kind = ABI_INT, .canonical = "fixed128x18", .size = 128}},
    {"function", {.kind = ABI_FIXED_BYTES, .canonical = "function", .size = FUNCTION_BYTES}},
};

/* A prefix, then a multiple of `step` up to 32 steps, then for fixed point `x` and the decimals. */
static const struct sized_type {
    const char *prefix;
    size_t step;
    enum abi_kind kind;
    bool fixed_point;
} SIZED_TYPES[] = {
    {"uint", 8, ABI_UINT, false},         {"int", 8, ABI_INT, false},
    {"bytes", 1, ABI_FIXED_BYTES, false}, {"ufixed", 8, ABI_UINT, true},
    {"fixed", 8, ABI_INT, true},
};

static const struct abi_type NOTHING = {.kind = ABI_TUPLE, .canonical = "()"};

struct parser {
    struct arena *arena;
    struct abi *abi;
    const char *at;
    size_t depth;
    size_t arena_start_bytes;
    struct error *err;
};

struct field_list {
    struct abi_field *items;
    size_t count;
};

static char peek(struct parser *parser) {
    for (;; parser->at += strlen(NO_BREAK_SPACE)) {
        while (isspace((unsigned char)*parser->at)) parser->at++;
        if (!text_starts_with(parser->at, NO_BREAK_SPACE)) return *parser->at;
    }
}

static bool take(struct parser *parser, char mark) {
    if (peek(parser) != mark) return false;
    parser->at++;
    return true;
}

static size_t word_size(struct parser *parser) {
    if (isdigit((unsigned char)peek(parser))) return 0;
    const char *end = parser->at;
    while (isalnum((unsigned char)*end) || *end == '_' || *end == '$') end++;
    return (size_t)(end - parser->at);
}

static bool take_word(struct parser *parser, const char *word) {
    size_t size = word_size(parser);
    if (size != strlen(word) || memcmp(parser->at, word, size) != 0) return false;
    parser->at += size;
    return true;
}

/* "" if there is none. */
static const char *take_name(struct parser *parser) {
    size_t size = word_size(parser);
    parser->at += size;
    return arena_copy(parser->arena, parser->at - size, size);
}

static bool expected(struct parser *parser, const char *what) {
    if (!peek(parser)) return failure(parser->err, ERROR_USAGE, "expected %s at the end", what);
    const char *rest = arena_printf(parser->arena, "%.*s", QUOTED_BYTES_MAX, parser->at);
    return failure(parser->err, ERROR_USAGE, "expected %s before '%s'", what,
                   text_printable(parser->arena, rest));
}

static bool expect(struct parser *parser, char mark) {
    return take(parser, mark) || expected(parser, arena_printf(parser->arena, "'%c'", mark));
}

/* Reads a number from 1 to `max`; 0 if there is none. */
static size_t read_count(const char **at, size_t max) {
    if (**at < '1' || **at > '9') return 0;
    char *end;
    size_t count = strtoul(*at, &end, 10);
    if (count > max) return 0;
    *at = end;
    return count;
}

static size_t size_in_name(const struct sized_type *form, const char *name) {
    if (!text_starts_with(name, form->prefix)) return 0;
    const char *at = name + strlen(form->prefix);
    size_t size = read_count(&at, WORD_BYTES * form->step);
    if (form->fixed_point && (*at++ != 'x' || !read_count(&at, DECIMALS_MAX))) return 0;
    return *at || size % form->step ? 0 : size;
}

static bool find_elementary(struct abi_type *out, const char *name) {
    for (size_t i = 0; i < COUNT_OF(PLAIN_TYPES); i++) {
        *out = PLAIN_TYPES[i].type;
        if (strcmp(name, PLAIN_TYPES[i].name) == 0) return true;
    }
    for (size_t i = 0; i < COUNT_OF(SIZED_TYPES); i++) {
        size_t size = size_in_name(&SIZED_TYPES[i], name);
        *out = (struct abi_type){.kind = SIZED_TYPES[i].kind, .canonical = name, .size = size};
        if (size) return true;
    }
    return false;
}

static const struct abi_field *find_field(const struct abi_field *fields, size_t count,
                                          const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0) return &fields[i];
    return NULL;
}

static bool unknown_type(struct parser *parser, const char *name) {
    struct text_list usual =
        text_split(parser->arena, "uint256 int256 address bool bytes32 bytes string");
    const char *nearest = text_nearest(name, usual);
    if (nearest)
        return failure(parser->err, ERROR_USAGE, "unknown type '%s'; did you mean %s?", name,
                       nearest);
    return failure(parser->err, ERROR_USAGE,
                   "unknown type '%s'; write a contract as address, an enum as uint8, and a struct "
                   "as (type name, ...) or declare it on an earlier line",
                   name);
}

static bool parse_named_type(struct parser *parser, const struct abi_type **out) {
    const char *name = take_name(parser);
    if (!*name) return expected(parser, "a type");
    struct abi_type *type = ARENA_NEW(parser->arena, struct abi_type, 1);
    if (find_elementary(type, name)) {
        type->head_bytes = WORD_BYTES;
        if (type->kind == ABI_ADDRESS) take_word(parser, "payable");
        *out = type;
        return true;
    }
    const struct abi_field *declared =
        find_field(parser->abi->structs, parser->abi->struct_count, name);
    if (!declared) return unknown_type(parser, name);
    *out = declared->type;
    return true;
}

static bool too_deep(struct parser *parser) {
    return failure(parser->err, ERROR_USAGE, "types nest more than %d deep", ABI_DEPTH_MAX);
}

static size_t memory_bytes(const struct parser *parser) {
    return parser->abi->memory_bytes + arena_size(parser->arena) - parser->arena_start_bytes;
}

/* `type.head_bytes` comes in as the sum of the members' heads. */
static bool finish_compound(struct parser *parser, const struct abi_type **out,
                            struct abi_type type) {
    if (type.depth > ABI_DEPTH_MAX) return too_deep(parser);
    if (type.head_bytes > ABI_HEAD_BYTES_MAX)
        return failure(parser->err, ERROR_USAGE, "a type takes more than %d bytes",
                       ABI_HEAD_BYTES_MAX);
    if (memory_bytes(parser) > ABI_MEMORY_BYTES_MAX)
        return failure(parser->err, ERROR_USAGE, "an ABI takes at most %d MiB of memory",
                       ABI_MEMORY_BYTES_MAX >> 20);
    if (type.dynamic) type.head_bytes = WORD_BYTES;
    *out = arena_copy(parser->arena, &type, sizeof type);
    return true;
}

static bool make_tuple(struct parser *parser, const struct abi_type **out,
                       struct field_list fields) {
    struct abi_type tuple = {.kind = ABI_TUPLE, .size = fields.count, .fields = fields.items};
    struct buffer text = {.arena = parser->arena};
    buffer_char(&text, '(');
    for (size_t i = 0; i < fields.count; i++) {
        const struct abi_type *member = fields.items[i].type;
        if (i) buffer_char(&text, ',');
        buffer_puts(&text, member->canonical);
        if (text.size > ABI_TYPE_TEXT_BYTES_MAX)
            return failure(parser->err, ERROR_USAGE, "a type is longer than %d characters",
                           ABI_TYPE_TEXT_BYTES_MAX);
        tuple.dynamic |= member->dynamic;
        tuple.head_bytes += member->head_bytes;
        if (member->depth >= tuple.depth) tuple.depth = member->depth + 1;
    }
    buffer_char(&text, ')');
    tuple.canonical = buffer_text(&text);
    return finish_compound(parser, out, tuple);
}

/* After the opening bracket; *type goes from the element to the array. */
static bool parse_array(struct parser *parser, const struct abi_type **type) {
    const struct abi_type *element = *type;
    size_t length = 0;
    if (peek(parser) != ']') {
        length = read_count(&parser->at, ABI_HEAD_BYTES_MAX / WORD_BYTES);
        if (!length)
            return expected(parser, arena_printf(parser->arena, "']' or a length from 1 to %d",
                                                 ABI_HEAD_BYTES_MAX / WORD_BYTES));
    }
    struct abi_type array = {
        .kind = length ? ABI_FIXED_ARRAY : ABI_ARRAY,
        .canonical = arena_printf(parser->arena, "%s[%.0zu]", element->canonical, length),
        .size = length,
        .element = element,
        .dynamic = element->dynamic || !length,
        .head_bytes = length * element->head_bytes,
        .depth = element->depth + 1,
    };
    return expect(parser, ']') && finish_compound(parser, type, array);
}

static bool parse_list(struct parser *parser, const struct abi_type **out, bool may_index);

static bool parse_type(struct parser *parser, const struct abi_type **out) {
    if (take_word(parser, "tuple") || peek(parser) == '(') {
        if (++parser->depth > ABI_DEPTH_MAX) return too_deep(parser);
        if (!parse_list(parser, out, false)) return false;
        parser->depth--;
        /* Solidity has no value of zero bytes, and an array of them would cost time for no data. */
        if (!(*out)->size) return failure(parser->err, ERROR_USAGE, "a tuple cannot be empty");
    } else if (!parse_named_type(parser, out)) {
        return false;
    }
    while (take(parser, '['))
        if (!parse_array(parser, out)) return false;
    return true;
}

static bool parse_field(struct parser *parser, struct field_list *fields, bool may_index) {
    if (fields->count == ABI_FIELDS_MAX)
        return failure(parser->err, ERROR_USAGE, "more than %d fields", ABI_FIELDS_MAX);
    struct abi_field field = {.type = &NOTHING};
    if (!parse_type(parser, &field.type)) return false;
    do {
        field.name = take_name(parser);
        field.indexed |= strcmp(field.name, "indexed") == 0;
    } while (abi_is_field_keyword(field.name));
    if (field.indexed && !may_index)
        return failure(parser->err, ERROR_USAGE, "only an event's own arguments can be indexed");
    if (find_field(fields->items, fields->count, field.name)) field.name = "";
    *ARENA_PUSH(parser->arena, fields->items, fields->count) = field;
    return true;
}

static bool parse_list(struct parser *parser, const struct abi_type **out, bool may_index) {
    struct field_list fields = {0};
    if (!expect(parser, '(')) return false;
    while (!take(parser, ')')) {
        if (fields.count && !take(parser, ',')) return expected(parser, "',' or ')'");
        if (!parse_field(parser, &fields, may_index)) return false;
    }
    return make_tuple(parser, out, fields);
}

static bool parse_end(struct parser *parser) {
    take(parser, ';');
    return !peek(parser) || expected(parser, "the end of the declaration");
}

static bool parse_struct(struct parser *parser) {
    struct abi *abi = parser->abi;
    struct abi_field declared = {.name = take_name(parser)};
    if (!*declared.name) return expected(parser, "a name");
    if (find_field(abi->structs, abi->struct_count, declared.name))
        return failure(parser->err, ERROR_USAGE, "struct %s is declared twice", declared.name);
    if (!expect(parser, '{')) return false;
    struct field_list fields = {0};
    do {
        if (!parse_field(parser, &fields, false)) return false;
    } while (take(parser, ';') && peek(parser) != '}');
    if (!expect(parser, '}') || !parse_end(parser) || !make_tuple(parser, &declared.type, fields))
        return false;
    *ARENA_PUSH(parser->arena, abi->structs, abi->struct_count) = declared;
    return true;
}

static bool take_modifier(struct parser *parser, struct abi_item *function) {
    for (size_t i = 0; i < COUNT_OF(MUTABILITIES); i++) {
        if (!take_word(parser, MUTABILITIES[i])) continue;
        function->mutability = (enum abi_mutability)i;
        return true;
    }
    if (take_word(parser, "constant")) {
        function->mutability = ABI_VIEW;
        return true;
    }
    return take_word(parser, "external") || take_word(parser, "public") ||
           take_word(parser, "virtual") || take_word(parser, "override");
}

static bool parse_function_tail(struct parser *parser, struct abi_item *function) {
    while (take_modifier(parser, function)) continue;
    bool returns = take_word(parser, "returns") || peek(parser) == '(';
    return !returns || parse_list(parser, &function->outputs, false);
}

static bool parse_event_tail(struct parser *parser, struct abi_item *event) {
    event->anonymous = take_word(parser, "anonymous");
    if (abi_topic_count(event) <= LOG_TOPICS_MAX) return true;
    return failure(parser->err, ERROR_USAGE, "an event has at most %d indexed arguments",
                   LOG_TOPICS_MAX - !event->anonymous);
}

static bool parse_item(struct parser *parser) {
    struct abi_item item = {.kind = ABI_FUNCTION, .name = take_name(parser), .outputs = &NOTHING};
    if (word_size(parser)) { /* Two words: the first was a keyword. */
        size_t kind = 0;
        while (kind < COUNT_OF(KINDS) && strcmp(item.name, KINDS[kind]) != 0) kind++;
        if (kind == COUNT_OF(KINDS))
            return failure(parser->err, ERROR_USAGE,
                           "expected function, event, error or struct, not '%s'", item.name);
        item.kind = (enum abi_item_kind)kind;
        item.name = take_name(parser);
    }
    if (!*item.name) return expected(parser, "a name");
    if (!parse_list(parser, &item.inputs, item.kind == ABI_EVENT)) return false;
    if (item.kind == ABI_FUNCTION && !parse_function_tail(parser, &item)) return false;
    if (item.kind == ABI_EVENT && !parse_event_tail(parser, &item)) return false;
    if (!parse_end(parser)) return false;
    item.canonical = arena_printf(parser->arena, "%s%s", item.name, item.inputs->canonical);
    item.hash = keccak256(bytes_of_text(item.canonical));
    *ARENA_PUSH(parser->arena, parser->abi->items, parser->abi->count) = item;
    return true;
}

bool abi_add_signature(struct arena *arena, struct abi *abi, const char *signature,
                       struct error *err) {
    if (abi->count + abi->struct_count >= ABI_ITEMS_MAX)
        return failure(err, ERROR_USAGE, "an ABI has at most %d declarations", ABI_ITEMS_MAX);
    struct parser parser = {.arena = arena,
                            .abi = abi,
                            .at = signature,
                            .arena_start_bytes = arena_size(arena),
                            .err = err};
    if (take_word(&parser, "constructor") || take_word(&parser, "fallback") ||
        take_word(&parser, "receive"))
        return true;
    bool ok = take_word(&parser, "struct") ? parse_struct(&parser) : parse_item(&parser);
    abi->memory_bytes = memory_bytes(&parser);
    return ok;
}

bool abi_is_field_keyword(const char *name) {
    static const char *const KEYWORDS[] = {"indexed", "memory", "calldata", "storage", "payable"};
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        if (strcmp(name, KEYWORDS[i]) == 0) return true;
    return false;
}

static void append_type(struct buffer *out, const struct abi_type *type) {
    if (type->element) {
        append_type(out, type->element);
        buffer_puts(out, type->canonical + strlen(type->element->canonical));
    } else if (type->kind == ABI_TUPLE) {
        buffer_char(out, '(');
        for (size_t i = 0; i < type->size; i++) {
            if (i) buffer_puts(out, ", ");
            append_type(out, type->fields[i].type);
            if (type->fields[i].indexed) buffer_puts(out, " indexed");
            if (*type->fields[i].name) buffer_printf(out, " %s", type->fields[i].name);
        }
        buffer_char(out, ')');
    } else {
        buffer_puts(out, type->canonical);
    }
}

char *abi_signature_text(struct arena *arena, const struct abi_item *item) {
    struct buffer out = {.arena = arena};
    buffer_printf(&out, "%s %s", KINDS[item->kind], item->name);
    append_type(&out, item->inputs);
    if (item->anonymous) buffer_puts(&out, " anonymous");
    if (item->mutability != ABI_NONPAYABLE)
        buffer_printf(&out, " %s", MUTABILITIES[item->mutability]);
    if (item->outputs->size) {
        buffer_puts(&out, " returns ");
        append_type(&out, item->outputs);
    }
    return buffer_text(&out);
}
