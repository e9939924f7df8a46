/* The node's answers that run a call or take a transaction. */
#include <string.h>

#include "evm/bulk.h"
#include "evm/gas_probe.h"
#include "evm/hash_probe.h"
#include "node.h"

enum { NODE_GAS_MAX = 50000000 };

/* A call object, after the overrides that came with it. */
struct execution {
    struct sim_context context;
    int64_t number;
    struct evm_call call;
    int64_t gas;
    wei price;
    wei balance;       /* The sender's. */
    struct bytes code; /* At the sender's address. */
};

static struct execution read_execution(const struct sim_request *request, const cJSON *object,
                                       const cJSON *overrides) {
    struct arena *arena = request->out->arena;
    struct execution execution = {sim_context_of(request->block), request->block->number,
                                  .gas = NODE_GAS_MAX};
    const char *from = json_text(object, "from"), *gas = json_text(object, "gas");
    const char *price = json_text(object, "gasPrice");
    const cJSON *account = from ? json_member(overrides, from) : NULL;
    const char *balance = json_text(account, "balance"), *code = json_text(account, "code");
    if (from && strcasecmp(from, address_text(arena, &request->node->wallet)) == 0)
        execution.balance = request->block->balance;
    INVARIANT(hex_parse_exact(execution.call.to.bytes, ADDRESS_BYTES, json_text(object, "to")) &&
              hex_parse(arena, &execution.call.data, json_text(object, "data")) &&
              (!gas || hex_parse_quantity(&execution.gas, gas)) &&
              (!price || wei_parse_quantity(&execution.price, price)) &&
              (!balance || wei_parse_quantity(&execution.balance, balance)) &&
              (!code || hex_parse(arena, &execution.code, code)));
    if (!execution.price && !request->node->always_shows_base_fee) execution.context.base_fee = 0;
    return execution;
}

static bool put_failure(const struct sim_request *request, const struct sim_outcome *outcome) {
    if (outcome->status == SIM_REVERTED)
        sim_put_error(request->out, 3, "execution reverted", outcome->output);
    if (outcome->status == SIM_OUT_OF_GAS) sim_refuse(request, "out of gas");
    return outcome->status != SIM_SUCCEEDED;
}

/* The gas probe, by what goes in and comes out. Its input is a zero, the highest limit, the
 * value and the target, each in a word, and then the calldata. Its figures leave out the intrinsic
 * gas. */
static struct bytes run_gas_probe(struct arena *arena, const struct execution *execution) {
    const uint8_t *input = execution->call.data.data;
    struct evm_call inner = {
        .data = {input + 4 * WORD_BYTES, execution->call.data.size - 4 * WORD_BYTES}};
    memcpy(inner.to.bytes, input + 4 * WORD_BYTES - ADDRESS_BYTES, ADDRESS_BYTES);
    wei most = wei_from_big_endian((struct bytes){input + WORD_BYTES, WORD_BYTES});
    int64_t intrinsic = tx_intrinsic_gas(inner.data);
    struct sim_call call = sim_decode(&inner);
    struct sim_outcome ample = sim_execute(NULL, &execution->context, &call, execution->gas / 2);
    if (ample.status != SIM_SUCCEEDED) return (struct bytes){0};

    int64_t used = ample.gas_used - intrinsic, limit = used;
    while (limit) {
        limit = (int64_t)wei_min(limit + limit / 4 + 5000, most);
        struct sim_outcome run = sim_execute(NULL, &execution->context, &call, intrinsic + limit);
        if (run.status == ample.status && run.gas_used == ample.gas_used) break;
        if (limit == most) limit = 0;
    }
    uint8_t *output = arena_alloc(arena, 2 * WORD_BYTES);
    wei_to_big_endian(output, WORD_BYTES, used);
    wei_to_big_endian(output + WORD_BYTES, WORD_BYTES, limit);
    return (struct bytes){output, 2 * WORD_BYTES};
}

static bool is_slow(const struct sim_node *node, const struct sim_call *call) {
    return call->function != SIM_WORK && call->job != SIM_NO_JOB && call->job == node->slow_view;
}

static void put_number(struct buffer *out, size_t size, wei number) {
    wei_to_big_endian((uint8_t *)buffer_reserve(out, size), size, number);
    out->size += size;
}

static size_t take_number(struct bytes *input, size_t size) {
    struct bytes field = {input->data, size};
    *input = (struct bytes){input->data + size, input->size - size};
    return (size_t)wei_from_big_endian(field);
}

