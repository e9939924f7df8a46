/* The keeper's decisions, without I/O. */
#include "testing.h"

#include "keeper/budget.h"
#include "keeper/pending.h"
#include "keeper/schedule.h"

#define GWEI ((wei)1000000000)
#define ETHER (GWEI * GWEI)

static const struct limits LIMITS = {.gas_max = 2000000,
                                     .fee_max = 100 * GWEI,
                                     .unpaid_fee_max = 10 * GWEI,
                                     .daily_spend_max = ETHER / 20,
                                     .bump_after_blocks = 3};

static struct quote quote_at(wei base, wei tip) {
    return fees_quote(&(struct header){.base_fee = base, .has_base_fee = true}, tip);
}

static wei random_wei(uint64_t *seed) {
    uint64_t bits = test_random(seed);
    return bits >> (24 + bits % 40);
}

TEST(a_replacement_raises_both_fees_by_a_tenth_within_its_bounds) {
    uint64_t seed = 1;
    int replaced = 0;
    for (int i = 0; i < 20000; i++) {
        wei base = random_wei(&seed), ceiling = random_wei(&seed), tip = random_wei(&seed);
        struct quote quote = quote_at(base, random_wei(&seed));
        struct tx_fees old = {.cap = tip + random_wei(&seed), .tip = tip}, raised;
        if (!fees_outbid(&raised, old, &quote, ceiling)) continue;
        replaced++;
        assert_true(raised.cap > old.cap && raised.cap * 10 >= old.cap * 11);
        assert_true(raised.tip > old.tip && raised.tip * 10 >= old.tip * 11);
        assert_true(raised.tip <= raised.cap && raised.cap <= ceiling &&
                    raised.cap <= 3 * quote.fees.cap);
    }
    assert_true(replaced > 1000);
}

TEST(the_dearest_call_can_still_be_cancelled) {
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        wei ceiling = 2 + random_wei(&seed), cap = fees_cancellable_cap(ceiling);
        struct quote quote = quote_at(random_wei(&seed), 0);
        struct tx_fees cancel = fees_cancel((struct tx_fees){cap, cap}, &quote, ceiling);
        assert_true(cancel.cap <= ceiling && cancel.tip * 10 >= cap * 11);
    }
}

