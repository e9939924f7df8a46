/* Prices at the ticks of a Uniswap v3 or v4 pool, with the roundings that contracts make. */
#pragma once

#include "expr/number.h"

enum { TICK_MAX = 887272 };

/* What one unit of currency1 costs in currency0, times 10^scale; or, with `of_currency0`, the
 * other way round. The tick is within TICK_MAX of zero. */
struct number tick_price(struct arena *arena, int64_t tick, unsigned scale, bool of_currency0);
