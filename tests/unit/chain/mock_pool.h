/* An endpoint pool over scripted nodes and a clock that moves only when something waits. */
#pragma once

#include "chain/rpc.h"

enum { MOCK_CHAIN_ID = 7, MOCK_NODES = 3, MOCK_TIMEOUT_MS = 10000 };

/* Left alone, a node answers eth_chainId and eth_blockNumber truly, and any other call with
 * "<its index>:<the params>". */
struct mock_node {
    int64_t chain_id;
    int64_t head;
    bool hangs;
    bool reverses;
    bool omits_first;   /* Of a batch's replies. */
    size_t batch_limit; /* 0 for none. A larger batch gets the refusal. */
    int refusals;       /* So do this many of the next requests. */
    struct {
        int status;
        const char *body;
        const char *header;
    } refusal;
    const char *failing; /* Calls whose JSON holds this text get `error`. */
    const char *error;
    const char *result; /* JSON, in place of the echo. */

    struct text_list requests; /* Each one's methods, with commas between. */
    int64_t asked_ms;
};

struct mock_pool {
    struct http http;
    struct clock clock;
    int64_t now_ms;
    bool stopping;
    struct mock_node nodes[MOCK_NODES];
    struct rpc *rpc;
};

extern struct mock_pool mock;

/* A fresh pool over the first `count` nodes. With `sends_privately`, the last is SEND_URL. */
void mock_start(size_t count, bool sends_privately);
/* The node's requests since the last call, with spaces between. */
const char *mock_requests(size_t node);
