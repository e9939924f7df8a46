#include "places.h"
#include "sender/entries.h"

struct step {
    const char *job;
    enum outcome outcome;
    int64_t failures;
};

static const struct step STEPS[] = {
    {"a", OUTCOME_REVERTED, 1}, {"b", OUTCOME_NO_EFFECT, 1}, {"a", OUTCOME_CANCELLED, 1},
    {"a", OUTCOME_REVERTED, 2}, {"b", OUTCOME_SUCCESS, 0},   {"b", OUTCOME_REVERTED, 1},
    {"c", OUTCOME_SUCCESS, 0},  {"a", OUTCOME_NO_EFFECT, 3},
};

static void settle(struct state *state, size_t first, size_t count) {
    struct settlement *batch = ARENA_NEW(&test_arena, struct settlement, count);
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &STEPS[first + i];
        batch[i] =
            (struct settlement){(int64_t)(first + i), .outcome = step->outcome,
                                .job = {.action = "work", .name = step->job, .id = step->job}};
    }
    assert_ok(settlements_count_failures(state, &test_arena, batch, count, &test_error));
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(batch[i].failures, STEPS[first + i].failures);
        assert_ok(settlement_insert(state, &test_arena, &batch[i], &test_error));
    }
}

TEST(failures_in_a_row_do_not_depend_on_which_receipts_come_together) {
    for (size_t count = 1; count <= COUNT_OF(STEPS); count *= 2) {
        struct store *store = test_open(test_sqlite_place());
        struct state state;
        assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
        for (size_t first = 0; first < COUNT_OF(STEPS); first += count)
            settle(&state, first, count);
        state_resign(&state);
        store_close(store);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_in_a_row_do_not_depend_on_which_receipts_come_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