/* The bulk program, by the input and output that evm/bulk.h describes. */
static void answer_bulk(const struct sim_request *request, const struct execution *execution) {
    struct buffer out = {.arena = request->out->arena};
    struct bytes input = execution->call.data;
    int64_t gas = execution->gas;
    int64_t share = (int64_t)wei_min(take_number(&input, WORD_BYTES), gas / BULK_SHARES);
    wei base_fee = take_number(&input, WORD_BYTES) ? execution->context.base_fee : 0;
    wei head[] = {BULK_MARKER, execution->number, execution->context.timestamp, base_fee, gas,
                  share};
    for (size_t i = 0; i < COUNT_OF(head); i++) put_number(&out, WORD_BYTES, head[i]);
    uint8_t memory[WORD_BYTES + BULK_DATA_BYTES_MAX] = {0};
    while (input.size) {
        size_t offset = take_number(&input, 2), length = take_number(&input, 2);
        struct evm_call inner = {.data = {memory + WORD_BYTES, take_number(&input, 2)}};
        for (size_t count = take_number(&input, 2); count; count--) {
            memcpy(memory + offset, input.data, length);
            memcpy(inner.to.bytes, memory + WORD_BYTES - ADDRESS_BYTES, ADDRESS_BYTES);
            input = (struct bytes){input.data + length, input.size - length};
            if (gas < share + BULK_RESERVE_GAS) continue;
            struct sim_call call = sim_decode(&inner);
            if (is_slow(request->node, &call))
                return sim_refuse(request, "execution aborted (timeout = 5s)");
            struct sim_outcome run = sim_execute(out.arena, &execution->context, &call, share);
            int64_t used = run.status == SIM_OUT_OF_GAS ? share : run.gas_used + 1;
            gas -= used;
            put_number(&out, 3, used);
            put_number(&out, 3, 2 * run.output.size + (run.status == SIM_SUCCEEDED));
            buffer_append(&out, run.output.data, run.output.size);
        }
    }
    json_put_hex(request->out, "result", bytes_of_buffer(&out));
}

/* Each program that the product sends as a code override is known by its bytes. */
static void answer_override(const struct sim_request *request, const struct execution *execution) {
    if (bytes_equal(execution->code, bulk_code(true)) ||
        bytes_equal(execution->code, bulk_code(false)))
        return answer_bulk(request, execution);
    if (bytes_equal(execution->code, hash_probe_code()))
        return json_put_hex(request->out, "result", BYTES_OF(request->block->hash.bytes));
    INVARIANT(bytes_equal(execution->code, gas_probe_code()));
    json_put_hex(request->out, "result", run_gas_probe(request->out->arena, execution));
}

static void override_block(struct execution *execution, const cJSON *overrides) {
    const char *base_fee = json_text(overrides, "baseFeePerGas");
    INVARIANT(hex_parse_quantity(&execution->number, json_text(overrides, "number")) &&
              hex_parse_quantity(&execution->context.timestamp, json_text(overrides, "time")) &&
              (!base_fee || wei_parse_quantity(&execution->context.base_fee, base_fee)));
}

void sim_answer_call(const struct sim_request *request) {
    const struct sim_node *node = request->node;
    struct buffer *out = request->out;
    const cJSON *overrides = sim_param(request, 2);
    if (overrides && node->overrides == SIM_REFUSES_OVERRIDES)
        return sim_put_error(out, -32602, "too many arguments, want at most 2", (struct bytes){0});
    struct execution execution = read_execution(
        request, sim_param(request, 0), node->overrides == SIM_TAKES_OVERRIDES ? overrides : NULL);
    if (sim_param(request, 3) && node->overrides == SIM_TAKES_OVERRIDES)
        override_block(&execution, sim_param(request, 3));
    if (execution.price && execution.price < execution.context.base_fee)
        return sim_refuse(request, "max fee per gas less than block base fee");
    if (execution.price * execution.gas > execution.balance)
        return sim_refuse(request, "insufficient funds for gas * price + value");
    if (execution.code.size) return answer_override(request, &execution);

    struct sim_call call = sim_decode(&execution.call);
    if (is_slow(node, &call)) return sim_refuse(request, "execution aborted (timeout = 5s)");
    struct sim_outcome outcome = sim_execute(out->arena, &execution.context, &call, execution.gas);
    if (!put_failure(request, &outcome)) json_put_hex(out, "result", outcome.output);
}

