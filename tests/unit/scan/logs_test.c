#include "scan/logs.h"
#include "testing.h"

enum { FIRST_BLOCK = 100, LAST_BLOCK = 107, LOGS_MAX = 40 };

static const struct address ADDRESSES[] = {{{1}}, {{2}}};
static const struct hash TOPICS[] = {{{7}}, {{8}}};
static const struct log_query QUERY = {FIRST_BLOCK, LAST_BLOCK,
                                       .filter = {ADDRESSES, 2, TOPICS, 2}};

static size_t below(uint64_t *seed, size_t bound) {
    return test_random(seed) % bound;
}

/* In chain order, with log indexes that count within each transaction. */
static struct log_list random_history(uint64_t *seed) {
    struct log_list logs = {ARENA_NEW(&test_arena, struct evm_log, LOGS_MAX), 0};
    struct evm_log log = {.block_number = FIRST_BLOCK + (int64_t)below(seed, 4), .topic_count = 1};
    log.tx_hash.bytes[0] = 255; /* A zero hash would make it a system log. */
    for (size_t count = 1 + below(seed, LOGS_MAX); logs.count < count;) {
        log.address = ADDRESSES[below(seed, 2)];
        log.topics[0] = TOPICS[below(seed, 2)];
        logs.items[logs.count++] = log;
        log.log_index++;
        if (below(seed, 3) > 0) continue;
        log.tx_index++;
        log.tx_hash.bytes[0] = (uint8_t)(255 - log.tx_index);
        log.log_index = 0;
        if (log.block_number < LAST_BLOCK) log.block_number += (int64_t)below(seed, 2);
    }
    return logs;
}

TEST(tidying_recovers_the_history_from_any_disorder) {
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct log_list truth = random_history(&seed), reply = {0};
        for (size_t i = 0; i < truth.count; i++) {
            struct evm_log extra = truth.items[i];
            switch (below(&seed, 6)) {
            case 0: extra.block_number = LAST_BLOCK + 1; break;
            case 1: extra.block_number = FIRST_BLOCK - 1; break;
            case 2: extra.address.bytes[19] = 1; break;
            case 3: extra.topics[0].bytes[31] = 1; break;
            case 4: extra.topic_count = 0; break;
            default: break;
            }
            *ARENA_PUSH(&test_arena, reply.items, reply.count) = truth.items[i];
            *ARENA_PUSH(&test_arena, reply.items, reply.count) = extra;
        }
        for (size_t i = 1; i < reply.count && round % 2; i++) {
            struct evm_log *other = &reply.items[below(&seed, i + 1)], moved = *other;
            *other = reply.items[i];
            reply.items[i] = moved;
        }
        logs_tidy(&reply, &QUERY);
        assert_int_equal(reply.count, truth.count);
        for (size_t i = 0; i < truth.count; i++) {
            assert_int_equal(reply.items[i].tx_index, truth.items[i].tx_index);
            assert_int_equal(reply.items[i].log_index, truth.items[i].log_index);
            assert_false(logs_is_doubtful(reply, i));
        }
    }
}

TEST(a_removed_log_and_two_contents_under_one_key_are_doubted) {
    struct evm_log log = {ADDRESSES[0], {TOPICS[0]}, 1, .block_number = FIRST_BLOCK};
    struct log_list logs = {(struct evm_log[]){log, log, log}, 3};
    logs.items[1].data = bytes_of_text("other");
    logs.items[2].log_index = 1;
    logs.items[2].removed = true;
    logs_tidy(&logs, &QUERY);
    assert_int_equal(logs.count, 3);
    assert_false(logs_is_doubtful(logs, 0));
    assert_true(logs_is_doubtful(logs, 1));
    assert_true(logs_is_doubtful(logs, 2));
}

static size_t count_between(struct log_list logs, int64_t from, int64_t to) {
    size_t count = 0;
    for (int64_t block = from; block <= to; block++) count += logs_of_block(logs, block).count;
    return count;
}

TEST(a_reply_is_found_cut_short_exactly_when_it_was) {
    uint64_t seed = 2;
    for (int round = 0; round < 3000; round++) {
        struct log_list truth = random_history(&seed), reply = truth;
        size_t cap = 1 + below(&seed, LOGS_MAX);
        if (cap < truth.count)
            reply = (struct log_list){truth.items + (round % 2 ? truth.count - cap : 0), cap};
        struct reply_counts counts = {.largest = below(&seed, cap + 1)};
        bool found = false;
        if (logs_suspect(&counts, reply.count) != TRUNCATION_NONE) {
            struct log_probe probes[LOG_PROBES_MAX];
            for (size_t i = logs_plan_probes(probes, reply, &QUERY); i-- > 0;) {
                size_t answer = count_between(truth, probes[i].from, probes[i].to);
                found |= (answer < cap ? answer : cap) > probes[i].expected;
            }
            int64_t block = reply.items[0].block_number;
            if (block == reply.items[reply.count - 1].block_number)
                found |= logs_of_block(truth, block).count > reply.count;
        }
        assert_int_equal(found, reply.count < truth.count);
    }
}

TEST(only_the_largest_and_round_counts_are_suspect) {
    struct reply_counts counts = {.largest = 777, .cap = 33};
    assert_int_equal(logs_suspect(&counts, 0), TRUNCATION_NONE);
    assert_int_equal(logs_suspect(&counts, 776), TRUNCATION_NONE);
    assert_int_equal(logs_suspect(&counts, 33), TRUNCATION_LIKELY);
    const size_t suspects[] = {25, 100, 256, 777, 778};
    for (size_t i = 0; i < COUNT_OF(suspects); i++)
        assert_int_equal(logs_suspect(&counts, suspects[i]), TRUNCATION_POSSIBLE);
}

TEST(events_are_known_again_wherever_a_reorg_puts_their_transaction) {
    uint64_t seed = 3;
    for (int round = 0; round < 300; round++) {
        struct log_list logs = random_history(&seed);
        const int64_t *before = logs_fingerprints(&test_arena, logs);
        for (size_t i = 0; i < logs.count; i++)
            for (size_t j = 0; j < i; j++) assert_int_not_equal(before[i], before[j]);

        /* Transactions come back in reverse order, each log with its earlier place as its time. */
        for (size_t i = 0; i < logs.count; i++) {
            logs.items[i].block_number = 5000 - logs.items[i].tx_index;
            logs.items[i].log_index += 3;
            logs.items[i].block_timestamp = (int64_t)i;
        }
        logs_sort(&logs);
        const int64_t *after = logs_fingerprints(&test_arena, logs);
        for (size_t i = 0; i < logs.count; i++)
            assert_int_equal(after[i], before[logs.items[i].block_timestamp]);
    }
}

TEST(a_fingerprint_never_changes_between_versions) {
    /* SipHash-2-4 of nothing under the zero key is 0x1e924b9d737700d7. */
    assert_int_equal(fingerprint_of(bytes_of_text("")), 0x1e924b9d737700d7 >> 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tidying_recovers_the_history_from_any_disorder),
        cmocka_unit_test(a_removed_log_and_two_contents_under_one_key_are_doubted),
        cmocka_unit_test(a_reply_is_found_cut_short_exactly_when_it_was),
        cmocka_unit_test(only_the_largest_and_round_counts_are_suspect),
        cmocka_unit_test(events_are_known_again_wherever_a_reorg_puts_their_transaction),
        cmocka_unit_test(a_fingerprint_never_changes_between_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
