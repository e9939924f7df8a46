#include "expr/cast.h"

#include <stdlib.h>
#include <string.h>

#include "expr/print.h"

enum { WORD_BITS = 8 * WORD_BYTES, ADDRESS_PADDING_BYTES = WORD_BYTES - ADDRESS_BYTES };

static bool refuse(const struct application *call) {
    return failure(call->err, ERROR_FAULT, "%s does not fit %s",
                   value_text(call->arena, call->operands, PRINT_FULL), call->operation->name);
}

static struct bytes bytes_in(const struct value *value) {
    return value->kind == VALUE_ADDRESS ? BYTES_OF(value->address.bytes) : value->bytes;
}

static bool to_bytes(const struct application *call, struct value *out) {
    struct bytes given = bytes_in(call->operands);
    given.data = arena_copy(call->arena, given.data, given.size);
    *out = value_of_bytes(given);
    return true;
}

static bool to_fixed_bytes(const struct application *call, struct value *out) {
    const struct value *value = call->operands;
    size_t size = (size_t)call->operation->variant;
    uint8_t *word = ARENA_NEW(call->arena, uint8_t, WORD_BYTES);
    if (value->kind == VALUE_NUMBER) {
        *out = value_of_bytes((struct bytes){word + WORD_BYTES - size, size});
        return number_to_word(word, value->number, 8 * size, false) || refuse(call);
    }
    struct bytes given = bytes_in(value);
    if (value->kind == VALUE_BYTES && given.size < size)
        return failure(call->err, ERROR_FAULT,
                       "%zu bytes do not fill %s; if they are a number, write %s(uint256(x))",
                       given.size, call->operation->name, call->operation->name);
    if (value->kind == VALUE_BYTES) given.size = size;
    if (given.size > size) return refuse(call);
    if (given.size)
        memcpy(word + (value->kind == VALUE_ADDRESS ? size - given.size : 0), given.data,
               given.size);
    *out = value_of_bytes((struct bytes){word, size});
    return true;
}

/* The variant is the count of bits, negative for a signed type. */
static bool to_integer(const struct application *call, struct value *out) {
    bool is_signed = call->operation->variant < 0;
    size_t bits = (size_t)abs(call->operation->variant);
    uint8_t word[WORD_BYTES];
    *out = *call->operands;
    if (out->kind != VALUE_NUMBER) {
        struct bytes given = bytes_in(call->operands);
        if (!given.size || given.size > WORD_BYTES) return refuse(call);
        bool is_negative = is_signed && 8 * given.size >= bits && given.data[0] > INT8_MAX;
        memset(word, is_negative ? UINT8_MAX : 0, sizeof word);
        memcpy(word + WORD_BYTES - given.size, given.data, given.size);
        *out = value_of_number(number_of_word(call->arena, word, is_signed));
    }
    return number_to_word(word, out->number, bits, is_signed) || refuse(call);
}

static bool to_address(const struct application *call, struct value *out) {
    static const uint8_t PADDING[ADDRESS_PADDING_BYTES];
    struct bytes given = bytes_in(call->operands);
    if (given.size == WORD_BYTES && memcmp(given.data, PADDING, sizeof PADDING) == 0)
        given = (struct bytes){given.data + sizeof PADDING, ADDRESS_BYTES};
    if (given.size != ADDRESS_BYTES) return refuse(call);
    *out = value_of_address((const struct address *)given.data);
    return true;
}

/* The number after the prefix; 0 if the name is not of that form. */
static int size_after(const char *name, const char *prefix, int step, int max) {
    if (!text_starts_with(name, prefix)) return 0;
    const char *digits = name + strlen(prefix);
    long size = strtol(digits, NULL, 10);
    bool is_plain = *digits != '0' && !digits[strspn(digits, "0123456789")];
    return is_plain && size <= max && size % step == 0 ? (int)size : 0;
}

/* Its `apply` is NULL if there is no such cast. */
static struct operation find_cast(const char *name) {
    const unsigned binary = KIND_BIT(VALUE_BYTES) | KIND_BIT(VALUE_ADDRESS);
    const unsigned number = KIND_BIT(VALUE_NUMBER), text = KIND_BIT(VALUE_TEXT);
    int size = size_after(name, "bytes", 1, WORD_BYTES);
    int bits = size_after(name, "uint", 8, WORD_BITS) - size_after(name, "int", 8, WORD_BITS);
    if (size)
        return (struct operation){name, to_fixed_bytes,          size, VALUE_BYTES,
                                  1,    {binary | number | text}};
    if (bits) return (struct operation){name, to_integer, bits, VALUE_NUMBER, 1, {binary | number}};
    if (!strcmp(name, "bytes"))
        return (struct operation){name, to_bytes, 0, VALUE_BYTES, 1, {binary | text}};
    if (!strcmp(name, "address"))
        return (struct operation){name, to_address, 0, VALUE_ADDRESS, 1, {binary}};
    return (struct operation){0};
}

