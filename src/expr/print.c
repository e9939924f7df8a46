#include "expr/print.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

enum { ASCII_END = 0x80, DECOMPOSED_MAX = 20, IDEOGRAPHIC_FULL_STOP = 0x3002 };
enum { CHARACTERS_MAX = 200, IP_ADDRESS_POINTS = 3 };

static const struct limits {
    size_t characters;
    size_t bytes;
    size_t items;
} LIMITS[] = {
    [PRINT_FULL] = {CHARACTERS_MAX, 64, 10},
    [PRINT_BRIEF] = {16, WORD_BYTES, 3},
    [PRINT_URL] = {SIZE_MAX, SIZE_MAX, SIZE_MAX},
    [PRINT_EXACT] = {SIZE_MAX, SIZE_MAX, SIZE_MAX},
};

static bool is_digit(int32_t code_point) {
    return code_point >= '0' && code_point <= '9';
}

/* Whether it can be part of a tag, a command or a host's name. */
static bool is_in_word(int32_t code_point) {
    if (code_point < ASCII_END) return isalnum(code_point) || code_point == '_';
    return !strchr("PSZ", *utf8proc_category_string(code_point));
}

static bool is_letter(int32_t code_point) {
    return is_in_word(code_point) && !is_digit(code_point);
}

/* What services may take the character for, such as @ for its wide form. */
static int32_t plain_form(int32_t code_point) {
    if (code_point < ASCII_END) return code_point;
    int32_t parts[DECOMPOSED_MAX];
    utf8proc_ssize_t count = utf8proc_decompose_char(code_point, parts, DECOMPOSED_MAX,
                                                     UTF8PROC_COMPAT | UTF8PROC_DECOMPOSE, NULL);
    if (count != 1) return code_point;
    return parts[0] == IDEOGRAPHIC_FULL_STOP ? '.' : parts[0];
}

/* Whether the sign at `at`, among plain forms between a space and a 0, could start a mention, tag
 * or command, or join the parts of a link. USDC.e, #12 and the stops of Chinese do none of these.
 */
static bool is_live(const int32_t *at, bool is_wide, size_t points_in_word) {
    const int32_t before = at[-1], *after = at + 1;
    bool within_ascii = before < ASCII_END && *after < ASCII_END;
    switch (*at) {
    case '@':
    case '<': return *after != ' ';
    case '$': return is_letter(*after);
    case '/': return !is_in_word(before) && before != '/' && is_in_word(*after);
    case '#':
        while (is_digit(*after)) after++;
        return is_letter(*after);
    case '.':
        if (is_wide && !within_ascii) return false;
        if (is_digit(*after)) return points_in_word + 1 >= IP_ADDRESS_POINTS;
        return is_letter(*after) && is_in_word(after[1]);
    case ':': return *after == '/' || (within_ascii && is_letter(before) && *after > ' ');
    default: return false;
    }
}

/* Whether the text so far ends in the start of a host's last part. */
static bool ends_in_point(const struct buffer *out) {
    size_t size = out->size;
    if (size && isalpha((unsigned char)out->data[size - 1])) size--;
    return size && out->data[size - 1] == '.';
}

static const char NEVER_LIVE[] =
    " !'(),-0123456789?ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";

/* Live signs go in brackets, as in example[.]com. Gives the count of characters, up to one past
 * the limit. */
static size_t append_harmless(struct buffer *out, struct bytes text, size_t limit) {
    struct buffer printable = {.arena = out->arena};
    text_append_printable(&printable, text);
    struct bytes rest = bytes_of_buffer(&printable);
    if (ends_in_point(out)) buffer_char(out, ' ');
    if (rest.size <= limit && strspn(buffer_text(&printable), NEVER_LIVE) == rest.size) {
        buffer_append(out, rest.data, rest.size);
        return rest.size;
    }
    int32_t written[CHARACTERS_MAX], plain[CHARACTERS_MAX + 2] = {' '};
    size_t count = 0, points = 0;
    for (; rest.size && count < limit; count++) {
        written[count] = text_next(&rest);
        plain[count + 1] = plain_form(written[count]);
    }
    for (size_t i = 0; i < count; i++) {
        int32_t sign = plain[i + 1];
        if (is_live(&plain[i + 1], sign != written[i], points))
            buffer_printf(out, "[%c]", sign);
        else
            text_append_code_point(out, written[i]);
        points = sign == ' ' ? 0 : points + (sign == '.');
    }
    if (rest.size) buffer_puts(out, "…");
    return count + (rest.size > 0);
}

