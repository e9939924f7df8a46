#include "chain/mock_pool.h"
#include "chain/reader.h"
#include "testing.h"

#define HASH(digits)                                                                               \
    "\"0x" digits "00000000000000000000000000000000000000000000000000000000000000\""
#define HEADER "\"hash\":" HASH("aa") ",\"parentHash\":" HASH("bb") ",\"timestamp\":\"0x10\""
#define LOG                                                                                        \
    "\"logIndex\":\"0xfffffff7\",\"address\":\"0x1100000000000000000000000000000000000000\","      \
    "\"transactionIndex\":\"0x2\",\"transactionHash\":" HASH(                                      \
        "cc") ",\"blockNumber\":\"0x9\","                                                          \
              "\"extra\":1,\"blockHash\":" HASH("aa")
#define RECEIPT                                                                                    \
    "\"transactionHash\":" HASH("cc") ",\"blockNumber\":\"0x9\",\"blockHash\":" HASH(              \
        "aa") ",\"gasUsed\":\"0x2710\",\"logs\":[]"

static const struct rpc_call *answer(const char *json) {
    static struct rpc_call call = {"m", "[]", .status = RPC_OK};
    call.result = json_parse(&test_arena, json, strlen(json));
    assert_non_null(call.result);
    return &call;
}

TEST(headers_with_and_without_a_base_fee) {
    struct header header;
    assert_ok(read_header(
        &header, answer("{" HEADER ",\"number\":\"0x9\",\"baseFeePerGas\":\"0x7\"}"), &test_error));
    assert_true(header.number == 9 && header.timestamp == 16 && header.has_base_fee);
    assert_true(header.base_fee == 7 && header.hash.bytes[0] == 0xaa &&
                header.parent.bytes[0] == 0xbb);
    assert_ok(read_header(&header, answer("{" HEADER ",\"number\":9,\"baseFeePerGas\":null}"),
                          &test_error));
    assert_false(header.has_base_fee);
    assert_fails(read_header(&header, answer("null"), &test_error), "lacks the block");
    static const char *const BAD_NUMBERS[] = {"null",  "-1",    "1.5",
                                              "1e300", "\"9\"", "\"0x7fffffffffffffff\""};
    for (size_t i = 0; i < COUNT_OF(BAD_NUMBERS); i++) {
        const char *json = arena_printf(&test_arena, "{" HEADER ",\"number\":%s}", BAD_NUMBERS[i]);
        assert_fails(read_header(&header, answer(json), &test_error), "malformed");
    }
}

static int64_t l1_number_of(const char *members) {
    struct header header;
    const char *json = arena_printf(&test_arena, "{" HEADER ",\"number\":\"0x9\",%s}", members);
    assert_ok(read_header(&header, answer(json), &test_error));
    return header.l1_number;
}

TEST(an_arbitrum_header_names_its_l1_block_in_a_subscription_too) {
#define MIX "\"mixHash\":\"0x000000000002000100000000012d687a00000000000000280000000000000000\""
    assert_int_equal(l1_number_of("\"l1BlockNumber\":\"0x12d687a\""), 0x12d687a);
    assert_int_equal(l1_number_of(MIX ",\"difficulty\":\"0x1\",\"extraData\":" HASH("ee")),
                     0x12d687a);
    assert_int_equal(l1_number_of(MIX ",\"difficulty\":\"0x0\",\"extraData\":" HASH("ee")), 0);
    assert_int_equal(l1_number_of(MIX ",\"difficulty\":\"0x1\",\"extraData\":\"0x\""), 0);
}

static bool read_log(struct evm_log **log, const char *members) {
    size_t count;
    const char *json = arena_printf(&test_arena, "[{" LOG ",%s}]", members);
    return read_logs(&test_arena, log, &count, answer(json)->result, &test_error) && count == 1;
}

TEST(logs_in_any_member_order) {
    struct evm_log *log;
    assert_ok(read_log(&log, "\"data\":\"0x0102\",\"topics\":[" HASH("01") "," HASH("02") "]"));
    assert_true(log->block_number == 9 && log->tx_index == 2 && log->log_index == 0xfffffff7);
    assert_true(log->address.bytes[0] == 0x11 && log->tx_hash.bytes[0] == 0xcc);
    assert_true(log->topic_count == 2 && log->topics[1].bytes[0] == 2 && log->data.size == 2);
    assert_true(log->block_hash.bytes[0] == 0xaa && log->block_timestamp == 0 && !log->removed);
    assert_ok(
        read_log(&log, "\"topics\":[],\"data\":\"0x\",\"removed\":true,\"blockTimestamp\":77"));
    assert_true(log->block_timestamp == 77 && log->removed);
    static const char *const BAD[] = {
        "\"topics\":[]",
        "\"data\":\"0x\"",
        "\"topics\":[],\"data\":\"0x1\"",
        "\"topics\":[1],\"data\":\"0x\"",
        ("\"data\":\"0x\",\"topics\":[" HASH("01") "," HASH("02") "," HASH("03") "," HASH(
            "04") "," HASH("05") "]"),
    };
    for (size_t i = 0; i < COUNT_OF(BAD); i++) assert_fails(read_log(&log, BAD[i]), "malformed");
}

