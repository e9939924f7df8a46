#include "base/settings.h"

#include <stdlib.h>

#include "base/secret.h"
#include "testing.h"

static struct settings *load(const char *content) {
    struct settings *settings = settings_create(&test_arena);
    assert_ok(settings_add_file(settings, test_file(".env", content), &test_error));
    return settings;
}

static const char *text_of(struct settings *settings, const char *name) {
    const char *text;
    assert_ok(settings_text(settings, &text, name, &test_error));
    return text;
}

static bool check_names(const char *content) {
    const char *param = "MIN_ANNOUNCE_ETH";
    return settings_check_names(load(content), (struct text_list){&param, 1}, &test_error);
}

TEST(environment_then_file_then_default) {
    setenv("POLL_MS", "9", 1);
    struct settings *settings = load("\xEF\xBB\xBFMAX_GAS=5\r\nPOLL_MS=7\r\nLEASE_S=\r\n");
    setenv("MAX_GAS", "6", 1); /* Too late. */
    assert_string_equal(text_of(settings, "MAX_GAS"), "5");
    assert_string_equal(text_of(settings, "POLL_MS"), "9");
    assert_string_equal(text_of(settings, "LEASE_S"), "15");
    assert_null(text_of(settings, "ACTIONS"));
    unsetenv("POLL_MS");
    unsetenv("MAX_GAS");
}

TEST(a_bad_value_never_becomes_the_default) {
    struct settings *settings = load("DRY_RUN=flase\nMAX_GAS=500.000\nMAX_FEE_GWEI=0,5\n"
                                     "MIN_BOUNTY_ETH=-1\nRELAY_PUBLISH=True\nPROFILE=a#b");
    bool flag;
    int64_t number;
    wei amount;
    const char *text;
    assert_fails(settings_bool(settings, &flag, "DRY_RUN", &test_error), "DRY_RUN is \"flase\"");
    assert_fails(settings_integer(settings, &number, "MAX_GAS", 0, INT64_MAX, &test_error),
                 "digits only");
    assert_fails(settings_amount(settings, &amount, "MAX_FEE_GWEI", UNIT_GWEI, 0, &test_error),
                 "plain decimal");
    assert_fails(settings_amount(settings, &amount, "MIN_BOUNTY_ETH", UNIT_ETHER, 0, &test_error),
                 "at least 0");
    assert_fails(settings_text(settings, &text, "PROFILE", &test_error), ".env:6: PROFILE holds");
    assert_ok(settings_bool(settings, &flag, "RELAY_PUBLISH", &test_error));
    assert_true(flag);
}

TEST(a_secret_may_come_from_a_file) {
    const char *path = test_file("token", "\xEF\xBB\xBF s3cr3t-t0ken-value \r\n");
    struct settings *settings = load(arena_printf(
        &test_arena,
        "MASTODON_TOKEN_FILE=%s\nKEEPER_PASSWORD_FILE=%s\nX_API_KEY_FILE=%s\nX_API_KEY=other\n"
        "KEEPER_PRIVATE_KEY_FILE=%s\nSLACK_BOT_TOKEN_FILE=xoxb-misplaced",
        path, path, path, test_file("empty", "\n")));
    assert_string_equal(text_of(settings, "MASTODON_TOKEN"), "s3cr3t-t0ken-value");
    assert_string_equal(text_of(settings, "KEEPER_PASSWORD"), " s3cr3t-t0ken-value ");
    assert_null(text_of(settings, "KEEPER_PRIVATE_KEY"));
    char echo[] = "bad token s3cr3t-t0ken-value";
    secret_scrub(echo);
    assert_null(strstr(echo, "s3cr3t"));

    const char *text;
    assert_fails(settings_text(settings, &text, "X_API_KEY", &test_error), "not both");
    assert_fails(settings_text(settings, &text, "SLACK_BOT_TOKEN", &test_error), "readable");
    assert_null(strstr(test_error.message, "misplaced"));
}

TEST(a_file_in_the_environment_beats_a_value_in_the_file) {
    setenv("X_API_SECRET_FILE", test_file("secret", "from-credential\n"), 1);
    assert_string_equal(text_of(load("X_API_SECRET=stale"), "X_API_SECRET"), "from-credential");
    unsetenv("X_API_SECRET_FILE");
}

