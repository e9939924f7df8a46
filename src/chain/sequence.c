#include "chain/sequence.h"

#include <string.h>

/* Each call's limit must fit into what its forerunners have left of the block. */
#define BLOCK_GAS "0x7fffffff"

const struct rpc_call *sequence_ask(struct reader *reader, struct arena *arena,
                                    const struct execution *calls, size_t count) {
    struct buffer request = {.arena = arena};
    wei lowest_price = WEI_MAX;
    for (size_t i = 0; i < count; i++) lowest_price = wei_min(lowest_price, calls[i].price);
    json_open(&request, NULL, '{');
    json_open(&request, "blockStateCalls", '[');
    json_open(&request, NULL, '{');
    reader_put_simulated_block(reader, &request, "blockOverrides", lowest_price);
    if (count > 1) { /* Adds a member to that object. */
        request.size--;
        json_put_text(&request, "gasLimit", BLOCK_GAS);
        json_close(&request, '}');
    }
    execution_put_funding(&request, "stateOverrides", calls);
    json_open(&request, "calls", '[');
    for (size_t i = 0; i < count; i++) execution_put_transaction(&request, NULL, &calls[i]);
    buffer_puts(&request, "]}]}");
    return reader_ask_at_block(reader, "eth_simulateV1", buffer_text(&request), "");
}

/* Clients put a revert's bytes either into the error or where the output would be. */
static bool read_call(struct arena *arena, struct simulated *out, const cJSON *call) {
    const cJSON *error = json_member(call, "error");
    const char *output = json_text(call, "returnData"), *message = json_text(error, "message");
    int64_t status;
    if (!hex_parse_quantity(&status, json_text(call, "status")) ||
        !hex_parse_quantity(&out->gas_used, json_text(call, "gasUsed")) ||
        (output && !hex_parse(arena, &out->output, output)))
        return false;
    out->answer = (struct rpc_call){"eth_simulateV1", .status = RPC_OK};
    read_call_logs(arena, &out->logs, call);
    if (status) return true;
    if (out->output.size || !hex_parse(arena, &out->answer.revert, json_text(error, "data")))
        out->answer.revert = out->output;
    bool has_reverted = out->answer.revert.size || !message || strcasestr(message, "revert");
    out->answer.status = has_reverted ? RPC_REVERT : RPC_EXECUTION_FAILED;
    out->answer.message =
        text_printable(arena, arena_printf(arena, "%.200s", message ? message : "reverted"));
    return true;
}

bool sequence_read(struct arena *arena, struct simulated **out, size_t count,
                   const struct rpc_call *call, struct error *err) {
    if (!rpc_succeeded(call, err)) return false;
    const cJSON *calls = json_member(cJSON_GetArrayItem(call->result, 0), "calls");
    const cJSON *next = cJSON_IsArray(calls) ? calls->child : NULL;
    size_t read = 0;
    *out = ARENA_NEW(arena, struct simulated, count);
    for (; next && read < count && read_call(arena, &(*out)[read], next); next = next->next) read++;
    return (read == count && !next) ||
           failure(err, ERROR_FAULT, "the node's answer to eth_simulateV1 is malformed");
}

static bool logs_equal(const struct evm_log *a, const struct evm_log *b) {
    return address_equal(&a->address, &b->address) && bytes_equal(a->data, b->data) &&
           a->topic_count == b->topic_count &&
           memcmp(a->topics, b->topics, a->topic_count * sizeof *a->topics) == 0;
}

bool simulated_equal(const struct simulated *a, const struct simulated *b) {
    bool is_equal = a->answer.status == b->answer.status && a->gas_used == b->gas_used &&
                    bytes_equal(a->output, b->output) && a->logs.log_count == b->logs.log_count;
    for (size_t i = 0; is_equal && i < a->logs.log_count; i++)
        is_equal = logs_equal(&a->logs.logs[i], &b->logs.logs[i]);
    return is_equal;
}
