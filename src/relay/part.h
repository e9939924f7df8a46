/* The calls that a fetch is made of. */
#pragma once

#include "relay/fetch.h"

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

struct part part_for(struct arena *arena, struct log_query query);
/* Parses and tidies its answer. */
MUST_USE bool part_read(struct fetch *fetch, struct part *part, struct error *err);
bool call_is_refused(const struct rpc_call *call);

void batch_add(struct fetch *fetch, struct batch *batch, struct rpc_call *call);
MUST_USE bool batch_send(struct fetch *fetch, struct batch batch, struct error *err);
