#include "base/bytes.h"

#include <nettle/base64.h>
#include <string.h>

/* A digit's value with bit 4 set, so that 0 means "no digit". */
static const uint8_t DIGITS[256] = {
    ['0'] = 16, 17, 18, 19, 20, 21,         22, 23, 24, 25, ['A'] = 26,
    27,         28, 29, 30, 31, ['a'] = 26, 27, 28, 29, 30, 31,
};

bool bytes_equal(struct bytes a, struct bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

struct bytes bytes_of_text(const char *text) {
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

struct bytes bytes_of_buffer(const struct buffer *buffer) {
    return (struct bytes){(const uint8_t *)buffer->data, buffer->size};
}

void hex_append(struct buffer *out, struct bytes bytes) {
    buffer_append(out, "0x", 2);
    char *text = buffer_reserve(out, 2 * bytes.size);
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        text[2 * i] = "0123456789abcdef"[byte >> 4];
        text[2 * i + 1] = "0123456789abcdef"[byte & 15];
    }
    out->size += 2 * bytes.size;
}

char *hex_text(struct arena *arena, struct bytes bytes) {
    struct buffer out = {.arena = arena};
    hex_append(&out, bytes);
    return buffer_text(&out);
}

static bool has_prefix(const char *text) {
    return text && text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
}

enum { BLOCK_BYTES = 16 };

/* With a fixed size and no table, so that compilers use vector instructions. */
static bool parse_block(uint8_t *out, const uint8_t *digits) {
    uint8_t values[2 * BLOCK_BYTES], invalid = 0;
    for (size_t i = 0; i < sizeof values; i++) {
        uint8_t number = digits[i] - '0', letter = (digits[i] | ' ') - 'a';
        invalid |= (number > 9) & (letter > 5);
        values[i] = number > 9 ? letter + 10 : number;
    }
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        out[i] = (uint8_t)(values[2 * i] << 4 | values[2 * i + 1]);
    return !invalid;
}

bool hex_parse_exact(uint8_t *out, size_t size, const char *text) {
    if (!has_prefix(text) || strlen(text) != 2 + 2 * size) return false;
    const uint8_t *digits = (const uint8_t *)text + 2;
    unsigned valid = 16;
    size_t i = 0;
    for (; i + BLOCK_BYTES <= size; i += BLOCK_BYTES)
        if (!parse_block(out + i, digits + 2 * i)) return false;
    for (; i < size; i++) {
        unsigned high = DIGITS[digits[2 * i]], low = DIGITS[digits[2 * i + 1]];
        valid &= high & low;
        out[i] = (uint8_t)(high << 4 | (low & 15));
    }
    return valid;
}

bool hex_parse(struct arena *arena, struct bytes *out, const char *text) {
    if (!has_prefix(text)) return false;
    size_t size = strlen(text) / 2 - 1;
    uint8_t *data = arena_alloc(arena, size);
    *out = (struct bytes){data, size};
    return hex_parse_exact(data, size, text);
}

bool hex_parse_quantity(int64_t *out, const char *text) {
    if (!has_prefix(text) || !text[2]) return false;
    *out = 0;
    for (const uint8_t *digit = (const uint8_t *)text + 2; *digit; digit++) {
        if (!DIGITS[*digit] || *out > INT64_MAX / 16) return false;
        *out = *out * 16 + (DIGITS[*digit] & 15);
    }
    return true;
}

char *base64_text(struct arena *arena, struct bytes bytes) {
    char *text = arena_zeroed(arena, BASE64_ENCODE_RAW_LENGTH(bytes.size) + 1, 1);
    base64_encode_raw(text, bytes.size, bytes.data);
    return text;
}
