#include "chain/wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "chain/classify.h"

/* nginx takes 1 MB in a request unless told otherwise, anvil 2 MB and geth 5 MB. */
enum { REQUEST_BYTES_MAX = 768 << 10 };
enum { REPLY_BYTES_MAX = 32 << 20, BACKOFF_S_MAX = 86400, ENVELOPE_BYTES = 80 };

size_t wire_count_fitting(const struct rpc_call *calls, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if ((bytes += strlen(calls[i].params)) > REQUEST_BYTES_MAX) return MAX(i, 1);
    return count;
}

struct http_request wire_request(struct arena *arena, const char *url, int64_t timeout_ms,
                                 const struct rpc_call *calls, size_t count) {
    static const char *headers[] = {"Content-Type: application/json"};
    struct buffer body = {.arena = arena};
    size_t bytes = count * ENVELOPE_BYTES;
    for (size_t i = 0; i < count; i++) bytes += strlen(calls[i].params);
    buffer_reserve(&body, bytes);
    if (count > 1) json_open(&body, NULL, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(&body, NULL, '{');
        json_put_text(&body, "jsonrpc", "2.0");
        json_put_integer(&body, "id", (int64_t)i + 1);
        json_put_text(&body, "method", calls[i].method);
        json_put_raw(&body, "params", calls[i].params);
        json_close(&body, '}');
    }
    if (count > 1) json_close(&body, ']');
    buffer_text(&body);
    return (struct http_request){.method = "POST",
                                 .url = url,
                                 .headers = {headers, COUNT_OF(headers)},
                                 .body = bytes_of_buffer(&body),
                                 .timeout_ms = timeout_ms,
                                 .reply_bytes_max = REPLY_BYTES_MAX,
                                 .safe_to_repeat = true,
                                 .ends_on_stop = true};
}

void wire_mark(struct rpc_call *calls, size_t count, enum rpc_status status, const char *message) {
    for (size_t i = 0; i < count; i++)
        calls[i] = (struct rpc_call){calls[i].method, calls[i].params, status, .message = message};
}

static const cJSON *error_of(const cJSON *reply) {
    const cJSON *error = json_member(reply, "error");
    return cJSON_IsNull(error) ? NULL : error;
}

/* The call that a reply answers, or NULL. Some proxies turn ids into strings. */
static struct rpc_call *call_of(struct rpc_call *calls, size_t count, const cJSON *reply) {
    const cJSON *id = json_member(reply, "id");
    if (count == 1 && cJSON_IsNull(id) && error_of(reply)) return calls;
    double number = cJSON_IsString(id) ? strtod(id->valuestring, NULL) : cJSON_GetNumberValue(id);
    return number >= 1 && number <= (double)count ? &calls[(size_t)number - 1] : NULL;
}

static void note_backoff(struct wire_verdict *verdict, const cJSON *error) {
    const cJSON *data = json_member(error, "data"), *rate = json_member(data, "rate");
    double seconds = cJSON_GetNumberValue(json_member(rate ? rate : data, "backoff_seconds"));
    int64_t backoff_ms = seconds > 0 ? (int64_t)(MIN(seconds, BACKOFF_S_MAX) * MS_PER_SECOND) : 0;
    verdict->retry_after_ms = MAX(verdict->retry_after_ms, backoff_ms);
}

static void refuse_batch(struct wire_verdict *verdict, const char *message) {
    verdict->refused_batch = verdict->try_fewer = true;
    verdict->stated_limit = strtoul(message + strcspn(message, "0123456789"), NULL, 10);
}

static bool is_rate_limit(enum rpc_status status) {
    return status == RPC_THROTTLED || status == RPC_QUOTA;
}

/* Besu's answer for a block that it lacks. No other answer to these methods can be null. */
static bool lacks_block(const struct rpc_call *call, const cJSON *result) {
    static const char *const READS_OF_STATE[] = {"eth_call", "eth_getBalance", "eth_getCode",
                                                 "eth_getStorageAt", "eth_getTransactionCount"};
    for (size_t i = 0; cJSON_IsNull(result) && i < COUNT_OF(READS_OF_STATE); i++)
        if (strcmp(call->method, READS_OF_STATE[i]) == 0) return true;
    return false;
}

static void read_answer(struct arena *arena, struct wire_verdict *verdict, struct rpc_call *call,
                        const cJSON *reply) {
    const cJSON *error = error_of(reply), *result = json_member(reply, "result");
    if (error) {
        classify_error(arena, call, error);
        note_backoff(verdict, error);
    } else if (lacks_block(call, result)) {
        wire_mark(call, 1, RPC_LAGGING, "the result is null, as for an unknown block");
    } else if (result) {
        *call = (struct rpc_call){call->method, call->params, RPC_OK, .result = result};
    }
}

/* Gives the number of calls that were answered. */
static size_t read_answers(struct arena *arena, struct wire_verdict *verdict,
                           struct rpc_call *calls, size_t count, const cJSON *replies) {
    size_t answered = 0;
    for (const cJSON *reply = replies->child; reply; reply = reply->next) {
        struct rpc_call *call = call_of(calls, count, reply);
        if (!call || call->status != RPC_PENDING) continue;
        read_answer(arena, verdict, call, reply);
        answered += call->status != RPC_PENDING;
    }
    return answered;
}

