#include "base/json.h"

#include <string.h>

#include "base/text.h"

/* cJSON's allocator takes no context, so the caller's arena waits here. */
static _Thread_local struct arena *current_arena;

static void *allocate(size_t size) {
    return arena_alloc(current_arena, size);
}

static void leave_to_arena(void *memory) {
    (void)memory;
}

__attribute__((constructor)) static void use_arenas(void) {
    cJSON_InitHooks(&(cJSON_Hooks){allocate, leave_to_arena});
}

/* The place after the byte at `at`, or after the string that starts there. */
static size_t step(struct bytes text, size_t at) {
    if (text.data[at++] != '"') return at;
    while (at < text.size && text.data[at] != '"') at += text.data[at] == '\\' ? 2 : 1;
    return at + 1;
}

static bool opens(uint8_t byte) {
    return byte == '[' || byte == '{';
}

size_t json_count_values(struct bytes text) {
    size_t count = 1;
    for (size_t at = 0; at < text.size; at = step(text, at))
        count += text.data[at] == ',' || opens(text.data[at]);
    return count;
}

bool json_find_member(struct bytes *out, struct bytes text, const char *key) {
    struct bytes wanted = bytes_of_text(key), last_string = {0};
    size_t start = 0, end = 0;
    int64_t depth = 0;
    for (size_t at = 0, next; at < text.size; at = next) {
        next = step(text, at);
        uint8_t byte = text.data[at];
        if (depth == 1) {
            if (byte == '"') last_string = (struct bytes){text.data + at + 1, next - at - 2};
            if (byte == ':' && !start && bytes_equal(last_string, wanted)) start = next;
            if ((byte == ',' || byte == '}') && start && !end) end = at;
        }
        depth += opens(byte) - (byte == ']' || byte == '}');
    }
    if (!end || depth != 0) return false;
    *out = (struct bytes){text.data + start, end - start};
    return true;
}

cJSON *json_parse(struct arena *arena, const char *text, size_t size) {
    /* A value takes two bytes or more, so the usual text needs no counting. */
    if (size / 2 >= JSON_VALUES_MAX &&
        json_count_values((struct bytes){(const uint8_t *)text, size}) > JSON_VALUES_MAX)
        return NULL;
    current_arena = arena;
    const char *end;
    cJSON *value = cJSON_ParseWithLengthOpts(text, size, &end, false);
    if (!value) return NULL;
    while (end < text + size && strchr(" \t\r\n", *end)) end++;
    return end == text + size ? value : NULL;
}

char *json_print(struct arena *arena, const cJSON *value) {
    current_arena = arena;
    return cJSON_PrintUnformatted(value);
}

const cJSON *json_member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_text(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(json_member(object, key));
}

static bool is_plain(uint8_t byte) {
    return byte >= ' ' && byte < 0x7F && byte != '"' && byte != '\\';
}

static void append_quoted(struct buffer *out, struct bytes text) {
    buffer_char(out, '"');
    for (;;) {
        size_t plain = 0;
        while (plain < text.size && is_plain(text.data[plain])) plain++;
        buffer_append(out, text.data, plain);
        if (plain == text.size) break;
        text = (struct bytes){text.data + plain, text.size - plain};
        int32_t code_point = text_next(&text);
        if (code_point == '"' || code_point == '\\')
            buffer_printf(out, "\\%c", code_point);
        else if (code_point < 0xA0) /* C0 and C1 controls, which a terminal would obey. */
            buffer_printf(out, "\\u%04x", (unsigned)code_point);
        else
            text_append_code_point(out, code_point);
    }
    buffer_char(out, '"');
}

static void start_value(struct buffer *out, const char *key) {
    const char *last = out->size ? &out->data[out->size - 1] : "\n";
    if (*last != '{' && *last != '[' && *last != '\n') buffer_char(out, ',');
    if (!key) return;
    append_quoted(out, bytes_of_text(key));
    buffer_char(out, ':');
}

void json_open(struct buffer *out, const char *key, char bracket) {
    start_value(out, key);
    buffer_char(out, bracket);
}

void json_close(struct buffer *out, char bracket) {
    buffer_char(out, bracket);
}

void json_put_bytes_as_text(struct buffer *out, const char *key, struct bytes text) {
    start_value(out, key);
    append_quoted(out, text);
}

void json_put_text(struct buffer *out, const char *key, const char *text) {
    if (text)
        json_put_bytes_as_text(out, key, bytes_of_text(text));
    else
        json_put_raw(out, key, "null");
}

void json_put_hex(struct buffer *out, const char *key, struct bytes bytes) {
    json_open(out, key, '"');
    hex_append(out, bytes);
    json_close(out, '"');
}

void json_put_integer(struct buffer *out, const char *key, int64_t value) {
    start_value(out, key);
    wei_append(out, value, UNIT_WEI);
}

void json_put_bool(struct buffer *out, const char *key, bool value) {
    json_put_raw(out, key, value ? "true" : "false");
}

void json_put_wei(struct buffer *out, const char *key, wei amount) {
    json_open(out, key, '"');
    wei_append(out, amount, UNIT_WEI);
    json_close(out, '"');
}

void json_put_raw(struct buffer *out, const char *key, const char *json) {
    start_value(out, key);
    buffer_puts(out, json);
}
