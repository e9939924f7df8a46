/* The build compiles this file once for each kind of HISTORY, and again with BROKEN_RULE against
 * each service that has a fault put in. */
#include "testing.h"

#include "keeper_history.h"
#include "logs_history.h"
#include "outside_history.h"
#include "relay_history.h"
#include "timing_history.h"
#include "world.h"

TEST(histories) {
    const char *failure = sim_run(HISTORY, HISTORY_COUNT);
#ifdef BROKEN_RULE
    assert_contains(failure, BROKEN_RULE);
#else
    if (failure) fail_msg("%s", failure);
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(histories)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
