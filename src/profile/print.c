#include "profile/print.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

enum { ASCII_END = 0x80, DECOMPOSED_MAX = 20, IDEOGRAPHIC_FULL_STOP = 0x3002 };

static const struct limits {
    size_t characters;
    size_t bytes;
    size_t items;
} LIMITS[] = {
    [PRINT_FULL] = {100, 64, 10},
    [PRINT_BRIEF] = {16, WORD_BYTES, 3},
    [PRINT_URL] = {SIZE_MAX, SIZE_MAX, SIZE_MAX},
    [PRINT_EXACT] = {SIZE_MAX, SIZE_MAX, SIZE_MAX},
};

static bool is_digit(int32_t code_point) {
    return code_point >= '0' && code_point <= '9';
}

/* The sign that services take the character for, such as @ for its wide form; or 0. */
static int32_t active_sign(int32_t code_point) {
    int32_t parts[DECOMPOSED_MAX];
    utf8proc_ssize_t count = utf8proc_decompose_char(code_point, parts, DECOMPOSED_MAX,
                                                     UTF8PROC_COMPAT | UTF8PROC_DECOMPOSE, NULL);
    if (count != 1) return 0;
    if (parts[0] == IDEOGRAPHIC_FULL_STOP) return '.';
    return parts[0] < ASCII_END && strchr("@#$<.:/", parts[0]) ? parts[0] : 0;
}

/* Whether the sign could start a mention, tag or command, or join the parts of a link. */
static bool is_live(int32_t sign, int32_t before, int32_t after, bool word_has_point) {
    if (!sign || after == ' ') return false;
    switch (sign) {
    case '.':
    case ':': return after && (word_has_point || !is_digit(before) || !is_digit(after));
    case '/': return before == ' ';
    case '$': return !is_digit(after);
    default: return true;
    }
}

/* Live signs go in brackets, as in example[.]com. Gives the count of characters, up to one past
 * the limit. */
static size_t append_harmless(struct buffer *out, struct bytes text, size_t limit) {
    struct buffer printable = {.arena = out->arena};
    text_append_printable(&printable, text);
    struct bytes rest = bytes_of_buffer(&printable);
    if (out->size && out->data[out->size - 1] == '.') buffer_char(out, ' ');
    int32_t before = ' ', current = rest.size ? text_next(&rest) : 0;
    bool word_has_point = false;
    size_t count = 0;
    for (; current && count < limit; count++) {
        int32_t after = rest.size ? text_next(&rest) : 0, sign = active_sign(current);
        if (is_live(sign, before, after, word_has_point))
            buffer_printf(out, "[%c]", sign);
        else
            text_append_code_point(out, current);
        word_has_point = current != ' ' && (word_has_point || sign == '.');
        before = current;
        current = after;
    }
    if (current) buffer_puts(out, "…");
    return count + (current != 0);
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
    case VALUE_NUMBER: number_append(out, value->number); break;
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
