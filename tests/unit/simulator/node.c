#include "node.h"

#include <string.h>

const cJSON *sim_param(const struct sim_request *request, int index) {
    return cJSON_GetArrayItem(request->params, index);
}

void sim_put_quantity(struct buffer *out, const char *key, wei value) {
    json_put_text(out, key, wei_quantity(out->arena, value));
}

void sim_put_error(struct buffer *out, int code, const char *message, struct bytes data) {
    json_open(out, "error", '{');
    json_put_integer(out, "code", code);
    json_put_text(out, "message", message);
    if (data.size) json_put_hex(out, "data", data);
    json_close(out, '}');
}

void sim_refuse(const struct sim_request *request, const char *message) {
    sim_put_error(request->out, -32000, message, (struct bytes){0});
}

const struct sim_block *sim_find_block(const struct sim_node *node, const cJSON *reference) {
    const char *tag = cJSON_GetStringValue(reference);
    const struct sim_block *block = node->view;
    struct hash hash;
    int64_t number;
    if (hash_parse(&hash, tag ? tag : json_text(reference, "blockHash"))) {
        while (block && !hash_equal(&block->hash, &hash)) block = block->parent;
        return block;
    }
    if (hex_parse_quantity(&number, tag)) return sim_ancestor(block, number);
    if (!tag || strcmp(tag, "finalized") != 0) return block;
    /* A node on a lost fork has finalized none of that fork. */
    while (block->number > node->chain->final_number ||
           sim_ancestor(node->chain->head, block->number) != block)
        block = block->parent;
    return block;
}

static void answer_pending_block(const struct sim_request *request) {
    json_open(request->out, "result", '{');
    sim_put_quantity(request->out, "timestamp", request->node->pending_time());
    json_put_hex(request->out, "parentHash", BYTES_OF(request->node->view->hash.bytes));
    json_close(request->out, '}');
}