/* The eth_getLogs call, if any: it is what makes a request too much. */
static const struct rpc_call *log_query(const struct rpc_call *calls, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(calls[i].method, "eth_getLogs") == 0) return &calls[i];
    return NULL;
}

/* One error in place of the answers: an envelope, a bare error object or any other text. */
static void read_refusal(struct arena *arena, struct wire_verdict *verdict, struct rpc_call *calls,
                         size_t count, const struct http_response *response, const cJSON *body) {
    const cJSON *reply = cJSON_IsArray(body) ? body->child : body;
    const cJSON *error = json_text(reply, "message") ? reply : error_of(reply);
    const struct rpc_call *query = log_query(calls, count);
    struct rpc_call whole = {.method = query ? query->method : "", .params = "[]"};
    classify_error(arena, &whole,
                   error ? error : &(cJSON){.type = cJSON_String, .valuestring = response->body});
    note_backoff(verdict, error);

    int code = response->status;
    bool is_batch_refusal = strcasestr(whole.message, "batch");
    if (code == 402) whole.status = RPC_QUOTA;
    if (code == 429 && whole.status != RPC_QUOTA) whole.status = RPC_THROTTLED;
    bool is_understood = is_rate_limit(whole.status) || whole.status == RPC_LAGGING ||
                         (whole.status == RPC_TOO_MUCH && query);
    /* A provider may refuse a whole batch for one method in it that it lacks. */
    bool may_mean_batch = code == 400 || code == 405 || code == 413 ||
                          (error && whole.status == RPC_UNSUPPORTED) ||
                          (code == 200 && error && whole.status != RPC_NO_ANSWER);
    if (count > 1 && code != 429 && (is_batch_refusal || (!is_understood && may_mean_batch))) {
        refuse_batch(verdict, is_batch_refusal ? whole.message : "");
        is_understood = false;
    }
    const char *advice = code == 401 || code == 403 ? " (check the URL and its key)" : "";
    const char *form = code == 200 && !error ? " without a JSON-RPC answer" : "";
    wire_mark(calls, count, is_understood ? whole.status : RPC_NO_ANSWER,
              arena_printf(arena, "HTTP %d%s%s%s%s", code, form, advice, *whole.message ? ": " : "",
                           whole.message));
}

/* geth refuses a batch under the first id alone, and some providers under every id. */
static void notice_refusal(struct wire_verdict *verdict, struct rpc_call *calls, size_t count) {
    for (size_t i = 0; i < count && count > 1; i++) {
        const struct rpc_call *call = &calls[i];
        if (!call->message || call->status == RPC_REVERT || !strcasestr(call->message, "batch"))
            continue;
        refuse_batch(verdict, call->message);
        wire_mark(calls, count, RPC_NO_ANSWER, call->message);
        return;
    }
}

/* Whether an HTTP failure, such as a bad key, comes with nothing but vague errors. */
static bool status_says_more(int code, const struct rpc_call *calls, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (calls[i].status != RPC_UNKNOWN && (calls[i].status != RPC_INVALID || code == 400))
            return false;
    return code != 200;
}

struct wire_verdict wire_read(struct arena *arena, struct rpc_call *calls, size_t count,
                              const struct http_response *response) {
    struct wire_verdict verdict = {.retry_after_ms = http_retry_after_ms(response)};
    if (response->outcome != HTTP_ANSWERED) {
        bool too_large = response->outcome == HTTP_TOO_LARGE;
        verdict.try_fewer = too_large && count > 1 && !log_query(calls, count);
        wire_mark(calls, count, too_large && !verdict.try_fewer ? RPC_TOO_MUCH : RPC_NO_ANSWER,
                  response->problem);
        return verdict;
    }
    wire_mark(calls, count, RPC_PENDING, NULL);
    cJSON *body = json_parse(arena, response->body, response->body_size);
    bool is_list = cJSON_IsArray(body);
    const cJSON *replies = is_list ? body : &(cJSON){.child = count == 1 ? body : NULL};
    size_t answered = read_answers(arena, &verdict, calls, count, replies);
    if (!answered || status_says_more(response->status, calls, count)) {
        read_refusal(arena, &verdict, calls, count, response, body);
        verdict.try_fewer |= is_list && !body->child;
        return verdict;
    }
    notice_refusal(&verdict, calls, count);
    for (size_t i = 0; i < count; i++) {
        if (response->status == 429 && calls[i].status != RPC_OK && calls[i].status != RPC_REVERT &&
            !is_rate_limit(calls[i].status))
            wire_mark(&calls[i], 1, RPC_THROTTLED, "HTTP 429");
        /* Once a batch's reply is too large, geth refuses its remaining calls, however small. */
        bool was_cut = i > 0 && calls[i].status == RPC_TOO_MUCH &&
                       calls[i - 1].status != RPC_TOO_MUCH && !log_query(&calls[i], 1);
        if (calls[i].status != RPC_PENDING && !was_cut) continue;
        wire_mark(&calls[i], 1, RPC_NO_ANSWER, "the reply left this call out");
        verdict.try_fewer = true;
    }
    return verdict;
}
