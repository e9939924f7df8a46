/* How many RPC calls a day `keeper run` will make for a profile while nothing is due. It asks the
 * node what an idle pass would ask, counts that, and multiplies by the passes in a day. */
#pragma once

#include "keeper/preview.h"

struct bill {
    int64_t calls_per_day; /* Without a bound. */
    const char *text;      /* With what the figure is made of. */
};

MUST_USE bool bill_estimate(struct arena *arena, struct bill *out,
                            const struct preview_options *options, struct settings *settings,
                            struct error *err);
