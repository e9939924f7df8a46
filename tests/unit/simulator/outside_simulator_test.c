/* The build also compiles this file with BROKEN_RULE, against keepers that have a fault put in. */
#include "testing.h"

#include "outside_history.h"
#include "world.h"

TEST(histories) {
    const char *failure = sim_run(sim_outside_history, 100);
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
