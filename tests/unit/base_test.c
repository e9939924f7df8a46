#include "testing.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"

TEST(amounts_print_exactly_and_read_back) {
    assert_string_equal(wei_text(&test_arena, 250000000000000000, UNIT_ETHER), "0.25");
    assert_string_equal(wei_text(&test_arena, -1, UNIT_GWEI), "-0.000000001");
    assert_string_equal(wei_text(&test_arena, 0, UNIT_WEI), "0");
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        wei amount = ((wei)(test_random(&seed) >> 20) << 64 | test_random(&seed)) >> (i % 108),
            read;
        assert_true(wei_parse(&read, wei_text(&test_arena, -amount, UNIT_ETHER), UNIT_ETHER));
        assert_true(read == -amount);
        assert_true(wei_parse_quantity(&read, wei_quantity(&test_arena, amount)));
        assert_true(read == amount);
    }
}

TEST(amounts_refuse_what_is_ambiguous_and_clamp_what_is_huge) {
    const char *texts[] = {"",
                           ".",
                           "-",
                           "1,5",
                           "1e3",
                           "1.2.3",
                           "0.0000000001",
                           "5 gwei",
                           "99999999999999999999999999999999999999999999"};
    wei amount;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(wei_parse(&amount, texts[i], UNIT_GWEI));
    assert_true(wei_parse_quantity(&amount, "0xffffffffffffffffffffffffffffffffffffffffffffffff"));
    assert_true(amount == WEI_MAX && wei_times(amount, INT64_MAX) == WEI_MAX);
    assert_true(wei_scale_ceil(1, 9, 8) == 2);
}

TEST(hex_is_strict) {
    struct bytes bytes;
    int64_t quantity;
    assert_true(hex_parse(&test_arena, &bytes, "0x00fFa1"));
    assert_string_equal(hex_text(&test_arena, bytes), "0x00ffa1");
    assert_false(hex_parse(&test_arena, &bytes, "0x0"));
    assert_false(hex_parse(&test_arena, &bytes, "0x0g"));
    assert_false(hex_parse(&test_arena, &bytes, "00"));
    assert_true(hex_parse_quantity(&quantity, "0x7fffffffffffffff") && quantity == INT64_MAX);
    assert_false(hex_parse_quantity(&quantity, "0x8000000000000000"));

    /* Every byte at every place of an address, whose first 16 bytes are read as one block. */
    for (size_t at = 0; at < 40; at++) {
        for (int byte = 1; byte <= UINT8_MAX; byte++) {
            char text[] = "0x0123456789abcdef0123456789abcdef01234567";
            text[2 + at] = (char)byte;
            bool is_digit = strchr("0123456789abcdefABCDEF", byte);
            assert_int_equal(hex_parse(&test_arena, &bytes, text), is_digit);
            if (is_digit) assert_int_equal(strcasecmp(hex_text(&test_arena, bytes), text), 0);
        }
    }
}

TEST(any_bytes_are_written_as_valid_json) {
    struct buffer out = {.arena = &test_arena};
    json_open(&out, NULL, '{');
    json_put_text(&out, "a", "\"\\\n\x1b\xff\xc3\xa9");
    json_put_wei(&out, "b", -5);
    json_close(&out, '}');
    assert_string_equal(buffer_text(&out),
                        "{\"a\":\"\\\"\\\\\\u000a\\u001b\xef\xbf\xbd\xc3\xa9\",\"b\":\"-5\"}");
    assert_string_equal(json_text(json_parse(&test_arena, out.data, out.size), "b"), "-5");
    assert_null(json_parse(&test_arena, "{} x", 4));
}

TEST(errors_hold_no_credential_of_a_url) {
    secret_register("https://user:pass-marker@node.example/v2/path-marker?key=query-marker");
    error_set(&test_error, ERROR_FAULT, "node.example: pass-marker path-marker query-marker");
    assert_string_equal(test_error.message, "node.example: *********** *********** ************");
}

TEST(errors_hold_no_credential_as_a_server_received_it) {
    secret_register("https://me:two%20words%21@node.example/50%/%zz%0");
    error_set(&test_error, ERROR_FAULT, "Basic bWU6dHdvIHdvcmRzIQ== is me:two words!");
    assert_string_equal(test_error.message, "Basic ******************== is me:**********");
}

TEST(printable_text_has_no_controls) {
    assert_string_equal(text_printable(&test_arena, "a\x1b[2J\nb\xe2\x80\x8b"), "a [2J b");
}

TEST(arrays_keep_their_content_as_they_grow) {
    struct arena arena = {0};
    struct text_list list = {0};
    for (int i = 0; i < 5000; i++) text_list_add(&arena, &list, arena_printf(&arena, "%d", i));
    assert_string_equal(list.items[0], "0");
    assert_string_equal(list.items[4999], "4999");
    arena_free(&arena);
}

static const char *member_text(const char *json) {
    struct bytes found;
    if (!json_find_member(&found, bytes_of_text(json), "abi")) return "none";
    return arena_copy(&test_arena, found.data, found.size);
}

