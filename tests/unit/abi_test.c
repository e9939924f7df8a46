/* Spellings, malformed input and limits. tests/e2e/evm.test.mjs compares values with viem. */
#include "evm/abi.h"

#include "base/text.h"
#include "testing.h"

static bool add(struct abi *abi, const char *signature) {
    return abi_add_signature(&test_arena, abi, signature, &test_error);
}

static bool add_json(struct abi *abi, const char *text) {
    return abi_add_json(&test_arena, abi, json_parse(&test_arena, text, strlen(text)), &test_error);
}

static const struct abi_item *item_of(const char *signature) {
    struct abi abi = {0};
    assert_ok(add(&abi, signature));
    return abi.items;
}

static const char *repeat(const char *text, size_t count) {
    struct buffer out = {.arena = &test_arena};
    while (count--) buffer_puts(&out, text);
    return buffer_text(&out);
}

/* Hex words between spaces, padded on the left, or on the right if they end in '<'. */
static struct bytes words(const char *prefix, const char *text) {
    struct buffer hex = {.arena = &test_arena};
    buffer_printf(&hex, "0x%s", prefix);
    struct text_list list = text_split(&test_arena, text);
    for (size_t i = 0; i < list.count; i++) {
        int digits = (int)strcspn(list.items[i], "<");
        const char *zeros = repeat("0", 2 * WORD_BYTES - digits);
        bool left = list.items[i][digits];
        buffer_printf(&hex, "%s%.*s%s", left ? "" : zeros, digits, list.items[i],
                      left ? zeros : "");
    }
    struct bytes bytes;
    assert_true(hex_parse(&test_arena, &bytes, buffer_text(&hex)));
    return bytes;
}

static bool decode(const char *types, struct bytes data) {
    struct abi_value value;
    const struct abi_item *item = item_of(arena_printf(&test_arena, "f(%s)", types));
    return abi_decode(&test_arena, &value, item->inputs, data, &test_error);
}

