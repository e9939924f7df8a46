#include "chain/mock_pool.h"
#include "testing.h"

#define PROBE "eth_chainId eth_blockNumber"
#define SEND "eth_sendRawTransaction"

static struct mock_node *const first = &mock.nodes[0], *const second = &mock.nodes[1];
static struct rpc_call *calls;

/* Calls m([0]), m([1]) and so on. */
static bool ask(size_t count) {
    calls = ARENA_NEW(&test_arena, struct rpc_call, count);
    struct rpc_call **list = ARENA_NEW(&test_arena, struct rpc_call *, count);
    for (size_t i = 0; i < count; i++) {
        calls[i] = (struct rpc_call){"m", .params = arena_printf(&test_arena, "[%zu]", i)};
        list[i] = &calls[i];
    }
    return rpc_batch(mock.rpc, &test_arena, list, count, &test_error);
}

static void expect_answers_from(int node, size_t count) {
    assert_ok(ask(count));
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(calls[i].status, RPC_OK);
        assert_string_equal(calls[i].result->valuestring,
                            arena_printf(&test_arena, "%d:[%zu]", node, i));
    }
}

/* A pool whose endpoints have all passed their checks. */
static void start_checked(size_t count) {
    mock_start(count, false);
    expect_answers_from(0, 1);
    for (size_t i = 0; i < count; i++) mock_requests(i);
}

static void refuse(struct mock_node *node, int times, int status, const char *body,
                   const char *header) {
    node->refusals = times;
    node->refusal.status = status;
    node->refusal.body = body;
    node->refusal.header = header;
}

static void fail_calls(struct mock_node *node, const char *part, const char *message) {
    node->failing = part;
    node->error = arena_printf(&test_arena, "{\"code\":-32000,\"message\":\"%s\"}", message);
}

static struct rpc_call broadcast(void) {
    struct bytes raw = bytes_of_text("signed");
    return *rpc_broadcast(mock.rpc, &test_arena, &raw, 1);
}

TEST(the_chain_check_rides_on_the_first_request_only) {
    mock_start(1, false);
    expect_answers_from(0, 2);
    expect_answers_from(0, 2);
    assert_string_equal(mock_requests(0), "eth_chainId,m,m m,m");
}

TEST(answers_from_another_chain_are_discarded) {
    mock_start(1, false);
    first->chain_id = 5;
    assert_fails(ask(2), "it is on chain 5, the deployment on chain 7");
    assert_int_equal(test_error.kind, ERROR_USAGE);
    assert_int_equal(calls[1].status, RPC_NO_ANSWER);
    assert_null(calls[1].result);
    assert_int_equal(broadcast().status, RPC_NO_ANSWER);
    assert_null(strstr(mock_requests(0), SEND));
    first->chain_id = MOCK_CHAIN_ID;
    expect_answers_from(0, 1);
}

TEST(an_endpoint_that_comes_back_is_checked_again) {
    start_checked(1);
    refuse(first, 2, 502, NULL, NULL);
    assert_fails(ask(1), "HTTP 502");
    first->chain_id = 5;
    assert_fails(ask(1), "wrong network");
}

TEST(an_outage_beside_a_wrong_chain_is_a_fault) {
    mock_start(2, false);
    first->chain_id = 5;
    refuse(second, 100, 503, NULL, NULL);
    assert_fails(ask(1), "HTTP 503");
    assert_int_equal(test_error.kind, ERROR_FAULT);
}

TEST(fails_over_and_returns_only_after_a_check) {
    start_checked(2);
    first->hangs = true;
    expect_answers_from(1, 2);
    expect_answers_from(1, 2);
    assert_string_equal(mock_requests(0), "m,m");
    first->hangs = false;
    mock.now_ms += MS_PER_HOUR;
    expect_answers_from(0, 2);
    assert_string_equal(mock_requests(0), PROBE " m,m");
}

TEST(a_time_out_is_not_repeated_but_a_quick_failure_is) {
    start_checked(1);
    refuse(first, 1, 503, NULL, NULL);
    expect_answers_from(0, 1);
    int64_t start_ms = mock.now_ms;
    first->hangs = true;
    assert_fails(ask(1), "timed out");
    assert_int_equal(mock.now_ms - start_ms, MOCK_TIMEOUT_MS);
}

TEST(an_endpoint_that_is_behind_is_passed_over) {
    mock_start(2, false);
    first->head = 96;
    expect_answers_from(1, 1);
    first->head = 97;
    assert_ok(rpc_check_endpoints(mock.rpc, &test_error));
    expect_answers_from(0, 1);
}

