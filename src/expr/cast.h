/* The functions that give a value its shape in the ABI: casts such as bytes32(0), and encode(...).
 * Like the builders of expr.h, they give NULL after setting the context's error. */
#pragma once

#include "expr/expr.h"

/* address, bytes, bytesN, uintN or intN. */
bool cast_exists(const char *name);
const struct expr *expr_cast(struct context *context, const char *name, const struct expr *operand);

/* Of one call, its calldata. Of anything else, what Solidity's abi.encode gives. */
const struct expr *expr_encode(struct context *context, const struct expr *const *operands,
                               size_t count);
