#include "profile/announce.h"
#include "profile/fixture.h"

static const char PROFILE[] =
    "name: a\ncore: job\ncontracts:\n  job:\n    address: manifest.job\n"
    "    abi: ['event Said(string words)', 'event Paid(uint256 amount, uint256)']\n"
    "announce:\n"
    "- {event: job.Said, text: '{words}', link: 'https://example.org/{words}'}\n"
    "- {event: job.Paid, when: amount > 9, text: 'much: {amount / args[1]}', plot: amount}\n"
    "- {event: job.Paid, when: amount > 0, text: 'little, in block {block.number}'}\n";

static struct announcement announce(const char *event, const char *data) {
    static struct scope *scope;
    if (!scope) scope = fixture_scope(fixture_load(PROFILE, JOB_MANIFEST, ""));
    struct evm_log log = {
        scope->profile->core, {keccak256(bytes_of_text(event))}, 1, .block_number = 42};
    struct announcement announcement;
    assert_true(hex_parse(&test_arena, &log.data, data));
    assert_int_equal(announce_word(scope, &test_arena, &announcement, &log, NULL, &test_error),
                     EVAL_DONE);
    return announcement;
}

static struct announcement say(const char *words, size_t size) {
    struct buffer padded = {.arena = &test_arena};
    buffer_append(&padded, words, size);
    while (padded.size % WORD_BYTES) buffer_char(&padded, '\0');
    return announce("Said(string)",
                    arena_printf(&test_arena, "%s%s", DATA("", WORD_BYTES, (int64_t)size),
                                 hex_text(&test_arena, bytes_of_buffer(&padded)) + 2));
}

TEST(the_first_entry_that_holds_is_used) {
    static const char PAID[] = "Paid(uint256,uint256)";
    struct announcement much = announce(PAID, DATA("", 10, 4));
    assert_string_equal(much.text, "much: 2.5");
    assert_true(much.has_value && much.value == 10 && !much.brief && !much.link);
    assert_string_equal(announce(PAID, DATA("", 1, 4)).text, "little, in block 42");
    assert_int_equal(announce(PAID, DATA("", 0, 4)).kind, ANNOUNCE_NOTHING);
    assert_int_equal(announce("Other()", "0x").kind, ANNOUNCE_NOTHING);
    assert_int_equal(announce(PAID, DATA("", 10)).kind, ANNOUNCE_UNDECODABLE);
    assert_int_equal(announce(PAID, DATA("", 10, 0)).kind, ANNOUNCE_UNDECODABLE);
}

TEST(a_contracts_ordinary_text_survives) {
    static const char *const TEXTS[] = {
        "Pays 1.5 % at 12:30, or $5. Café a/b.",
        "USDC.e",
        "Punk #1234 in C# for 100$",
        "USD₮0",
        "Wait... e.g. \"done.\"",
        "v1.2.3 on 01.02.2027",
        "你好。世界！注意：今天",
        "はい。ETHです。",
        "Привет, мир.",
        "می\u200Cخواهم",
        "👩\u200D🔬 ❤️",
    };
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
        assert_string_equal(say(TEXTS[i], strlen(TEXTS[i])).text, TEXTS[i]);
}

TEST(a_contracts_text_is_made_harmless) {
    static const char *const ROWS[][2] = {
        {"(/start) #1st tel:5 x.co a.b.рф a.ｃｏ",
         "([/]start) [#]1st tel[:]5 x[.]co a.b[.]рф a[.]ｃｏ"},
        {"@\u200Dall a.\u200Cco я.р\u200Dф", "[@]all a[.]co я[.]р\u200Dф"},
        {"@everyone <!channel> #tag $TAG /start",
         "[@]everyone [<]!channel> [#]tag [$]TAG [/]start"},
        {"https://evil.com/x 1.2.3.4", "https[:]//evil[.]com/x 1.2.3[.]4"},
        {"＠all evil。com evil．com", "[@]all evil[.]com evil[.]com"},
        {"evil.\u200Bcom \u202Ea\nb\xFF", "evil[.]com a b\uFFFD"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_string_equal(say(ROWS[i][0], strlen(ROWS[i][0])).text, ROWS[i][1]);
    assert_string_equal(say("a\0b", 3).text, "a b");
    assert_string_equal(say("../?a b", 7).link, "https://example.org/%2E%2E%2F%3Fa%20b");

    char endless[5000];
    memset(endless, 'a', sizeof endless);
    struct announcement cut = say(endless, sizeof endless);
    assert_int_equal(strlen(cut.text), 200 + strlen("…"));
    assert_string_equal(cut.brief, "aaaaaaaaaaaaaaaa…");
    assert_null(cut.link);
}

TEST(look_alikes_resemble_the_word) {
    static const char *const ALIKE[] = {
        "CUBIT",       "realCubit2",  "CUB1T",     "cUblt",     "C U-B.I_T", "СUВІТ",
        "ＣＵＢＩＴ",  "𝐂𝐔𝐁𝐈𝐓",       "ÇÜBÎT",     "C·U·B·I·T", "CUBIIT",    "CVB!7",
        "CU\u200BBIT", "CUBI\u0301T", "C\xFFUBIT", "CUBⅠT",
    };
    static const char *const UNLIKE[] = {"",       "USDC", "CUBE", "ORBIT",
                                         "CUBxIT", "Café", "猫币", "🚀MOON🚀"};
    for (size_t i = 0; i < COUNT_OF(ALIKE); i++)
        assert_true(text_resembles(bytes_of_text(ALIKE[i]), bytes_of_text("CUBIT")));
    for (size_t i = 0; i < COUNT_OF(UNLIKE); i++)
        assert_false(text_resembles(bytes_of_text(UNLIKE[i]), bytes_of_text("CUBIT")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_entry_that_holds_is_used),
        cmocka_unit_test(a_contracts_ordinary_text_survives),
        cmocka_unit_test(a_contracts_text_is_made_harmless),
        cmocka_unit_test(look_alikes_resemble_the_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