static void answer_block(const struct sim_request *request) {
    const char *tag = cJSON_GetStringValue(sim_param(request, 0));
    if (request->node->pending_time && strcmp(tag, "pending") == 0)
        return answer_pending_block(request);
    const struct sim_block *block = sim_find_block(request->node, sim_param(request, 0));
    struct buffer *out = request->out;
    if (!block) return json_put_raw(out, "result", "null");
    json_open(out, "result", '{');
    sim_put_quantity(out, "number", block->number);
    sim_put_quantity(out, "timestamp", block->timestamp);
    json_put_hex(out, "hash", BYTES_OF(block->hash.bytes));
    json_put_hex(out, "parentHash", BYTES_OF((block->parent ? block->parent : block)->hash.bytes));
    if (!request->node->chain->legacy) sim_put_quantity(out, "baseFeePerGas", block->base_fee);
    if (request->node->gives_gas) {
        sim_put_quantity(out, "gasUsed", block->gas_used);
        sim_put_quantity(out, "gasLimit", TX_GAS_MAX);
    }
    if (request->node->gives_blooms) sim_put_bloom(out, block);
    json_open(out, "transactions", '[');
    for (size_t i = 0; i < block->event_count; i++) {
        struct hash tx = sim_event_tx(block->events[i]);
        json_put_hex(out, NULL, BYTES_OF(tx.bytes));
    }
    for (size_t i = 0; i < block->receipt_count; i++) {
        if (!cJSON_IsTrue(sim_param(request, 1))) {
            json_put_hex(out, NULL, BYTES_OF(block->receipts[i].tx->hash.bytes));
            continue;
        }
        json_open(out, NULL, '{');
        json_put_hex(out, "hash", BYTES_OF(block->receipts[i].tx->hash.bytes));
        json_put_hex(out, "from", BYTES_OF(request->node->wallet.bytes));
        sim_put_quantity(out, "nonce", block->receipts[i].tx->nonce);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

void sim_put_place(struct buffer *out, const struct sim_block *block, const struct hash *tx,
                   size_t index) {
    json_put_hex(out, "transactionHash", BYTES_OF(tx->bytes));
    json_put_hex(out, "blockHash", BYTES_OF(block->hash.bytes));
    sim_put_quantity(out, "blockNumber", block->number);
    sim_put_quantity(out, "transactionIndex", (wei)index);
}

static void put_receipt(struct buffer *out, const struct sim_block *block, size_t index) {
    const struct sim_receipt *receipt = &block->receipts[index];
    const struct sim_tx *tx = receipt->tx;
    json_open(out, "result", '{');
    sim_put_place(out, block, &tx->hash, index);
    sim_put_quantity(out, "status", receipt->outcome.status == SIM_SUCCEEDED);
    sim_put_quantity(out, "gasUsed", receipt->outcome.gas_used);
    sim_put_quantity(out, "effectiveGasPrice", receipt->price);
    json_open(out, "logs", '[');
    if (receipt->outcome.worked) {
        struct hash topic = keccak256(bytes_of_text("Worked()"));
        struct address module = sim_module(tx->call.revision);
        json_open(out, NULL, '{');
        sim_put_place(out, block, &tx->hash, index);
        sim_put_quantity(out, "logIndex", (wei)index);
        json_put_text(out, "address",
                      tx->call.job == SIM_CHORE ? address_text(out->arena, &module) : SIM_CORE);
        json_put_text(out, "data", "0x");
        json_open(out, "topics", '[');
        json_put_hex(out, NULL, BYTES_OF(topic.bytes));
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void answer_receipt(const struct sim_request *request) {
    const struct sim_node *node = request->node;
    struct hash hash;
    INVARIANT(hash_parse(&hash, sim_param(request, 0)->valuestring));
    for (const struct sim_block *block = node->view; block && !node->hides_receipts;
         block = block->parent)
        for (size_t i = 0; i < block->receipt_count; i++)
            if (hash_equal(&block->receipts[i].tx->hash, &hash))
                return put_receipt(request->out, block, i);
    json_put_raw(request->out, "result", "null");
}

static void answer_nonce(const struct sim_request *request) {
    const struct sim_chain *chain = request->node->chain;
    const char *tag = cJSON_GetStringValue(sim_param(request, 1));
    bool sees_pool = tag && strcmp(tag, "pending") == 0 && chain->pool_kind == SIM_POOL_PUBLIC;
    int64_t nonce = request->block->nonce;
    while (sees_pool && sim_pooled(chain, nonce)) nonce++;
    sim_put_quantity(request->out, "result", nonce);
}

static void answer_code(const struct sim_request *request) {
    struct address address;
    INVARIANT(hex_parse_exact(address.bytes, ADDRESS_BYTES, sim_param(request, 0)->valuestring));
    json_put_text(request->out, "result", sim_has_code(&address) ? "0x60" : "0x");
}

static void answer_balance(const struct sim_request *request) {
    sim_put_quantity(request->out, "result", request->block->balance);
}

static void answer_chain_id(const struct sim_request *request) {
    sim_put_quantity(request->out, "result", SIM_CHAIN_ID);
}

static void answer_number(const struct sim_request *request) {
    sim_put_quantity(request->out, "result", request->node->view->number);
}

static void answer_tip(const struct sim_request *request) {
    sim_put_quantity(request->out, "result", request->node->chain->tip);
}

static void answer_price(const struct sim_request *request) {
    const struct sim_node *node = request->node;
    sim_put_quantity(request->out, "result", node->view->base_fee + node->chain->tip);
}

static const struct {
    const char *name;
    sim_method *answer;
    bool is_at_block;
} METHODS[] = {
    {"eth_blockNumber", answer_number, false},
    {"eth_call", sim_answer_call, true},
    {"eth_chainId", answer_chain_id, false},
    {"eth_estimateGas", sim_answer_estimate, true},
    {"eth_gasPrice", answer_price, false},
    {"eth_getBalance", answer_balance, true},
    {"eth_getBlockByNumber", answer_block, false},
    {"eth_getBlockReceipts", sim_answer_block_receipts, false},
    {"eth_getCode", answer_code, true},
    {"eth_getLogs", sim_answer_logs, false},
    {"eth_getTransactionCount", answer_nonce, true},
    {"eth_getTransactionReceipt", answer_receipt, false},
    {"eth_maxPriorityFeePerGas", answer_tip, false},
    {"eth_sendRawTransaction", sim_answer_send, false},
    {"eth_simulateV1", sim_answer_simulation, true},
};

static void answer(struct sim_request *request, const char *method) {
    for (size_t i = 0; i < COUNT_OF(METHODS); i++) {
        if (strcmp(METHODS[i].name, method) != 0) continue;
        if (METHODS[i].is_at_block &&
            !(request->block = sim_find_block(request->node, sim_param(request, 1))))
            return sim_refuse(request, "header not found");
        return METHODS[i].answer(request);
    }
    sim_put_error(request->out, -32601, "the method does not exist/is not available",
                  (struct bytes){0});
}

void sim_node_answer(struct sim_node *node, struct buffer *out, const cJSON *call) {
    json_open(out, NULL, '{');
    json_put_text(out, "jsonrpc", "2.0");
    json_put_integer(out, "id", json_member(call, "id")->valueint);
    answer(&(struct sim_request){node, out, .params = json_member(call, "params")},
           json_text(call, "method"));
    json_close(out, '}');
}
