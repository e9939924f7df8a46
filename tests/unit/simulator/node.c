#include "node.h"

#include "testing.h"

const char SIM_MANIFEST[] =
    "{\"chainId\": 31337, \"deployBlock\": 0, \"jobs\": \"" SIM_CONTRACT "\"}";
const char SIM_PROFILE[] =
    "name: simulated\n"
    "core: jobs\n"
    "contracts:\n"
    "  jobs:\n"
    "    address: manifest.jobs\n"
    "    abi:\n"
    "      - function revision() view returns (uint256)\n"
    "      - function state() view returns (bool due0, uint256 round0, bool due1, uint256 round1)\n"
    "      - function work(uint256 job, uint256 round) returns (uint256 paid)\n"
    "      - error NotDue()\n"
    "      - event Worked()\n"
    "revision: jobs.revision()\n"
    "reads:\n"
    "  state: jobs.state()\n"
    "actions:\n"
    "  - {name: paid, when: state.due0, call: 'jobs.work(0, state.round0)', bounty: result.paid,\n"
    "     expected: [NotDue], effect: jobs.Worked}\n"
    "  - {name: unpaid, when: state.due1, call: 'jobs.work(1, state.round1)',\n"
    "     expected: [NotDue], effect: jobs.Worked}\n";

static void put_quantity(struct buffer *out, const char *key, wei value) {
    json_put_text(out, key, wei_quantity(out->arena, value));
}

static void put_error(struct buffer *out, const char *message, struct bytes revert) {
    json_open(out, "error", '{');
    json_put_integer(out, "code", revert.size ? 3 : -32000);
    json_put_text(out, "message", message);
    if (revert.size) json_put_hex(out, "data", revert);
    json_close(out, '}');
}

static void put_words(struct buffer *out, const int64_t *words, size_t count) {
    json_open(out, "result", '"');
    buffer_puts(out, "0x");
    for (size_t i = 0; i < count; i++) buffer_printf(out, "%064llx", (unsigned long long)words[i]);
    json_close(out, '"');
}

static const struct sim_block *find_block(const struct sim_node *node, const cJSON *reference) {
    const char *tag = cJSON_GetStringValue(reference);
    const struct sim_block *block = node->view;
    struct hash hash;
    int64_t number =
        node->chain->final_number < block->number ? node->chain->final_number : block->number;
    if (hash_parse(&hash, json_text(reference, "blockHash"))) {
        while (block && !hash_equal(&block->hash, &hash)) block = block->parent;
        return block;
    }
    bool by_number = hex_parse_quantity(&number, tag) || strcmp(tag, "finalized") == 0;
    return by_number ? sim_ancestor(block, number) : block;
}

