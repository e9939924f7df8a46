/* The calls that fetching a range is made of, and what their replies teach about the provider. */
#pragma once

#include <pthread.h>

#include "chain/objects.h"
#include "scan/breadth.h"
#include "scan/logs.h"
#include "scan/lookback.h"
#include "scan/pace.h"

enum { ENDPOINT_NAME_BYTES_MAX = 256 };

/* What all threads have learnt of the endpoint in use. */
struct provider {
    pthread_mutex_t lock;
    char endpoint[ENDPOINT_NAME_BYTES_MAX];
    struct reply_counts counts;
    size_t addresses_max;          /* In one query. */
    pthread_mutex_t receipts_turn; /* A block's receipts are large: one thread at a time. */
};

/* One attempt at one range. */
struct fetch {
    struct rpc *rpc;
    struct arena *arena;
    struct provider *provider;
    size_t bytes_max;      /* Of one reply; 0 for the endpoint pool's own limit. */
    int64_t read_before;   /* The blocks up to here are being read again. */
    struct hash read_hash; /* That block's, or zero. */
    bool may_lag;          /* Where a backend could lack blocks. */
    bool ends_at_tip;      /* Where that is likeliest. */
    bool may_reorg;        /* Where a backend could be on another fork. */
    const struct header *head;
    struct block_range unvouched; /* See lookback.h. */
    /* The block whose chain the next request must be answered from, or NULL for any. */
    const struct header *anchor;
    bool by_topic; /* Without addresses. */

    struct topic_yield yield;
    struct pace_reply reply; /* The largest so far. */
    /* After a failure: what it says about the range. */
    enum pace_result result;
    bool unanswered;
    bool state_is_pruned; /* A view failed because the node has dropped that state. */
};

/* One eth_getLogs: a range is asked for in several where its addresses are many. */
struct part {
    struct log_query query;
    struct rpc_call call;
    struct log_list logs;
    size_t raw_count;
};

struct batch {
    struct rpc_call **calls;
    size_t count;
};

/* Lowers the limit on addresses to `limit` if that is lower, and gives the limit. */
size_t provider_limit_addresses(struct provider *provider, size_t limit);

struct part part_for(struct arena *arena, struct log_query query);
/* Parses and tidies its answer. */
MUST_USE bool part_read(struct fetch *fetch, struct part *part, struct error *err);
bool call_is_refused(const struct rpc_call *call);

void batch_add(struct fetch *fetch, struct batch *batch, struct rpc_call *call);
MUST_USE bool batch_send(struct fetch *fetch, struct batch batch, struct error *err);

/* One endpoint answers a whole batch, but the next may go to another, or follow a reorg. So a batch
 * also asks for the anchor, unless that is NULL or the `block` that it asks for anyway. */
bool anchor_needs_call(const struct fetch *fetch, int64_t block);
/* Fails if the answered header is at the anchor's height, and is another. */
MUST_USE bool anchor_check(const struct fetch *fetch, const struct rpc_call *header,
                           struct error *err);