static struct receipt *receipt_of(const char *json) {
    struct receipt *receipt;
    assert_ok(read_receipt(&test_arena, &receipt, answer(json), &test_error));
    return receipt;
}

TEST(receipts_count_only_in_a_block_and_with_their_extra_fees) {
    assert_null(receipt_of("null"));
    assert_null(receipt_of("{\"status\":\"0x1\",\"blockHash\":null}"));
    assert_null(receipt_of("{\"status\":\"0x1\",\"blockHash\":" HASH("00") "}"));
    struct receipt *receipt = receipt_of("{" RECEIPT ",\"status\":\"0x0\"}");
    assert_true(!receipt->succeeded && receipt->gas_used == 10000 && receipt->extra_fee == 0);
#define OP_STACK                                                                                   \
    RECEIPT ",\"status\":\"0x1\",\"l1Fee\":\"0x5\",\"operatorFeeScalar\":\"0xc8\","                \
            "\"operatorFeeConstant\":\"0x3\""
    assert_true(receipt_of("{" OP_STACK "}")->extra_fee == 5 + 2 + 3);
    assert_true(receipt_of("{" OP_STACK ",\"daFootprintGasScalar\":\"0x1\"}")->extra_fee ==
                5 + 200000000 + 3);
    assert_true(receipt_of("{" OP_STACK ",\"tokenRatio\":\"0xfa0\"}")->extra_fee ==
                5 + 200000000 + 3);
    assert_true(receipt_of("{" RECEIPT ",\"status\":\"0x1\",\"l1Fee\":\"0x5\"}")->extra_fee == 5);
    assert_fails(read_receipt(&test_arena, &receipt, answer("{" RECEIPT "}"), &test_error),
                 "malformed");
}

TEST(a_missing_finality_tag_is_a_usage_error_but_an_outage_is_not) {
    static const struct {
        const char *error;
        enum error_kind kind;
    } CASES[] = {
        {"{\"code\":-39001,\"message\":\"Unknown block\"}", ERROR_USAGE},
        {"{\"code\":-32000,\"message\":\"finalized block not found\"}", ERROR_USAGE},
        {"{\"code\":-32602,\"message\":\"invalid argument 0\"}", ERROR_USAGE},
        /* IoTeX 2.4 */
        {"{\"code\":-32603,\"message\":\"strconv.ParseUint: parsing \\\"finalized\\\": invalid "
         "syntax\"}",
         ERROR_USAGE},
        {"{\"code\":-32603,\"message\":\"oops\"}", ERROR_FAULT},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        mock_start(1, false);
        mock.nodes[0].failing = "finalized";
        mock.nodes[0].error = CASES[i].error;
        struct header header;
        assert_false(
            finality_fetch(mock.rpc, &header, &(struct finality){.tag = "finalized"}, &test_error));
        assert_int_equal(test_error.kind, CASES[i].kind);
    }
}

static struct reader *new_reader(void) {
    return reader_create(&test_arena, mock.rpc, &(struct header){.number = 9, .hash = {{0xaa}}});
}

static const struct rpc_call *ask_numbered(struct reader *reader, int number) {
    return reader_ask_at_block(reader, "m", arena_printf(&test_arena, "%d", number), "");
}

TEST(a_reader_asks_each_question_once) {
    enum { QUESTIONS = 10000 };
    mock_start(1, false);
    struct reader *reader = new_reader();
    for (int i = 0; i < 2 * QUESTIONS; i++) ask_numbered(reader, i % QUESTIONS);
    assert_ok(reader_fetch(reader, &test_error));
    assert_int_equal(mock.nodes[0].requests.count, QUESTIONS / 100 + 1);
    for (int i = 0; i < QUESTIONS; i++)
        assert_string_equal(
            ask_numbered(reader, i)->result->valuestring,
            arena_printf(&test_arena,
                         "0:[%d,{\"blockHash\":" HASH("aa") ",\"requireCanonical\":true}]", i));
    assert_null(reader_find(reader, RPC_PENDING));
    assert_int_equal(reader_ask_at_block(reader, "other", "0", "")->status, RPC_PENDING);
    const struct rpc_call *estimate = reader_estimate(reader, NULL, &(struct evm_call){0});
    assert_ok(reader_fetch(reader, &test_error));
    assert_contains(estimate->params, "},\"0x9\"]");
}

