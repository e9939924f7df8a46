/* The scan as a keeper would use it: in a state that is no relay's, up to the latest head, with two
 * consumers side by side, and in steps that are as short as can be. */
#include "scan/scan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "store/places.h"

enum { CHAIN_ID = 7, BLOCKS_MAX = 4000, RANGE_BLOCKS_MAX = 16, STEPS_MAX = 2000 };

static const struct address EMITTER = {{1}};
static const struct hash TOPIC = {{2}};

static struct {
    int64_t head;
    struct {
        uint8_t fork;
        bool has_log;
    } blocks[BLOCKS_MAX];
} chain;

static struct hash hash_of(int64_t block) {
    if (block < 0) return (struct hash){{0}};
    return (struct hash){{1, chain.blocks[block].fork, (uint8_t)(block >> 8), (uint8_t)block}};
}

static void put_hash(struct buffer *out, const char *name, struct hash hash) {
    json_put_hex(out, name, BYTES_OF(hash.bytes));
}

static void put_header(struct buffer *out, int64_t block) {
    json_open(out, "result", '{');
    json_put_text(out, "number", wei_quantity(out->arena, block));
    json_put_text(out, "timestamp", wei_quantity(out->arena, block));
    put_hash(out, "hash", hash_of(block));
    put_hash(out, "parentHash", hash_of(block - 1));
    json_close(out, '}');
}

static void put_logs(struct buffer *out, const cJSON *query) {
    int64_t from = strtoll(json_text(query, "fromBlock"), NULL, 16);
    int64_t to = strtoll(json_text(query, "toBlock"), NULL, 16);
    if (to - from >= RANGE_BLOCKS_MAX) {
        json_put_raw(out, "error", "{\"code\":-32005,\"message\":\"block range too large\"}");
        return;
    }
    json_open(out, "result", '[');
    for (int64_t block = from; block <= to; block++) {
        if (!chain.blocks[block].has_log) continue;
        json_open(out, NULL, '{');
        json_put_hex(out, "address", BYTES_OF(EMITTER.bytes));
        json_put_text(out, "blockNumber", wei_quantity(out->arena, block));
        put_hash(out, "blockHash", hash_of(block));
        put_hash(out, "transactionHash", hash_of(block));
        buffer_printf(out, ",\"topics\":[\"%s\"],\"data\":\"0x\",", hash_text(out->arena, &TOPIC));
        buffer_puts(out, "\"transactionIndex\":\"0x0\",\"logIndex\":\"0x0\"}");
    }
    json_close(out, ']');
}

static void answer(struct buffer *out, const cJSON *call) {
    const char *method = json_text(call, "method");
    const cJSON *first = json_member(call, "params")->child;
    json_open(out, NULL, '{');
    json_put_integer(out, "id", json_member(call, "id")->valueint);
    if (strcmp(method, "eth_getLogs") == 0)
        put_logs(out, first);
    else if (strcmp(method, "eth_getBlockByNumber") == 0)
        put_header(out, strcmp(first->valuestring, "latest") ? strtoll(first->valuestring, NULL, 16)
                                                             : chain.head);
    else if (strcmp(method, "eth_getBlockReceipts") == 0)
        json_put_raw(out, "result", "null");
    else
        json_put_text(
            out, "result",
            wei_quantity(out->arena, strcmp(method, "eth_chainId") ? chain.head : CHAIN_ID));
    json_close(out, '}');
}

/* Worker threads call it too, so it writes only to their arenas. */
static void serve(struct http *http, struct arena *arena, struct http_response *responses,
                  const struct http_request *requests, size_t count) {
    (void)http;
    for (size_t i = 0; i < count; i++) {
        const cJSON *body =
            json_parse(arena, (const char *)requests[i].body.data, requests[i].body.size);
        bool is_batch = cJSON_IsArray(body);
        struct buffer out = {.arena = arena};
        if (is_batch) json_open(&out, NULL, '[');
        for (const cJSON *call = is_batch ? body->child : body; call; call = call->next)
            answer(&out, call);
        if (is_batch) json_close(&out, ']');
        responses[i] =
            (struct http_response){.status = 200, .body = buffer_text(&out), .body_size = out.size};
    }
}

/* A consumer that keeps the blocks of its logs in a table, where a repeat breaks the key. */
struct follower {
    struct scan scan;
    bool fails_to_commit;
};

static struct log_filter filter(void *decoder, struct arena *arena, bool only_children) {
    (void)decoder, (void)arena, (void)only_children;
    return (struct log_filter){&EMITTER, 1, &TOPIC, 1};
}

static bool decode(const void *decoder, struct decoding *decoding, struct error *err) {
    (void)decoder, (void)err;
    struct arena *arena = &decoding->range->arena;
    struct log_list *kept = decoding->range->decoded = ARENA_NEW(arena, struct log_list, 1);
    for (size_t i = 0; i < decoding->fetched.logs.count; i++)
        *ARENA_PUSH(arena, kept->items, kept->count) = decoding->fetched.logs.items[i];
    return true;
}

static bool write_row(const struct follower *self, const char *sql, int64_t block,
                      struct error *err) {
    const struct scan_options *options = &self->scan.options;
    return store_exec(options->state->store, sql,
                      SQL_VALUES(sql_text(options->consumer.name), sql_integer(block)), err);
}

