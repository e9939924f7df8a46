#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utf8proc.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD, COMPARED_BYTES_MAX = 64 };
enum { NON_JOINER = 0x200C, JOINER = 0x200D };

int32_t text_next(struct bytes *text) {
    int32_t code_point;
    utf8proc_ssize_t size = utf8proc_iterate(text->data, (utf8proc_ssize_t)text->size, &code_point);
    size_t step = size > 0 ? (size_t)size : 1;
    *text = (struct bytes){text->data + step, text->size - step};
    return size > 0 ? code_point : REPLACEMENT_CHARACTER;
}

void text_append_code_point(struct buffer *out, int32_t code_point) {
    uint8_t *end = (uint8_t *)buffer_reserve(out, 4);
    out->size += (size_t)utf8proc_encode_char(code_point, end);
}

/* Persian, the scripts of India and emoji are spelt with these. */
static bool is_joiner_in_use(const struct buffer *out, int32_t code_point, struct bytes rest) {
    return (code_point == NON_JOINER || code_point == JOINER) && out->size && rest.size &&
           !isascii(out->data[out->size - 1]) && !isascii(*rest.data);
}

void text_append_printable(struct buffer *out, struct bytes text) {
    while (text.size) {
        size_t plain = 0;
        while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] <= '~') plain++;
        buffer_append(out, text.data, plain);
        text = (struct bytes){text.data + plain, text.size - plain};
        if (text.size == 0) break;
        int32_t code_point = text_next(&text);
        switch (utf8proc_category(code_point)) {
        case UTF8PROC_CATEGORY_CC:
        case UTF8PROC_CATEGORY_ZL:
        case UTF8PROC_CATEGORY_ZP: buffer_char(out, ' '); break;
        case UTF8PROC_CATEGORY_CF:
            if (is_joiner_in_use(out, code_point, text)) text_append_code_point(out, code_point);
            break;
        default: text_append_code_point(out, code_point);
        }
    }
}

char *text_printable(struct arena *arena, const char *text) {
    struct buffer out = {.arena = arena};
    text_append_printable(&out, bytes_of_text(text));
    return buffer_text(&out);
}

char *text_valid(struct arena *arena, const char *text) {
    struct buffer out = {.arena = arena};
    for (struct bytes rest = bytes_of_text(text); rest.size > 0;)
        text_append_code_point(&out, text_next(&rest));
    return buffer_text(&out);
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_mentions(const char *text, const char *phrases) {
    for (size_t size; *phrases; phrases += size + (phrases[size] == '|')) {
        size = strcspn(phrases, "|");
        for (const char *at = text; *at; at++)
            if (strncasecmp(at, phrases, size) == 0) return true;
    }
    return false;
}

bool text_is_link(const char *text) {
    return text_starts_with(text, "https://") || text_starts_with(text, "http://");
}

char *text_trim(struct arena *arena, const char *text, size_t size) {
    for (; size && isspace((unsigned char)*text); size--) text++;
    while (size && isspace((unsigned char)text[size - 1])) size--;
    return arena_copy(arena, text, size);
}

char *text_lower(struct arena *arena, const char *text) {
    char *lower = arena_strdup(arena, text);
    for (char *letter = lower; *letter; letter++) *letter = (char)tolower(*letter);
    return lower;
}

void text_list_add(struct arena *arena, struct text_list *list, const char *item) {
    *ARENA_PUSH(arena, list->items, list->count) = item;
}

bool text_list_has(struct text_list list, const char *text) {
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i], text) == 0) return true;
    return false;
}

bool text_list_find(size_t *out, struct text_list list, const char *text) {
    for (*out = 0; *out < list.count; ++*out)
        if (strcasecmp(list.items[*out], text) == 0) return true;
    return false;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void text_list_sort(struct text_list list) {
    qsort(list.items, list.count, sizeof *list.items, compare_texts);
}

struct text_list text_split(struct arena *arena, const char *text) {
    struct text_list list = {0};
    char *rest = arena_strdup(arena, text);
    for (char *item; (item = strsep(&rest, ", \t\r\n"));)
        if (*item) text_list_add(arena, &list, item);
    return list;
}

char *text_join(struct arena *arena, struct text_list list, const char *separator) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&out, "%s%s", i ? separator : "", list.items[i]);
    return buffer_text(&out);
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_distance(const char *a, const char *b) {
    size_t a_size = strnlen(a, COMPARED_BYTES_MAX), b_size = strnlen(b, COMPARED_BYTES_MAX);
    uint8_t edits[COMPARED_BYTES_MAX + 1][COMPARED_BYTES_MAX + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;
            if (i && j) {
                best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1U;
                best = MIN(best, edits[i - 1][j - 1] + (size_t)!same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a_size][b_size];
}

const char *text_nearest(const char *name, struct text_list candidates) {
    const char *nearest = NULL;
    size_t limit = strlen(name) / 3 + 2;
    for (size_t i = 0; i < candidates.count; i++) {
        size_t distance = text_distance(name, candidates.items[i]);
        if (distance >= limit) continue;
        nearest = candidates.items[i];
        limit = distance;
    }
    return nearest;
}

const char *text_suggest(struct arena *arena, const char *name, struct text_list candidates) {
    const char *nearest = text_nearest(name, candidates);
    if (nearest) return arena_printf(arena, "; did you mean %s?", nearest);
    if (candidates.count == 0) return "";
    return arena_printf(arena, "; expected one of: %s", text_join(arena, candidates, ", "));
}

bool text_same_but_for_numbers(const char *a, const char *b) {
    static const char NUMBER[] = "0123456789abcdefABCDEF.";
    for (;; a++, b++) {
        a += strspn(a, NUMBER);
        b += strspn(b, NUMBER);
        if (*a != *b || !*a) return *a == *b;
    }
}
