/* Amounts of the chain's own coin. Whatever comes from outside is clamped to WEI_MAX, far above
 * any coin's supply, so sums of amounts cannot overflow and products need only wei_times. */
#pragma once

#include "base/bytes.h"

__extension__ typedef __int128 wei;

#define WEI_MAX ((wei)1 << 110)

enum wei_unit { UNIT_WEI = 0, UNIT_GWEI = 9, UNIT_ETHER = 18 }; /* Decimal places. */

wei wei_min(wei a, wei b);
wei wei_max(wei a, wei b);
wei wei_times(wei amount, int64_t factor);
/* A non-negative amount times numerator / denominator, rounded up. */
wei wei_scale_ceil(wei amount, uint8_t numerator, uint8_t denominator);

wei wei_from_big_endian(struct bytes bytes);
/* The amount is not negative, and fits. */
void wei_to_big_endian(uint8_t *out, size_t size, wei amount);
/* Plain decimals such as -0.25; false for anything finer than a wei or beyond WEI_MAX. */
MUST_USE bool wei_parse(wei *out, const char *text, enum wei_unit unit);
MUST_USE bool wei_parse_quantity(wei *out, const char *text);

/* Exact, without trailing zeros or an exponent. */
void wei_append(struct buffer *out, wei amount, enum wei_unit unit);
char *wei_text(struct arena *arena, wei amount, enum wei_unit unit);
/* As a JSON-RPC quantity; the amount is not negative. */
char *wei_quantity(struct arena *arena, wei amount);
