#include "scan/lookback.h"

#include <sys/param.h>

#include "testing.h"

enum { BLOCKS = 6000, ROUNDS_MAX = 10000 };

struct world {
    uint64_t seed;
    bool has_log[BLOCKS];
    int times_stored[BLOCKS];
    int64_t lag_max;
    int64_t cursor;
    int64_t newest_stored;
    int64_t queries;
    struct lookback lookback;
    struct block_range cleared; /* By headers, whatever the backend has. */
};

static int64_t below(struct world *world, int64_t bound) {
    return (int64_t)(test_random(&world->seed) % (uint64_t)bound);
}

/* Asks a backend that may lag. False if the range has to wait. */
static bool read_range(struct world *world, struct block_range range) {
    int64_t seen = world->lookback.head - below(world, 2) * below(world, world->lag_max + 1);
    struct block_range logs = {-1, -1};
    world->queries++;
    struct block_range cleared = world->cleared;
    for (int64_t block = range.from; block <= range.to; block++)
        if (world->has_log[block] &&
            (block <= seen || (block >= cleared.from && block <= cleared.to)))
            logs = (struct block_range){logs.from < 0 ? block : logs.from, block};
    assert_true(range.from <= world->cursor + 1);
    if (!lookback_admit(&world->lookback, range, logs)) return false;
    assert_true(logs.from < 0 || logs.from > world->newest_stored);
    for (int64_t block = logs.from; block >= 0 && block <= logs.to; block++)
        world->times_stored[block] += world->has_log[block];
    if (logs.to >= 0) world->newest_stored = logs.to;
    if (range.to > world->cursor) world->cursor = range.to;
    return true;
}

static void read_up_to(struct world *world, int64_t head) {
    struct lookback *lookback = &world->lookback;
    lookback->head = head;
    for (int rounds = 0; rounds < ROUNDS_MAX; rounds++) {
        struct block_range left = lookback_plan(lookback, world->cursor);
        world->cleared = lookback_unvouched(lookback);
        while (left.from <= left.to) {
            int64_t to = left.from + lookback->span - 1;
            if (!read_range(world, (struct block_range){left.from, to < left.to ? to : left.to}))
                break;
            left.from = to + 1;
        }
        if (left.from > head && left.to == head && !lookback_is_waiting(lookback)) return;
    }
    fail_msg("the head is never reached");
}

TEST(every_log_is_stored_once_and_in_order_within_the_stated_lag) {
    static const int64_t SPANS[] = {1, 2, 10, 100, 999, 1000, 10000};
    for (uint64_t seed = 1; seed <= 140; seed++) {
        struct world world = {.seed = seed, .lookback = {.waiting = -1}};
        int64_t span = SPANS[seed % COUNT_OF(SPANS)], rarity = 1 + below(&world, 1 << (seed % 11));
        int64_t step_max = 1 + below(&world, 1 << (seed % 13));
        world.lookback.span = span;
        world.lag_max = MAX(LAG_BLOCKS_MIN, MIN(span, LAG_BLOCKS_MAX));
        for (int64_t block = 1; block < BLOCKS; block++)
            world.has_log[block] = !below(&world, rarity);
        for (int64_t head = 1; head < BLOCKS; head += 1 + below(&world, step_max))
            read_up_to(&world, head);
        world.lag_max = 0;
        read_up_to(&world, BLOCKS - 1);
        world.lookback.span = BLOCKS;
        read_up_to(&world, BLOCKS - 1);
        for (int64_t block = 1; block < BLOCKS; block++)
            if (world.times_stored[block] != world.has_log[block])
                fail_msg("seed %d: block %d is stored %d times", (int)seed, (int)block,
                         world.times_stored[block]);
    }
}

TEST(a_span_that_collapses_does_not_shorten_the_doubt) {
    struct lookback lookback = {.head = 2000, .span = 2000, .waiting = -1};
    assert_true(
        lookback_admit(&lookback, (struct block_range){1, 2000}, (struct block_range){-1, -1}));
    lookback.span = 1;
    lookback.head = lookback.waiting = 2001;
    struct block_range cleared = lookback_unvouched(&lookback);
    assert_int_equal(cleared.from, 2001 - LAG_BLOCKS_MAX + 1);
    assert_int_equal(cleared.to, 2000);
}

static int64_t queries_for_quiet_blocks(int64_t span) {
    struct world world = {.lookback = {.span = span, .waiting = -1}};
    for (int64_t head = 1; head < BLOCKS; head++) read_up_to(&world, head);
    return world.queries;
}

TEST(reading_again_is_free_unless_queries_are_narrow) {
    assert_int_equal(queries_for_quiet_blocks(2000), BLOCKS - 1);
    assert_in_range(queries_for_quiet_blocks(1000), BLOCKS - 1, BLOCKS * 101 / 100);
    assert_in_range(queries_for_quiet_blocks(10), BLOCKS - 1, BLOCKS * 120 / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_log_is_stored_once_and_in_order_within_the_stated_lag),
        cmocka_unit_test(a_span_that_collapses_does_not_shorten_the_doubt),
        cmocka_unit_test(reading_again_is_free_unless_queries_are_narrow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
