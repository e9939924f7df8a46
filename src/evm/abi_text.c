/* Values and reverts as text. */
#include <endian.h>
#include <gmp.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "evm/abi.h"

enum {
    WORD_LIMBS = WORD_BYTES / sizeof(mp_limb_t),
    WORD_DIGITS_MAX = 78,
    REVERT_TEXT_BYTES_MAX = 400,
};

_Static_assert(sizeof(mp_limb_t) == sizeof(uint64_t), "a word is read as 64-bit limbs");

/* GMP's limb functions, because they allocate nothing and every log passes here. */
static void append_integer(struct buffer *out, const struct abi_value *value) {
    mp_limb_t limbs[WORD_LIMBS + 1] = {0}; /* mpn_get_str writes to one more. */
    for (size_t i = 0; i < WORD_LIMBS; i++) {
        memcpy(&limbs[i], value->bytes.data + WORD_BYTES - (i + 1) * sizeof *limbs, sizeof *limbs);
        limbs[i] = be64toh(limbs[i]);
    }
    if (value->type->kind == ABI_INT && value->bytes.data[0] & 0x80) {
        buffer_char(out, '-');
        mpn_neg(limbs, limbs, WORD_LIMBS);
    }
    mp_size_t used = WORD_LIMBS;
    while (used && !limbs[used - 1]) used--;
    uint8_t digits[WORD_DIGITS_MAX + 2] = {0};
    size_t count = used ? mpn_get_str(digits, 10, limbs, used) : 1, first = 0;
    while (first + 1 < count && !digits[first]) first++;
    for (size_t i = first; i < count; i++) digits[i] += '0';
    buffer_append(out, digits + first, count - first);
}

static void append_members(struct buffer *out, const struct abi_value *value, const char *brackets);

static void append_value(struct buffer *out, const struct abi_value *value) {
    const uint8_t *word = value->bytes.data;
    struct address address;
    switch (value->type->kind) {
    case ABI_UINT:
    case ABI_INT: append_integer(out, value); return;
    case ABI_ADDRESS:
        memcpy(address.bytes, word + WORD_BYTES - ADDRESS_BYTES, ADDRESS_BYTES);
        address_append(out, &address);
        return;
    case ABI_BOOL: buffer_puts(out, word[WORD_BYTES - 1] ? "true" : "false"); return;
    case ABI_FIXED_BYTES: hex_append(out, (struct bytes){word, value->type->size}); return;
    case ABI_BYTES: hex_append(out, value->bytes); return;
    case ABI_STRING:
        buffer_char(out, '"');
        text_append_printable(out, value->bytes);
        buffer_char(out, '"');
        return;
    case ABI_ARRAY:
    case ABI_FIXED_ARRAY: append_members(out, value, "[]"); return;
    case ABI_TUPLE: append_members(out, value, "()"); return;
    }
}

static void append_members(struct buffer *out, const struct abi_value *value,
                           const char *brackets) {
    buffer_char(out, brackets[0]);
    for (size_t i = 0; i < value->count; i++) {
        if (i) buffer_puts(out, ", ");
        append_value(out, &value->items[i]);
    }
    buffer_char(out, brackets[1]);
}

static void put_tuple(struct buffer *out, const char *key, const struct abi_value *tuple) {
    json_open(out, key, '{');
    for (size_t i = 0; i < tuple->count; i++) {
        const char *name = tuple->type->fields[i].name;
        char index[24];
        if (!*name) snprintf(index, sizeof index, "%zu", i);
        abi_put_json(out, *name ? name : index, &tuple->items[i]);
    }
    json_close(out, '}');
}

void abi_put_json(struct buffer *out, const char *key, const struct abi_value *value) {
    switch (value->type->kind) {
    case ABI_BOOL: json_put_bool(out, key, value->bytes.data[WORD_BYTES - 1]); return;
    case ABI_STRING: json_put_bytes_as_text(out, key, value->bytes); return;
    case ABI_TUPLE: put_tuple(out, key, value); return;
    case ABI_ARRAY:
    case ABI_FIXED_ARRAY:
        json_open(out, key, '[');
        for (size_t i = 0; i < value->count; i++) abi_put_json(out, NULL, &value->items[i]);
        json_close(out, ']');
        return;
    case ABI_UINT:
    case ABI_INT:
    case ABI_ADDRESS:
    case ABI_FIXED_BYTES:
    case ABI_BYTES:
        json_open(out, key, '"');
        append_value(out, value);
        json_close(out, '"');
        return;
    }
}

static const char *panic_cause(const struct abi_value *code) {
    static const char *const CAUSES[] = {
        [0x01] = "a failed assertion",
        [0x11] = "arithmetic overflow or underflow",
        [0x12] = "division by zero",
        [0x21] = "an enum value out of range",
        [0x22] = "corrupt storage",
        [0x31] = "pop from an empty array",
        [0x32] = "an index out of bounds",
        [0x41] = "too much memory",
        [0x51] = "a call to an unset function",
    };
    wei index = wei_from_big_endian(code->bytes);
    return index < COUNT_OF(CAUSES) ? CAUSES[index] : NULL;
}

/* The error of `abi` that the data is an instance of, or NULL. */
static const struct abi_item *match_error(struct arena *arena, struct abi_value *arguments,
                                          const struct abi *abi, struct bytes data) {
    if (!abi || data.size < SELECTOR_BYTES) return NULL;
    struct bytes payload = {data.data + SELECTOR_BYTES, data.size - SELECTOR_BYTES};
    for (size_t i = 0; i < abi->count; i++) {
        const struct abi_item *item = &abi->items[i];
        struct error ignored;
        if (item->kind == ABI_ERROR && memcmp(item->hash.bytes, data.data, SELECTOR_BYTES) == 0 &&
            abi_decode(arena, arguments, item->inputs, payload, &ignored))
            return item;
    }
    return NULL;
}

static const char *shortened(struct buffer *text) {
    if (text->size > REVERT_TEXT_BYTES_MAX) {
        text->size = REVERT_TEXT_BYTES_MAX;
        while ((text->data[text->size] & 0xC0) == 0x80) text->size--; /* Not within a character. */
        buffer_puts(text, "...");
    }
    return buffer_text(text);
}

struct abi_revert abi_decode_revert(struct arena *arena, const struct abi *abi, struct bytes data) {
    if (!data.size) return (struct abi_revert){.text = "no reason given"};
    struct abi standard = {0};
    struct error err;
    INVARIANT(abi_add_signature(arena, &standard, "error Error(string)", &err) &&
              abi_add_signature(arena, &standard, "error Panic(uint256)", &err));
    const struct abi_item *require = &standard.items[0], *panic = &standard.items[1];

    struct abi_value arguments;
    const struct abi_item *error = match_error(arena, &arguments, &standard, data);
    if (!error) error = match_error(arena, &arguments, abi, data);
    struct buffer text = {.arena = arena};
    if (!error) {
        buffer_puts(&text, "unknown error ");
        hex_append(&text, data);
        return (struct abi_revert){.text = shortened(&text)};
    }
    buffer_puts(&text, error->name);
    append_value(&text, &arguments);
    const char *cause = error == panic ? panic_cause(&arguments.items[0]) : NULL;
    if (cause) buffer_printf(&text, ": %s", cause);
    struct abi_revert revert = {.name = error->name, .text = shortened(&text)};
    if (error == require) {
        struct buffer reason = {.arena = arena};
        text_append_printable(&reason, arguments.items[0].bytes);
        revert.reason = buffer_text(&reason);
    }
    return revert;
}