bool cast_exists(const char *name) {
    return find_cast(name).apply;
}

const struct expr *expr_cast(struct context *context, const char *name,
                             const struct expr *operand) {
    struct arena *arena = context->arena;
    struct operation found = find_cast(name);
    INVARIANT(found.apply);
    bool may_be_number = operand->source || operand->type->kind == VALUE_NUMBER;
    if (found.result == VALUE_ADDRESS && may_be_number)
        return expr_apply(context, function_find(name), &operand, 1);
    const struct expr *applied =
        expr_apply(context, arena_copy(arena, &found, sizeof found), &operand, 1);
    if (!applied) return NULL;
    struct value result;
    struct application trial = {arena, applied->operation, &operand->value, 1, context->err};
    if (operand->kind == EXPR_CONSTANT && !found.apply(&trial, &result))
        return expr_error(context, "%s", context->err->message);
    struct expr *cast = arena_copy(arena, applied, sizeof *applied);
    struct type type = {found.result, .canonical = found.variant < 0             ? "int256"
                                                   : found.result == VALUE_BYTES ? name
                                                                                 : NULL};
    cast->type = arena_copy(arena, &type, sizeof type);
    return cast;
}

static bool put_type(struct buffer *out, const struct type *type) {
    static const char *const NAMES[] = {[VALUE_NUMBER] = "uint256",
                                        [VALUE_BOOL] = "bool",
                                        [VALUE_ADDRESS] = "address",
                                        [VALUE_BYTES] = "bytes",
                                        [VALUE_TEXT] = "string"};
    bool is_known = type->kind != VALUE_ANY;
    if (type->canonical) {
        buffer_puts(out, type->canonical);
    } else if (type->kind == VALUE_LIST) {
        is_known = put_type(out, type->element);
        buffer_puts(out, "[]");
    } else if (type->kind == VALUE_RECORD) {
        is_known = type->count;
        for (size_t i = 0; i < type->count; i++) {
            buffer_char(out, i ? ',' : '(');
            is_known &= put_type(out, type->fields[i].type);
        }
        buffer_char(out, ')');
    } else if (is_known) {
        buffer_puts(out, NAMES[type->kind]);
    }
    return is_known;
}

/* Hex that the profile or manifest gives has no ABI to say which of the two it is. */
static bool may_be_word(const struct expr *expr) {
    for (size_t i = 0; expr->kind == EXPR_LIST && i < expr->count; i++)
        if (may_be_word(expr->operands[i])) return true;
    const struct type *type = expr->type->element ? expr->type->element : expr->type;
    return type->kind == VALUE_BYTES && !type->canonical;
}

static const struct expr *encode_values(struct context *context, const struct expr *const *operands,
                                        size_t count) {
    struct buffer signature = {.arena = context->arena};
    struct abi abi = {0};
    buffer_puts(&signature, "function encode(");
    for (size_t i = 0; i < count; i++) {
        if (!expr_convert(context, operands[i], type_of_kind(VALUE_ANY))) return NULL;
        if (i) buffer_char(&signature, ',');
        if (may_be_word(operands[i]))
            return expr_error(
                context, "encode cannot tell the type of %s; cast it, as in bytes32(x) or bytes(x)",
                operands[i]->text);
        if (!put_type(&signature, operands[i]->type))
            return expr_error(context, "encode cannot tell the type of %s", operands[i]->text);
    }
    buffer_char(&signature, ')');
    if (!abi_add_signature(context->arena, &abi, buffer_text(&signature), context->err))
        return expr_error(context, "encode: %s", context->err->message);
    const struct expr *list = expr_list(context, operands, count);
    struct expr shape = {EXPR_ENCODE, &TYPE_OF_BYTES, .function = abi.items,
                         .index = SELECTOR_BYTES};
    return expr_make(context, shape, &list, 1);
}

const struct expr *expr_encode(struct context *context, const struct expr *const *operands,
                               size_t count) {
    if (count == 0) return expr_error(context, "expected encode(contract.f(...)) or encode(a, b)");
    if (count > 1 || operands[0]->kind != EXPR_CALL) return encode_values(context, operands, count);
    struct expr shape = {EXPR_ENCODE, &TYPE_OF_BYTES, .function = operands[0]->function};
    return expr_make(context, shape, &operands[0]->operands[CALL_ARGUMENTS], 1);
}
