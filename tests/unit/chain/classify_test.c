#include "chain/classify.h"

#include "base/secret.h"
#include "testing.h"

static struct rpc_call classify(const char *method, const char *json) {
    struct rpc_call call = {.method = method, .params = "[]"};
    const cJSON *error = json_parse(&test_arena, json, strlen(json));
    assert_non_null(error);
    classify_error(&test_arena, &call, error);
    return call;
}

static void expect_status(const char *method, const char *json, enum rpc_status status) {
    enum rpc_status found = classify(method, json).status;
    if (found != status)
        fail_msg("%s of %s is %s, not %s", json, method, rpc_status_name(found),
                 rpc_status_name(status));
}

/* `lines` holds one message a line. */
static void expect_all(const char *method, int code, enum rpc_status status, const char *lines) {
    char *rest = arena_strdup(&test_arena, lines);
    for (const char *line; (line = strsep(&rest, "\n"));)
        expect_status(method,
                      arena_printf(&test_arena, "{\"code\":%d,\"message\":\"%s\"}", code, line),
                      status);
}

/* Besu's code for a gas limit is Infura's for throttling: only the text may decide. */
static void expect_sends(enum rpc_status status, const char *lines) {
    expect_all("eth_sendRawTransaction", -32005, status, lines);
}

TEST(answers_to_a_repeated_send) {
    expect_sends(RPC_KNOWN, "already known\n"
                            "transaction already imported\n"
                            "existing txn with same hash\n"
                            "AlreadyKnown\n"
                            "Known transaction\n"
                            "ALREADY_EXISTS: already known\n"
                            "transaction already in mempool\n"
                            "already in the mempool\n"
                            "already in the TxPool\n"
                            "transaction already exists\n"
                            "already have transaction\n"
                            "Transaction with the same hash was already imported.\n"
                            "tx already exists in cache");
}

TEST(answers_to_sends) {
    expect_sends(RPC_NONCE_LOW, "nonce too low: next nonce 5, tx nonce 4\n"
                                "OldNonce\n"
                                "Nonce too low\n"
                                "nonce is too low\n"
                                "nonce has already been used\n"
                                "transaction already finalized\n"
                                "Transaction nonce too low\n"
                                "already mined");
    expect_sends(RPC_NONCE_HIGH, "Nonce too high\n"
                                 "nonce too far in future\n"
                                 "NonceGap\n"
                                 "Transaction nonce is too distant from current sender nonce\n"
                                 "gapped-nonce tx from delegated accounts");
    expect_sends(RPC_UNDERPRICED,
                 "replacement transaction underpriced\n"
                 "INTERNAL_ERROR: could not replace existing tx\n"
                 "OwnNonceAlreadyUsed\n"
                 "ReplacementNotAllowed\n"
                 "transaction underpriced: gas tip cap 0, minimum needed 1\n"
                 "transaction gas price below minimum: gas tip cap 1, minimum needed 2\n"
                 "transaction priority fee below minimum required priority fee 7\n"
                 "fee too low\n"
                 "FeeTooLowToCompete\n"
                 "FeeTooLow, MaxFeePerGas too low.\n"
                 "Gas price below configured minimum gas price\n"
                 "Gas price below current base fee\n"
                 "gas price too low\n"
                 "max fee per gas less than block base fee\n"
                 "existing transaction had higher priority");
    expect_sends(RPC_NO_FUNDS,
                 "insufficient funds for gas * price + value: balance 0, tx cost 9, overshot 9\n"
                 "InsufficientFunds\n"
                 "Upfront cost exceeds account balance\n"
                 "insufficient balance\n"
                 "transaction would cause overdraft");
    expect_sends(RPC_POOL_FULL, "txpool is full\n"
                                "account limit exceeded\n"
                                "pending sub-pool is full\n"
                                "spammer\n"
                                "queue full\n"
                                "sequencer pending tx pool full, please try again\n"
                                "in-flight transaction limit reached for delegated accounts");
    expect_sends(RPC_REFUSED, "tx fee (1.20 ether) exceeds the configured cap (1.00 ether)\n"
                              "Transaction fee cap exceeded\n"
                              "intrinsic gas too low\n"
                              "IntrinsicGas\n"
                              "insufficient gas for floor data gas cost\n"
                              "Intrinsic gas exceeds gas limit\n"
                              "exceeds block gas limit\n"
                              "transaction gas limit too high\n"
                              "gas limit reached\n"
                              "GasLimitExceeded\n"
                              "Transaction gas limit cap exceeded\n"
                              "invalid sender\n"
                              "invalid chain ID\n"
                              "Wrong chainId\n"
                              "failed to recover sender\n"
                              "FailedToResolveSender\n"
                              "invalid nonce");
    expect_sends(RPC_THROTTLED, "sender is over rate limit");
    expect_sends(RPC_LAGGING, "Initial sync is still in progress");
    expect_sends(RPC_NO_ANSWER, "sequencer temporarily not available\n"
                                "failed to publish transaction to any of the forwarding targets\n"
                                "request timed out");
    expect_sends(RPC_UNKNOWN, "unknown transaction\n"
                              "unknown transaction type\n"
                              "oops");
}