TEST(a_member_is_found_without_parsing_the_rest) {
    assert_string_equal(member_text("{\"abi\":[1,{\"a\":\"]},\"}]}"), "[1,{\"a\":\"]},\"}]");
    assert_string_equal(member_text("{\"a\":{\"abi\":1},\"b\":\"abi\",\"abi\" :2,\"abi\":3}"), "2");
    assert_string_equal(member_text("{\"a\":\"\\\"abi\\\":\\\\\",\"abi\":4}"), "4");
    assert_string_equal(member_text("[{\"abi\":1}]"), "none");
    assert_string_equal(member_text("{\"abi\":[],\"cut\":\"off}"), "none");
    assert_string_equal(member_text("{\"\\"), "none");
}

TEST(json_with_too_many_values_is_refused_before_it_takes_memory) {
    struct arena arena = {0};
    struct buffer text = {.arena = &test_arena};
    buffer_puts(&text, "[\",[{\"");
    for (int i = 1; i < JSON_VALUES_MAX; i++) buffer_puts(&text, ",0");
    buffer_char(&text, ']');
    assert_int_equal(json_count_values(bytes_of_buffer(&text)), JSON_VALUES_MAX + 1);
    assert_null(json_parse(&arena, text.data, text.size));
    assert_int_equal(arena_size(&arena), 0);
}

/* From FIPS 180-4's examples, RFC 2202 and RFC 4231. Stored ids depend on these. */
TEST(digests_are_the_published_ones) {
    struct bytes abc = bytes_of_text("abc"), key = bytes_of_text("Jefe"),
                 data = bytes_of_text("what do ya want for nothing?");
    struct sha1 sha1 = digest_sha1(abc), mac1 = digest_hmac_sha1(key, data);
    struct sha256 sha256 = digest_sha256(abc), mac256 = digest_hmac_sha256(key, data);
    assert_string_equal(hex_text(&test_arena, BYTES_OF(sha1.bytes)),
                        "0xa9993e364706816aba3e25717850c26c9cd0d89d");
    assert_string_equal(hex_text(&test_arena, BYTES_OF(sha256.bytes)),
                        "0xba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_string_equal(hex_text(&test_arena, BYTES_OF(mac1.bytes)),
                        "0xeffcdf6ae5eb2fa2d27416d5f184df9c259a7c79");
    assert_string_equal(hex_text(&test_arena, BYTES_OF(mac256.bytes)),
                        "0x5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST(a_pause_doubles_up_to_its_limit_and_starts_over) {
    struct backoff backoff = {.min_ms = 250, .max_ms = 1500};
    const int64_t expected[] = {250, 500, 1000, 1500, 1500};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(backoff_next_ms(&backoff), expected[i]);
    backoff_reset(&backoff);
    assert_int_equal(backoff_next_ms(&backoff), 250);
    assert_int_equal(backoff_after(0, 2, 64), 2);
    assert_int_equal(backoff_after(INT64_MAX, 2, 64), 64);
}

TEST(a_time_counts_its_zone_and_is_rounded_up) {
    static const char *const SAME[] = {
        "1970-01-02T00:01:00.250500+00:00", "1970-01-01T19:01:00.251-05:00",
        "1970-01-02 05:31:00.251+0530", "1970-01-02t00:01:00.251z", "1970-01-02 00:01:00.251"};
    static const char *const WRONG[] = {"1470173023.123",          "",
                                        "2027-02-30T00:00:00Z",    "2027-01-02T03Z",
                                        "2027-01-02T03:00:00 CET", "2027-01-02:05"};
    int64_t ms;
    for (size_t i = 0; i < COUNT_OF(SAME); i++) {
        assert_true(clock_parse(&ms, SAME[i]));
        assert_int_equal(ms, MS_PER_DAY + 60251);
    }
    for (size_t i = 0; i < COUNT_OF(WRONG); i++) assert_false(clock_parse(&ms, WRONG[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_counts_its_zone_and_is_rounded_up),
        cmocka_unit_test(amounts_print_exactly_and_read_back),
        cmocka_unit_test(amounts_refuse_what_is_ambiguous_and_clamp_what_is_huge),
        cmocka_unit_test(hex_is_strict),
        cmocka_unit_test(a_pause_doubles_up_to_its_limit_and_starts_over),
        cmocka_unit_test(a_member_is_found_without_parsing_the_rest),
        cmocka_unit_test(json_with_too_many_values_is_refused_before_it_takes_memory),
        cmocka_unit_test(digests_are_the_published_ones),
        cmocka_unit_test(any_bytes_are_written_as_valid_json),
        cmocka_unit_test(errors_hold_no_credential_of_a_url),
        cmocka_unit_test(errors_hold_no_credential_as_a_server_received_it),
        cmocka_unit_test(printable_text_has_no_controls),
        cmocka_unit_test(arrays_keep_their_content_as_they_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
