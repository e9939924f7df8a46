/* The rules that the simulator's histories are too short or too tame to reach. */
#include "testing.h"

#include <string.h>

#include "chain/block_timing.h"

enum { START = 1800000000, GAS_LIMIT = 30000000, SOME_GAS = 100000 };

static struct chain chain;
static struct block_timing timing;
static int64_t now_ms;

static void start(enum block_time kind, int64_t slot_ms, int64_t number) {
    chain = (struct chain){.block_time = kind, .slot_ms = slot_ms};
    timing = (struct block_timing){.chain = &chain};
    now_ms = MS_PER_HOUR;
    struct header first = {number, START, .base_fee = 1000000000, .gas_limit = GAS_LIMIT};
    memcpy(first.hash.bytes, &number, sizeof number);
    block_timing_note_head(&timing, &first, now_ms);
}

static struct header child(int64_t gap_s, int64_t gas) {
    struct header block = timing.head;
    block.number++;
    block.timestamp += gap_s;
    block.parent = block.hash;
    memcpy(block.hash.bytes, &block.number, sizeof block.number);
    block.gas_used = gas;
    block.is_empty = !gas;
    return block;
}

static void mine(int count, int64_t gap_s, int64_t gas) {
    while (count-- > 0) {
        struct header block = child(gap_s, gas);
        block_timing_note_head(&timing, &block, now_ms += gap_s * MS_PER_SECOND);
    }
}

static int64_t lead_s(void) {
    return block_timing_next(&timing, now_ms).timestamp - timing.head.timestamp;
}

/* The clocks are given in seconds after the head, or 0 for none. */
static int64_t lead_after(int64_t wait_ms, int64_t wall_s, int64_t server_s, int64_t pending_s) {
    int64_t time = timing.head.timestamp;
    block_timing_look(&timing,
                      &(struct clock_readings){now_ms += wait_ms, (time + wall_s) * MS_PER_SECOND,
                                               server_s ? (time + server_s) * MS_PER_SECOND : 0,
                                               pending_s ? time + pending_s : 0});
    return lead_s();
}

TEST(a_slot_is_missed_after_a_third_of_it_and_a_frozen_node_is_left_alone) {
    start(BLOCK_TIME_SLOTS, 12000, 1);
    assert_int_equal(lead_s(), 0);
    mine(2, 12, SOME_GAS);
    assert_int_equal(lead_after(15900, 999, 0, 0), 12);
    assert_int_equal(lead_after(block_timing_wake_ms(&timing, 0, 15000) - now_ms, 0, 0, 0), 24);
    assert_int_equal(lead_after(MS_PER_HOUR, 3600, 0, 0), 9 * 12);
    assert_int_equal(block_timing_wake_ms(&timing, 0, 15000), INT64_MAX);
    assert_false(block_timing_is_quiet(&timing));
}

TEST(a_late_head_does_not_take_back_the_time_that_a_call_was_sent_for) {
    start(BLOCK_TIME_CLOCK, 0, 1);
    assert_int_equal(lead_after(10010, 0, 0, 0), 10);
    struct header late = child(3, SOME_GAS);
    block_timing_note_head(&timing, &late, now_ms += 100);
    assert_int_equal(lead_s(), 7);
}

TEST(the_blocks_of_a_regular_job_or_of_a_heartbeat_are_no_slots) {
    for (int64_t gas = 0; gas <= SOME_GAS; gas += SOME_GAS) {
        start(BLOCK_TIME_DETECT, 0, 1);
        mine(2000, 10, gas);
        assert_int_equal(lead_s(), 0);
        mine(1, 10, SOME_GAS - gas);
        assert_int_equal(lead_s(), 10);
    }
}

TEST(a_long_chain_that_never_left_its_slots_needs_no_empty_block) {
    start(BLOCK_TIME_DETECT, 0, 5000);
    timing.first_time = START - 4999 * 2;
    mine(16, 2, SOME_GAS);
    assert_int_equal(lead_after(MS_PER_HOUR, 3600, 3600, 3600), 2);
}

TEST(a_wrong_prediction_takes_long_to_forgive) {
    start(BLOCK_TIME_STEPS, 2000, 1);
    mine(2, 2, 0);
    mine(1, 1, SOME_GAS);
    mine(1023, 2, 0);
    assert_int_equal(lead_s(), 0);
    mine(1, 2, 0);
    assert_int_equal(lead_s(), 2);
}

TEST(the_wall_clock_needs_a_witness_and_a_head_of_unknown_age) {
    start(BLOCK_TIME_CLOCK, 0, 1);
    assert_int_equal(lead_after(0, 900, 0, 0), 0);
    assert_int_equal(lead_after(0, 900, 100, 0), 70);
    start(BLOCK_TIME_DETECT, 0, 1);
    assert_int_equal(lead_after(5010, 900, 900, 0), 0);
    assert_int_equal(lead_after(0, 900, 900, 100), 100);
    mine(1, 200, SOME_GAS);
    assert_int_equal(lead_after(5010, 900, 900, 900), 5);
    assert_true(block_timing_is_quiet(&timing));
}

TEST(the_silence_of_a_busy_chain_is_not_quiet) {
    start(BLOCK_TIME_CLOCK, 0, 1);
    mine(TIMING_BUSY_BLOCKS, 0, SOME_GAS);
    assert_int_equal(lead_after(200100, 200, 200, 0), 200);
    assert_false(block_timing_is_quiet(&timing));
    assert_true(block_timing_is_fast(&timing));
}

TEST(the_base_fee_is_foretold_only_while_it_follows_the_formula) {
    static const wei FEES[] = {875000000, 984375000, 984375000};
    start(BLOCK_TIME_DETECT, 0, 1);
    for (size_t i = 0; i < COUNT_OF(FEES); i++) {
        struct header block = child(1, GAS_LIMIT);
        block.base_fee = FEES[i];
        block_timing_note_head(&timing, &block, now_ms);
        assert_int_equal(block_timing_next(&timing, now_ms).base_fee, i == 1 ? 1107421875 : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slot_is_missed_after_a_third_of_it_and_a_frozen_node_is_left_alone),
        cmocka_unit_test(a_late_head_does_not_take_back_the_time_that_a_call_was_sent_for),
        cmocka_unit_test(the_blocks_of_a_regular_job_or_of_a_heartbeat_are_no_slots),
        cmocka_unit_test(a_long_chain_that_never_left_its_slots_needs_no_empty_block),
        cmocka_unit_test(a_wrong_prediction_takes_long_to_forgive),
        cmocka_unit_test(the_wall_clock_needs_a_witness_and_a_head_of_unknown_age),
        cmocka_unit_test(the_silence_of_a_busy_chain_is_not_quiet),
        cmocka_unit_test(the_base_fee_is_foretold_only_while_it_follows_the_formula),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
