/* All logs of a range of blocks, from a node that may refuse, lag, or cut its reply short. */
#pragma once

#include "scan/calls.h"

struct fetched {
    struct log_list logs; /* Tidy. */
    /* At the first height that is new and at the last, or else the newest block below it. */
    struct header first;
    struct header last;
    struct hash parent; /* The hash of the newest block below that first height. */
};

MUST_USE bool fetch_logs(struct fetch *fetch, struct fetched *out, const struct log_query *query,
                         struct error *err);
/* For sorted logs that several replies gave, each perhaps from another backend: fails unless they
 * are all that the query has, up to the newest of them. */
MUST_USE bool fetch_confirm(struct fetch *fetch, struct log_list logs,
                            const struct log_query *query, struct error *err);
