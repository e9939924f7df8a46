#include "expr/tick.h"
#include "testing.h"

static struct number parsed(const char *text) {
    struct number number;
    assert_true(number_parse(&test_arena, &number, text));
    return number;
}

static const char *printed(struct number number) {
    struct buffer out = {.arena = &test_arena};
    number_append(&out, number);
    return buffer_text(&out);
}

static struct number calculated(struct number a, char symbol, struct number b) {
    assert_ok(number_calculate(&test_arena, &a, a, symbol, b, &test_error));
    return a;
}

TEST(numbers_print_in_plain_decimals) {
    static const char *const ROWS[][2] = {
        {"0", "0"},
        {"-0.000", "0"},
        {"1.500", "1.5"},
        {"100", "100"},
        {"1e21", "1000000000000000000000"},
        {"-25E-9", "-0.000000025"},
        {"1_000.0", "1000"},
        {"0x1F", "31"},
        {".5", "0.5"},
        {"007", "7"},
        {"526108113121399541651328", "526108113121399541651328"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_string_equal(printed(parsed(ROWS[i][0])), ROWS[i][1]);
    static const char *const BAD[] = {"",    "-",     ".",  "1,5",  "1.2.3", "1e",
                                      "1e-", "1e999", "0x", "1__0", "1 ",    "e5"};
    struct number number;
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(number_parse(&test_arena, &number, BAD[i]));
}

TEST(an_endless_decimal_prints_with_18_digits) {
    assert_string_equal(printed(calculated(parsed("2"), '/', parsed("3000"))),
                        "0.000666666666666666667");
    assert_string_equal(printed(calculated(parsed("1e21"), '/', parsed("-3"))),
                        "-333333333333333333333");
}

TEST(rounding_is_exact_and_shows_its_digits) {
    static const struct {
        const char *number;
        int digits;
        const char *rounded;
    } ROWS[] = {{"123456", 3, "123000"},
                {"0.00099996", 4, "0.001000"},
                {"-2.5", 1, "-3"},
                {"2.5", 1, "3"},
                {"999", 3, "999"},
                {"1000", 1, "1000"},
                {"0", 3, "0"},
                {"0.14999", 1, "0.1"},
                {"9.996", 3, "10.0"},
                {"0.25", 4, "0.25"},
                {"0.00000044", 6, "0.00000044"},
                {"0.0000004400001", 6, "0.000000440000"}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_string_equal(
            printed(number_round_significant(&test_arena, parsed(ROWS[i].number), ROWS[i].digits)),
            ROWS[i].rounded);
    assert_string_equal(printed(number_round(&test_arena, parsed("0.001"), 2, ROUND_DOWN)), "0.00");
    assert_string_equal(printed(number_round(&test_arena, parsed("0"), 2, ROUND_DOWN)), "0");
    assert_string_equal(printed(number_round(&test_arena, parsed("-1.21"), 1, ROUND_DOWN)), "-1.3");
    assert_string_equal(printed(number_round(&test_arena, parsed("-1.29"), 1, ROUND_UP)), "-1.2");
}

TEST(words_hold_exactly_their_range) {
    static const struct {
        const char *number;
        bool is_signed;
        bool fits;
    } ROWS[] = {{"255", false, true},  {"256", false, false}, {"-1", false, false},
                {"0.5", false, false}, {"127", true, true},   {"128", true, false},
                {"-128", true, true},  {"-129", true, false}};
    uint8_t word[32];
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        assert_int_equal(number_to_word(word, parsed(ROWS[i].number), 8, ROWS[i].is_signed),
                         ROWS[i].fits);
        if (ROWS[i].fits)
            assert_string_equal(printed(number_of_word(&test_arena, word, ROWS[i].is_signed)),
                                ROWS[i].number);
    }
    assert_true(number_to_wei(parsed("1e80")) == WEI_MAX);
    assert_true(number_to_wei(parsed("-1")) == 0);
    assert_true(number_to_wei(parsed("7.9")) == 7);
}

static struct number random_number(uint64_t *seed) {
    uint8_t word[32];
    for (size_t i = 0; i < sizeof word; i++) word[i] = (uint8_t)test_random(seed);
    memset(word, 0, test_random(seed) % sizeof word);
    word[sizeof word - 1] |= 1;
    return number_shift(number_of_word(&test_arena, word, true),
                        (int)(test_random(seed) % 60) - 40);
}

TEST(arithmetic_loses_nothing) {
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        struct number a = random_number(&seed), b = random_number(&seed);
        struct number quotient = calculated(a, '/', b);
        assert_string_equal(printed(calculated(quotient, '*', b)), printed(a));
        assert_int_equal(number_compare(calculated(calculated(quotient, '+', b), '-', b), quotient),
                         0);
        assert_int_equal(number_compare(parsed(printed(a)), a), 0);
        assert_int_equal(number_compare(a, b) < 0, calculated(a, '-', b).size < 0);
        /* The C library rounds too, and is right unless the double lies on a half. */
        const char *expected = arena_printf(&test_arena, "%.4e", number_to_double(quotient));
        if (quotient.divisor)
            assert_int_equal(number_compare(number_round_significant(&test_arena, quotient, 5),
                                            parsed(expected)),
                             0);
    }
}

TEST(tick_prices_match_the_contracts_to_the_last_digit) {
    static const struct {
        int64_t tick;
        unsigned scale;
        bool of_currency0;
        const char *price;
    } ROWS[] = {
        {0, 18, false, "1000000000000000000"},
        {-10, 18, false, "1001000450120021002"},
        {146380, 18, false, "439658235746"},
        {155500, 18, false, "176627551209"},
        {414490, 18, false, "0"},
        {350000, 36, false, "631615963799159250497"},
        {-350000, 36, true, "631615963799159250498"},
        {-350010, 36, true, "630984695085229816649"},
        {-419000, 36, true, "636752992324001897"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_string_equal(
            printed(tick_price(&test_arena, ROWS[i].tick, ROWS[i].scale, ROWS[i].of_currency0)),
            ROWS[i].price);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_print_in_plain_decimals),
        cmocka_unit_test(an_endless_decimal_prints_with_18_digits),
        cmocka_unit_test(rounding_is_exact_and_shows_its_digits),
        cmocka_unit_test(words_hold_exactly_their_range),
        cmocka_unit_test(arithmetic_loses_nothing),
        cmocka_unit_test(tick_prices_match_the_contracts_to_the_last_digit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
