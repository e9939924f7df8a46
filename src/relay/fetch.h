/* All logs of a range of blocks, from a node that may refuse, lag, or cut its reply short. */
#pragma once

#include <pthread.h>

#include "relay/logs.h"
#include "relay/pace.h"

enum { ENDPOINT_NAME_BYTES_MAX = 256 };

/* What all threads have learnt of the endpoint in use. */
struct provider {
    pthread_mutex_t lock;
    char endpoint[ENDPOINT_NAME_BYTES_MAX];
    struct reply_counts counts;
    size_t addresses_max;          /* In one query. */
    pthread_mutex_t receipts_turn; /* A block's receipts are large: one thread at a time. */
};

void provider_init(struct provider *provider);

struct fetch {
    struct rpc *rpc;
    struct arena *arena;
    struct provider *provider;
    size_t bytes_max;    /* Of one reply; 0 for the endpoint pool's own limit. */
    int64_t read_before; /* The blocks up to here are being read again. */
    bool may_lag;        /* Where a backend could lack blocks. */
    bool ends_at_tip;    /* Where that is likeliest. */
    bool may_reorg;      /* Where a backend could be on another fork. */

    struct pace_reply reply; /* The largest so far. */
    /* After a failure: what it says about the range. */
    enum pace_result result;
    bool unanswered;
};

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
