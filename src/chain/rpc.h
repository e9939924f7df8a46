/* JSON-RPC over a pool of endpoints, each checked for its chain id and lag. Failover, batch limits,
 * rate limits, time-outs and size limits end here. A handle serves one thread. */
#pragma once

#include "chain/call.h"
#include "chain/options.h"

struct rpc;
struct endpoint;

/* From RPC_URL, SEND_URL and RPC_TIMEOUT_MS. */
MUST_USE bool rpc_options_read(struct rpc_options *out, struct settings *settings, int64_t chain_id,
                               struct error *err);
/* No I/O yet: an endpoint's chain id is checked along with its first request. */
struct rpc *rpc_create(const struct rpc_options *options);
/* A handle for another thread that shares what is known of the endpoints. Destroy it first. */
struct rpc *rpc_clone(struct rpc *rpc);
void rpc_destroy(struct rpc *rpc);
/* Lowers this handle's limit on a reply; 0 restores it. If a reply to a batch with eth_getLogs
 * passes the limit, every call in it is RPC_TOO_MUCH. Other batches are split. */
void rpc_limit_replies(struct rpc *rpc, size_t bytes_max);
/* For work that can wait: once an endpoint has throttled, all paced handles together keep to the
 * rate that it was found to serve. */
void rpc_pace(struct rpc *rpc, bool is_paced);
/* The reply bytes that this handle's reads have taken so far; an oversized reply counts as the
 * limit. */
size_t rpc_received_bytes(const struct rpc *rpc);

/* Answers the calls, in one request where the endpoint allows it; the answers live in the arena.
 * All answers come from one endpoint. Where the batch must be split, each call of lane 0 is
 * answered no earlier than those before it: put a call that proves a block before the one that
 * needs it. True once every call has a node's answer, be it an error: look at each status. False,
 * with the rest marked too, when no endpoint would answer (a fault) or all are on another chain
 * (usage). */
MUST_USE bool rpc_batch(struct rpc *rpc, struct arena *arena, struct rpc_call *const *calls,
                        size_t count, struct error *err);
/* The same at one endpoint, or at any for NULL. */
MUST_USE bool rpc_batch_at(struct rpc *rpc, struct endpoint *only, struct arena *arena,
                           struct rpc_call *const *calls, size_t count, struct error *err);
/* One call, which fails unless it is RPC_OK. */
MUST_USE bool rpc_one(struct rpc *rpc, struct arena *arena, struct rpc_call *call,
                      struct error *err);

/* Sends signed transactions once, in order: to SEND_URL alone if that is set, else to all endpoints
 * at the same time. Gives for each the most hopeful of the answers. */
struct rpc_call *rpc_broadcast(struct rpc *rpc, struct arena *arena, const struct bytes *raws,
                               size_t count);
bool rpc_sends_privately(const struct rpc *rpc);

/* Asks every endpoint for its chain id and head again, so that one that has drifted or lags is
 * passed over and a preferred one that has recovered is used. Not for the hot path.
 * heads_next does this between blocks, and rpc_batch if nothing else has for a while. */
MUST_USE bool rpc_check_endpoints(struct rpc *rpc, struct error *err);

/* The clock that it was created with, and whether that clock's stop has been requested. */
struct clock *rpc_clock(const struct rpc *rpc);
bool rpc_is_stopping(const struct rpc *rpc);

/* What the wall clock of the node's HTTP server said at its last reply; 0 if it did not say. */
int64_t rpc_server_ms(const struct rpc *rpc);
/* The calls that have been sent so far, to any endpoint and over all clones. */
int64_t rpc_call_count(const struct rpc *rpc);
/* Failed calls so far, over all clones; from any thread. */
int64_t rpc_error_count(const struct rpc *rpc, enum rpc_status status);
/* Whether a request may go to another endpoint than the one before it. */
bool rpc_can_fail_over(const struct rpc *rpc);
/* The origin of the endpoint in use. Each endpoint has its own pointer. */
const char *rpc_endpoint_name(const struct rpc *rpc);