TEST(a_missing_block_moves_the_whole_batch_and_is_tried_briefly_again) {
    start_checked(2);
    fail_calls(first, "[1]", "header not found");
    expect_answers_from(1, 2);
    fail_calls(second, "[1]", "header not found");
    assert_ok(ask(2));
    assert_int_equal(calls[0].status, RPC_OK);
    assert_int_equal(calls[1].status, RPC_LAGGING);
    assert_in_range(mock.now_ms, 500, 1000);
}

TEST(an_unknown_error_gets_a_second_opinion) {
    start_checked(2);
    fail_calls(first, "[0]", "oops");
    expect_answers_from(1, 1);
    refuse(second, 1, 500, NULL, NULL);
    assert_ok(ask(1));
    assert_string_equal(calls[0].message, "oops");
}

TEST(a_null_block_gets_a_second_opinion) {
    start_checked(2);
    first->result = "null";
    struct rpc_call call = {"eth_getBlockByNumber", .params = "[]"};
    assert_ok(rpc_one(mock.rpc, &test_arena, &call, &test_error));
    assert_string_equal(call.result->valuestring, "1:[]");
}

TEST(a_refused_key_is_an_outage_whatever_its_code) {
    start_checked(2);
    refuse(first, 1, 403, "{\"id\":1,\"error\":{\"code\":-32600,\"message\":\"App is inactive\"}}",
           NULL);
    expect_answers_from(1, 1);
}

TEST(an_error_without_an_id_still_answers_a_lone_call) {
    start_checked(1);
    refuse(first, 1, 200, "{\"id\":null,\"error\":{\"message\":\"nonce too low\"}}", NULL);
    assert_int_equal(broadcast().status, RPC_NONCE_LOW);
}

