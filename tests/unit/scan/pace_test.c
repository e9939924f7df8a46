#include "scan/pace.h"
#include "testing.h"

enum { FAR = 1000000000, HEADER_BYTES = 3000 };

struct provider {
    int64_t span_max;
    int64_t bytes_per_block;
    size_t listed_bytes; /* The transactions in its headers. */
};

struct tally {
    int64_t blocks;
    int64_t refusals;
    size_t largest_bytes;
};

static struct tally ask(struct pace *pace, struct provider provider, int requests) {
    struct tally tally = {0};
    for (int i = 0; i < requests; i++) {
        struct pace_request request = pace_plan(pace, FAR, 0);
        assert_true(request.span >= 1);
        size_t bytes = provider.listed_bytes +
                       (size_t)(HEADER_BYTES + request.span * provider.bytes_per_block);
        enum pace_result result = PACE_SERVED;
        if (bytes > request.bytes_max) result = PACE_TOO_LARGE;
        if (request.span > provider.span_max) result = PACE_REFUSED;
        pace_start(pace, &request);
        pace_finish(pace, &request, result, (struct pace_reply){bytes, provider.listed_bytes});
        tally.refusals += result != PACE_SERVED;
        if (result != PACE_SERVED) continue;
        tally.blocks += request.span;
        if (bytes > tally.largest_bytes) tally.largest_bytes = bytes;
    }
    return tally;
}

TEST(any_limit_is_found_and_then_rarely_passed) {
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        int64_t limit = 1 + (int64_t)(test_random(&seed) % (2U << test_random(&seed) % 18));
        struct pace pace = pace_initial();
        struct provider provider = {limit, 0, 0};
        ask(&pace, provider, 40);
        struct tally tally = ask(&pace, provider, 170);
        assert_in_range(tally.refusals, 1, 11);
        assert_true(tally.blocks >= 159 * limit * 8 / 9 - 159);
    }
}

TEST(ranges_grow_back_once_a_limit_has_gone) {
    struct pace pace = pace_initial();
    ask(&pace, (struct provider){10, 0, 0}, 50);
    assert_in_range(pace.span, 8, 10);
    ask(&pace, (struct provider){100000, 0, 0}, 50);
    assert_in_range(pace.span, 88000, 100000);
}

TEST(passing_errors_do_not_wear_the_ranges_down) {
    struct pace pace = pace_initial();
    for (int round = 0; round < 100; round++) {
        ask(&pace, (struct provider){0, 0, 0}, 1);
        ask(&pace, (struct provider){1000, 0, 0}, 7);
    }
    assert_in_range(pace.span, 500, 1000);
}

TEST(only_a_lasting_refusal_lowers_the_limit) {
    struct pace pace = pace_initial();
    ask(&pace, (struct provider){0, 0, 0}, 20);
    ask(&pace, (struct provider){FAR, 0, 0}, 2);
    ask(&pace, (struct provider){0, 0, 0}, 20);
    assert_true(pace_reach(&pace).present == 1 && pace_reach(&pace).limit == 10000);
    ask(&pace, (struct provider){10, 0, 0}, 20);
    assert_in_range(pace_reach(&pace).limit, 8, 10);
    ask(&pace, (struct provider){0, 0, 0}, 20);
    assert_in_range(pace_reach(&pace).limit, 8, 10);
    ask(&pace, (struct provider){FAR, 0, 0}, 20);
    assert_true(pace_reach(&pace).limit > 10000);
}

TEST(replies_stay_moderate_when_history_turns_dense) {
    struct pace pace = pace_initial();
    ask(&pace, (struct provider){FAR, 0, 0}, 30);
    struct tally dense = ask(&pace, (struct provider){FAR, 6000, 0}, 100);
    assert_true(dense.largest_bytes <= 1 << 20);
    assert_in_range(dense.refusals, 1, 6);
    assert_true(ask(&pace, (struct provider){FAR, 0, 0}, 30).blocks > 1000000);
}

TEST(large_headers_do_not_wear_the_ranges_down) {
    struct pace pace = pace_initial();
    struct provider busy = {10000, 1, 400000};
    ask(&pace, busy, 40);
    assert_true(ask(&pace, busy, 10).blocks >= 80000);
    assert_true(pace_plan(&pace, FAR, 1).bytes_max > busy.listed_bytes);
}

TEST(a_full_window_of_sparse_ranges_fits_the_budget) {
    struct pace pace = pace_initial();
    assert_true(pace.window == 1);
    ask(&pace, (struct provider){10000, 1, 0}, 12);
    assert_true(pace.window == PACE_WINDOW_MAX);
    assert_true(PACE_WINDOW_MAX * pace_plan(&pace, FAR, 1).bytes_max <= PACE_BUDGET_BYTES);
}

TEST(one_wider_range_is_tried_at_a_time) {
    struct pace pace = pace_initial();
    ask(&pace, (struct provider){FAR, 0, 0}, 1);
    struct pace_request trial = pace_plan(&pace, FAR, 0);
    assert_true(trial.is_trial);
    pace_start(&pace, &trial);
    assert_int_equal(pace_plan(&pace, FAR, 1).span, trial.span / 2);
}

TEST(throttling_cuts_the_window_once_a_burst_and_it_regrows_slowly) {
    struct pace pace = pace_initial();
    struct provider provider = {10000, 0, 0};
    ask(&pace, provider, 12);
    struct pace_request burst[8];
    for (size_t i = 0; i < COUNT_OF(burst); i++) {
        burst[i] = pace_plan(&pace, 1, i);
        pace_start(&pace, &burst[i]);
    }
    for (size_t i = 0; i < COUNT_OF(burst); i++) pace_throttle(&pace, &burst[i]);
    assert_int_equal((int)pace.window, 12);
    ask(&pace, provider, 20);
    assert_int_equal((int)pace.window, 13);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_limit_is_found_and_then_rarely_passed),
        cmocka_unit_test(ranges_grow_back_once_a_limit_has_gone),
        cmocka_unit_test(passing_errors_do_not_wear_the_ranges_down),
        cmocka_unit_test(only_a_lasting_refusal_lowers_the_limit),
        cmocka_unit_test(replies_stay_moderate_when_history_turns_dense),
        cmocka_unit_test(large_headers_do_not_wear_the_ranges_down),
        cmocka_unit_test(a_full_window_of_sparse_ranges_fits_the_budget),
        cmocka_unit_test(one_wider_range_is_tried_at_a_time),
        cmocka_unit_test(throttling_cuts_the_window_once_a_burst_and_it_regrows_slowly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
