/* Inside src/chain: a handle, and what all handles of one pool know about its endpoints. That is
 * shared between threads. Each fact but a rate stands alone, so atomics are enough. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "chain/call_notes.h"
#include "chain/options.h"
#include "chain/rate.h"
#include "chain/wire.h"

enum {
    BATCH_CALLS_MAX = 100, /* The lowest default among the clients. */
    LAG_BLOCKS_MAX = 3,
    LANES_IN_FLIGHT_MAX = 32,
    REFUSAL_KEPT_MS = 10 * MS_PER_MINUTE, /* Of a size, a block's hash or an override. */
};

enum override {
    OVERRIDE_STATE,
    OVERRIDE_BLOCK, /* Its number and time, in eth_call. */
    OVERRIDE_BASE_FEE,
    OVERRIDE_ESTIMATE,  /* Its number and time, in eth_estimateGas. */
    OVERRIDE_HEAD_HASH, /* A call with the next number can read the head's hash. */
    OVERRIDE_COUNT,
};

enum support { SUPPORT_UNKNOWN, SUPPORT_PROVEN, SUPPORT_LACKING };

enum endpoint_standing {
    ENDPOINT_GOOD,
    ENDPOINT_DOUBTED, /* Failed or lagged: used after the good ones, until it proves itself. */
    ENDPOINT_WRONG_CHAIN,
};

struct endpoint {
    const char *url;
    const char *name;
    _Atomic enum endpoint_standing standing;
    atomic_bool chain_passed;
    _Atomic int64_t quiet_until_ms; /* It gets no request before this. */
    _Atomic int64_t throttles;      /* In a row. */
    struct rate rate;               /* For paced handles. Under the pool's rate_lock. */
    atomic_size_t batch_limit;
    _Atomic int64_t batch_limit_until_ms;
    atomic_bool takes_hashes;           /* It served the last read that named its block by hash. */
    _Atomic int64_t by_number_until_ms; /* Before this, reads name their block by number. */
    _Atomic enum support supports[OVERRIDE_COUNT];
    _Atomic int64_t supports_until_ms[OVERRIDE_COUNT];
    _Atomic int64_t call_gas; /* What it gives an eth_call; 0 until a bulk call has shown it. */
    atomic_size_t bulk_limit; /* Calls in one bulk call. */
    _Atomic int64_t bulk_limit_until_ms;
};

struct pool {
    struct arena arena;
    struct rpc_options options;
    struct endpoint endpoints[ENDPOINTS_MAX];
    size_t count;
    struct endpoint private_endpoint; /* Its URL is NULL without SEND_URL. */
    struct endpoint *_Atomic in_use;
    pthread_mutex_t rate_lock;
    atomic_bool was_checked;
    _Atomic int64_t checked_ms; /* The last check, or the start. */
    _Atomic int64_t known_head; /* From the last check or poll. */
    _Atomic int64_t server_ms;  /* The Date of the last reply; 0 if it had none. */
    _Atomic int64_t call_count;
    _Atomic int64_t error_counts[RPC_UNKNOWN + 1];
};

struct rpc {
    struct pool *pool;
    struct http *http;
    bool is_clone;
    bool is_paced;
    int64_t turn_ms;        /* When its last paced request left. */
    size_t reply_bytes_max; /* 0 for the usual limit. */
    size_t received_bytes;
    struct endpoint *answerer; /* Of the last batch. */
    struct call_notes call_notes;
};

int64_t pool_now_ms(const struct pool *pool);
/* Fills `out` with all endpoints, best first. */
void pool_rank(struct pool *pool, struct endpoint *out[ENDPOINTS_MAX]);
struct endpoint *pool_best(struct pool *pool);
/* Asks each endpoint for its chain id and head, and gives whether any passed. */
bool pool_check(struct rpc *rpc);

/* How long the endpoint must still be left alone; 0 or less if it may be asked. */
int64_t endpoint_wait_ms(const struct pool *pool, const struct endpoint *endpoint);
/* A paced handle waits for its turn before each request, and tells afterwards how that went. */
void endpoint_await_turn(struct rpc *rpc, struct endpoint *endpoint);
void endpoint_end_turn(struct rpc *rpc, struct endpoint *endpoint, bool was_throttled);
size_t endpoint_batch_limit(const struct pool *pool, const struct endpoint *endpoint);
/* A finding is kept for REFUSAL_KEPT_MS, since a provider may change what stands behind a URL. */
enum support endpoint_support(const struct pool *pool, const struct endpoint *endpoint,
                              enum override override);
void endpoint_note(const struct pool *pool, struct endpoint *endpoint, enum override override,
                   enum support support);
/* wire_request under the handle's limits, and the count of what its reply has taken. */
struct http_request endpoint_request(const struct rpc *rpc, const struct endpoint *endpoint,
                                     struct arena *arena, const struct rpc_call *calls,
                                     size_t count);
void rpc_count_reply(struct rpc *rpc, const struct http_request *request,
                     const struct http_response *response);
/* wire_read, which also counts errors and remembers the endpoint's rate and batch limits. */
struct wire_verdict endpoint_read(struct pool *pool, struct endpoint *endpoint, struct arena *arena,
                                  struct rpc_call *calls, size_t count,
                                  const struct http_response *response);
/* Judges a finished eth_chainId call. Unless it passes, the call is left failed, with the cause. */
bool endpoint_check_chain(struct pool *pool, struct endpoint *endpoint, struct arena *arena,
                          struct rpc_call *call);
void endpoint_doubt(struct pool *pool, struct endpoint *endpoint, const char *cause);