static bool commit(void *context, struct range *const *ranges, size_t count, struct error *err) {
    const struct follower *self = context;
    for (size_t i = 0; i < count; i++) {
        const struct log_list *logs = ranges[i]->decoded;
        for (size_t j = 0; j < logs->count; j++)
            assert_ok(write_row(self, "INSERT INTO seen VALUES ($1, $2)",
                                logs->items[j].block_number, &test_error));
    }
    return !self->fails_to_commit || failure(err, ERROR_FAULT, "the disk is full");
}

static void committed(void *context, struct range *const *ranges, size_t count,
                      const struct scan_progress *progress) {
    (void)context, (void)ranges, (void)count, (void)progress;
}

static bool undo(void *context, int64_t block, struct error *err) {
    return write_row(context, "DELETE FROM seen WHERE name = $1 AND block > $2", block, err);
}

static void step(struct follower *self, enum scan_result *result, int64_t start_block) {
    struct scan *scan = &self->scan;
    struct rpc *rpc = scan->options.rpc;
    struct header head;
    struct hash found;
    struct checkpoint fork;
    assert_ok(header_fetch(rpc, &head, "latest", &test_error));
    assert_ok(scan->loaded || scan_load(scan, &test_error));
    if (reorg_check(&scan->cursor, rpc, &found, &head, &test_error) == CURSOR_REPLACED) {
        assert_ok(reorg_find_fork(&scan->cursor, rpc, &fork, &test_error));
        assert_int_equal(reorg_judge(&scan->cursor, &fork, 1), REORG_ORDINARY);
        assert_ok(scan_rewind(scan, &fork, &test_error) && scan_load(scan, &test_error));
    }
    if (!scan->cursor.exists) scan_start(scan, start_block, &head);
    *result = scan_step(scan, &(struct scan_goal){head, head, .duration_ms = 0}, &test_error);
    assert_ok(*result != SCAN_FAILED || self->fails_to_commit);
}

/* Gives the number of steps. */
static int catch_up(struct follower *self, int64_t start_block, uint64_t *seed) {
    int steps = 0;
    for (enum scan_result result = SCAN_UNFINISHED; result != SCAN_CAUGHT_UP; steps++) {
        assert_in_range(steps, 0, STEPS_MAX);
        self->fails_to_commit = test_random(seed) % 50 == 0;
        step(self, &result, start_block);
    }
    int64_t count = 0, sum = 0;
    for (int64_t block = start_block; block <= chain.head; block++) {
        count += chain.blocks[block].has_log;
        sum += chain.blocks[block].has_log ? block : 0;
    }
    const char *sql = arena_printf(
        &test_arena,
        "SELECT COUNT(*) || ' ' || COALESCE(SUM(block), 0) FROM seen WHERE name = '%s'",
        self->scan.options.consumer.name);
    assert_string_equal(test_cell(self->scan.options.state->store, sql).text,
                        arena_printf(&test_arena, "%" PRId64 " %" PRId64, count, sum));
    return steps;
}

static void mine(int64_t count, uint64_t *seed) {
    while (count-- > 0) {
        chain.blocks[++chain.head].fork++;
        chain.blocks[chain.head].has_log = test_random(seed) % 40 == 0;
    }
}

TEST(each_consumer_has_each_log_once_through_reorgs_and_failed_commits) {
    static const char *const NAMES[] = {"early", "late"};
    static const int64_t STARTS[] = {1, 300};
    uint64_t seed = 13;
    struct http http = {.send = serve};
    struct rpc *rpc = rpc_create(&(struct rpc_options){CHAIN_ID,
                                                       {(const char *[]){"http://127.0.0.1/"}, 1},
                                                       .timeout_ms = MS_PER_MINUTE,
                                                       .http = &http,
                                                       .clock = clock_system()});
    struct store *store = test_open(test_sqlite_place());
    struct state state;
    log_set_style(LOG_SILENT);
    test_await_lead(&state, store, &TEST_KEEPER);
    test_exec(store, "CREATE TABLE seen (name TEXT, block BIGINT, PRIMARY KEY (name, block))");
    struct follower followers[COUNT_OF(NAMES)];
    mine(1000, &seed);
    for (size_t i = 0; i < COUNT_OF(followers); i++) {
        struct consumer consumer = {NAMES[i], &followers[i], NULL,      filter,
                                    decode,   commit,        committed, .rewind = undo};
        scan_init(&followers[i].scan,
                  &(struct scan_options){&state, rpc, consumer, .deploy_block = 1});
        assert_true(catch_up(&followers[i], STARTS[i], &seed) > 1);
    }
    for (int round = 0; round < 60; round++) {
        int64_t depth = round % 3 ? 0 : (int64_t)(test_random(&seed) % 60);
        chain.head -= depth;
        mine(depth + 1 + (int64_t)(test_random(&seed) % 40), &seed);
        for (size_t i = 0; i < COUNT_OF(followers); i++) catch_up(&followers[i], STARTS[i], &seed);
    }
    for (size_t i = 0; i < COUNT_OF(followers); i++) scan_free(&followers[i].scan);
    state_resign(&state);
    store_close(store);
    rpc_destroy(rpc);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_consumer_has_each_log_once_through_reorgs_and_failed_commits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
