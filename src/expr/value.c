#include "expr/value.h"

#include <string.h>

enum { ADDRESS_PADDING_BYTES = WORD_BYTES - ADDRESS_BYTES };

static const struct type TYPES[] = {
    {.kind = VALUE_ANY},
    {.kind = VALUE_NUMBER},
    {.kind = VALUE_BOOL},
    {.kind = VALUE_ADDRESS},
    {.kind = VALUE_BYTES},
    {.kind = VALUE_TEXT},
    {.kind = VALUE_LIST, .element = &TYPES[VALUE_ANY]},
    {.kind = VALUE_RECORD},
};

const struct type TYPE_OF_BYTES = {VALUE_BYTES, .canonical = "bytes"};
const struct type TYPE_OF_BYTES32 = {VALUE_BYTES, .canonical = "bytes32"};

static const enum value_kind KIND_OF_ABI[] = {
    [ABI_UINT] = VALUE_NUMBER,  [ABI_INT] = VALUE_NUMBER,  [ABI_ADDRESS] = VALUE_ADDRESS,
    [ABI_BOOL] = VALUE_BOOL,    [ABI_BYTES] = VALUE_BYTES, [ABI_FIXED_BYTES] = VALUE_BYTES,
    [ABI_STRING] = VALUE_TEXT,  [ABI_ARRAY] = VALUE_LIST,  [ABI_FIXED_ARRAY] = VALUE_LIST,
    [ABI_TUPLE] = VALUE_RECORD,
};

enum value_kind value_kind_of_abi(const struct abi_type *abi) {
    return KIND_OF_ABI[abi->kind];
}

const struct type *type_of_kind(enum value_kind kind) {
    return &TYPES[kind];
}

const struct type *type_list_of(struct arena *arena, const struct type *element) {
    return arena_copy(arena, &(struct type){VALUE_LIST, .element = element}, sizeof(struct type));
}

const struct type *type_record_of(struct arena *arena, const struct type_field *fields,
                                  size_t count) {
    return arena_copy(arena, &(struct type){VALUE_RECORD, .fields = fields, .count = count},
                      sizeof(struct type));
}

const struct type *type_of_abi(struct arena *arena, const struct abi_type *abi) {
    enum value_kind kind = KIND_OF_ABI[abi->kind];
    struct type type = {kind, .canonical = abi->kind == ABI_INT ? "int256" : NULL};
    if (kind == VALUE_BYTES || abi->kind == ABI_FIXED_ARRAY) type.canonical = abi->canonical;
    if (kind == VALUE_LIST) type.element = type_of_abi(arena, abi->element);
    if (kind != VALUE_RECORD)
        return type.canonical || type.element ? arena_copy(arena, &type, sizeof type)
                                              : &TYPES[kind];
    struct type_field *fields = ARENA_NEW(arena, struct type_field, abi->size);
    for (size_t i = 0; i < abi->size; i++) {
        const struct abi_field *field = &abi->fields[i];
        bool is_hash = field->indexed && KIND_OF_ABI[field->type->kind] >= VALUE_TEXT;
        fields[i].name = field->name;
        fields[i].type = is_hash ? &TYPE_OF_BYTES32 : type_of_abi(arena, field->type);
    }
    return type_record_of(arena, fields, abi->size);
}

static bool is_bool(const char *text) {
    return strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0;
}

static enum value_kind kind_of_text(struct arena *arena, const char *text) {
    struct bytes bytes;
    struct number number;
    if (hex_parse(arena, &bytes, text))
        return bytes.size == ADDRESS_BYTES ? VALUE_ADDRESS : VALUE_BYTES;
    if (number_parse(arena, &number, text)) return VALUE_NUMBER;
    return is_bool(text) ? VALUE_BOOL : VALUE_TEXT;
}

const struct type *type_of_document(struct arena *arena, const struct document *node) {
    if (node->kind == DOCUMENT_LIST)
        return type_list_of(arena, node->count ? type_of_document(arena, node->items) : TYPES);
    if (node->kind != DOCUMENT_MAP)
        return &TYPES[kind_of_text(arena, text_trim(arena, node->text, strlen(node->text)))];
    struct type_field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < node->count; i++)
        if (node->items[i].kind != DOCUMENT_NULL)
            *ARENA_PUSH(arena, fields, count) =
                (struct type_field){node->items[i].key, type_of_document(arena, &node->items[i])};
    return type_record_of(arena, fields, count);
}