static void put_block(const struct sim_node *node, struct buffer *out,
                      const struct sim_block *block) {
    json_open(out, "result", '{');
    put_quantity(out, "number", block->number);
    put_quantity(out, "timestamp", block->timestamp);
    json_put_hex(out, "hash", BYTES_OF(block->hash.bytes));
    json_put_hex(out, "parentHash", BYTES_OF((block->parent ? block->parent : block)->hash.bytes));
    if (!node->chain->legacy) put_quantity(out, "baseFeePerGas", block->base_fee);
    json_open(out, "transactions", '[');
    for (int i = 0; i < block->receipt_count; i++) {
        json_open(out, NULL, '{');
        json_put_hex(out, "hash", BYTES_OF(block->receipts[i].tx->hash.bytes));
        json_put_hex(out, "from", BYTES_OF(node->wallet->bytes));
        put_quantity(out, "nonce", block->receipts[i].tx->nonce);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void put_place(struct buffer *out, const struct sim_block *block, int index) {
    json_put_hex(out, "transactionHash", BYTES_OF(block->receipts[index].tx->hash.bytes));
    json_put_hex(out, "blockHash", BYTES_OF(block->hash.bytes));
    put_quantity(out, "blockNumber", block->number);
    put_quantity(out, "transactionIndex", index);
}

static void put_receipt(struct buffer *out, const struct sim_block *block, int index) {
    const struct sim_receipt *receipt = &block->receipts[index];
    json_open(out, "result", '{');
    put_place(out, block, index);
    put_quantity(out, "status", receipt->succeeded);
    put_quantity(out, "gasUsed", receipt->gas_used);
    put_quantity(out, "effectiveGasPrice", receipt->price);
    json_open(out, "logs", '[');
    if (receipt->worked) {
        struct hash topic = keccak256(bytes_of_text("Worked()"));
        json_open(out, NULL, '{');
        put_place(out, block, index);
        put_quantity(out, "logIndex", index);
        json_put_text(out, "address", SIM_CONTRACT);
        json_put_text(out, "data", "0x");
        json_put_raw(out, "topics",
                     arena_printf(out->arena, "[\"%s\"]", hash_text(out->arena, &topic)));
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void answer_receipt(const struct sim_node *node, struct buffer *out, const char *hash_hex) {
    struct hash hash;
    assert_true(hash_parse(&hash, hash_hex));
    for (const struct sim_block *block = node->view; block && !node->hides_receipts;
         block = block->parent)
        for (int i = 0; i < block->receipt_count; i++)
            if (hash_equal(&block->receipts[i].tx->hash, &hash)) return put_receipt(out, block, i);
    json_put_raw(out, "result", "null");
}

static int64_t argument(struct bytes data, size_t index) {
    return (int64_t)wei_from_big_endian(
        (struct bytes){data.data + SELECTOR_BYTES + index * WORD_BYTES, WORD_BYTES});
}

static void answer_execution(const struct sim_node *node, struct buffer *out, bool estimate,
                             const cJSON *call, const struct sim_block *block) {
    struct bytes data = {0};
    const char *hex = json_text(call, "data") ? json_text(call, "data") : json_text(call, "input");
    assert_true(!hex || hex_parse(out->arena, &data, hex));
    const struct sim_job *jobs = block->jobs;
    if (data.size == 0) return put_quantity(out, "result", SIM_TRANSFER_GAS);
    if (strcasecmp(json_text(call, "to"), SIM_CONTRACT) != 0) { /* The gas probe. */
        int64_t used = SIM_CALL_GAS - 24000;
        return put_words(out, (int64_t[]){used, used + 2000}, 2);
    }
    if (data.size == SELECTOR_BYTES) {
        struct hash state = keccak256(bytes_of_text("state()"));
        if (memcmp(data.data, state.bytes, SELECTOR_BYTES) != 0)
            return put_words(out, &block->revision, 1);
        return put_words(out, (int64_t[]){jobs[0].due, jobs[0].round, jobs[1].due, jobs[1].round},
                         4);
    }
    int job = (int)argument(data, 0);
    bool due = sim_is_due(block, job, argument(data, 1));
    struct hash refusal = keccak256(bytes_of_text("NotDue()"));
    if (!due && node->chain->guarded)
        put_error(out, "execution reverted", (struct bytes){refusal.bytes, SELECTOR_BYTES});
    else if (estimate)
        put_quantity(out, "result", SIM_CALL_GAS);
    else
        put_words(out, &(int64_t){due ? (int64_t)jobs[job].bounty : 0}, 1);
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
    struct sim_tx tx = {.hash = keccak256(raw), .job = SIM_CANCEL};
    bool typed = raw.data[0] == 2;
    assert_int_equal(typed, !node->chain->legacy);
    struct bytes fields = take_item(&(struct bytes){raw.data + typed, raw.size - typed});
    if (typed) assert_int_equal(wei_from_big_endian(take_item(&fields)), SIM_CHAIN_ID);
    tx.nonce = (int64_t)wei_from_big_endian(take_item(&fields));
    tx.fees.tip = wei_from_big_endian(take_item(&fields));
    tx.fees.cap = typed ? wei_from_big_endian(take_item(&fields)) : tx.fees.tip;
    tx.gas = (int64_t)wei_from_big_endian(take_item(&fields));
    struct bytes to = take_item(&fields), value = take_item(&fields), data = take_item(&fields);
    assert_int_equal(value.size, 0);
    assert_int_equal(data.size == 0, bytes_equal(to, BYTES_OF(node->wallet->bytes)));
    if (data.size) {
        tx.job = (int)argument(data, 0);
        tx.round = argument(data, 1);
    }
    return tx;
}

static void answer_send(struct sim_node *node, struct buffer *out, const char *hex) {
    struct bytes raw;
    assert_true(hex_parse(out->arena, &raw, hex));
    struct sim_tx tx = decode(node, raw);
    const char *refusal = sim_submit(node->chain, node->on_send(node->context, &tx));
    if (refusal) return put_error(out, refusal, (struct bytes){0});
    json_put_hex(out, "result", BYTES_OF(tx.hash.bytes));
}

static void answer_at_block(struct sim_node *node, struct buffer *out, const char *method,
                            const cJSON *params) {
    const cJSON *reference = params->child->next;
    const struct sim_block *block = find_block(node, reference);
    if (!block) return put_error(out, "header not found", (struct bytes){0});
    if (strcmp(method, "eth_getBalance") == 0) return put_quantity(out, "result", block->balance);
    if (strcmp(method, "eth_getCode") == 0)
        return json_put_text(out, "result",
                             strcasecmp(params->child->valuestring, SIM_CONTRACT) ? "0x" : "0x60");
    if (strcmp(method, "eth_getTransactionCount") != 0)
        return answer_execution(node, out, strcmp(method, "eth_estimateGas") == 0, params->child,
                                block);
    int64_t nonce = block->nonce;
    bool pending = cJSON_IsString(reference) && strcmp(reference->valuestring, "pending") == 0;
    while (pending && !node->chain->private_pool && sim_pooled(node->chain, nonce)) nonce++;
    put_quantity(out, "result", nonce);
}

static void answer(struct sim_node *node, struct buffer *out, const char *method,
                   const cJSON *params) {
    if (strcmp(method, "eth_chainId") == 0) return put_quantity(out, "result", SIM_CHAIN_ID);
    if (strcmp(method, "eth_blockNumber") == 0)
        return put_quantity(out, "result", node->view->number);
    if (strcmp(method, "eth_maxPriorityFeePerGas") == 0 || strcmp(method, "eth_gasPrice") == 0)
        return put_quantity(out, "result", node->chain->tip);
    if (strcmp(method, "eth_sendRawTransaction") == 0)
        return answer_send(node, out, params->child->valuestring);
    if (strcmp(method, "eth_getTransactionReceipt") == 0)
        return answer_receipt(node, out, params->child->valuestring);
    if (strcmp(method, "eth_getBlockByNumber") != 0)
        return answer_at_block(node, out, method, params);
    const struct sim_block *block = find_block(node, params->child);
    if (block) return put_block(node, out, block);
    json_put_raw(out, "result", "null");
}

void sim_node_answer(struct sim_node *node, struct buffer *out, const cJSON *call) {
    json_open(out, NULL, '{');
    json_put_text(out, "jsonrpc", "2.0");
    json_put_integer(out, "id", json_member(call, "id")->valueint);
    answer(node, out, json_text(call, "method"), json_member(call, "params"));
    json_close(out, '}');
}
