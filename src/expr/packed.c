#include "expr/packed.h"

#include <string.h>

/* Each element copies its list, so the lists must stay short. */
enum { ELEMENTS_MAX = 256, LIST_CHARS_MAX = 256 << 10 };
enum { ELEMENT = '+', OVERGROWN = '!' };

void packed_append(struct buffer *out, const struct value *value) {
    switch (value->kind) {
    case VALUE_ANY: break;
    case VALUE_NUMBER: number_append(out, value->number); break;
    case VALUE_BOOL: buffer_char(out, value->truth ? '1' : '0'); break;
    case VALUE_ADDRESS: hex_append(out, BYTES_OF(value->address.bytes)); break;
    case VALUE_BYTES:
    case VALUE_TEXT: hex_append(out, value->bytes); break;
    case VALUE_LIST:
    case VALUE_RECORD:
        buffer_char(out, '[');
        for (size_t i = 0; i < value->count; i++) {
            packed_append(out, &value->items[i]);
            buffer_char(out, ',');
        }
        buffer_char(out, ']');
    }
}

void packed_append_element(struct buffer *out, const struct value *value) {
    buffer_char(out, ELEMENT);
    packed_append(out, value);
}

static size_t count_elements(const char *list, size_t size) {
    size_t count = 0, depth = 0;
    for (const char *at = list; at < list + size; at++) {
        if (*at == '[') depth++;
        if (*at == ']') depth--;
        count += *at == ',' && depth == 1;
    }
    return count;
}

static void extend_list(struct buffer *out, const char *list, size_t list_size, const char *element,
                        size_t element_size) {
    if (*list == OVERGROWN || list_size + element_size > LIST_CHARS_MAX ||
        count_elements(list, list_size) >= ELEMENTS_MAX) {
        buffer_char(out, OVERGROWN);
        return;
    }
    buffer_append(out, list_size ? list : "[", list_size ? list_size - 1 : 1);
    buffer_append(out, element, element_size);
    buffer_puts(out, ",]");
}

char *packed_merge(struct arena *arena, const char *older, const char *newer) {
    if (!strstr(newer, ";;") && !strchr(newer, ELEMENT)) return arena_strdup(arena, newer);
    struct buffer out = {.arena = arena};
    while (*newer) {
        size_t old_size = strcspn(older, ";"), new_size = strcspn(newer, ";");
        if (*newer == ELEMENT)
            extend_list(&out, older, old_size, newer + 1, new_size - 1);
        else
            buffer_append(&out, new_size ? newer : older, new_size ? new_size : old_size);
        buffer_char(&out, ';');
        older += old_size + (older[old_size] != '\0');
        newer += new_size + (newer[new_size] != '\0');
    }
    return buffer_text(&out);
}

static bool take(const char **at, char sign) {
    if (**at != sign) return false;
    ++*at;
    return true;
}

static bool read_value(struct arena *arena, struct value *out, const char **at,
                       const struct type *type);

static bool read_items(struct arena *arena, struct value *out, const char **at,
                       const struct type *type) {
    struct value *items = NULL;
    bool is_list = type->kind == VALUE_LIST;
    if (!take(at, '[')) return false;
    while (is_list ? **at != ']' : out->count < type->count) {
        struct value item;
        if (!read_value(arena, &item, at,
                        is_list ? type->element : type->fields[out->count].type) ||
            !take(at, ','))
            return false;
        *ARENA_PUSH(arena, items, out->count) = item;
    }
    out->items = items;
    return take(at, ']');
}

static bool read_value(struct arena *arena, struct value *out, const char **at,
                       const struct type *type) {
    *out = (struct value){type->kind, .foreign = type->kind == VALUE_TEXT};
    if (type->kind >= VALUE_LIST) return read_items(arena, out, at, type);
    size_t size = strcspn(*at, ",;");
    const char *text = arena_copy(arena, *at, size);
    *at += size;
    switch (type->kind) {
    case VALUE_NUMBER: return number_parse(arena, &out->number, text);
    case VALUE_BOOL: out->truth = *text == '1'; return size == 1;
    case VALUE_ADDRESS: return hex_parse_exact(out->address.bytes, ADDRESS_BYTES, text);
    default: return hex_parse(arena, &out->bytes, text);
    }
}

bool packed_read(struct arena *arena, struct value *out, const char *text,
                 const struct type *record) {
    struct value *fields = ARENA_NEW(arena, struct value, record->count);
    *out = (struct value){VALUE_RECORD, .items = fields, .count = record->count};
    for (size_t i = 0; i < record->count; i++)
        if ((*text != ';' && !take(&text, OVERGROWN) &&
             !read_value(arena, &fields[i], &text, record->fields[i].type)) ||
            !take(&text, ';'))
            return false;
    return !*text;
}
