/* The keeper's decisions, without I/O. */
#include "testing.h"

#include "keeper/limits.h"
#include "keeper/schedule.h"
#include "sender/budget.h"
#include "sender/pending.h"

#define GWEI ((wei)1000000000)
#define ETHER (GWEI * GWEI)

static const struct chain CHAIN = {.coin = "ETH"};
static const struct limits LIMITS = {.chain = &CHAIN,
                                     .gas_max = 2000000,
                                     .fee_max = 100 * GWEI,
                                     .unpaid_fee_max = 10 * GWEI,
                                     .daily_spend_max = ETHER / 20,
                                     .bump_after_blocks = 3};

static struct quote quote_at(wei base, wei tip) {
    return market_quote(&CHAIN, &(struct header){.base_fee = base, .has_base_fee = true}, tip);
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
                                  .gas = {100000, 100000, .limit = 125000},
                                  .quote = quote_at(8 * GWEI, GWEI),
                                  .balance = ETHER};
    struct terms terms = limits_apply(&LIMITS, &test_arena, &fine);
    assert_null(terms.objection);
    assert_true(terms.cost == ETHER / 1000 && terms.gas_limit == 125000);

    struct prospect cases[] = {fine, fine, fine, fine, fine, fine, fine};
    const char *names[] = {
        "MAX_GAS", "MAX_FEE_GWEI",       "MIN_PROFIT_ETH", "MIN_PROFIT_ETH", "MAX_DAILY_SPEND_ETH",
        "balance", "MAX_UNPAID_FEE_GWEI"};
    cases[0].gas.least = 2000001;
    cases[1].quote = quote_at(80 * GWEI, GWEI);
    cases[2].bounty = terms.cost - 1;
    cases[3].extra_fee = fine.bounty - terms.cost + 1;
    cases[4].spent = LIMITS.daily_spend_max - terms.cost;
    cases[5].balance = terms.cost;
    cases[6] = (struct prospect){.gas = {100000, 100000, .limit = 125000},
                                 .quote = quote_at(10 * GWEI + 1, 0)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(limits_apply(&LIMITS, &test_arena, &cases[i]).objection, names[i]);
}

