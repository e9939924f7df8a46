#include "monitor/result.h"

#include "testing.h"

static const char *printed(enum printer_form form, const char *detail) {
    struct printer out = {.form = form};
    print_result(
        &out, "check", "Passed", "{count} of {detail}{unit}",
        FIELDS(INTEGER_FIELD("count", 2), TEXT_FIELD("detail", detail),
               WORDS_FIELD("unit", " runs"), FIELD_IF(false, BOOL_FIELD("hidden", true)),
               ARRAY_FIELD("list", FIELDS(BOOL_FIELD(NULL, true), TEXT_FIELD(NULL, NULL)))));
    print_line(&out, "Note", "for people");
    const char *text = arena_strdup(&test_arena, buffer_text(printer_buffer(&out)));
    arena_free(&out.arena);
    return text;
}

TEST(one_result_prints_in_each_form) {
    assert_string_equal(
        printed(FORM_JSON, "all"),
        "{\"type\":\"check\",\"count\":2,\"detail\":\"all\",\"list\":[true,null]}\n");
    assert_string_equal(printed(FORM_REPORT, "all"),
                        "Passed         2 of all runs\nNote           for people\n");
    assert_string_equal(printed(FORM_LOG, "all"), "Passed 2 of all runs\nNote for people\n");
}

TEST(a_value_is_no_wording_and_starts_no_line) {
    assert_contains(printed(FORM_LOG, "{count}\n%s{"), "Passed 2 of {count} %s{ runs\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_result_prints_in_each_form),
        cmocka_unit_test(a_value_is_no_wording_and_starts_no_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
