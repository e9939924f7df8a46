#include "base/dotenv.h"

#include "base/buffer.h"
#include "testing.h"

static struct map environment;

static const struct dotenv_entry *entry_a(const char *text) {
    struct dotenv file;
    assert_ok(dotenv_parse(&test_arena, &file, text, &environment, &test_error));
    const struct dotenv_entry *entry = dotenv_find(&file, "A");
    if (!entry) test_abort(__FILE__, __LINE__, text);
    return entry;
}

static void expect_values(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct dotenv_entry *entry = entry_a(cases[i][0]);
        if (entry->problem) test_abort(__FILE__, __LINE__, cases[i][0]);
        assert_string_equal(entry->value, cases[i][1]);
    }
}

TEST(reads_what_the_dotenv_package_reads) {
    static const char *const CASES[][2] = {
        {"A=basic", "basic"},
        {"\n\n# A=comment\nA=1\n\n", "1"},
        {"A=", ""},
        {"A= # nothing", ""},
        {"A=1 # one", "1"},
        {"A=\"x # y\" # z", "x # y"},
        {"A={\"foo\": \"bar\"}", "{\"foo\": \"bar\"}"},
        {"A=  some value  ", "some value"},
        {"A='  some value  '", "  some value  "},
        {"A=\"new\\nline\\r\"", "new\nline\r"},
        {"A='no\\nline'", "no\\nline"},
        {"A=`has 'single' and \"double\"`", "has 'single' and \"double\""},
        {"A=\"two\r\nlines\"\r\n", "two\nlines"},
        {"export A=1", "1"},
        {"\t export\tA = 1\r\n", "1"},
        {"B=0\rA=1\rC=2", "1"},
        {"A: 1", "1"},
        {"A=a=b==", "a=b=="},
        {"A=1\nA=2", "2"},
        {"A=1\na=2", "1"},
        {"A=1\nexport A\n", "1"},
        {"A=pa$$w0rd$", "pa$$w0rd$"},
        {"B='it's'\nA=1", "1"},
        {"B=\"open\nA=\"1\"", "1"},
    };
    expect_values(CASES, COUNT_OF(CASES));
}

TEST(expands_as_a_shell_does) {
    static const char *const CASES[][2] = {
        {"KEY=k\nA=https://x/${KEY}/", "https://x/k/"},
        {"A=\"${HOME}\\${HOME}\\\"\"", "/home/op${HOME}\""},
        {"HOME=/elsewhere\nA=${HOME}", "/home/op"},
        {"A='${HOME} $HOME'", "${HOME} $HOME"},
        {"A=~/state", "/home/op/state"},
        {"A=\"~/state\"", "~/state"},
        {"a=lower", "lower"},
    };
    expect_values(CASES, COUNT_OF(CASES));
}

TEST(marks_a_value_that_could_mean_two_things) {
    static const char *const CASES[][2] = {
        {"A=pass#word", "holds a #"},
        {"A=#general", "holds a #"},
        {"A=$HOME/state", "write ${NAME}"},
        {"A=${NOT_SET_ANYWHERE}", "not the plain name"},
        {"A=${HOME:-/root}", "not the plain name"},
        {"A=“false”", "typographic"},
        {"A=\"open", "never closed"},
        {"A=\"open\\", "never closed"},
        {"A=\"x\"y", "text after"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(entry_a(CASES[i][0])->problem, CASES[i][1]);
}

TEST(names_the_line_but_not_its_content) {
    struct dotenv file;
    assert_fails(
        dotenv_parse(&test_arena, &file, "A='1\n2'\r\n\r\nhunter2 x", &environment, &test_error),
        "4: expected NAME=value");
    assert_null(strstr(test_error.message, "hunter2"));
}

TEST(bounds_expansion_and_entries) {
    struct buffer text = {.arena = &test_arena};
    buffer_puts(&text, "A=x\n");
    for (int i = 0; i < 15; i++) buffer_puts(&text, "A=${A}${A}\n");
    assert_contains(entry_a(buffer_text(&text))->problem, "16 KiB");
    for (int i = 0; i < 2000; i++) buffer_puts(&text, "B=1\n");
    struct dotenv file;
    assert_fails(dotenv_parse(&test_arena, &file, buffer_text(&text), &environment, &test_error),
                 "over 2000");
}

int main(void) {
    static struct arena lasting;
    environment.arena = &lasting;
    *map_slot(&environment, "HOME") = "/home/op";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_the_dotenv_package_reads),
        cmocka_unit_test(expands_as_a_shell_does),
        cmocka_unit_test(marks_a_value_that_could_mean_two_things),
        cmocka_unit_test(names_the_line_but_not_its_content),
        cmocka_unit_test(bounds_expansion_and_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