TEST(no_fee_that_the_limits_allow_passes_one_of_them) {
    uint64_t seed = 4;
    int allowed = 0;
    for (int i = 0; i < 20000; i++) {
        struct chain chain = {.coin = "ETH",
                              .billing = i % 5 ? BILLING_GAS_USED : BILLING_GAS_LIMIT};
        struct limits limits = LIMITS;
        limits.chain = &chain;
        int64_t gas = 21000 + (int64_t)(test_random(&seed) % 2000000);
        struct prospect prospect = {
            .paid = i % 2,
            .bounty = i % 2 ? random_wei(&seed) * 100000 : 0,
            .fee_max = i % 7 ? 0 : random_wei(&seed),
            .gas = {gas, gas, gas + gas / 4, .is_unproven = i % 3 == 0},
            .extra_fee = random_wei(&seed),
            .quote = quote_at(random_wei(&seed), random_wei(&seed)),
            .spent = random_wei(&seed) * 50000,
            .balance = random_wei(&seed) * 1000000,
        };
        struct terms terms = limits_apply(&limits, &test_arena, &prospect);
        if (terms.objection) continue;
        allowed++;
        wei worst = terms.cap_max * terms.gas_limit + prospect.extra_fee;
        assert_true(terms.gas_limit >= gas && terms.gas_limit <= limits.gas_max);
        assert_true(terms.cap_max >= prospect.quote.base && terms.cap_max < limits.fee_max);
        assert_true(worst <= prospect.balance && worst + prospect.spent <= limits.daily_spend_max);
        if (prospect.fee_max) assert_true(terms.cap_max <= prospect.fee_max);
        if (!prospect.fee_max && !prospect.bounty)
            assert_true(terms.cap_max <= limits.unpaid_fee_max);
        int64_t billed = chain.billing == BILLING_GAS_LIMIT ? terms.gas_limit : gas;
        if (prospect.paid)
            assert_true(terms.cap_max * billed + prospect.extra_fee <= prospect.bounty);
    }
    assert_true(allowed > 1000);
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

static struct remedy remedy_for(struct pending_facts facts, int64_t age, enum validity validity) {
    facts.first_block = facts.last->block;
    facts.block = facts.last->block + age;
    facts.validity = validity;
    facts.fee_max = LIMITS.fee_max;
    facts.bump_after_blocks = LIMITS.bump_after_blocks;
    return pending_remedy(&facts);
}

TEST(a_pending_call_is_bumped_only_when_overdue_and_below_the_quote) {
    struct quote quote = quote_at(4 * GWEI, GWEI);
    struct attempt last = {.block = 10, .tx.fees = quote.fees};
    struct pending_facts facts = {.last = &last, .quote = quote, .cap_max = 50 * GWEI};
    assert_int_equal(remedy_for(facts, 30, CALL_VALID).kind, REMEDY_RESEND);
    facts.quote = quote_at(4 * GWEI, 2 * GWEI);
    assert_int_equal(remedy_for(facts, 2, CALL_VALID).kind, REMEDY_RESEND);
    assert_int_equal(remedy_for(facts, 3, CALL_VALID).kind, REMEDY_REPLACE);
    facts.delivery = DELIVERY_UNDERPRICED;
    assert_int_equal(remedy_for(facts, 0, CALL_VALID).kind, REMEDY_RESEND);
    assert_int_equal(remedy_for(facts, 1, CALL_VALID).kind, REMEDY_REPLACE);
    facts.cap_max = 10 * GWEI;
    assert_int_equal(remedy_for(facts, 3, CALL_VALID).kind, REMEDY_RESEND);
}

TEST(a_call_that_is_no_longer_right_is_replaced_or_cancelled) {
    struct quote quote = quote_at(4 * GWEI, GWEI);
    struct attempt last = {.block = 10, .tx.fees = quote.fees};
    struct pending_facts facts = {.last = &last, .quote = quote, .cap_max = 50 * GWEI};
    assert_int_equal(remedy_for(facts, -1, CALL_STALE).kind, REMEDY_WAIT);
    assert_int_equal(remedy_for(facts, 1, CALL_STALE).kind, REMEDY_CANCEL);
    assert_int_equal(remedy_for(facts, 2, CALL_UNACCEPTED).kind, REMEDY_WAIT);
    assert_int_equal(remedy_for(facts, 3, CALL_UNACCEPTED).kind, REMEDY_CANCEL);
    assert_int_equal(remedy_for(facts, 1, CALL_CHANGED).kind, REMEDY_REPLACE);
    facts.job_recurs = true;
    assert_int_equal(remedy_for(facts, 1, CALL_CHANGED).kind, REMEDY_CANCEL);
    facts.sent_privately = true;
    assert_int_equal(remedy_for(facts, 1, CALL_STALE).kind, REMEDY_CANCEL);
    assert_int_equal(remedy_for(facts, 24, CALL_VALID).kind, REMEDY_RESEND);
    assert_int_equal(remedy_for(facts, 25, CALL_VALID).kind, REMEDY_REPLACE);
}

TEST(only_a_call_that_is_stuck_yields_its_nonce) {
    struct quote quote = quote_at(4 * GWEI, GWEI);
    struct attempt last = {.block = 10, .tx.fees = quote.fees};
    struct pending_facts facts = {.last = &last, .quote = quote, .cap_max = 10 * GWEI};
    assert_false(remedy_for(facts, 24, CALL_VALID).yields);
    assert_true(remedy_for(facts, 25, CALL_VALID).yields);
    facts.delivery = DELIVERY_REFUSED;
    assert_true(remedy_for(facts, 1, CALL_VALID).yields);
    facts.delivery = DELIVERY_TAKEN;
    facts.quote = quote_at(12 * GWEI, GWEI);
    facts.cap_max = 0;
    assert_false(remedy_for(facts, 0, CALL_VALID).yields);
    assert_true(remedy_for(facts, 1, CALL_VALID).yields);
    assert_false(remedy_for(facts, 1, CALL_UNACCEPTED).yields);
}

TEST(a_stuck_call_is_outbid_at_the_end_and_cancelled_in_the_middle) {
    struct remedy stuck = {REMEDY_RESEND, .yields = true, .cancel_fees = {9, 1}};
    struct remedy remedies[] = {stuck, {.kind = REMEDY_RESEND}, stuck, stuck};
    assert_int_equal(pending_make_way(remedies, COUNT_OF(remedies)), 2);
    assert_true(remedies[0].kind == REMEDY_CANCEL && remedies[0].fees.cap == 9);
    assert_int_equal(remedies[2].kind, REMEDY_RESEND);
}

static struct header *head_at(int64_t block) {
    return arena_copy(&test_arena, &(struct header){.number = block, .timestamp = 12 * block},
                      sizeof(struct header));
}

TEST(intervals_count_from_the_last_run_and_failures_back_off) {
    struct action hourly = {.every.seconds = 3600};
    struct last_run last = {.has_run = true, .block = 100, .block_time = 1200, .tried_block = 100};
    assert_null(schedule_interval(&test_arena, &hourly, &(struct last_run){0}, head_at(1)));
    assert_contains(schedule_interval(&test_arena, &hourly, &last, head_at(399)),
                    "1970-01-01T01:20:00Z");
    assert_null(schedule_interval(&test_arena, &hourly, &last, head_at(400)));
    last.failures = 1;
    assert_null(schedule_back_off(&test_arena, &last, head_at(100)));
    last.failures = 3;
    assert_contains(schedule_back_off(&test_arena, &last, head_at(107)), "until block 108");
    last.failures = 500;
    assert_null(schedule_back_off(&test_arena, &last, head_at(100 + 1024)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replacement_raises_both_fees_by_a_tenth_within_its_bounds),
        cmocka_unit_test(the_dearest_call_can_still_be_cancelled),
        cmocka_unit_test(each_limit_names_itself),
        cmocka_unit_test(no_fee_that_the_limits_allow_passes_one_of_them),
        cmocka_unit_test(a_bounty_offsets_only_the_gas_paid_before_it),
        cmocka_unit_test(a_pending_call_is_bumped_only_when_overdue_and_below_the_quote),
        cmocka_unit_test(a_call_that_is_no_longer_right_is_replaced_or_cancelled),
        cmocka_unit_test(only_a_call_that_is_stuck_yields_its_nonce),
        cmocka_unit_test(a_stuck_call_is_outbid_at_the_end_and_cancelled_in_the_middle),
        cmocka_unit_test(intervals_count_from_the_last_run_and_failures_back_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
