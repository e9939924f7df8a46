/* The node's answers about other people's events. */
#include <inttypes.h>

#include "world.h"

static const struct hash *event_topic(void) {
    static struct hash topic;
    if (hash_is_zero(&topic)) topic = keccak256(bytes_of_text("Noted(uint256)"));
    return &topic;
}

struct hash sim_event_tx(int event) {
    struct hash hash = {{0xEE}};
    wei_to_big_endian(hash.bytes + WORD_BYTES / 2, WORD_BYTES / 2, event);
    return hash;
}

static void add_to_bloom(uint8_t bloom[BLOOM_BYTES], struct bytes item) {
    struct hash hash = keccak256(item);
    for (size_t i = 0; i < 6; i += 2) {
        int bit = (hash.bytes[i] << 8 | hash.bytes[i + 1]) % (8 * BLOOM_BYTES);
        bloom[BLOOM_BYTES - 1 - bit / 8] |= (uint8_t)(1 << bit % 8);
    }
}

void sim_put_bloom(struct buffer *out, const struct sim_block *block) {
    uint8_t bloom[BLOOM_BYTES] = {0}, core[ADDRESS_BYTES];
    INVARIANT(hex_parse_exact(core, ADDRESS_BYTES, SIM_CORE));
    if (block->event_count) {
        add_to_bloom(bloom, BYTES_OF(core));
        add_to_bloom(bloom, BYTES_OF(event_topic()->bytes));
    }
    json_put_hex(out, "logsBloom", BYTES_OF(bloom));
}

static void put_log(struct buffer *out, const struct sim_block *block, size_t index) {
    struct hash tx = sim_event_tx(block->events[index]);
    uint8_t data[WORD_BYTES];
    wei_to_big_endian(data, sizeof data, block->events[index]);
    json_open(out, NULL, '{');
    sim_put_place(out, block, &tx, index);
    sim_put_quantity(out, "logIndex", (wei)index);
    json_put_text(out, "address", SIM_CORE);
    json_put_hex(out, "data", BYTES_OF(data));
    json_open(out, "topics", '[');
    json_put_hex(out, NULL, BYTES_OF(event_topic()->bytes));
    json_close(out, ']');
    json_close(out, '}');
}

void sim_answer_block_receipts(const struct sim_request *request) {
    const struct sim_block *block = sim_find_block(request->node, sim_param(request, 0));
    struct buffer *out = request->out;
    if (!block) return json_put_raw(out, "result", "null");
    json_open(out, "result", '[');
    for (size_t i = 0; i < block->event_count; i++) {
        struct hash tx = sim_event_tx(block->events[i]);
        json_open(out, NULL, '{');
        sim_put_place(out, block, &tx, i);
        json_open(out, "logs", '[');
        put_log(out, block, i);
        json_close(out, ']');
        json_close(out, '}');
    }
    for (size_t i = 0; i < block->receipt_count; i++) { /* Their own logs are not asked for. */
        json_open(out, NULL, '{');
        sim_put_place(out, block, &block->receipts[i].tx->hash, block->event_count + i);
        json_put_raw(out, "logs", "[]");
        json_close(out, '}');
    }
    json_close(out, ']');
}

void sim_answer_logs(const struct sim_request *request) {
    const struct sim_node *node = request->node;
    struct buffer *out = request->out;
    int64_t from, to;
    int64_t backend_head = node->view->number - node->log_lag_blocks;
    if (json_text(sim_param(request, 0), "blockHash")) {
        const struct sim_block *block = sim_find_block(node, sim_param(request, 0));
        if (!block || block->number > backend_head) return sim_refuse(request, "unknown block");
        from = to = block->number;
    } else {
        INVARIANT(hex_parse_quantity(&from, json_text(sim_param(request, 0), "fromBlock")) &&
                  hex_parse_quantity(&to, json_text(sim_param(request, 0), "toBlock")));
    }
    sim_trace("logs of blocks %" PRId64 " to %" PRId64 ", from a backend at %" PRId64, from, to,
              backend_head);
    if (node->log_blocks_max && to - from >= node->log_blocks_max)
        return sim_refuse(request, "exceed maximum block range");
    /* A backend answers for the blocks that it has, and says nothing of the rest. */
    to = (int64_t)wei_min(to, backend_head);
    size_t count = 0;
    for (int64_t number = from; number <= to; number++)
        count += sim_ancestor(node->view, number)->event_count;
    if (node->logs_max && count > node->logs_max && !node->cuts_logs)
        return sim_put_error(out, -32005, "query returned more than the limit of results",
                             (struct bytes){0});
    size_t left = node->logs_max ? node->logs_max : count;
    json_open(out, "result", '[');
    for (int64_t number = from; number <= to; number++) {
        const struct sim_block *block = sim_ancestor(node->view, number);
        for (size_t i = 0; i < block->event_count && left > 0; i++, left--) put_log(out, block, i);
    }
    json_close(out, ']');
}
