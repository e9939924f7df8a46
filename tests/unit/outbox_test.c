#include "base/clock.h"
#include "outbox/decision.h"
#include "outbox/destinations/exchange.h"
#include "testing.h"

#define DECIDE(...) pending_decide(&(struct pending_facts){__VA_ARGS__})
#define UNCLEAR .status = PENDING_UNCLEAR, .attempts = 1
#define LOOKED_UP(result) .can_look_up = true, .settled = true, .finding = (result)

TEST(an_unsent_post_goes_out_unless_it_is_withdrawn) {
    assert_int_equal(DECIDE(.status = PENDING_UNSENT), ACTION_SEND);
    assert_int_equal(DECIDE(.status = PENDING_UNSENT, .withdrawn = true), ACTION_DROP);
}

TEST(a_lasting_key_allows_a_repeat_even_beside_a_silent_leader) {
    assert_int_equal(DECIDE(UNCLEAR, .key_lifetime_ms = KEY_LASTS, .contested = true),
                     ACTION_REPEAT);
    assert_int_equal(DECIDE(UNCLEAR, .key_lifetime_ms = KEY_LASTS, .withdrawn = true),
                     ACTION_SHELVE);
    assert_int_equal(DECIDE(UNCLEAR, .key_lifetime_ms = KEY_LASTS, .retargeted = true),
                     ACTION_HOLD);
}

TEST(not_found_counts_only_after_the_settling_time) {
    assert_int_equal(DECIDE(UNCLEAR, .can_look_up = true), ACTION_LOOK_UP);
    assert_int_equal(DECIDE(UNCLEAR, .can_look_up = true, .finding = FINDING_TOO_EARLY),
                     ACTION_SETTLE);
    assert_int_equal(DECIDE(UNCLEAR, LOOKED_UP(FINDING_TOO_EARLY)), ACTION_LOOK_UP);
    assert_int_equal(DECIDE(UNCLEAR, LOOKED_UP(FINDING_MISSING)), ACTION_RELEASE);
    assert_int_equal(DECIDE(UNCLEAR, LOOKED_UP(FINDING_MISSING), .contested = true), ACTION_HOLD);
}

TEST(a_short_lived_key_serves_while_the_history_is_unreadable) {
    struct pending_facts facts = {UNCLEAR, LOOKED_UP(FINDING_UNREADABLE), .key_lifetime_ms = 100};
    const struct {
        int64_t age_ms;
        enum pending_action action;
    } cases[] = {{-1, ACTION_HOLD}, {0, ACTION_REPEAT}, {99, ACTION_REPEAT}, {100, ACTION_HOLD}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        facts.age_ms = cases[i].age_ms;
        assert_int_equal(pending_decide(&facts), cases[i].action);
    }
}

TEST(a_duplicate_that_is_not_found_counts_only_after_an_earlier_send) {
    assert_int_equal(DECIDE(.status = PENDING_DUPLICATE, .attempts = 1, LOOKED_UP(FINDING_MISSING)),
                     ACTION_CREDIT);
    assert_int_equal(DECIDE(.status = PENDING_DUPLICATE, LOOKED_UP(FINDING_MISSING)), ACTION_PARK);
}

TEST(a_policy_answers_in_the_operators_place_once_the_send_has_settled) {
    assert_int_equal(DECIDE(UNCLEAR), ACTION_HOLD);
    assert_int_equal(DECIDE(.status = PENDING_HELD), ACTION_AWAIT_OPERATOR);
    assert_int_equal(DECIDE(UNCLEAR, .policy = UNCLEAR_RESEND), ACTION_SETTLE);
    assert_int_equal(DECIDE(UNCLEAR, .policy = UNCLEAR_RESEND, .settled = true), ACTION_RELEASE);
    assert_int_equal(DECIDE(.status = PENDING_HELD, .policy = UNCLEAR_SKIP, .settled = true),
                     ACTION_SKIP);
}

TEST(no_facts_let_a_post_go_twice_or_be_given_up_unasked) {
    static const int64_t LIFETIMES_MS[] = {0, 100, KEY_LASTS};
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        struct pending_facts facts = {.status = PENDING_UNCLEAR + test_random(&seed) % 3};
        facts.attempts = (int64_t)(test_random(&seed) % 3);
        facts.withdrawn = test_random(&seed) % 2;
        facts.contested = test_random(&seed) % 2;
        facts.retargeted = test_random(&seed) % 2;
        facts.settled = test_random(&seed) % 2;
        facts.can_look_up = test_random(&seed) % 2;
        facts.finding = test_random(&seed) % 4;
        facts.age_ms = (int64_t)(test_random(&seed) % 200);
        facts.key_lifetime_ms = LIFETIMES_MS[test_random(&seed) % 3];
        enum pending_action action = pending_decide(&facts);
        assert_true(action != ACTION_SEND && action != ACTION_SKIP && action != ACTION_DROP);
        if (action == ACTION_RELEASE)
            assert_true(facts.finding == FINDING_MISSING && !facts.contested && !facts.retargeted);
        if (action == ACTION_REPEAT)
            assert_true(facts.age_ms < facts.key_lifetime_ms && !facts.withdrawn &&
                        !facts.retargeted &&
                        (!facts.contested || facts.key_lifetime_ms == KEY_LASTS));
    }
}

