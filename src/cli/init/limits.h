/* The keeper's limits for a chain whose gas is too dear for the defaults. No I/O. */
#pragma once

#include "base/text.h"
#include "chain/chains.h"
#include "chain/fee_history.h"

struct init_limits {
    struct text_list settings; /* Such as "MAX_FEE_GWEI=240"; empty if the defaults fit. */
    const char *text;          /* The same for the .env file, with comments; "" for none. */
};

struct init_limits init_limits_fit(struct arena *arena, const struct fee_history *fees,
                                   const struct chain *chain);
