#include "chain/options.h"

enum { TIMEOUT_MS_MIN = 10, TIMEOUT_MS_MAX = 10 * MS_PER_MINUTE };

bool rpc_options_read(struct rpc_options *out, struct settings *settings, int64_t chain_id,
                      struct error *err) {
    *out = (struct rpc_options){
        .chain_id = chain_id, .ca_file = http_ca_file(settings), .clock = clock_system()};
    const char *whole;
    if (!settings_require(settings, &whole, "RPC_URL", err) ||
        !settings_list(settings, &out->urls, "RPC_URL", err) ||
        !settings_text(settings, &out->send_url, "SEND_URL", err) ||
        !settings_integer(settings, &out->timeout_ms, "RPC_TIMEOUT_MS", TIMEOUT_MS_MIN,
                          TIMEOUT_MS_MAX, err))
        return false;
    if (out->urls.count == 0 || out->urls.count > ENDPOINTS_MAX)
        return failure(err, ERROR_USAGE, "RPC_URL must name 1 to %d endpoints", ENDPOINTS_MAX);
    for (size_t i = 0; i < out->urls.count; i++)
        if (!url_check(out->urls.items[i], "RPC_URL", "http, https", err)) return false;
    return !out->send_url || url_check(out->send_url, "SEND_URL", "http, https", err);
}
