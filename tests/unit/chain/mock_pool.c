#include "chain/mock_pool.h"

#include "base/log.h"
#include "testing.h"

struct mock_pool mock;

static const char *URLS[MOCK_NODES] = {"http://127.0.0.1/0", "http://127.0.0.1/1",
                                       "http://127.0.0.1/2"};

static void answer(struct buffer *out, const struct mock_node *node, const cJSON *call) {
    const char *method = json_text(call, "method");
    json_open(out, NULL, '{');
    json_put_integer(out, "id", json_member(call, "id")->valueint);
    if (node->failing && strstr(json_print(&test_arena, call), node->failing))
        json_put_raw(out, "error", node->error);
    else if (strcmp(method, "eth_chainId") == 0)
        json_put_text(out, "result", wei_quantity(&test_arena, node->chain_id));
    else if (strcmp(method, "eth_blockNumber") == 0)
        json_put_text(out, "result", wei_quantity(&test_arena, node->head));
    else if (node->result)
        json_put_raw(out, "result", node->result);
    else
        json_put_text(out, "result",
                      arena_printf(&test_arena, "%td:%s", node - mock.nodes,
                                   json_print(&test_arena, json_member(call, "params"))));
    json_close(out, '}');
}

static void serve(struct mock_node *node, struct http_response *response, const cJSON *body) {
    bool is_batch = cJSON_IsArray(body);
    const cJSON **calls = ARENA_NEW(&test_arena, const cJSON *, (size_t)cJSON_GetArraySize(body));
    size_t count = 0;
    struct text_list methods = {0};
    for (const cJSON *call = is_batch ? body->child : body; call; call = call->next) {
        calls[count++] = call;
        text_list_add(&test_arena, &methods, json_text(call, "method"));
    }
    text_list_add(&test_arena, &node->requests, text_join(&test_arena, methods, ","));
    node->asked_ms = mock.now_ms;

    struct buffer out = {.arena = &test_arena};
    *response = (struct http_response){.status = 200};
    if (node->refusals-- > 0 || (node->batch_limit && count > node->batch_limit)) {
        response->status = node->refusal.status;
        if (node->refusal.header)
            text_list_add(&test_arena, &response->headers, node->refusal.header);
        buffer_puts(&out, node->refusal.body ? node->refusal.body : "");
    } else {
        if (is_batch) json_open(&out, NULL, '[');
        for (size_t i = is_batch && node->omits_first; i < count; i++)
            answer(&out, node, calls[node->reverses ? count - 1 - i : i]);
        if (is_batch) json_close(&out, ']');
    }
    response->body = buffer_text(&out);
    response->body_size = out.size;
}

static void send_requests(struct http *http, struct arena *arena, struct http_response *responses,
                          const struct http_request *requests, size_t count) {
    (void)http;
    for (size_t i = 0; i < count; i++) {
        const struct http_request *request = &requests[i];
        struct mock_node *node = &mock.nodes[strrchr(request->url, '/')[1] - '0'];
        serve(node, &responses[i],
              json_parse(arena, (const char *)request->body.data, request->body.size));
        if (responses[i].body_size > request->reply_bytes_max)
            responses[i] = (struct http_response){HTTP_TOO_LARGE, .problem = "too large"};
        if (!node->hangs) continue;
        responses[i] = (struct http_response){HTTP_UNCLEAR, .problem = "timed out"};
        mock.now_ms += request->patience_ms ? request->patience_ms : request->timeout_ms;
    }
}

static int64_t now_ms(struct clock *clock) {
    (void)clock;
    return mock.now_ms;
}

static bool sleep_ms(struct clock *clock, int64_t duration_ms) {
    (void)clock;
    if (!mock.stopping) mock.now_ms += duration_ms;
    return !mock.stopping;
}

void mock_start(size_t count, bool sends_privately) {
    log_set_style(LOG_SILENT);
    rpc_destroy(mock.rpc);
    mock = (struct mock_pool){.http = {.send = send_requests},
                              .clock = {.now_ms = now_ms, .sleep_ms = sleep_ms}};
    for (size_t i = 0; i < MOCK_NODES; i++)
        mock.nodes[i] = (struct mock_node){.chain_id = MOCK_CHAIN_ID, .head = 100};
    mock.rpc = rpc_create(&(struct rpc_options){
        .chain_id = MOCK_CHAIN_ID,
        .urls = {URLS, count},
        .send_url = sends_privately ? URLS[MOCK_NODES - 1] : NULL,
        .timeout_ms = MOCK_TIMEOUT_MS,
        .http = &mock.http,
        .clock = &mock.clock,
    });
}

const char *mock_requests(size_t node) {
    const char *text = text_join(&test_arena, mock.nodes[node].requests, " ");
    mock.nodes[node].requests = (struct text_list){0};
    return text;
}
