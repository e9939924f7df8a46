#include "signer/web3signer.h"

#include <string.h>

#include "base/json.h"

enum { TIMEOUT_MS = 10000, REPLY_BYTES_MAX = 1 << 20, HTTP_OK = 200, HTTP_FORBIDDEN = 403 };

static bool call(const struct remote_signer *remote, struct arena *arena, const cJSON **result,
                 const char *method, const char *params, struct error *err) {
    struct http_request request = {
        .method = "POST",
        .url = remote->url,
        .body = bytes_of_text(
            arena_printf(arena, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"%s\",\"params\":[%s]}",
                         method, params)),
        .timeout_ms = TIMEOUT_MS,
        .reply_bytes_max = REPLY_BYTES_MAX,
        .safe_to_repeat = true,
    };
    text_list_add(arena, &request.headers, "Content-Type: application/json");
    struct http_response response;
    remote->http->send(remote->http, arena, &response, &request, 1);
    const char *origin = url_origin(arena, remote->url);
    if (response.outcome != HTTP_ANSWERED)
        return failure(err, ERROR_FAULT, "the signer at %s gave no answer: %s", origin,
                       response.problem);
    if (response.status == HTTP_FORBIDDEN && strstr(response.body, "Host not authorized"))
        return failure(err, ERROR_FAULT,
                       "the signer at %s does not answer to that host name; add the name to "
                       "Web3Signer's --http-host-allowlist",
                       origin);
    const cJSON *reply = json_parse(arena, response.body, response.body_size);
    const char *refusal = json_text(json_member(reply, "error"), "message");
    if (refusal)
        return failure(err, ERROR_FAULT, "the signer at %s refused %s: %s", origin, method,
                       text_printable(arena, refusal));
    *result = json_member(reply, "result");
    return (response.status == HTTP_OK && *result) ||
           failure(err, ERROR_FAULT,
                   "the signer at %s answered %s with HTTP %d and no result; KEEPER_SIGNER_URL "
                   "must be its JSON-RPC address",
                   origin, method, response.status);
}

bool remote_signer_account(const struct remote_signer *remote, struct arena *arena,
                           struct address *out, const struct address *wanted, struct error *err) {
    const cJSON *accounts, *account;
    if (!call(remote, arena, &accounts, "eth_accounts", "", err)) return false;
    struct text_list held = {0};
    cJSON_ArrayForEach(account, accounts) {
        if (!hex_parse_exact(out->bytes, ADDRESS_BYTES, cJSON_GetStringValue(account)))
            return failure(err, ERROR_FAULT, "the signer lists an account that is no address");
        if (wanted && address_equal(out, wanted)) return true;
        text_list_add(arena, &held, address_text(arena, out));
    }
    if (held.count == 0) return failure(err, ERROR_USAGE, "the signer holds no account");
    return (!wanted && held.count == 1) ||
           failure(err, ERROR_USAGE, "set KEEPER_ADDRESS to one of the signer's accounts: %s",
                   text_join(arena, held, ", "));
}

static const char *request_text(struct arena *arena, const struct address *from,
                                const struct tx *tx) {
    struct buffer out = {.arena = arena};
    json_open(&out, NULL, '{');
    json_put_hex(&out, "from", BYTES_OF(from->bytes));
    json_put_hex(&out, "to", BYTES_OF(tx->call.to.bytes));
    json_put_hex(&out, "data", tx->call.data);
    json_put_text(&out, "value", wei_quantity(arena, tx->call.value));
    json_put_text(&out, "chainId", wei_quantity(arena, tx->chain_id));
    json_put_text(&out, "nonce", wei_quantity(arena, tx->nonce));
    json_put_text(&out, "gas", wei_quantity(arena, tx->gas));
    json_put_text(&out, tx->legacy ? "gasPrice" : "maxFeePerGas",
                  wei_quantity(arena, tx->fees.cap));
    if (!tx->legacy) json_put_text(&out, "maxPriorityFeePerGas", wei_quantity(arena, tx->fees.tip));
    json_close(&out, '}');
    return buffer_text(&out);
}

bool remote_signer_sign(const struct remote_signer *remote, struct arena *arena, struct bytes *out,
                        const struct address *from, const struct tx *tx, struct error *err) {
    const cJSON *result;
    if (!call(remote, arena, &result, "eth_signTransaction", request_text(arena, from, tx), err))
        return false;
    /* geth and reth put the bytes in an object. */
    const char *raw = cJSON_IsString(result) ? result->valuestring : json_text(result, "raw");
    return hex_parse(arena, out, raw) ||
           failure(err, ERROR_FAULT, "the signer's answer is no signed transaction");
}