/* The answer to one question of a new reader. */
static const struct rpc_call *read_at_block(const char *method) {
    struct reader *reader = new_reader();
    const struct rpc_call *call = reader_ask_at_block(reader, method, "1", "");
    assert_ok(reader_fetch(reader, &test_error));
    return call;
}

static void refuse_hashes(size_t node, const char *error) {
    mock.nodes[node].failing = error ? "blockHash" : NULL;
    mock.nodes[node].error = error;
}

#define INVALID_ARGUMENT "{\"code\":-32602,\"message\":\"invalid argument 1\"}"

TEST(an_endpoint_that_takes_no_hash_gets_numbers_for_a_while) {
    mock_start(1, false);
    refuse_hashes(0, INVALID_ARGUMENT);
    for (int pass = 0; pass < 2; pass++)
        assert_string_equal(read_at_block("m")->result->valuestring, "0:[1,\"0x9\"]");
    assert_string_equal(mock_requests(0), "eth_chainId,m m m");

    refuse_hashes(0, NULL);
    mock.now_ms += 10 * (int64_t)MS_PER_MINUTE;
    assert_contains(read_at_block("m")->result->valuestring, "blockHash");
}

TEST(one_refusal_of_a_hash_changes_nothing_but_two_in_a_row_do) {
    mock_start(1, false);
    for (int round = 0; round < 2; round++) {
        refuse_hashes(0, NULL);
        assert_contains(read_at_block("m")->result->valuestring, "blockHash");
        refuse_hashes(0, INVALID_ARGUMENT);
        assert_string_equal(read_at_block("m")->result->valuestring, "0:[1,\"0x9\"]");
    }
    read_at_block("m");
    mock_requests(0);
    read_at_block("m");
    assert_string_equal(mock_requests(0), "m");
}

TEST(each_endpoint_has_its_own_way_to_name_a_block) {
    mock_start(2, false);
    refuse_hashes(0, INVALID_ARGUMENT);
    assert_string_equal(read_at_block("m")->result->valuestring, "0:[1,\"0x9\"]");
    mock.nodes[0].hangs = true;
    assert_contains(read_at_block("m")->result->valuestring, "1:[1,{\"blockHash");
}

TEST(a_missing_hash_is_never_traded_for_the_number) {
    static const char *const ERRORS[] = {
        "{\"code\":-32000,\"message\":\"hash is not currently canonical\"}",
        "{\"code\":-32000,\"message\":\"Invalid input\"}", /* Besu, as EIP-1898 proposes. */
    };
    for (size_t i = 0; i < COUNT_OF(ERRORS); i++) {
        mock_start(1, false);
        refuse_hashes(0, ERRORS[i]);
        assert_int_equal(read_at_block("m")->status, RPC_LAGGING);
    }
}

TEST(a_null_in_place_of_state_goes_to_the_next_endpoint) {
    static const char *const METHODS[] = {"eth_call", "eth_getBalance", "eth_getCode",
                                          "eth_getTransactionCount"};
    for (size_t i = 0; i < COUNT_OF(METHODS); i++) {
        mock_start(2, false);
        mock.nodes[0].result = "null";
        assert_contains(read_at_block(METHODS[i])->result->valuestring, "1:[1,{\"blockHash");
        mock.nodes[1].result = "null";
        assert_fails(rpc_succeeded(read_at_block(METHODS[i]), &test_error), "the node is behind");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_with_and_without_a_base_fee),
        cmocka_unit_test(an_arbitrum_header_names_its_l1_block_in_a_subscription_too),
        cmocka_unit_test(logs_in_any_member_order),
        cmocka_unit_test(receipts_count_only_in_a_block_and_with_their_extra_fees),
        cmocka_unit_test(a_missing_finality_tag_is_a_usage_error_but_an_outage_is_not),
        cmocka_unit_test(a_reader_asks_each_question_once),
        cmocka_unit_test(an_endpoint_that_takes_no_hash_gets_numbers_for_a_while),
        cmocka_unit_test(one_refusal_of_a_hash_changes_nothing_but_two_in_a_row_do),
        cmocka_unit_test(each_endpoint_has_its_own_way_to_name_a_block),
        cmocka_unit_test(a_missing_hash_is_never_traded_for_the_number),
        cmocka_unit_test(a_null_in_place_of_state_goes_to_the_next_endpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
