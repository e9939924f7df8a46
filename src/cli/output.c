#include "cli/output.h"

#include <stdio.h>

#include "base/text.h"

void output_open_line(struct buffer *out, const char *type) {
    json_open(out, NULL, '{');
    json_put_text(out, "type", type);
}

void output_close_line(struct buffer *out) {
    json_close(out, '}');
    buffer_char(out, '\n');
}

void output_put_cell(struct buffer *out, const char *key, struct sql_value cell) {
    if (cell.type == SQL_INTEGER)
        json_put_integer(out, key, cell.integer);
    else
        json_put_text(out, key, cell.type == SQL_TEXT ? cell.text : NULL);
}

void output_flush(struct buffer *out) {
    if (out->size == 0) return;
    fwrite(out->data, 1, out->size, stdout);
    fflush(stdout);
    out->size = 0;
}

bool output_check(struct error *err) {
    return !ferror(stdout) || failure(err, ERROR_FAULT, "could not write all results to stdout");
}

void output_field(struct buffer *out, const char *label, const char *value) {
    buffer_printf(out, "%-14s ", label);
    text_append_printable(out, bytes_of_text(value));
    buffer_char(out, '\n');
}
