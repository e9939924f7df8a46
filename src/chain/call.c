#include "chain/call.h"

bool rpc_is_answered(const struct rpc_call *call) {
    return call->status != RPC_PENDING && call->status != RPC_NO_ANSWER &&
           call->status != RPC_THROTTLED && call->status != RPC_QUOTA;
}

bool rpc_succeeded(const struct rpc_call *call, struct error *err) {
    if (call->status == RPC_OK) return true;
    return failure(err, ERROR_FAULT, "%s failed: %s%s", call->method,
                   call->message ? call->message : rpc_status_name(call->status),
                   rpc_status_advice(call->status));
}

const char *rpc_status_advice(enum rpc_status status) {
    if (status == RPC_THROTTLED || status == RPC_QUOTA)
        return "; add an endpoint to RPC_URL or raise the provider's limit";
    if (status == RPC_LAGGING) return "; the node is behind, or keeps no state that old";
    if (status == RPC_UNSUPPORTED) return "; use an RPC_URL that supports it";
    return "";
}

const char *rpc_status_name(enum rpc_status status) {
    static const char *const NAMES[RPC_UNKNOWN + 1] = {
        [RPC_PENDING] = "pending",         [RPC_OK] = "ok",
        [RPC_REVERT] = "revert",           [RPC_EXECUTION_FAILED] = "execution_failed",
        [RPC_NO_ANSWER] = "no_answer",     [RPC_LAGGING] = "lagging",
        [RPC_THROTTLED] = "throttled",     [RPC_QUOTA] = "quota",
        [RPC_TOO_MUCH] = "too_much",       [RPC_UNSUPPORTED] = "unsupported",
        [RPC_INVALID] = "invalid",         [RPC_KNOWN] = "known",
        [RPC_NONCE_LOW] = "nonce_low",     [RPC_NONCE_HIGH] = "nonce_high",
        [RPC_UNDERPRICED] = "underpriced", [RPC_NO_FUNDS] = "no_funds",
        [RPC_POOL_FULL] = "pool_full",     [RPC_REFUSED] = "refused",
        [RPC_UNKNOWN] = "unknown",         [RPC_TIMED_OUT] = "timed_out",
    };
    return NAMES[status];
}
