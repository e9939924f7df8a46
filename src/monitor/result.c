#include "monitor/result.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

struct field cell_field(const char *name, struct sql_value cell) {
    if (cell.type == SQL_INTEGER) return INTEGER_FIELD(name, cell.integer);
    return TEXT_FIELD(name, cell.type == SQL_TEXT ? cell.text : NULL);
}

struct field texts_field(struct arena *arena, const char *name, struct text_list texts) {
    struct fields items = {0};
    for (size_t i = 0; i < texts.count; i++)
        fields_add(arena, &items, FIELDS(TEXT_FIELD(NULL, texts.items[i])));
    return ARRAY_FIELD(name, items);
}

struct fields fields_keep(struct arena *arena, struct fields fields) {
    struct fields kept = {0};
    fields_add(arena, &kept, fields);
    return kept;
}

void fields_add(struct arena *arena, struct fields *list, struct fields more) {
    struct field *items = (struct field *)list->items;
    for (size_t i = 0; i < more.count; i++) *ARENA_PUSH(arena, items, list->count) = more.items[i];
    list->items = items;
}

void fields_add_object(struct arena *arena, struct fields *array, struct fields members) {
    fields_add(arena, array, FIELDS(OBJECT_FIELD(NULL, fields_keep(arena, members))));
}

static void put_members(struct buffer *out, struct fields fields) {
    for (size_t i = 0; i < fields.count; i++) {
        const struct field *field = &fields.items[i];
        switch (field->type) {
        case FIELD_ABSENT:
        case FIELD_WORDS: break;
        case FIELD_TEXT: json_put_text(out, field->name, field->text); break;
        case FIELD_INTEGER: json_put_integer(out, field->name, field->integer); break;
        case FIELD_AMOUNT: json_put_wei(out, field->name, field->amount); break;
        case FIELD_BOOL: json_put_bool(out, field->name, field->integer); break;
        case FIELD_JSON: json_put_raw(out, field->name, field->text ? field->text : "null"); break;
        case FIELD_OBJECT:
        case FIELD_ARRAY:
            json_open(out, field->name, field->type == FIELD_OBJECT ? '{' : '[');
            put_members(out, field->members);
            json_close(out, field->type == FIELD_OBJECT ? '}' : ']');
        }
    }
}

char *fields_json(struct arena *arena, struct fields fields) {
    struct buffer out = {.arena = arena};
    put_members(&out, FIELDS(OBJECT_FIELD(NULL, fields)));
    return buffer_text(&out);
}

static void quote_field(struct buffer *out, struct fields fields, const char *name, size_t size) {
    const struct field *field = NULL;
    for (size_t i = 0; i < fields.count && !field; i++) {
        const char *other = fields.items[i].name;
        if (other && strncmp(other, name, size) == 0 && !other[size]) field = &fields.items[i];
    }
    INVARIANT(field && field->type <= FIELD_AMOUNT);
    if (field->type == FIELD_INTEGER)
        buffer_printf(out, "%" PRId64, field->integer);
    else if (field->type == FIELD_AMOUNT)
        buffer_puts(out, chain_amount(out->arena, field->chain, field->amount));
    else if (field->text)
        buffer_puts(out, field->text);
}

char *fields_word(struct arena *arena, const char *wording, struct fields fields) {
    struct buffer out = {.arena = arena};
    for (const char *open; (open = strchr(wording, '{'));) {
        size_t size = strcspn(open + 1, "}");
        buffer_append(&out, wording, (size_t)(open - wording));
        quote_field(&out, fields, open + 1, size);
        wording = open + size + 2;
    }
    buffer_puts(&out, wording);
    return buffer_text(&out);
}

struct buffer *printer_buffer(struct printer *out) {
    out->text.arena = &out->arena;
    return &out->text;
}

static void put_line(struct printer *out, const char *label, const char *text) {
    struct buffer *buffer = printer_buffer(out);
    if (label) {
        buffer_printf(buffer, out->form == FORM_LOG ? "%s " : "%-14s ", label);
        text_append_printable(buffer, bytes_of_text(text));
    } else {
        buffer_puts(buffer, text);
    }
    buffer_char(buffer, '\n');
}

void print_result(struct printer *out, const char *type, const char *label, const char *wording,
                  struct fields fields) {
    if (out->form != FORM_JSON && wording)
        put_line(out, label, fields_word(&out->arena, wording, fields));
    if (out->form != FORM_JSON || !type) return;
    struct buffer *buffer = printer_buffer(out);
    json_open(buffer, NULL, '{');
    json_put_text(buffer, "type", type);
    put_members(buffer, fields);
    json_close(buffer, '}');
    buffer_char(buffer, '\n');
}

void print_line(struct printer *out, const char *label, const char *format, ...) {
    if (out->form == FORM_JSON) return;
    va_list arguments;
    va_start(arguments, format);
    put_line(out, label, arena_vprintf(&out->arena, format, arguments));
    va_end(arguments);
}

static void log_lines(char *text) {
    for (char *end = text; (end = strchr(end, '\n')); end++) {
        *end = end[1] == ' ' ? ' ' : '\0';
        if (*end) continue;
        log_info("%s", text);
        text = end + 1;
    }
}

void printer_flush(struct printer *out) {
    if (out->text.size && out->form == FORM_LOG) {
        log_lines(buffer_text(&out->text));
    } else if (out->text.size) {
        fwrite(out->text.data, 1, out->text.size, stdout);
        fflush(stdout);
    }
    out->text = (struct buffer){0};
    arena_reset(&out->arena);
}

void printer_close(struct printer *out) {
    printer_flush(out);
    arena_free(&out->arena);
}