/* One block of calls, each on the state that the one before it has left. It shows no logs. */
void sim_answer_simulation(const struct sim_request *request) {
    struct buffer *out = request->out;
    if (request->node->cannot_simulate)
        return sim_put_error(out, -32601, "the method does not exist/is not available",
                             (struct bytes){0});
    const cJSON *block = json_member(sim_param(request, 0), "blockStateCalls")->child, *object;
    struct sim_contracts contracts = request->block->contracts;
    json_open(out, "result", '[');
    json_open(out, NULL, '{');
    json_open(out, "calls", '[');
    cJSON_ArrayForEach(object, json_member(block, "calls")) {
        struct execution execution =
            read_execution(request, object, json_member(block, "stateOverrides"));
        struct sim_call call = sim_decode(&execution.call);
        execution.context.contracts = &contracts;
        struct sim_outcome outcome =
            sim_execute(out->arena, &execution.context, &call, execution.gas);
        if (outcome.worked) sim_apply_work(&contracts, call.job, execution.context.timestamp);
        json_open(out, NULL, '{');
        sim_put_quantity(out, "status", outcome.status == SIM_SUCCEEDED);
        sim_put_quantity(out, "gasUsed", outcome.gas_used);
        json_put_hex(out, "returnData", outcome.output);
        if (outcome.status == SIM_OUT_OF_GAS)
            json_put_raw(out, "error", "{\"message\":\"out of gas\"}");
        json_close(out, '}');
    }
    buffer_puts(out, "]}]");
}

/* The least gas at which the call does not fail, whatever it then does. */
void sim_answer_estimate(const struct sim_request *request) {
    if (request->node->cannot_estimate) return sim_refuse(request, "internal error");
    struct execution execution = read_execution(request, sim_param(request, 0), NULL);
    struct sim_call call = sim_decode(&execution.call);
    struct sim_outcome ample =
        sim_execute(request->out->arena, &execution.context, &call, execution.gas);
    if (put_failure(request, &ample)) return;
    int64_t failing = TX_TRANSFER_GAS - 1, passing = ample.gas_used;
    while (passing - failing > 1) {
        int64_t middle = (failing + passing) / 2;
        if (sim_execute(NULL, &execution.context, &call, middle).status == SIM_SUCCEEDED)
            passing = middle;
        else
            failing = middle;
    }
    sim_put_quantity(request->out, "result", passing);
}

/* Takes the next RLP item's content off the input. */
static struct bytes take_item(struct bytes *input) {
    uint8_t first = input->data[0];
    size_t header = first < 0x80 ? 0 : 1, size = first < 0x80 ? 1 : first & 0x3F;
    if (size > 55) {
        header += size - 55;
        size = (size_t)wei_from_big_endian((struct bytes){input->data + 1, header - 1});
    }
    struct bytes item = {input->data + header, size};
    *input = (struct bytes){item.data + size, input->size - header - size};
    return item;
}

static struct sim_tx decode(const struct sim_node *node, struct bytes raw) {
    struct sim_tx tx = {.hash = keccak256(raw)};
    bool typed = raw.data[0] == 2;
    INVARIANT(typed == !node->chain->legacy);
    struct bytes fields = take_item(&(struct bytes){raw.data + typed, raw.size - typed});
    INVARIANT(!typed || wei_from_big_endian(take_item(&fields)) == SIM_CHAIN_ID);
    tx.nonce = (int64_t)wei_from_big_endian(take_item(&fields));
    tx.fees.tip = wei_from_big_endian(take_item(&fields));
    tx.fees.cap = typed ? wei_from_big_endian(take_item(&fields)) : tx.fees.tip;
    tx.gas = (int64_t)wei_from_big_endian(take_item(&fields));
    struct bytes to = take_item(&fields), value = take_item(&fields);
    struct evm_call call = {.data = take_item(&fields)};
    tx.value = wei_from_big_endian(value);
    INVARIANT(to.size == ADDRESS_BYTES);
    memcpy(call.to.bytes, to.data, ADDRESS_BYTES);
    INVARIANT(call.data.size ? sim_has_code(&call.to) : address_equal(&call.to, &node->wallet));
    tx.call = sim_decode(&call);
    return tx;
}

void sim_answer_send(const struct sim_request *request) {
    struct sim_node *node = request->node;
    struct bytes raw;
    INVARIANT(hex_parse(request->out->arena, &raw, sim_param(request, 0)->valuestring));
    struct sim_tx tx = decode(node, raw);
    const char *refusal = sim_submit(node->chain, node->on_send(&tx));
    if (refusal) return sim_refuse(request, refusal);
    json_put_hex(request->out, "result", BYTES_OF(tx.hash.bytes));
}