TEST(keccak_pads_at_the_edges_of_its_block) {
    const struct {
        size_t size;
        const char *hash;
    } cases[] = {
        {0, "0xc5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470"},
        {135, "0x34367dc248bbd832f4e3e69dfaac2f92638bd0bbd18f2912ba4ef454919cf446"},
        {136, "0xa6c4d403279fe3e0af03729caada8374b5ca54d8065329a3ebcaeb4b60aa386e"},
        {137, "0xd869f639c7046b4929fc92a4d988a8b22c55fbadb802c0c66ebcd484f1915f39"},
        {272, "0xcf7fcd4f705ee749930d19ca84561a9bf62516bd90a471545fa2f49fdc7e63c8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hash hash = keccak256(bytes_of_text(repeat("a", cases[i].size)));
        assert_string_equal(hash_text(&test_arena, &hash), cases[i].hash);
    }
}

TEST(only_mixed_case_addresses_need_their_checksum) {
    struct address address;
    assert_ok(address_parse(&address, "0x70997970C51812DC3A010C7D01B50E0D17DC79C8", &test_error));
    assert_ok(address_parse(&address, "0x70997970c51812dc3a010c7d01b50e0d17dc79c8", &test_error));
    assert_ok(address_parse(&address, address_text(&test_arena, &address), &test_error));
    assert_fails(address_parse(&address, "0x70997970C51812dc3A010C7d01b50e0d17dc79C9", &test_error),
                 "checksum");
    assert_fails(address_parse(&address, "0x1234", &test_error), "40 hex digits");
}

TEST(spellings_read_alike) {
    const char *cases[][2] = {
        {"balanceOf(address)(uint)", "function balanceOf(address) returns (uint256)"},
        {" function f ( ) external view virtual override returns ( bool ok ) ;",
         "function f() view returns (bool ok)"},
        {"function f(address payable[] memory to) public payable",
         "function f(address[] to) payable"},
        {"function f() constant returns (int out, int out)",
         "function f() view returns (int256 out, int256)"},
        {"error(fixed, ufixed8x1, function)", "function error(fixed128x18, ufixed8x1, function)"},
        {"event E(tuple(uint a)[2][] indexed $b) anonymous",
         "event E((uint256 a)[2][] indexed $b) anonymous"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(abi_signature_text(&test_arena, item_of(cases[i][0])), cases[i][1]);
        assert_string_equal(abi_signature_text(&test_arena, item_of(cases[i][1])), cases[i][1]);
    }
}

TEST(structs_serve_later_lines) {
    struct abi abi = {0};
    assert_ok(add(&abi, "constructor(address owner) payable"));
    assert_ok(add(&abi, "struct Point { uint x; uint y; }"));
    assert_ok(add(&abi, "struct Path { Point[] points; string name }"));
    assert_ok(add(&abi, "function draw(Path calldata path)"));
    assert_int_equal(abi.count, 1);
    assert_string_equal(abi.items[0].canonical, "draw(((uint256,uint256)[],string))");
    assert_fails(add(&abi, "struct Point { bool z; }"), "twice");
    assert_fails(add(&abi, "struct Node { Node next; }"), "unknown type 'Node'");
}

TEST(bad_signatures_say_what_was_expected) {
    const char *cases[][2] = {
        {"", "expected a name at the end"},
        {"fucntion f()", "not 'fucntion'"},
        {"f(uint256", "expected ',' or ')' at the end"},
        {"f(uint256,)", "expected a type before ')'"},
        {"f(unit256)", "did you mean uint256?"},
        {"f(IERC20 token)", "a contract as address"},
        {"f(uint7)", "unknown type"},
        {"f(uint264)", "unknown type"},
        {"f(uint08)", "unknown type"},
        {"f(bytes33)", "unknown type"},
        {"f(fixed8x81)", "unknown type"},
        {"f(uint[0])", "a length from 1"},
        {"f(uint[99999999999999999999])", "a length from 1"},
        {"f(uint[32768][2])", "more than 1048576 bytes"},
        {"f(()[])", "cannot be empty"},
        {"f(uint indexed a)", "only an event's own"},
        {"event E((uint indexed a) b)", "only an event's own"},
        {"event E(int indexed, int indexed, int indexed, int indexed)", "at most 3 indexed"},
        {"f() veiw", "before 'veiw'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(add(&(struct abi){0}, cases[i][0]), cases[i][1]);
}

TEST(declarations_are_limited) {
    struct arena *arena = &test_arena;
    struct abi abi = {0};
    assert_ok(add(&abi, arena_printf(arena, "f(int%s)", repeat("[]", ABI_DEPTH_MAX - 1))));
    assert_fails(add(&abi, arena_printf(arena, "f(int%s)", repeat("[]", ABI_DEPTH_MAX))), "deep");
    assert_fails(add(&abi, arena_printf(arena, "f%s", repeat("(", 1000000))), "deep");
    assert_fails(add(&abi, arena_printf(arena, "f(%sint)", repeat("int,", ABI_FIELDS_MAX))),
                 "more than 1024 fields");

    /* Each struct is twice the one before. */
    bool ok = add(&abi, "struct S0 { string a; }");
    for (int i = 0; ok; i++)
        ok = add(&abi, arena_printf(arena, "struct S%d { S%d a; S%d b; }", i + 1, i, i));
    assert_contains(test_error.message, "longer than");

    while (add(&abi, "f()")) continue;
    assert_contains(test_error.message, "at most 4096 declarations");
}

TEST(json_of_old_and_other_compilers_loads) {
    struct abi abi = {0};
    assert_ok(add_json(&abi, "{\"abi\":[{\"type\":\"receive\"},"
                             "{\"type\":\"error\",\"name\":\"No\"},"
                             "{\"type\":\"error\",\"name\":\"No\",\"inputs\":[]},"
                             "{\"name\":\"f\",\"constant\":true,\"inputs\":["
                             "{\"type\":\"function\",\"name\":\"calldata\"},"
                             "{\"type\":\"fixed168x10\",\"name\":\"a, bool b\"}]}]}"));
    assert_int_equal(abi.count, 2);
    assert_string_equal(abi_signature_text(&test_arena, &abi.items[1]),
                        "function f(function calldata_, fixed168x10) view");
}

TEST(bad_json_names_its_entry) {
    const char *cases[][2] = {
        {"{}", "expected an ABI"},
        {"[\"f()\", 7]", "ABI entry 2: expected a function"},
        {"[{\"name\":\"f(\"}]", "with a name"},
        {"[{\"name\":\"f\",\"inputs\":{}}]", "function f: expected a list"},
        {"[{\"name\":\"f\",\"inputs\":[{\"type\":\"int,int\"}]}]", "no ABI type"},
        {"[{\"name\":\"f\",\"inputs\":[{\"type\":\"tuple[]\"}]}]", "cannot be empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(add_json(&(struct abi){0}, cases[i][0]), cases[i][1]);
}

TEST(only_the_canonical_encoding_decodes) {
    const char *cases[][3] = {
        {"uint8", "100", "no valid uint8"},
        {"int8", "80", "no valid int8"},
        {"int128", "ff<", "no valid int128"},
        {"bool", "2", "no valid bool"},
        {"address", "01<", "no valid address"},
        {"bytes1", "0102<", "no valid bytes1"},
        {"bytes", "20 1 0102<", "padding at byte 65"},
        {"bytes", "20 21 01<", "at least 128 bytes, got 96"},
        {"bytes", "20 0 0", "expected 64 bytes, got 96"},
        {"bytes", "40 0 0", "is 64, not 32"},
        {"bytes", "0", "is 0, not 32"},
        {"bytes", "100000020 0", "points past"},
        {"uint[]", "20 ffffffff", "points past"},
        {"uint[32768][]", "20 40", "expected at least"},
        {"bytes[32768]", "20 0", "expected at least"},
        {"uint[][]", "20 2 40 40 1 7", "is 64, not 128"}, /* Two offsets share one array. */
        {"", "0", "expected 0 bytes, got 32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(decode(cases[i][0], words("", cases[i][1])), cases[i][2]);
}

TEST(a_snapshot_of_another_length_is_refused) {
    assert_ok(decode("uint[19]", words("", repeat("0 ", 19))));
    assert_fails(decode("uint[19]", words("", repeat("0 ", 18))), "expected 608 bytes, got 576");
    assert_fails(decode("uint[19]", words("", repeat("0 ", 20))), "expected 608 bytes, got 640");
}

static bool decode_log(const char *signature, const struct evm_log *log) {
    struct abi_value value;
    return abi_decode_log(&test_arena, &value, item_of(signature), log, &test_error);
}

TEST(a_log_of_another_layout_is_refused) {
    const char *event = "event E(address indexed who, uint amount)";
    struct evm_log log = {
        .topics = {item_of(event)->hash}, .topic_count = 2, .data = words("", "5")};
    assert_ok(decode_log(event, &log));
    assert_ok(decode_log("event A(bytes32 indexed, int indexed, int) anonymous", &log));
    assert_fails(decode_log("event F(address indexed, uint)", &log), "another event");
    assert_fails(decode_log("event E(address indexed, uint indexed)", &log), "3 topics, got 2");
    log.data = words("", "5 0");
    assert_fails(decode_log(event, &log), "expected 32 bytes, got 64");
    log.topics[1].bytes[0] = 1;
    assert_fails(decode_log(event, &log), "no valid address");
}

static const char *log_as_json(const char *signature, struct bytes data) {
    const struct abi_item *event = item_of(signature);
    struct evm_log log = {.topics = {event->hash}, .topic_count = 1, .data = data};
    struct abi_value value;
    if (!abi_decode_log(&test_arena, &value, event, &log, &test_error)) return NULL;
    struct buffer json = {.arena = &test_arena};
    abi_put_json(&json, NULL, &value);
    return buffer_text(&json);
}

/* As words(), but a word that ends in '!' is not padded. */
static struct bytes unpadded(const char *text) {
    struct buffer out = {.arena = &test_arena};
    struct text_list parts = text_split(&test_arena, text);
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        size_t digits = strcspn(part, "!");
        struct bytes bytes =
            part[digits] ? words(arena_copy(&test_arena, part, digits), "") : words("", part);
        buffer_append(&out, bytes.data, bytes.size);
    }
    return bytes_of_buffer(&out);
}

/* The unpadded data is what solc 0.4.24's code emits for arguments that it copies from calldata. */
TEST(a_logs_bytes_need_no_padding) {
    const char *request = "event Request(uint256 id, bytes data)";
    const char *several = "event Several(bytes a, string b, uint256[] c)";
    const char *same[] = {"7 40 4 deadbeef<", "7 40 4 deadbeef!", "7 40 4 deadbeef01<",
                          "7 40 4 deadbeef< 0"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_string_equal(log_as_json(request, unpadded(same[i])),
                            "{\"id\":\"7\",\"data\":\"0xdeadbeef\"}");
    assert_string_equal(log_as_json(several, unpadded("60 84 a6 4 deadbeef! 2 6869! 1 5")),
                        "{\"a\":\"0xdeadbeef\",\"b\":\"hi\",\"c\":[\"5\"]}");

    assert_fails(log_as_json(request, unpadded("7 40 4 deadbe!")), "at least 100 bytes, got 99");
    assert_fails(log_as_json(request, unpadded("7 60 0 4 deadbeef!")), "is 96, not 64");
    assert_fails(log_as_json(several, unpadded("60 83 a6 4 deadbeef! 2 6869! 1 5")), "not 132");
    assert_fails(log_as_json(several, unpadded("60 84 a6 4 deadbeef! 2 6869! 1 5 0")), "got 262");
    assert_fails(log_as_json("event E(uint, bytes[])", unpadded("7 40 2 40 c0 1 aa!")), "bytes");
    assert_fails(decode("bytes", unpadded("20 4 deadbeef!")), "at least 96 bytes");
}

static struct abi_revert revert_of(const char *selector, const char *data) {
    struct abi abi = {0};
    assert_ok(add(&abi, "error InsufficientBalance(uint256, uint256)"));
    return abi_decode_revert(&test_arena, &abi, words(selector, data));
}

TEST(reverts_are_worded) {
    assert_string_equal(revert_of("cf479181", "3 4").text, "InsufficientBalance(3, 4)");
    assert_string_equal(revert_of("cf479181", "3 4").name, "InsufficientBalance");
    assert_null(revert_of("cf479181", "3").name);
    assert_string_equal(revert_of("08c379a0", "20 3 610a62<").reason, "a b");
    assert_string_equal(revert_of("4e487b71", "12").text, "Panic(18): division by zero");
    assert_string_equal(revert_of("4e487b71", "ff").text, "Panic(255)");
    assert_string_equal(revert_of("", "").text, "no reason given");
    assert_string_equal(revert_of("ab", "").text, "unknown error 0xab");
    assert_in_range(strlen(revert_of("", repeat("1 ", 1000)).text), 100, 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keccak_pads_at_the_edges_of_its_block),
        cmocka_unit_test(only_mixed_case_addresses_need_their_checksum),
        cmocka_unit_test(spellings_read_alike),
        cmocka_unit_test(structs_serve_later_lines),
        cmocka_unit_test(bad_signatures_say_what_was_expected),
        cmocka_unit_test(declarations_are_limited),
        cmocka_unit_test(json_of_old_and_other_compilers_loads),
        cmocka_unit_test(bad_json_names_its_entry),
        cmocka_unit_test(only_the_canonical_encoding_decodes),
        cmocka_unit_test(a_snapshot_of_another_length_is_refused),
        cmocka_unit_test(a_log_of_another_layout_is_refused),
        cmocka_unit_test(a_logs_bytes_need_no_padding),
        cmocka_unit_test(reverts_are_worded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