bool type_fits(const struct type *type, const struct type *wanted) {
    if (type->kind == VALUE_ANY || wanted->kind == VALUE_ANY) return true;
    if (type->kind != wanted->kind || type->count != wanted->count) return false;
    for (size_t i = 0; i < type->count; i++)
        if (!type_fits(type->fields[i].type, wanted->fields[i].type)) return false;
    return type->kind != VALUE_LIST || type_fits(type->element, wanted->element);
}

const char *type_name(struct arena *arena, const struct type *type) {
    static const char *const NAMES[] = {
        "a value", "a number", "true or false", "an address",
        "bytes",   "a text",   "a list",        "nothing (its abi has no returns)"};
    if (type->kind == VALUE_LIST && type->element->kind != VALUE_ANY)
        return arena_printf(arena, "a list (each %s)", type_name(arena, type->element));
    struct text_list names = {0};
    for (size_t i = 0; i < type->count; i++) {
        const struct type_field *field = &type->fields[i];
        text_list_add(arena, &names, *field->name ? field->name : type_name(arena, field->type));
    }
    if (!names.count) return NAMES[type->kind];
    return arena_printf(arena, "the fields (%s)", text_join(arena, names, ", "));
}

struct value value_of_number(struct number number) {
    return (struct value){VALUE_NUMBER, .number = number};
}

struct value value_of_bool(bool truth) {
    return (struct value){VALUE_BOOL, .truth = truth};
}

struct value value_of_address(const struct address *address) {
    return (struct value){VALUE_ADDRESS, .address = *address};
}

struct value value_of_bytes(struct bytes bytes) {
    return (struct value){VALUE_BYTES, .bytes = bytes};
}

struct value value_of_text(struct bytes text, bool foreign) {
    return (struct value){VALUE_TEXT, foreign, .bytes = text};
}

struct value value_of_abi(struct arena *arena, const struct abi_value *abi) {
    const uint8_t *word = abi->bytes.data;
    switch (abi->type->kind) {
    case ABI_UINT:
    case ABI_INT: return value_of_number(number_of_word(arena, word, abi->type->kind == ABI_INT));
    case ABI_ADDRESS:
        return value_of_address((const struct address *)(word + ADDRESS_PADDING_BYTES));
    case ABI_BOOL: return value_of_bool(word[WORD_BYTES - 1]);
    case ABI_FIXED_BYTES: return value_of_bytes((struct bytes){word, abi->type->size});
    case ABI_BYTES: return value_of_bytes(abi->bytes);
    case ABI_STRING: return value_of_text(abi->bytes, true);
    case ABI_ARRAY:
    case ABI_FIXED_ARRAY:
    case ABI_TUPLE: break;
    }
    struct value *items = arena_alloc(arena, abi->count * sizeof *items);
    for (size_t i = 0; i < abi->count; i++) items[i] = value_of_abi(arena, &abi->items[i]);
    return (struct value){KIND_OF_ABI[abi->type->kind], .items = items, .count = abi->count};
}

struct value value_as_list(const struct value *value) {
    return value->kind == VALUE_LIST ? *value
                                     : (struct value){VALUE_LIST, .items = value, .count = 1};
}

bool value_equal(const struct value *a, const struct value *b) {
    if (a->kind != b->kind) return false;
    switch (a->kind) {
    case VALUE_NUMBER: return number_compare(a->number, b->number) == 0;
    case VALUE_BOOL: return a->truth == b->truth;
    case VALUE_ADDRESS: return address_equal(&a->address, &b->address);
    case VALUE_BYTES:
    case VALUE_TEXT: return bytes_equal(a->bytes, b->bytes);
    case VALUE_ANY:
    case VALUE_LIST:
    case VALUE_RECORD: break;
    }
    if (a->count != b->count) return false;
    for (size_t i = 0; i < a->count; i++)
        if (!value_equal(&a->items[i], &b->items[i])) return false;
    return true;
}

