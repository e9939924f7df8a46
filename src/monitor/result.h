/* A result is stated once, as a list of named fields. Under --json the fields are printed as one
 * object on a line. For people, a wording such as "{rows} rows in {tables} tables" quotes them. */
#pragma once

#include "base/json.h"
#include "chain/chains.h"
#include "store/store.h"

enum field_type {
    FIELD_ABSENT,
    FIELD_TEXT,  /* NULL is JSON's null. */
    FIELD_WORDS, /* Text that only a wording uses. */
    FIELD_INTEGER,
    FIELD_AMOUNT, /* Wei in JSON, and the chain's coin in a wording. */
    /* No wording can quote the rest. */
    FIELD_BOOL,
    FIELD_JSON, /* Text that is JSON already, or NULL. */
    FIELD_OBJECT,
    FIELD_ARRAY, /* Its members' names are NULL. */
};

struct fields {
    const struct field *items;
    size_t count;
};

struct field {
    const char *name;
    enum field_type type;
    const char *text;
    int64_t integer;
    wei amount;
    const struct chain *chain;
    struct fields members;
};

#define TEXT_FIELD(name, value) ((struct field){name, FIELD_TEXT, .text = (value)})
#define WORDS_FIELD(name, value) ((struct field){name, FIELD_WORDS, .text = (value)})
#define INTEGER_FIELD(name, value) ((struct field){name, FIELD_INTEGER, .integer = (value)})
#define AMOUNT_FIELD(name, of, value)                                                              \
    ((struct field){name, FIELD_AMOUNT, .chain = (of), .amount = (value)})
#define BOOL_FIELD(name, value) ((struct field){name, FIELD_BOOL, .integer = (bool)(value)})
#define JSON_FIELD(name, value) ((struct field){name, FIELD_JSON, .text = (value)})
#define OBJECT_FIELD(name, value) ((struct field){name, FIELD_OBJECT, .members = (value)})
#define ARRAY_FIELD(name, value) ((struct field){name, FIELD_ARRAY, .members = (value)})
#define FIELD_IF(condition, value) ((condition) ? (value) : (struct field){0})
/* A cell of the store, as a number, a text or null. */
struct field cell_field(const char *name, struct sql_value cell);
struct field texts_field(struct arena *arena, const char *name, struct text_list texts);

/* A list that lasts to the end of the enclosing block. */
#define FIELDS(...)                                                                                \
    ((struct fields){(const struct field[]){__VA_ARGS__},                                          \
                     COUNT_OF(((const struct field[]){__VA_ARGS__}))})
/* A copy in the arena. The members of nested fields are not copied. */
struct fields fields_keep(struct arena *arena, struct fields fields);
/* `list` is zeroed, or was made by fields_keep or this function. */
void fields_add(struct arena *arena, struct fields *list, struct fields more);
/* Adds a copy of `members` to an array, as an object. */
void fields_add_object(struct arena *arena, struct fields *array, struct fields members);

char *fields_json(struct arena *arena, struct fields fields);
/* A wording is always a literal of ours: to name a field that is not there is a bug. */
char *fields_word(struct arena *arena, const char *wording, struct fields fields);

enum printer_form {
    FORM_REPORT, /* Lines with their labels in a column, on stdout. */
    FORM_LOG,    /* The same lines as a service's log; an indented one joins the one before. */
    FORM_JSON,
};

/* Collects results until they are flushed. Set the form and leave the rest zeroed. */
struct printer {
    enum printer_form form;
    struct arena arena; /* Also for the caller's fields; each flush empties it. */
    struct buffer text;
};

/* A JSON line of this type, or else the wording beside its label. `type` is NULL for a line that
 * only people get, `wording` for one that only JSON has, and `label` for text that fills the line.
 */
void print_result(struct printer *out, const char *type, const char *label, const char *wording,
                  struct fields fields);
/* A line for people only. With a label, the text is made printable and kept on its line. */
void print_line(struct printer *out, const char *label, const char *format, ...) PRINTF_LIKE(3);
/* What has been collected. */
struct buffer *printer_buffer(struct printer *out);
/* Writes whole lines at once, so each thread may have a printer of its own. */
void printer_flush(struct printer *out);
/* Flushes and frees. */
void printer_close(struct printer *out);