TEST(keys_are_wiped) {
    struct settings *settings = load("KEEPER_PRIVATE_KEY=0xabc\nKEEPER_PASSWORD='open");
    const char *key = text_of(settings, "KEEPER_PRIVATE_KEY");
    settings_wipe_keys(settings);
    assert_memory_equal(key, "\0\0\0\0", 5);
}

TEST(a_key_is_wiped_in_the_environment_itself) {
    setenv("KEEPER_PRIVATE_KEY", "0xabc", 1);
    const char *key = getenv("KEEPER_PRIVATE_KEY");
    struct settings *settings = load("");
    assert_ptr_equal(text_of(settings, "KEEPER_PRIVATE_KEY"), key);
    settings_wipe_keys(settings);
    assert_memory_equal(key, "\0\0\0\0", 5);
    unsetenv("KEEPER_PRIVATE_KEY");
}

TEST(an_override_beats_the_environment_and_the_files) {
    setenv("RPC_URL_FILE", "absent", 1);
    struct settings *settings = load("RPC_URL=http://a\nACTIONS=work\nHOME=/from/file");
    settings_override(settings, "RPC_URL", "http://b");
    settings_override(settings, "ACTIONS", "");
    assert_string_equal(text_of(settings, "RPC_URL"), "http://b");
    assert_null(text_of(settings, "ACTIONS"));
    assert_null(settings_environment(settings, "HOME"));
    unsetenv("RPC_URL_FILE");
}

TEST(a_near_miss_is_named) {
    static const char *const CASES[][2] = {
        {"DRYRUN=false", "DRY_RUN"},
        {"RPC_ULR=x", "RPC_URL"},
        {"WSS_URL=x", "WS_URL"},
        {"MAX_FEE_GEWI=1", "MAX_FEE_GWEI"},
        {"MAX_FEE=1", "MAX_FEE_GWEI"},
        {"max_daily_spend_wei=1", "MAX_DAILY_SPEND_ETH"},
        {"KEEPER_PRIVATEKEY_FILE=x", "KEEPER_PRIVATE_KEY_FILE"},
        {"MIN_ANOUNCE_ETH=1", "MIN_ANNOUNCE_ETH"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_fails(check_names(CASES[i][0]),
                     arena_printf(&test_arena, "did you mean %s?", CASES[i][1]));
}

TEST(other_programs_may_share_the_file) {
    assert_ok(check_names("API_KEY=1\nPORT=2\nNODE_ENV=x\nPRIVATE_KEY=3\nETHERSCAN_API_KEY=a#b\n"
                          "RPC_URL=x\nRPC_URL2=y\ndry_run=true\nMIN_ANNOUNCE_ETH=1"));
}

TEST(a_later_file_overrides_and_is_named) {
    struct settings *settings = load("POLL_MS=1\nLEASE_S=2");
    const char *path = test_file("relay.env", "POLL_MS=3\nFINALITY=a#b"), *text;
    assert_ok(settings_add_file(settings, path, &test_error));
    assert_string_equal(text_of(settings, "POLL_MS"), "3");
    assert_string_equal(text_of(settings, "LEASE_S"), "2");
    assert_fails(settings_text(settings, &text, "FINALITY", &test_error), "relay.env:2");
}

TEST(a_named_file_must_exist) {
    struct settings *settings = settings_create(&test_arena);
    const char *path = arena_printf(&test_arena, "%s/absent.env", test_folder());
    assert_fails(settings_add_file(settings, path, &test_error), "absent.env");
}

int main(void) {
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(environment_then_file_then_default),
        cmocka_unit_test(a_bad_value_never_becomes_the_default),
        cmocka_unit_test(a_secret_may_come_from_a_file),
        cmocka_unit_test(a_file_in_the_environment_beats_a_value_in_the_file),
        cmocka_unit_test(keys_are_wiped),
        cmocka_unit_test(a_key_is_wiped_in_the_environment_itself),
        cmocka_unit_test(an_override_beats_the_environment_and_the_files),
        cmocka_unit_test(a_near_miss_is_named),
        cmocka_unit_test(other_programs_may_share_the_file),
        cmocka_unit_test(a_later_file_overrides_and_is_named),
        cmocka_unit_test(a_named_file_must_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
