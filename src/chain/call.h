/* One JSON-RPC call, and what became of it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum rpc_status {
    RPC_PENDING, /* Not sent yet. */
    RPC_OK,
    RPC_REVERT,
    RPC_EXECUTION_FAILED, /* Out of gas, an invalid opcode: the EVM's answer, but no revert. */
    RPC_NO_ANSWER,        /* A time-out, an outage, a reply without this call. */
    RPC_TIMED_OUT,        /* The node gave up on this one call, as it ran too long. */
    RPC_LAGGING,          /* The node lacks that block, or its state. */
    RPC_THROTTLED,
    RPC_QUOTA,
    RPC_TOO_MUCH, /* Too wide a range, too many results, too large a reply. */
    RPC_UNSUPPORTED,
    RPC_INVALID,
    /* Answers to a send. None of them proves that the bytes went nowhere. */
    RPC_KNOWN,
    RPC_NONCE_LOW,
    RPC_NONCE_HIGH,
    RPC_UNDERPRICED, /* As a replacement or as such. */
    RPC_NO_FUNDS,
    RPC_POOL_FULL,
    RPC_REFUSED, /* Gas limit, fee cap, chain id or signature. */
    RPC_UNKNOWN,
};

/* How a call of a batch may travel. Lane 0 keeps its order. The calls of any other lane stand next
 * to each other, and go in requests of their own at the same time as the rest. */
struct lane {
    int number;
    int16_t patience_ms; /* If not 0: how long it is awaited once another request is answered. */
    bool may_hang;       /* If the node answers others and not this, it is RPC_TIMED_OUT. */
};

struct rpc_call {
    const char *method;
    const char *params; /* A JSON array. */

    enum rpc_status status;
    const cJSON *result; /* If RPC_OK; may be JSON null. NULL for a call that travelled in bulk. */
    union {
        struct bytes revert; /* If RPC_REVERT; empty where the node gave no bytes. */
        struct bytes output; /* In place of a result. read_bytes takes either. */
    };
    const char *message; /* Unless RPC_OK: printable and free of secrets. */

    /* Where `params` name a block by hash (EIP-1898): its number as JSON, for endpoints that take
     * no hash. Else NULL. */
    const char *block_by_number;
    struct lane lane;
};

/* How such a block starts in the params. */
#define BLOCK_BY_HASH "{\"blockHash\":"

/* Whether it has a node's answer, be it an error. */
bool rpc_is_answered(const struct rpc_call *call);
/* True if the call is RPC_OK; else a fault that names the method, the cause and what to do. */
MUST_USE bool rpc_succeeded(const struct rpc_call *call, struct error *err);
/* What to do about it, after a semicolon; or "". */
const char *rpc_status_advice(enum rpc_status status);
const char *rpc_status_name(enum rpc_status status);
