#include "chain/rate.h"

#include <math.h>

#include "testing.h"

enum { START_MS = 1000000, PAUSE_MS = 125, REQUESTS = 3000 };

struct bucket {
    double per_second;
    double size;
    uint64_t stray_percent; /* Refusals that have nothing to do with the rate. */
};

struct tally {
    int refused;
    double per_second;
};

/* One request at a time, each taking a millisecond. */
static struct tally drain(struct bucket bucket, uint64_t seed) {
    struct rate rate = {0};
    struct tally tally = {0};
    double tokens = bucket.size;
    int64_t now_ms = START_MS, filled_ms = START_MS;
    for (int served = 0; served < REQUESTS;) {
        for (int64_t wait_ms; (wait_ms = rate_claim(&rate, now_ms)) > 0;) now_ms += wait_ms;
        tokens =
            fmin(bucket.size, tokens + (double)(now_ms - filled_ms) * bucket.per_second / 1000);
        filled_ms = now_ms++;
        if (tokens >= 1 && test_random(&seed) % 100 >= bucket.stray_percent) {
            tokens--;
            served++;
            rate_note_served(&rate, filled_ms);
        } else {
            tally.refused++;
            rate_note_refused(&rate, filled_ms, now_ms);
            now_ms += PAUSE_MS;
        }
    }
    tally.per_second = REQUESTS * 1000.0 / (double)(now_ms - START_MS);
    return tally;
}

TEST(any_rate_is_found_and_mostly_used) {
    static const double RATES[] = {2, 5, 25, 100}, BURST_SECONDS[] = {1, 3, 10};
    for (size_t i = 0; i < COUNT_OF(RATES); i++)
        for (size_t j = 0; j < COUNT_OF(BURST_SECONDS); j++) {
            struct tally tally =
                drain((struct bucket){RATES[i], RATES[i] * BURST_SECONDS[j], 0}, 1);
            assert_in_range(tally.refused, 1, REQUESTS / 40);
            assert_in_range(100 * tally.per_second / RATES[i], 80, 200);
        }
}

TEST(stray_refusals_do_not_wear_the_rate_down) {
    for (uint64_t seed = 1; seed <= 20; seed++)
        assert_in_range(drain((struct bucket){1000, 1000, 3}, seed).per_second, 10, 1000);
}

TEST(a_limit_is_forgotten_in_time) {
    struct rate rate = {0};
    rate_note_refused(&rate, START_MS, START_MS);
    assert_int_equal(rate_claim(&rate, START_MS), 0);
    assert_true(rate_claim(&rate, START_MS) > 0);
    assert_false(rate_is_limited(&rate, 2 * START_MS));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_rate_is_found_and_mostly_used),
        cmocka_unit_test(stray_refusals_do_not_wear_the_rate_down),
        cmocka_unit_test(a_limit_is_forgotten_in_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
