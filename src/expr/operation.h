/* Operators, functions and filters: each makes a value from values, and is a row of a table. */
#pragma once

#include "expr/value.h"

enum { OPERANDS_MAX = 3, RANGE_MAX = 100000 };

struct application {
    struct arena *arena;
    const struct operation *operation;
    const struct value *operands;
    size_t count;
    struct error *err;
};

struct operation {
    const char *name;
    bool (*apply)(const struct application *application, struct value *out);
    int variant; /* Tells apart the operations that share `apply`. */
    enum value_kind result;
    size_t required;                /* A filter's first operand is what stands before the |. */
    unsigned accepts[OPERANDS_MAX]; /* A bit for each kind of value; 0 past the last operand. */
};

#define KIND_BIT(kind) (1U << (kind))

/* Each gives NULL if there is none. Operators are such as "+", "==", "not", "negate" or "index". */
const struct operation *operation_find(const char *name);
const struct operation *function_find(const char *name);
const struct operation *filter_find(const char *name);
struct text_list filter_names(struct arena *arena);
