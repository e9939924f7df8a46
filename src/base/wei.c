#include "base/wei.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { DIGITS_MAX = 40, WORD_BYTES = 32 };

wei wei_min(wei a, wei b) {
    return a < b ? a : b;
}

wei wei_max(wei a, wei b) {
    return a > b ? a : b;
}

wei wei_times(wei amount, int64_t factor) {
    wei product;
    if (__builtin_mul_overflow(amount, factor, &product))
        return (amount < 0) == (factor < 0) ? WEI_MAX : -WEI_MAX;
    return wei_max(-WEI_MAX, wei_min(product, WEI_MAX));
}

wei wei_scale_ceil(wei amount, uint8_t numerator, uint8_t denominator) {
    return wei_min((amount * numerator + denominator - 1) / denominator, WEI_MAX);
}

wei wei_from_big_endian(struct bytes bytes) {
    wei amount = 0;
    for (size_t i = 0; i < bytes.size; i++) amount = wei_min(amount * 256 + bytes.data[i], WEI_MAX);
    return amount;
}

void wei_to_big_endian(uint8_t *out, size_t size, wei amount) {
    for (; size > 0; amount >>= 8) out[--size] = (uint8_t)amount;
}

bool wei_parse(wei *out, const char *text, enum wei_unit unit) {
    bool negative = *text == '-', in_fraction = false, any_digit = false;
    int places_left = (int)unit;
    wei amount = 0;
    for (text += negative; *text; text++) {
        if (*text == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)*text) || amount > WEI_MAX) return false;
        any_digit = true;
        if (in_fraction && places_left == 0) {
            if (*text != '0') return false;
            continue;
        }
        amount = amount * 10 + (*text - '0');
        places_left -= in_fraction;
    }
    for (; places_left > 0 && amount <= WEI_MAX; places_left--) amount *= 10;
    *out = negative ? -amount : amount;
    return any_digit && amount <= WEI_MAX;
}

bool wei_parse_quantity(wei *out, const char *text) {
    char padded[] = "0x0000000000000000000000000000000000000000000000000000000000000000";
    size_t size = text ? strlen(text) : 0;
    if (size < 3 || size >= sizeof padded || strncmp(text, "0x", 2) != 0) return false;
    memcpy(padded + sizeof padded - (size - 1), text + 2, size - 1);
    uint8_t word[WORD_BYTES];
    if (!hex_parse_exact(word, sizeof word, padded)) return false;
    *out = wei_from_big_endian(BYTES_OF(word));
    return true;
}

void wei_append(struct buffer *out, wei amount, enum wei_unit unit) {
    if (amount < 0) {
        buffer_char(out, '-');
        amount = -amount;
    }
    char digits[DIGITS_MAX];
    size_t start = DIGITS_MAX, point = DIGITS_MAX - (size_t)unit, end = DIGITS_MAX;
    /* Division in 128 bits is slow, so it ends as soon as the rest fits into 64. */
    for (; amount > UINT64_MAX; amount /= 10) digits[--start] = (char)('0' + amount % 10);
    for (uint64_t rest = (uint64_t)amount; rest > 0 || start >= point; rest /= 10)
        digits[--start] = (char)('0' + rest % 10);
    while (end > point && digits[end - 1] == '0') end--;
    buffer_append(out, digits + start, point - start);
    if (end > point) buffer_char(out, '.');
    buffer_append(out, digits + point, end - point);
}

char *wei_text(struct arena *arena, wei amount, enum wei_unit unit) {
    struct buffer out = {.arena = arena};
    wei_append(&out, amount, unit);
    return buffer_text(&out);
}

char *wei_quantity(struct arena *arena, wei amount) {
    uint64_t high = (uint64_t)(amount >> 64), low = (uint64_t)amount;
    return high ? arena_printf(arena, "0x%" PRIx64 "%016" PRIx64, high, low)
                : arena_printf(arena, "0x%" PRIx64, low);
}