TEST(the_back_off_doubles_up_to_five_minutes) {
    assert_int_equal(pending_backoff_ms(SEND_FAILED, 1), 250);
    assert_int_equal(pending_backoff_ms(SEND_FAILED, 4), 2000);
    assert_int_equal(pending_backoff_ms(SEND_FAILED, 1000000), 5 * MS_PER_MINUTE);
    assert_int_equal(pending_backoff_ms(SEND_GONE, 1), MS_PER_HOUR);
}

TEST(a_doubted_post_is_parked_only_right_after_a_probe_has_passed) {
    enum doubt doubt = DOUBT_NONE;
    assert_int_equal(pending_weigh_doubt(&doubt, false, SEND_DOUBTED), SEND_FAILED);
    assert_int_equal(doubt, DOUBT_PROBE_DUE);
    assert_int_equal(pending_weigh_doubt(&doubt, true, SEND_DOUBTED), SEND_FAILED);
    assert_int_equal(doubt, DOUBT_NONE);
    assert_int_equal(pending_weigh_doubt(&doubt, false, SEND_DOUBTED), SEND_FAILED);
    assert_int_equal(pending_weigh_doubt(&doubt, true, SEND_POSTED), SEND_POSTED);
    assert_int_equal(pending_weigh_doubt(&doubt, false, SEND_DOUBTED), SEND_REFUSED);
    assert_int_equal(pending_weigh_doubt(&doubt, false, SEND_DOUBTED), SEND_FAILED);
}

static const int64_t START_MS = INT64_C(1800000000000);

static struct sign_ins restart(const struct sign_ins *last, const char *credentials,
                               int64_t now_ms) {
    struct sign_ins next = {.per_day_max = 60, .credentials = credentials};
    sign_ins_restore(&next, last->spent_ms, sign_ins_refused_credentials(last), now_ms);
    return next;
}

/* Of a relay that is started every minute of a day, and always has a post. */
static int count_sign_ins(struct sign_ins *sign_ins, int day, enum sign_in_outcome outcome) {
    int count = 0;
    for (int64_t ms = 0; ms < MS_PER_DAY; ms += MS_PER_MINUTE) {
        int64_t now_ms = START_MS + (int64_t)day * MS_PER_DAY + ms;
        *sign_ins = restart(sign_ins, "aaaa", now_ms);
        if (sign_ins_next_ms(sign_ins) > now_ms) continue;
        sign_ins_count(sign_ins, outcome, now_ms);
        count++;
    }
    return count;
}

TEST(sign_ins_stay_within_their_ration_however_often_the_relay_starts) {
    struct sign_ins sign_ins = {0};
    assert_int_equal(count_sign_ins(&sign_ins, 0, SIGN_IN_PASSED), 59);
    assert_int_equal(count_sign_ins(&sign_ins, 1, SIGN_IN_PASSED), 48);
    assert_int_equal(count_sign_ins(&sign_ins, 2, SIGN_IN_FAILED), 48);
}

TEST(a_refused_password_is_tried_a_few_times_a_day_and_a_new_one_at_once) {
    struct sign_ins sign_ins = {0};
    assert_int_equal(count_sign_ins(&sign_ins, 0, SIGN_IN_REFUSED), 8);
    assert_int_equal(count_sign_ins(&sign_ins, 1, SIGN_IN_REFUSED), 6);
    int64_t now_ms = START_MS + 2 * (int64_t)MS_PER_DAY;
    assert_true(sign_ins_next_ms(&sign_ins) > now_ms);
    sign_ins = restart(&sign_ins, "bbbb", now_ms);
    assert_true(sign_ins_next_ms(&sign_ins) <= now_ms);
}

TEST(a_clock_that_ran_ahead_delays_a_sign_in_by_one_share_at_most) {
    struct sign_ins sign_ins = {0};
    count_sign_ins(&sign_ins, 365, SIGN_IN_PASSED);
    sign_ins = restart(&sign_ins, "aaaa", START_MS);
    assert_int_equal(sign_ins_next_ms(&sign_ins) - START_MS, 30 * MS_PER_MINUTE);
}

