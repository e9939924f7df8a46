/* The syntax of expressions and templates. From loosest to tightest: or, and, not, comparisons,
 * filters, + and -, * and /, the minus sign, then fields, indexes and calls. On bad text these give
 * NULL and set the context's error. */
#pragma once

#include "expr/expr.h"

const struct expr *expr_compile(struct context *context, const struct document *node,
                                enum value_kind kind);
/* Leaves the result as it is, even if that is an absent key of the manifest. */
const struct expr *expr_parse(struct context *context, const struct document *node);
const struct expr *template_compile(struct context *context, const struct document *node);
/* Whether the language itself has a function of that name. */
bool expr_is_function(const char *name);

/* Multiplies by what a unit such as ether or days stands for. */
MUST_USE bool unit_apply(struct arena *arena, struct number *number, const char *unit,
                         const struct document *place, struct error *err);
