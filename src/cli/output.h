/* Results on stdout. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Starts a --json line with its type; add members, then close it. */
void output_open_line(struct buffer *out, const char *type);
void output_close_line(struct buffer *out);
/* A cell of the store as a JSON number, string or null. */
void output_put_cell(struct buffer *out, const char *key, struct sql_value cell);

/* Writes whole lines at once and empties the buffer; from any thread. A reader that has gone away
 * stops nothing, and is reported by output_check. */
void output_flush(struct buffer *out);
MUST_USE bool output_check(struct error *err);

/* A line of a readable report: the label in a column of its own. */
void output_field(struct buffer *out, const char *label, const char *value);
