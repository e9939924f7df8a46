/* How to reach the nodes. */
#pragma once

#include "base/clock.h"
#include "net/http.h"

enum { ENDPOINTS_MAX = 16 };

struct rpc_options {
    int64_t chain_id; /* 0 takes any chain. */
    struct text_list urls;
    const char *send_url; /* NULL to send publicly. */
    int64_t timeout_ms;
    const char *ca_file; /* As for http_create. */
    struct http *http;   /* NULL for a real client. */
    struct clock *clock;
};