TEST(batch_limits_are_learned_from_each_kind_of_refusal) {
    static const struct {
        size_t limit;
        int status;
        const char *body, *later_requests;
    } CASES[] = {
        {10, 200,
         "{\"id\":null,\"error\":{\"code\":-32014,\"message\":\"maximum 10 calls in 1 batch\"}}",
         "m,m,m,m,m,m,m,m,m,m m"},
        {10, 413, "", "m,m,m,m,m,m m,m,m,m,m"},
        {3, 500,
         "[{\"id\":1,\"error\":{\"code\":31,\"message\":\"Batch of more than 3 requests are not "
         "allowed on free plan\"}}]",
         "m,m,m m,m,m m,m,m m,m"},
        {3, 200, "[{\"id\":1,\"error\":{\"code\":-32600,\"message\":\"batch too large\"}}]",
         "m,m,m m,m,m m,m,m m,m"},
        {3, 200,
         "{\"error\":{\"code\":-32005,\"message\":\"Number of requests exceeds max batch size\"}}",
         "m,m,m m,m,m m,m,m m,m"},
        {1, 400, "Bad Request", "m m m m m m m m m m m"},
        {1, 200, "{\"id\":null,\"error\":{\"code\":-32700,\"message\":\"parse error\"}}",
         "m m m m m m m m m m m"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        mock_start(1, false);
        first->batch_limit = CASES[i].limit;
        refuse(first, 0, CASES[i].status, CASES[i].body, NULL);
        expect_answers_from(0, 11);
        mock_requests(0);
        expect_answers_from(0, 11);
        assert_string_equal(mock_requests(0), CASES[i].later_requests);
        assert_int_equal(mock.now_ms, 0);
    }
}

TEST(replies_may_be_reordered_or_left_out) {
    for (int faults = 1; faults <= 3; faults++) {
        mock_start(1, false);
        first->reverses = faults & 1;
        first->omits_first = faults & 2;
        expect_answers_from(0, 9);
    }
}

TEST(a_call_is_never_answered_before_an_earlier_one) {
    start_checked(1);
    first->omits_first = true;
    expect_answers_from(0, 2);
    assert_string_equal(mock_requests(0), "m,m m m");
}

TEST(every_way_of_asking_for_a_wait_is_obeyed) {
    static const struct {
        int status;
        const char *body, *header;
        int64_t wait_ms;
    } CASES[] = {
        {429, "", "retry-after: 3", 3000},
        {503, "", "Retry-After: 2", 2000},
        {429,
         "{\"error\":{\"code\":-32005,\"message\":\"project ID request rate exceeded\","
         "\"data\":{\"rate\":{\"backoff_seconds\":4}}}}",
         NULL, 4000},
        {200, "{\"code\":-32007,\"message\":\"100/second request limit reached\"}", NULL, 125},
        {200, "[{\"id\":1,\"result\":\"0:[0]\"},{\"id\":2,\"error\":{\"code\":429}}]", NULL, 125},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        start_checked(1);
        refuse(first, 1, CASES[i].status, CASES[i].body, CASES[i].header);
        expect_answers_from(0, 2);
        assert_int_equal(first->requests.count, 2);
        assert_in_range(first->asked_ms, CASES[i].wait_ms, CASES[i].wait_ms + 100);
        assert_int_equal(rpc_error_count(mock.rpc, RPC_THROTTLED) > 0, CASES[i].status != 503);
    }
}

TEST(a_long_wait_fails_at_once_and_binds_every_handle_and_kind_of_request) {
    start_checked(1);
    refuse(first, 1, 429, "", "Retry-After: 60");
    assert_fails(ask(2), "add an endpoint");
    assert_int_equal(calls[1].status, RPC_THROTTLED);
    assert_int_equal(mock.now_ms, 0);
    struct rpc *clone = rpc_clone(mock.rpc);
    assert_fails(rpc_check_endpoints(clone, &test_error), "no request for another 60 s");
    rpc_destroy(clone);
    assert_int_equal(broadcast().status, RPC_THROTTLED);
    assert_string_equal(mock_requests(0), "m,m");
    mock.now_ms += 55000;
    expect_answers_from(0, 1);
    assert_true(first->asked_ms >= 60000);
}

TEST(endless_throttling_ends_with_the_time_out_or_a_stop) {
    start_checked(1);
    refuse(first, 1000, 429, "", NULL);
    assert_fails(ask(1), "HTTP 429");
    assert_in_range(mock.now_ms, MOCK_TIMEOUT_MS / 2, MOCK_TIMEOUT_MS);
    assert_in_range(first->requests.count, 2, 10);
    mock.stopping = true;
    mock_requests(0);
    assert_false(ask(1));
    assert_string_equal(mock_requests(0), "");
}

TEST(a_throttled_or_spent_endpoint_yields_without_a_wait) {
    for (int status = 402; status <= 429; status += 429 - 402) {
        start_checked(2);
        refuse(first, 1, status, "", NULL);
        expect_answers_from(1, 2);
        assert_int_equal(mock.now_ms, 0);
    }
}

TEST(too_many_logs_fail_the_batch_without_a_retry) {
    struct rpc_call header = {"m", .params = "[]"}, logs = {"eth_getLogs", .params = "[]"};
    struct rpc_call *const batch[] = {&header, &logs};
    start_checked(1);
    refuse(first, 1, 413, "{\"error\":{\"message\":\"eth_getLogs is limited to a 10,000 range\"}}",
           NULL);
    assert_ok(rpc_batch(mock.rpc, &test_arena, batch, 2, &test_error));
    assert_int_equal(logs.status, RPC_TOO_MUCH);
    size_t received = rpc_received_bytes(mock.rpc);
    rpc_limit_replies(mock.rpc, 40);
    assert_ok(rpc_batch(mock.rpc, &test_arena, batch, 2, &test_error));
    assert_int_equal(logs.status, RPC_TOO_MUCH);
    assert_int_equal(rpc_received_bytes(mock.rpc), received + 40);
    assert_string_equal(mock_requests(0), "m,eth_getLogs m,eth_getLogs");
    expect_answers_from(0, 4); /* Other batches are split until they fit. */
}

TEST(nonsense_is_no_answer) {
    static const char *const BODIES[] = {
        "",
        "<html>hello</html>",
        "[]",
        "{}",
        "null",
        "[1,\"a\",null]",
        "{\"id\":1}",
        "{\"id\":9,\"result\":1}",
        "[{\"id\":-1e99,\"result\":1}]",
        "{\"id\":1,\"result\":",
    };
    for (size_t i = 0; i < 2 * COUNT_OF(BODIES); i++) {
        start_checked(1);
        refuse(first, 1000, 200, BODIES[i / 2], NULL);
        assert_fails(ask(1 + i % 2), "no answer to m");
        assert_int_equal(calls[i % 2].status, RPC_NO_ANSWER);
    }
}

TEST(sends_go_to_every_endpoint_on_the_chain) {
    mock_start(3, false);
    mock.nodes[2].chain_id = 5;
    fail_calls(first, SEND, "replacement transaction underpriced");
    assert_int_equal(broadcast().status, RPC_OK);
    assert_string_equal(mock_requests(0), PROBE " " SEND);
    assert_string_equal(mock_requests(1), PROBE " " SEND);
    assert_string_equal(mock_requests(2), PROBE);
    second->hangs = true;
    assert_int_equal(broadcast().status, RPC_UNDERPRICED);
    assert_true(mock.now_ms <= 100);
}

TEST(a_private_endpoint_gets_sends_alone_and_nothing_else) {
    mock_start(2, true);
    expect_answers_from(0, 1);
    refuse(&mock.nodes[2], 1, 503, NULL, NULL);
    assert_int_equal(broadcast().status, RPC_NO_ANSWER);
    assert_int_equal(broadcast().status, RPC_OK);
    assert_string_equal(mock_requests(0), PROBE " m");
    assert_string_equal(mock_requests(1), PROBE);
    assert_string_equal(mock_requests(2), SEND " " SEND);
}

TEST(a_refusal_never_quotes_the_signed_bytes) {
    start_checked(1);
    fail_calls(first, SEND, arena_printf(&test_arena, "bad tx 0x%0200d, sorry", 2));
    assert_string_equal(broadcast().message, "bad tx 0x..., sorry");
}

/* Whatever the endpoints do, a batch ends in time, with right answers from a single node. */
TEST(random_faults_never_give_a_wrong_answer) {
    static const int STATUSES[] = {200, 400, 402, 413, 429, 500, 503};
    for (uint64_t history = 1; history <= 300; history++) {
        uint64_t seed = history;
        mock_start(1 + test_random(&seed) % MOCK_NODES, false);
        for (size_t i = 0; i < MOCK_NODES; i++) {
            struct mock_node *node = &mock.nodes[i];
            node->chain_id += test_random(&seed) % 4 == 0;
            node->hangs = test_random(&seed) % 8 == 0;
            node->reverses = test_random(&seed) % 2;
            node->omits_first = test_random(&seed) % 4 == 0;
            node->batch_limit = test_random(&seed) % 6;
            int times = (int)(test_random(&seed) % 6);
            refuse(node, times, STATUSES[test_random(&seed) % COUNT_OF(STATUSES)], "", NULL);
        }
        size_t count = 1 + test_random(&seed) % 12;
        bool ok = ask(count);
        assert_true(mock.now_ms <= (MOCK_NODES + 1) * MOCK_TIMEOUT_MS);
        for (size_t i = 0; i < count; i++) {
            assert_int_not_equal(calls[i].status, RPC_PENDING);
            if (!ok && calls[i].status != RPC_OK) continue;
            int node = calls[0].result->valuestring[0] - '0';
            assert_int_equal(mock.nodes[node].chain_id, MOCK_CHAIN_ID);
            assert_string_equal(calls[i].result->valuestring,
                                arena_printf(&test_arena, "%d:[%zu]", node, i));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_chain_check_rides_on_the_first_request_only),
        cmocka_unit_test(answers_from_another_chain_are_discarded),
        cmocka_unit_test(an_endpoint_that_comes_back_is_checked_again),
        cmocka_unit_test(an_outage_beside_a_wrong_chain_is_a_fault),
        cmocka_unit_test(fails_over_and_returns_only_after_a_check),
        cmocka_unit_test(a_time_out_is_not_repeated_but_a_quick_failure_is),
        cmocka_unit_test(an_endpoint_that_is_behind_is_passed_over),
        cmocka_unit_test(a_missing_block_moves_the_whole_batch_and_is_tried_briefly_again),
        cmocka_unit_test(an_unknown_error_gets_a_second_opinion),
        cmocka_unit_test(a_null_block_gets_a_second_opinion),
        cmocka_unit_test(a_refused_key_is_an_outage_whatever_its_code),
        cmocka_unit_test(an_error_without_an_id_still_answers_a_lone_call),
        cmocka_unit_test(batch_limits_are_learned_from_each_kind_of_refusal),
        cmocka_unit_test(replies_may_be_reordered_or_left_out),
        cmocka_unit_test(a_call_is_never_answered_before_an_earlier_one),
        cmocka_unit_test(every_way_of_asking_for_a_wait_is_obeyed),
        cmocka_unit_test(a_long_wait_fails_at_once_and_binds_every_handle_and_kind_of_request),
        cmocka_unit_test(endless_throttling_ends_with_the_time_out_or_a_stop),
        cmocka_unit_test(a_throttled_or_spent_endpoint_yields_without_a_wait),
        cmocka_unit_test(too_many_logs_fail_the_batch_without_a_retry),
        cmocka_unit_test(nonsense_is_no_answer),
        cmocka_unit_test(sends_go_to_every_endpoint_on_the_chain),
        cmocka_unit_test(a_private_endpoint_gets_sends_alone_and_nothing_else),
        cmocka_unit_test(a_refusal_never_quotes_the_signed_bytes),
        cmocka_unit_test(random_faults_never_give_a_wrong_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
