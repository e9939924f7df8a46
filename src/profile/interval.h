/* A span of time or of blocks, as people write it: 30s, 15m, 1h, 7d, 2w or 100 blocks. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* At most one of the two is not 0. */
struct interval {
    int64_t seconds;
    int64_t blocks;
};

MUST_USE bool interval_parse(struct interval *out, const char *text);