TEST(codes_decide_where_the_text_does_not) {
    static const struct {
        const char *method;
        int code;
        enum rpc_status status;
    } CASES[] = {
        {"eth_sendRawTransaction", 1, RPC_NONCE_LOW},
        {"eth_sendRawTransaction", 2, RPC_NONCE_HIGH},
        {"eth_sendRawTransaction", 802, RPC_UNDERPRICED},
        {"eth_sendRawTransaction", 806, RPC_UNDERPRICED},
        {"eth_sendRawTransaction", 809, RPC_NO_FUNDS},
        {"eth_sendRawTransaction", 1000, RPC_KNOWN},
        {"eth_call", 3, RPC_REVERT},
        {"eth_call", 429, RPC_THROTTLED},
        {"eth_call", -32007, RPC_THROTTLED},
        {"eth_call", -32005, RPC_THROTTLED},
        {"eth_getLogs", -32005, RPC_TOO_MUCH},
        {"eth_call", -32601, RPC_UNSUPPORTED},
        {"eth_call", -32602, RPC_INVALID},
        {"eth_call", -32600, RPC_INVALID},
        {"eth_call", -32603, RPC_UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect_all(CASES[i].method, CASES[i].code, CASES[i].status, "Internal error");
}

TEST(rate_limits_come_before_range_limits) {
    expect_all("eth_getLogs", -32005, RPC_THROTTLED,
               "Your app has exceeded its compute units per second capacity.\n"
               "project ID request rate exceeded\n"
               "Too Many Requests\n"
               "100/second request limit reached - reduce calls per second\n"
               "credits limited to 6000/sec\n"
               "error code: 1015");
    expect_all("eth_getLogs", -32005, RPC_QUOTA,
               "daily request count exceeded, request rate limited\n"
               "Monthly capacity limit exceeded");
}

TEST(range_limits) {
    expect_all("eth_getLogs", -32602, RPC_TOO_MUCH,
               "Log response size exceeded.\n"
               "You can make eth_getLogs requests with up to a 500 block range.\n"
               "query returned more than 10000 results.\n"
               "range 1000000 exceeds limit of 10000\n"
               "eth_getLogs is limited to a 10,000 range\n"
               "eth_getLogs and eth_newFilter are limited to a 10,000 blocks range\n"
               "block range is too wide\n"
               "maximum [from, to] blocks distance: 10000\n"
               "Max range: 800\n"
               "ranges over 10000 blocks are not supported on freetier\n"
               "exceed maximum block range: 50000\n"
               "no backend is currently healthy to serve traffic\n"
               "backend response too large\n"
               "please limit the query to at most 1000 blocks\n"
               "logs matched by query exceeds limit of 10000\n"
               "requested too many blocks from 1 to 9000, maximum is set to 2048\n"
               "Block range limit exceeded.\n"
               "Maximum allowed number of requested blocks is 1000\n"
               "response size should not greater than 1000 bytes\n"
               "eth_getLogs range is too large, max is 1k blocks\n"
               "exceed max addresses or topics per search position\n"
               "request timed out\n"
               "query exceeds max results 20000, retry with the range 1-9\n"
               "Response is too big\n"
               "query block range exceeds server limit, narrow your filter: 1000\n"
               "query returns too many logs, narrow your filter: 20000\n"
               "Too many logs requested. Max logs per response is 20000.\n"
               "Requested range exceeds maximum RPC range limit");
    expect_status("eth_getLogs", "{\"message\":\"invalid params\",\"data\":\"Max range: 800\"}",
                  RPC_TOO_MUCH);
    expect_all("eth_getLogs", 4444, RPC_UNSUPPORTED,
               "pruned history unavailable\n"
               "old data not available due to pruning: requested block 1");
    expect_all("eth_getLogs", -32602, RPC_LAGGING,
               "block range extends beyond current head block: requested 9, head 8\n"
               "8633830 could not be found");
}

TEST(answers_to_reads) {
    expect_all("eth_call", -32602, RPC_LAGGING,
               "header not found\n"
               "header for hash not found\n"
               "hash is not currently canonical\n"
               "block not found: 0x10\n"
               "BlockOutOfRangeError: block height is 8 but requested was 9\n"
               "Resource not found\n"
               "Unknown block\n"
               "World state unavailable\n"
               "could not find block\n"
               "missing trie node\n"
               "cannot query unfinalized data\n"
               "after last accepted block\n"
               "No state available\n"
               "greater than latest\n"
               "block 9 is not executed (last executed: 8)\n"
               "old data not available due to pruning: block tx: 5, min tx: 90\n"
               "transaction indexing is in progress");
    expect_all("eth_estimateGas", -32000, RPC_EXECUTION_FAILED,
               "gas required exceeds allowance (50000000)\n"
               "out of gas: gas exhausted\n"
               "EVM error: InvalidFEOpcode\n"
               "invalid opcode: INVALID\n"
               "return data out of bounds\n"
               "gas uint64 overflow\n"
               "max call depth exceeded\n"
               "write protection\n"
               "VM execution error.");
    expect_all("eth_call", -32000, RPC_NO_ANSWER,
               "Unauthorized\n"
               "invalid project id");
    expect_all("eth_getBlockByNumber", -32000, RPC_UNSUPPORTED,
               "finalized block not found\n"
               "safe block not found\n"
               "finalized is not a supported tag\n"
               "malformed blocknumber\n"
               "the method eth_x does not exist/is not available");
    expect_all("eth_call", -32000, RPC_INVALID,
               "invalid argument 1: json: cannot unmarshal object into Go value of type string");
}

TEST(revert_bytes_in_every_shape) {
    static const struct {
        const char *bytes, *error;
    } CASES[] = {
        {"0x7a933234", "{'code':3,'message':'execution reverted','data':'0x7a933234'}"},
        {"0x7a933234", "{'code':3,'message':'execution reverted: rate limit','data':'0x7a933234'}"},
        {"0x7a933234", "{'code':-32000,'message':'Too Many Requests','data':'0x7a933234'}"},
        {"0x7a933234",
         "{'code':-32015,'message':'VM execution error.','data':'Reverted 0x7a933234'}"},
        {"0xdf2d9b42", "{'code':-32015,'message':'VM execution error.','data':'err: 0xdf2d9b42 "
                       "(supplied gas 36000000)'}"},
        {"0x7a933234",
         "{'code':-32603,'message':'Error','data':{'txHash':'0xaa','data':'0x7a933234'}}"},
        {"0x7a933234",
         "{'code':-32000,'message':'VM Exception','data':{'hash':'0xaa','result':'0x7a933234'}}"},
        {"0x7a933234", "{'code':-32603,'data':{'originalError':{'data':'0x7a933234'}}}"},
        {"0x", "{'code':3,'message':'execution reverted','data':'0x'}"},
        {"0x", "{'code':3,'message':'execution reverted','data':'0x7a9'}"},
        {"0x", "{'code':-32000,'message':'execution reverted: too many requests'}"},
        {"0x", "{'code':-32015,'message':'VM execution error.','data':'revert'}"},
        {"0x", "{'code':-32015,'message':'VM execution error.','data':'Reverted 0x'}"},
        {"0x", "{'code':-32015,'message':'VM execution error.','data':'revert: out of gas'}"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char *json = arena_strdup(&test_arena, CASES[i].error);
        for (char *quote = json; (quote = strchr(quote, '\''));) *quote = '"';
        expect_status("eth_call", json, RPC_REVERT);
        assert_string_equal(hex_text(&test_arena, classify("eth_estimateGas", json).revert),
                            CASES[i].bytes);
    }
}

TEST(a_message_is_short_printable_and_free_of_secrets) {
    secret_register("http://127.0.0.1/v2/Key-0123456789");
    assert_string_equal(classify("m", "\"a\\u001b[2J\\nKey-0123456789\"").message,
                        "a [2J **************");
    const char *cut =
        classify("m", arena_printf(&test_arena, "\"%0390dKey-0123456789%09000d\"", 0, 0)).message;
    assert_int_equal(strlen(cut), 400);
    assert_null(strstr(cut, "Key"));
    assert_string_equal(classify("m", "{\"code\":1e99,\"message\":7}").message, "error 2147483647");
}

static bool tells_of_pruned_state(const char *method, const char *message) {
    struct rpc_call call = classify(method, arena_printf(&test_arena, "\"%s\"", message));
    return classify_is_pruned_state(&call);
}

TEST(dropped_state_is_told_from_lag) {
    static const char *const DROPPED[] = {
        "missing trie node 5b1e (path )",
        "historical state 5b1e is not available",
        "World state unavailable",
        "No state available for block 5",
        "state not available",
        "state is not available",
        "state at block #5 is pruned",
        "old data not available due to pruning: block tx: 5, min tx: 90",
        "Internal error",
        "Archive requests are not available on your plan",
        "BlockOutOfRangeError: block height is 87 but requested was 23",
    };
    for (size_t i = 0; i < COUNT_OF(DROPPED); i++)
        assert_true(tells_of_pruned_state("eth_call", DROPPED[i]));
    assert_false(tells_of_pruned_state("eth_call", "header not found"));
    assert_false(tells_of_pruned_state("eth_call", "Internal error: out of memory"));
    assert_false(tells_of_pruned_state("eth_call", "execution reverted: archived"));
    assert_false(tells_of_pruned_state("eth_getLogs", "pruned history unavailable"));
}

TEST(a_call_that_ran_too_long_is_no_outage) {
    expect_all("eth_call", -32000, RPC_TIMED_OUT, "execution aborted (timeout = 5s)");
    expect_all("eth_getBalance", -32000, RPC_NO_ANSWER, "request timed out");
}

TEST(a_least_tip_is_told_from_a_low_replacement) {
    static const struct {
        const char *message;
        bool is_floor;
        int64_t stated;
    } ROWS[] = {
        {"transaction gas price below minimum: gas tip cap 5, minimum needed 25", true, 25},
        {"transaction underpriced", true, 0},
        {"replacement transaction underpriced", false, 0},
        {"max fee per gas less than block base fee", false, 0},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        struct rpc_call call = classify(
            "eth_sendRawTransaction",
            arena_printf(&test_arena, "{\"code\":-32000,\"message\":\"%s\"}", ROWS[i].message));
        wei stated = 0;
        assert_int_equal(classify_is_tip_floor(&stated, &call), ROWS[i].is_floor);
        assert_true(stated == ROWS[i].stated);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_to_a_repeated_send),
        cmocka_unit_test(answers_to_sends),
        cmocka_unit_test(codes_decide_where_the_text_does_not),
        cmocka_unit_test(rate_limits_come_before_range_limits),
        cmocka_unit_test(range_limits),
        cmocka_unit_test(answers_to_reads),
        cmocka_unit_test(revert_bytes_in_every_shape),
        cmocka_unit_test(a_message_is_short_printable_and_free_of_secrets),
        cmocka_unit_test(dropped_state_is_told_from_lag),
        cmocka_unit_test(a_call_that_ran_too_long_is_no_outage),
        cmocka_unit_test(a_least_tip_is_told_from_a_low_replacement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
