/* Calls as one HTTP request, and its response as their answers. No I/O. */
#pragma once

#include "chain/call.h"
#include "net/http.h"

/* What a response says beyond each call's answer. */
struct wire_verdict {
    bool refused_batch;     /* The endpoint takes fewer calls in a request. */
    size_t stated_limit;    /* How many, if it said; else 0. */
    bool try_fewer;         /* Refused, too large or with answers left out. */
    int64_t retry_after_ms; /* 0 unless it asked for a wait. */
};

/* How many of the calls, from the first on, are small enough for one request. At least one. */
size_t wire_count_fitting(const struct rpc_call *calls, size_t count);
/* A single call does not travel as a batch. */
struct http_request wire_request(struct arena *arena, const char *url, int64_t timeout_ms,
                                 const struct rpc_call *calls, size_t count);
/* Gives every call a status. */
struct wire_verdict wire_read(struct arena *arena, struct rpc_call *calls, size_t count,
                              const struct http_response *response);
/* Replaces whatever answer the calls have. */
void wire_mark(struct rpc_call *calls, size_t count, enum rpc_status status, const char *message);