static struct wording fit(size_t length_max, const struct post *post) {
    struct wording_rules rules = {length_max, wording_utf16_length, .linked = true};
    return wording_fit(&test_arena, &rules, post);
}

TEST(a_post_loses_its_link_and_then_its_long_form_but_is_never_cut) {
    struct post post = {.text = "Long name: 12", .brief = "L: 12", .link = "https://a.b"};
    assert_string_equal(fit(25, &post).text, "Long name: 12 https://a.b");
    assert_int_equal(fit(25, &post).link_at, 14);
    assert_string_equal(fit(24, &post).text, "Long name: 12");
    assert_null(fit(24, &post).link);
    assert_string_equal(fit(12, &post).text, "L: 12");
    assert_true(fit(5, &post).fits);
    assert_false(fit(4, &post).fits);
    assert_string_equal(fit(4, &post).text, "L: 12");
}

TEST(a_marker_follows_the_key_and_survives_its_reuse) {
    struct post post = {.key = "0xab:1", .text = "Same"}, next = post, reused = post;
    next.key = "0xab:2";
    reused.first_seq = 7;
    const char *text = wording_fit(&test_arena, &x_kind.wording, &post).text;
    assert_contains(text, wording_marker(&test_arena, "0xab:1"));
    assert_string_not_equal(text, wording_fit(&test_arena, &x_kind.wording, &next).text);
    assert_string_not_equal(text, wording_fit(&test_arena, &x_kind.wording, &reused).text);
}

TEST(discord_markup_is_escaped_outside_links) {
    struct post post = {.text = "> a-b\n - `c` https://a.b/x_y[z](u) ||d_||"};
    assert_string_equal(wording_fit(&test_arena, &discord_webhook_kind.wording, &post).text,
                        "\\> a-b\n \\- \\`c\\` https://a.b/x_y\\[z\\](u) \\|\\|d\\_\\|\\|");
}

TEST(a_destination_reads_only_the_settings_under_its_prefix) {
    struct destination_source source = {settings_create(&test_arena), "OTHER_", .list = "OTHER_TO"};
    struct destination webhook;
    settings_override(source.settings, "WEBHOOK_URL", "http://127.0.0.1/public");
    settings_override(source.settings, "OTHER_WEBHOOK_SECRET", "whsec_c2VjcmV0IG9mIHRlc3Rz");
    assert_fails(destination_open(&webhook, source, "webhook", true, &test_error),
                 "OTHER_WEBHOOK_URL is not set");
    destination_close(&webhook);

    settings_override(source.settings, "OTHER_WEBHOOK_URL", "http://127.0.0.1/other");
    assert_ok(destination_open(&webhook, source, "webhook", true, &test_error));
    assert_string_equal(webhook.url, "http://127.0.0.1/other");
    const char *body;
    struct post post = {.key = "k", .event = "E", .text = "Hello"};
    assert_true(destination_compose(&webhook, &test_arena, &body, &post, post.key));
    assert_contains(body, "\"text\":\"Hello\"");
    destination_close(&webhook);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unsent_post_goes_out_unless_it_is_withdrawn),
        cmocka_unit_test(a_lasting_key_allows_a_repeat_even_beside_a_silent_leader),
        cmocka_unit_test(not_found_counts_only_after_the_settling_time),
        cmocka_unit_test(a_short_lived_key_serves_while_the_history_is_unreadable),
        cmocka_unit_test(a_duplicate_that_is_not_found_counts_only_after_an_earlier_send),
        cmocka_unit_test(a_policy_answers_in_the_operators_place_once_the_send_has_settled),
        cmocka_unit_test(no_facts_let_a_post_go_twice_or_be_given_up_unasked),
        cmocka_unit_test(the_back_off_doubles_up_to_five_minutes),
        cmocka_unit_test(a_doubted_post_is_parked_only_right_after_a_probe_has_passed),
        cmocka_unit_test(sign_ins_stay_within_their_ration_however_often_the_relay_starts),
        cmocka_unit_test(a_refused_password_is_tried_a_few_times_a_day_and_a_new_one_at_once),
        cmocka_unit_test(a_clock_that_ran_ahead_delays_a_sign_in_by_one_share_at_most),
        cmocka_unit_test(a_post_loses_its_link_and_then_its_long_form_but_is_never_cut),
        cmocka_unit_test(a_marker_follows_the_key_and_survives_its_reuse),
        cmocka_unit_test(discord_markup_is_escaped_outside_links),
        cmocka_unit_test(a_destination_reads_only_the_settings_under_its_prefix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