static void append_percent_encoded(struct buffer *out, struct bytes text) {
    for (size_t i = 0; i < text.size; i++)
        buffer_printf(out, isalnum(text.data[i]) ? "%c" : "%%%02X", text.data[i]);
}

static bool append_text(struct buffer *out, const struct value *value, enum print_style style) {
    if (!value->foreign)
        buffer_append(out, value->bytes.data, value->bytes.size);
    else if (style == PRINT_URL)
        append_percent_encoded(out, value->bytes);
    else if (style == PRINT_EXACT)
        hex_append(out, value->bytes);
    else
        return append_harmless(out, value->bytes, LIMITS[style].characters) >
               LIMITS[PRINT_BRIEF].characters;
    return false;
}

static void append_number(struct buffer *out, struct number number, enum print_style style) {
    if (style == PRINT_EXACT) number.is_rounded = false;
    number_append(out, number);
}

static bool append_bytes(struct buffer *out, struct bytes bytes, enum print_style style) {
    bool is_cut = bytes.size > LIMITS[style].bytes;
    hex_append(out, (struct bytes){bytes.data, is_cut ? LIMITS[style].bytes : bytes.size});
    if (is_cut) buffer_puts(out, "…");
    return bytes.size > LIMITS[PRINT_BRIEF].bytes;
}

static bool append_items(struct buffer *out, const struct value *value, enum print_style style) {
    bool is_list = value->kind == VALUE_LIST;
    bool is_long = is_list && value->count > LIMITS[PRINT_BRIEF].items;
    buffer_char(out, is_list ? '[' : '(');
    for (size_t i = 0; i < value->count; i++) {
        if (i) buffer_puts(out, ", ");
        if (is_list && i == LIMITS[style].items) {
            buffer_printf(out, "and %zu more", value->count - i);
            break;
        }
        is_long |= value_append(out, &value->items[i], style);
    }
    buffer_char(out, is_list ? ']' : ')');
    return is_long;
}

bool value_append(struct buffer *out, const struct value *value, enum print_style style) {
    switch (value->kind) {
    case VALUE_NUMBER: append_number(out, value->number, style); break;
    case VALUE_BOOL: buffer_puts(out, value->truth ? "true" : "false"); break;
    case VALUE_ADDRESS: address_append(out, &value->address); break;
    case VALUE_BYTES: return append_bytes(out, value->bytes, style);
    case VALUE_TEXT: return append_text(out, value, style);
    case VALUE_ANY:
    case VALUE_LIST:
    case VALUE_RECORD: return append_items(out, value, style);
    }
    return false;
}

char *value_text(struct arena *arena, const struct value *value, enum print_style style) {
    struct buffer out = {.arena = arena};
    value_append(&out, value, style);
    return buffer_text(&out);
}

static bool passes_for(int character, int letter) {
    static const char *const ALIKE[] = {"a4@", "b86", "ck(<[{", "e3", "g96", "il1|!j",
                                        "o0",  "s5$", "t7+",    "uv", "z2"};
    character = tolower(character);
    letter = tolower(letter);
    for (size_t i = 0; character && i < COUNT_OF(ALIKE); i++)
        if (strchr(ALIKE[i], character) && strchr(ALIKE[i], letter)) return true;
    return character == letter;
}

bool text_resembles(struct bytes text, struct bytes word) {
    uint64_t matched = 1; /* Bit i: the text so far can end in the word's first i letters. */
    while (text.size && !(matched >> word.size)) {
        int32_t code_point = text_next(&text);
        bool is_ascii = code_point < ASCII_END;
        uint64_t next = is_ascii && isalnum(code_point) ? 1 : matched;
        for (size_t i = 0; i < word.size; i++) /* A letter may come twice. */
            if (matched >> i & 3 && (!is_ascii || passes_for(code_point, word.data[i])))
                next |= (uint64_t)2 << i;
        matched = next;
    }
    return matched >> word.size;
}