TEST(each_limit_names_itself) {
    const struct prospect fine = {.paid = true,
                                  .bounty = ETHER / 100,
                                  .gas_estimate = 100000,
                                  .quote = quote_at(8 * GWEI, GWEI),
                                  .balance = ETHER};
    struct terms terms = limits_apply(&LIMITS, &test_arena, &fine);
    assert_null(terms.objection);
    assert_true(terms.cost == ETHER / 1000 && terms.gas_limit == 125000);

    struct prospect cases[] = {fine, fine, fine, fine, fine, fine, fine};
    const char *names[] = {
        "MAX_GAS", "MAX_FEE_GWEI",       "MIN_PROFIT_ETH", "MIN_PROFIT_ETH", "MAX_DAILY_SPEND_ETH",
        "balance", "MAX_UNPAID_FEE_GWEI"};
    cases[0].gas_estimate = 2000001;
    cases[1].quote = quote_at(80 * GWEI, GWEI);
    cases[2].bounty = terms.cost - 1;
    cases[3].extra_fee = fine.bounty - terms.cost + 1;
    cases[4].spent = LIMITS.daily_spend_max - terms.cost;
    cases[5].balance = terms.cost;
    cases[6] = (struct prospect){.gas_estimate = 100000, .quote = quote_at(10 * GWEI + 1, 0)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(limits_apply(&LIMITS, &test_arena, &cases[i]).objection, names[i]);
}

TEST(a_bounty_offsets_only_the_gas_paid_before_it) {
    enum { COUNT = 200 };
    uint64_t seed = 3;
    int64_t now_ms = 10LL * MS_PER_DAY, times[COUNT];
    wei nets[COUNT];
    struct spend periods[COUNT];
    size_t period_count = 0;
    for (int i = 0; i < COUNT; i++) {
        times[i] = now_ms +=
            (int64_t)(test_random(&seed) % (i % 10 ? MS_PER_MINUTE : 5 * MS_PER_HOUR));
        nets[i] = (wei)(test_random(&seed) % 1000) - 450;
        if (!period_count || periods[period_count - 1].period != budget_period(now_ms))
            periods[period_count++] = (struct spend){.period = budget_period(now_ms)};
        periods[period_count - 1] = budget_add(periods[period_count - 1], nets[i]);

        wei sum = 0, exact = 0, with_slack = 0;
        for (int j = i; j >= 0 && times[j] > now_ms - MS_PER_DAY - 10 * MS_PER_MINUTE; j--) {
            with_slack = wei_max(with_slack, sum += nets[j]);
            if (times[j] >= now_ms - MS_PER_DAY) exact = with_slack;
        }
        wei spent = budget_spent(periods, period_count, now_ms);
        assert_true(exact <= spent && spent <= with_slack);
    }
}

static enum move_kind move_for(struct pending_facts facts, int64_t age, enum validity validity) {
    facts.block = facts.last->block + age;
    facts.validity = validity;
    return pending_move(&LIMITS, &facts).kind;
}

TEST(a_pending_call_is_bumped_only_when_overdue_and_below_the_quote) {
    struct quote quote = quote_at(4 * GWEI, GWEI);
    struct attempt last = {.block = 10, .tx.fees = quote.fees};
    struct pending_facts facts = {.last = &last, .quote = quote, .cap_max = 50 * GWEI};
    assert_int_equal(move_for(facts, 30, CALL_VALID), MOVE_RESEND);
    facts.quote = quote_at(4 * GWEI, 2 * GWEI);
    assert_int_equal(move_for(facts, 2, CALL_VALID), MOVE_RESEND);
    assert_int_equal(move_for(facts, 3, CALL_VALID), MOVE_REPLACE);
    facts.underpriced = true;
    assert_int_equal(move_for(facts, 0, CALL_VALID), MOVE_RESEND);
    assert_int_equal(move_for(facts, 1, CALL_VALID), MOVE_REPLACE);
    facts.cap_max = 10 * GWEI;
    assert_int_equal(move_for(facts, 3, CALL_VALID), MOVE_RESEND);
}

TEST(a_call_that_is_no_longer_right_is_replaced_cancelled_or_passed_on) {
    struct quote quote = quote_at(4 * GWEI, GWEI);
    struct attempt last = {.block = 10, .tx.fees = quote.fees};
    struct pending_facts facts = {.last = &last, .quote = quote, .cap_max = 50 * GWEI};
    assert_int_equal(move_for(facts, -1, CALL_STALE), MOVE_WAIT);
    assert_int_equal(move_for(facts, 1, CALL_STALE), MOVE_CANCEL);
    assert_int_equal(move_for(facts, 2, CALL_UNTRUSTED), MOVE_WAIT);
    assert_int_equal(move_for(facts, 3, CALL_UNTRUSTED), MOVE_CANCEL);
    assert_int_equal(move_for(facts, 1, CALL_CHANGED), MOVE_REPLACE);
    facts.later_nonces_open = true;
    assert_int_equal(move_for(facts, 1, CALL_CHANGED), MOVE_CANCEL);
    facts.sent_privately = true;
    assert_int_equal(move_for(facts, 1, CALL_STALE), MOVE_PASS_ON);
    assert_int_equal(move_for(facts, 24, CALL_VALID), MOVE_RESEND);
    assert_int_equal(move_for(facts, 25, CALL_VALID), MOVE_PASS_ON);
}

static const char *objection_at(const struct action *action, struct last_run last, int64_t block) {
    return schedule_objection(&test_arena, action, &last,
                              &(struct header){.number = block, .timestamp = 12 * block});
}

TEST(intervals_count_from_the_last_run_and_failures_back_off) {
    struct action hourly = {.every_seconds = 3600}, any_time = {0};
    struct last_run last = {.outcome = OUTCOME_SUCCESS, .block = 100, .block_time = 1200};
    assert_null(objection_at(&hourly, (struct last_run){.nonce = -1}, 1));
    assert_contains(objection_at(&hourly, last, 399), "1970-01-01T01:20:00Z");
    assert_null(objection_at(&hourly, last, 400));
    last.outcome = OUTCOME_REVERTED;
    last.failures = 1;
    assert_null(objection_at(&hourly, last, 100));
    last.failures = 3;
    assert_contains(objection_at(&any_time, last, 107), "until block 108");
    last.failures = 500;
    assert_null(objection_at(&any_time, last, 100 + 1024));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replacement_raises_both_fees_by_a_tenth_within_its_bounds),
        cmocka_unit_test(the_dearest_call_can_still_be_cancelled),
        cmocka_unit_test(each_limit_names_itself),
        cmocka_unit_test(a_bounty_offsets_only_the_gas_paid_before_it),
        cmocka_unit_test(a_pending_call_is_bumped_only_when_overdue_and_below_the_quote),
        cmocka_unit_test(a_call_that_is_no_longer_right_is_replaced_cancelled_or_passed_on),
        cmocka_unit_test(intervals_count_from_the_last_run_and_failures_back_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