static bool read_scalar(struct arena *arena, struct value *out, const struct document *node,
                        const struct type *type, struct error *err) {
    if (!document_expect(node, DOCUMENT_SCALAR, err)) return false;
    const char *text = text_trim(arena, node->text, strlen(node->text));
    bool ok = true;
    switch (type->kind) {
    case VALUE_NUMBER: ok = number_parse(arena, &out->number, text); break;
    case VALUE_BYTES: ok = hex_parse(arena, &out->bytes, *text ? text : "0x"); break;
    case VALUE_BOOL:
        ok = is_bool(text);
        out->truth = strcasecmp(text, "true") == 0;
        break;
    case VALUE_ADDRESS:
        return address_parse(&out->address, text, err) ||
               document_failure(node, err, "%s%s%s", node->key ? node->key : "",
                                node->key ? ": " : "", err->message);
    default: out->bytes = bytes_of_text(node->text);
    }
    return ok || document_failure(node, err, "%s%sexpected %s, found \"%.100s\"",
                                  node->key ? node->key : "", node->key ? ": " : "",
                                  type->kind == VALUE_BYTES ? "bytes as 0x and pairs of hex digits"
                                                            : type_name(arena, type),
                                  text);
}

static bool read_record(struct arena *arena, struct value *items, const struct document *node,
                        const struct type *type, struct error *err) {
    bool by_position = node->kind == DOCUMENT_LIST && node->count == type->count;
    if (!by_position && node->kind != DOCUMENT_MAP)
        return document_failure(node, err, "expected %s", type_name(arena, type));
    for (size_t i = 0; i < type->count; i++) {
        const struct document *item = by_position ? &node->items[i] : NULL;
        if (!(item || document_require(node, &item, type->fields[i].name, err)) ||
            !value_read(arena, &items[i], item, type->fields[i].type, err))
            return false;
    }
    return true;
}

bool value_read(struct arena *arena, struct value *out, const struct document *node,
                const struct type *type, struct error *err) {
    if (type->kind == VALUE_ANY)
        return document_failure(node, err,
                                "cannot tell this value's type from the first of its list");
    *out = (struct value){.kind = type->kind};
    if (type->kind < VALUE_LIST) return read_scalar(arena, out, node, type, err);
    struct document_list list = document_items(node);
    out->count = type->kind == VALUE_LIST ? list.count : type->count;
    struct value *items = ARENA_NEW(arena, struct value, out->count);
    out->items = items;
    if (type->kind == VALUE_RECORD) return read_record(arena, items, node, type, err);
    for (size_t i = 0; i < list.count; i++)
        if (!value_read(arena, &items[i], &list.items[i], type->element, err)) return false;
    return true;
}

static bool items_to_abi(struct arena *arena, struct abi_value *out, const struct value *value,
                         const struct abi_type *abi, struct error *err) {
    if (abi->kind != ABI_ARRAY && value->count != abi->size)
        return failure(err, ERROR_FAULT, "%zu values do not fit %s", value->count, abi->canonical);
    struct abi_value *items = ARENA_NEW(arena, struct abi_value, value->count);
    *out = (struct abi_value){abi, .items = items, .count = value->count};
    for (size_t i = 0; i < value->count; i++)
        if (!value_to_abi(arena, &items[i], &value->items[i],
                          abi->kind == ABI_TUPLE ? abi->fields[i].type : abi->element, err))
            return false;
    return true;
}

bool value_to_abi(struct arena *arena, struct abi_value *out, const struct value *value,
                  const struct abi_type *abi, struct error *err) {
    if (value->kind == VALUE_ANY) return failure(err, ERROR_FAULT, "a field has no value");
    uint8_t *word = ARENA_NEW(arena, uint8_t, WORD_BYTES);
    *out = (struct abi_value){abi, .bytes = {word, WORD_BYTES}};
    struct buffer text = {.arena = arena};
    switch (abi->kind) {
    case ABI_UINT:
    case ABI_INT:
        if (number_to_word(word, value->number, abi->size, abi->kind == ABI_INT)) break;
        number_append(&text, value->number);
        return failure(err, ERROR_FAULT, "%s does not fit %s%s", buffer_text(&text), abi->canonical,
                       strchr(buffer_text(&text), '.') ? "; round it with | floor" : "");
    case ABI_ADDRESS: memcpy(word + ADDRESS_PADDING_BYTES, &value->address, ADDRESS_BYTES); break;
    case ABI_BOOL: word[WORD_BYTES - 1] = value->truth; break;
    case ABI_FIXED_BYTES:
        if (value->bytes.size != abi->size)
            return failure(err, ERROR_FAULT, "%zu bytes do not fit %s", value->bytes.size,
                           abi->canonical);
        memcpy(word, value->bytes.data, abi->size);
        break;
    case ABI_BYTES:
    case ABI_STRING: out->bytes = value->bytes; break;
    case ABI_ARRAY:
    case ABI_FIXED_ARRAY:
    case ABI_TUPLE: return items_to_abi(arena, out, value, abi, err);
    }
    return true;
}
