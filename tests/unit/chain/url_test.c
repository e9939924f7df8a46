#include "net/http.h"
#include "testing.h"

TEST(only_the_origin_of_a_url_is_shown) {
    assert_string_equal(url_origin(&test_arena, "HTTPS://user:pass@node.example:8545/key?a=b#c"),
                        "https://node.example:8545");
    assert_string_equal(url_origin(&test_arena, "wss://[::1]/key"), "wss://[::1]");
    assert_string_equal(url_origin(&test_arena, "key"), "(malformed URL)");
}

TEST(a_url_needs_one_of_the_schemes) {
    assert_ok(url_check("WSS://node.example", "WS_URL", "ws, wss", &test_error));
    static const char *const BAD[] = {"",
                                      "localhost:8545",
                                      "ws://node.example",
                                      "http://",
                                      "http:/node.example",
                                      "http://node.example/a b",
                                      "http://node.example/\r\nA: b"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_fails(url_check(BAD[i], "RPC_URL", "http, https", &test_error),
                     "RPC_URL must be a whole URL that starts with http:// or https://");
}

TEST(escaping_leaves_only_unreserved_characters) {
    assert_string_equal(url_escape(&test_arena, "aZ0-._~ +/*\xc3\xa9"),
                        "aZ0-._~%20%2B%2F%2A%C3%A9");
    assert_string_equal(url_escape(&test_arena, ""), "");
}

static int64_t retry_after_ms(const char *value) {
    const char *lines[] = {"Date: Wed, 21 Oct 2015 07:28:00 GMT", "Retry-After-More: 9",
                           arena_printf(&test_arena, "retry-after:\t%s", value)};
    return http_retry_after_ms(&(struct http_response){.headers = {lines, COUNT_OF(lines)}});
}

TEST(retry_after_is_seconds_or_a_date_on_the_servers_clock) {
    assert_int_equal(retry_after_ms("120"), 120000);
    assert_int_equal(retry_after_ms("0.5"), 500);
    assert_int_equal(retry_after_ms("Wed, 21 Oct 2015 07:28:30 GMT"), 30000);
    assert_int_equal(retry_after_ms("1e300"), 7 * 86400000);
    static const char *const NONE[] = {"", "-1", "nan", "soon", "Wed, 21 Oct 2015 07:00:00 GMT"};
    for (size_t i = 0; i < COUNT_OF(NONE); i++) assert_int_equal(retry_after_ms(NONE[i]), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_origin_of_a_url_is_shown),
        cmocka_unit_test(a_url_needs_one_of_the_schemes),
        cmocka_unit_test(escaping_leaves_only_unreserved_characters),
        cmocka_unit_test(retry_after_is_seconds_or_a_date_on_the_servers_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
