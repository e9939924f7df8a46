/* SIM_SEED and SIM_HISTORIES choose other histories, and SIM_TRACE prints their passes. The build
 * also compiles this file with SENDS_BEFORE_COMMIT, against a keeper that is broken in that way. */
#include "testing.h"

#include <stdlib.h>

#include "base/log.h"
#include "history.h"

#ifdef SENDS_BEFORE_COMMIT
TEST(histories) {
    assert_contains(sim_run_history(&(struct sim_coverage){0}, 1), "not journaled");
}
#else
static uint64_t number_from(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

TEST(histories) {
    struct sim_coverage coverage = {0};
    uint64_t first = number_from("SIM_SEED", 1), count = number_from("SIM_HISTORIES", 1000);
    for (uint64_t seed = first; seed < first + count; seed++) {
        const char *rule = sim_run_history(&coverage, seed);
        if (rule) fail_msg("SIM_SEED=%llu: %s", (unsigned long long)seed, rule);
    }
    const struct {
        const char *name;
        int count;
    } reached[] = {
        {"successes", coverage.outcomes[OUTCOME_SUCCESS]},
        {"without effect", coverage.outcomes[OUTCOME_NO_EFFECT]},
        {"reverts", coverage.outcomes[OUTCOME_REVERTED]},
        {"cancels", coverage.outcomes[OUTCOME_CANCELLED]},
        {"replacements", coverage.bumps},
        {"reopened nonces", coverage.reopened},
        {"pauses", coverage.pauses},
        {"halts", coverage.halts},
        {"kills", coverage.kills},
        {"refusals by a limit", coverage.blocked},
    };
    for (size_t i = 0; i < COUNT_OF(reached); i++) {
        print_message("%d %s\n", reached[i].count, reached[i].name);
        assert_true(reached[i].count >= (int)count / 20);
    }
}
#endif

int main(void) {
    log_set_style(LOG_SILENT);
    const struct CMUnitTest tests[] = {cmocka_unit_test(histories)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
