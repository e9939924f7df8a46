/* A record as one line of text, for the store. Its fields are cells between semicolons, and an
 * empty cell is a field that has no value. Stored rows depend on this form. */
#pragma once

#include "expr/value.h"

/* Appends one value, which has no semicolon in it. */
void packed_append(struct buffer *out, const struct value *value);
/* The same for an element that packed_merge is to add to the list in the older cell. */
void packed_append_element(struct buffer *out, const struct value *value);
/* The newer record, with the older one's cells where it has none. A list that would grow past 256
 * elements or 256 KiB has no value from then on. */
char *packed_merge(struct arena *arena, const char *older, const char *newer);
/* A field without a value is VALUE_ANY. False if the text is not of that type. */
MUST_USE bool packed_read(struct arena *arena, struct value *out, const char *text,
                          const struct type *record);
