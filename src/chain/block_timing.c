#include "chain/block_timing.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SLOT_S_MAX = 30,
    TABLE_BLOCKS = 2,
    /* Any rising times are whole seconds apart, so that slot needs more evidence. */
    ONE_SECOND_BLOCKS = 64,
    PROOF_BLOCKS = 1024,
    BLOCKS_FOR_EACH_LONG_GAP = 8,
    HEARTBEAT_BLOCKS = 4,
    FEE_BLOCKS = 2,
    MISSED_SLOTS_MAX = 8, /* After that, the state is too old to act on. */

    DRIFT_PARTS = 5000,   /* Two clocks' rates differ by less than one part in this many. */
    SERVER_SKEW_S = 30,   /* How far a sequencer's clock may be behind its RPC servers'. */
    PENDING_SKEW_S = 2,   /* What rounding and a round trip put between two readings. */
    TIME_KEPT_MS = 10000, /* A head may have been on its way while we looked at the clocks. */
    LOOK_GAP_MS_MIN = 3000,
    BUSY_PATIENCE_MS = 60000,
};

/* How time moves on this chain, as far as it is proven. */
struct rule {
    enum block_time kind;
    int64_t step_s; /* The least from one block to the next. */
};

static int64_t blocks_to_trust(const struct block_timing *timing) {
    return timing->was_wrong ? PROOF_BLOCKS : TIMING_REGULAR_BLOCKS;
}

/* Regular blocks alone prove nothing: on a chain that makes blocks on demand, a regular job makes
 * them. An empty one shows that blocks come unasked, and a used one that a call does not hasten
 * them. So does a long chain that has never left its slots. */
static struct rule rule_of_run(const struct block_timing *timing) {
    const struct regular_run *run = &timing->run;
    const struct header *head = &timing->head;
    int64_t needed = MAX(blocks_to_trust(timing), run->slot_s == 1 ? ONE_SECOND_BLOCKS : 0);
    if (run->blocks >= blocks_to_trust(timing) && head->number > PROOF_BLOCKS &&
        head->timestamp - timing->first_time == (head->number - 1) * run->slot_s)
        return (struct rule){BLOCK_TIME_STEPS, run->slot_s};
    if (run->blocks < needed || !run->has_empty_block ||
        run->long_gaps * BLOCKS_FOR_EACH_LONG_GAP > run->blocks)
        return (struct rule){BLOCK_TIME_DETECT, 0};
    if (!run->has_used_block) return (struct rule){BLOCK_TIME_UNEVEN, 0};
    /* One long gap, or gaps of short slots, may be whole slots by chance. */
    bool skips_slots = run->long_gaps > 1 && run->slot_s > 2;
    return (struct rule){skips_slots ? BLOCK_TIME_SLOTS : BLOCK_TIME_STEPS, run->slot_s};
}

static bool has_slots(enum block_time kind) {
    return kind == BLOCK_TIME_SLOTS || kind == BLOCK_TIME_STEPS;
}

static struct rule rule_of(const struct block_timing *timing) {
    const struct chain *chain = timing->chain;
    if (has_slots(chain->block_time) && !timing->table_is_contradicted) {
        int64_t step_s = chain->slot_ms / MS_PER_SECOND;
        bool is_confirmed = timing->table_blocks >= TABLE_BLOCKS && step_s;
        return is_confirmed ? (struct rule){chain->block_time, step_s}
                            : (struct rule){BLOCK_TIME_UNEVEN, 0};
    }
    if (chain->block_time == BLOCK_TIME_UNEVEN) return (struct rule){BLOCK_TIME_UNEVEN, 0};
    /* Every chain that is built with Arbitrum's node has its sequencer's time. */
    if (chain->block_time == BLOCK_TIME_CLOCK || timing->head.l1_number)
        return (struct rule){BLOCK_TIME_CLOCK, 0};
    return rule_of_run(timing);
}

static bool follows_clock(struct rule rule) {
    return rule.kind == BLOCK_TIME_CLOCK || rule.kind == BLOCK_TIME_DETECT;
}

static bool is_busy(const struct block_timing *timing) {
    return timing->busy_blocks >= TIMING_BUSY_BLOCKS;
}

/* EIP-1559, with Ethereum's parameters. */
static wei base_fee_after(const struct header *block) {
    enum { ELASTICITY = 2, DENOMINATOR = 8 };
    int64_t target = block->gas_limit / ELASTICITY, excess = block->gas_used - target;
    if (!target || block->base_fee > INT64_MAX) return 0;
    wei change = block->base_fee * llabs(excess) / target / DENOMINATOR;
    return excess > 0 ? block->base_fee + wei_max(change, 1) : block->base_fee - change;
}

/* From the last head to a higher one. Unless that is its child, it may lie on another fork. */
struct advance {
    int64_t blocks;
    int64_t seconds;
    bool is_child;
};

static bool fits_slots(struct advance advance, int64_t slot_ms) {
    int64_t gap_ms = advance.seconds * MS_PER_SECOND;
    return slot_ms && gap_ms % slot_ms == 0 && gap_ms / slot_ms >= advance.blocks;
}

static void hold_against_table(struct block_timing *timing, struct advance advance) {
    const struct chain *chain = timing->chain;
    wei error_ms = (wei)advance.seconds * MS_PER_SECOND - (wei)advance.blocks * chain->slot_ms;
    bool fits = chain->block_time == BLOCK_TIME_SLOTS
                    ? fits_slots(advance, chain->slot_ms)
                    : error_ms > -MS_PER_SECOND && error_ms < MS_PER_SECOND;
    timing->table_blocks = fits ? timing->table_blocks + advance.blocks : 0;
    if (!fits && advance.is_child) timing->table_is_contradicted = true;
    if (timing->table_blocks >= blocks_to_trust(timing)) timing->table_is_contradicted = false;
}

static void extend_run(struct regular_run *run, struct advance advance,
                       const struct header *block) {
    if (!fits_slots(advance, run->slot_s * MS_PER_SECOND)) {
        int64_t slot_s = advance.seconds / advance.blocks;
        bool may_be_slot = slot_s > 0 && slot_s <= SLOT_S_MAX && advance.seconds % slot_s == 0;
        *run = (struct regular_run){.slot_s = may_be_slot ? slot_s : 0};
        if (!may_be_slot) return;
    }
    /* Blocks that were passed over may have been uneven. */
    run->blocks += MIN(advance.blocks, 2);
    run->long_gaps += advance.seconds > advance.blocks * run->slot_s;
    run->has_empty_block |= block->is_empty;
    run->has_used_block |= block->gas_used > 0;
}

static void learn(struct block_timing *timing, const struct header *block) {
    const struct header *last = &timing->head;
    struct advance advance = {block->number - last->number, block->timestamp - last->timestamp,
                              hash_equal(&block->parent, &last->hash)};
    if (timing->heads && advance.blocks > 0) {
        timing->was_wrong |= advance.is_child && advance.seconds < rule_of(timing).step_s;
        hold_against_table(timing, advance);
        extend_run(&timing->run, advance, block);
        bool has_paused = advance.seconds > advance.blocks * SLOT_S_MAX;
        timing->busy_blocks = has_paused ? 0 : timing->busy_blocks + advance.blocks;
        timing->busy_seconds = has_paused ? 0 : timing->busy_seconds + advance.seconds;
        int64_t gap_ms = MIN(advance.seconds / advance.blocks, SLOT_S_MAX) * MS_PER_SECOND;
        timing->usual_gap_ms = (timing->usual_gap_ms + MAX(gap_ms, 0)) / 2;
        if (advance.is_child)
            timing->fee_blocks =
                block->base_fee == base_fee_after(last) ? timing->fee_blocks + 1 : 0;
    }
    /* A test chain that is set back takes its time along. */
    if (advance.blocks <= 0) timing->time = 0;
    if (block->is_empty && block->number) timing->last_empty_block = block->number;
    timing->head = *block;
    timing->heads++;
}

void block_timing_recall(struct block_timing *timing, const struct header *block) {
    learn(timing, block);
    timing->was_wrong = false; /* Nothing was sent by it. */
}

void block_timing_note_head(struct block_timing *timing, const struct header *head,
                            int64_t now_ms) {
    if (timing->arrived_ms && hash_equal(&head->hash, &timing->head.hash)) return;
    timing->saw_it_arrive = timing->arrived_ms != 0;
    learn(timing, head);
    timing->arrived_ms = timing->looked_ms = now_ms;
    timing->time_moves = timing->pending_agrees = false;
}

/* How long a silence must last before an unknown chain is taken to be waiting for a call. One that
 * may be about to make a block has perhaps fixed that block's time already. */
static int64_t patience_ms(const struct block_timing *timing) {
    if (rule_of(timing).kind != BLOCK_TIME_DETECT) return 0;
    if (is_busy(timing)) return BUSY_PATIENCE_MS;
    const struct regular_run *run = &timing->run;
    bool has_heartbeat = run->has_empty_block && run->blocks >= HEARTBEAT_BLOCKS;
    return has_heartbeat ? 2 * run->slot_s * MS_PER_SECOND : 0;
}

bool block_timing_wants_pending(const struct block_timing *timing, int64_t now_ms) {
    return follows_clock(rule_of(timing)) && !timing->lacks_history &&
           now_ms - timing->arrived_ms >= patience_ms(timing);
}

/* The head was made before it arrived, so at least this much time has passed on the chain. */
static int64_t silence_ms(const struct block_timing *timing, int64_t now_ms) {
    int64_t elapsed_ms = now_ms - timing->arrived_ms;
    return elapsed_ms - elapsed_ms / DRIFT_PARTS;
}

static int64_t steady_span_ms(int64_t chain_ms) {
    return chain_ms + chain_ms / (DRIFT_PARTS - 1) + 1;
}

/* A block is built at the start of its slot, and is void if it is not out after a third of it. */
static int64_t slot_closes_ms(int64_t slots, int64_t slot_s) {
    return slots * slot_s * MS_PER_SECOND + slot_s * MS_PER_SECOND / 3;
}

static int64_t missed_slots(const struct block_timing *timing, int64_t slot_s, int64_t now_ms) {
    int64_t missed = 0;
    while (missed < MISSED_SLOTS_MAX &&
           silence_ms(timing, now_ms) >= slot_closes_ms(missed + 1, slot_s))
        missed++;
    return missed;
}

/* Regular blocks that prove nothing come either from a chain that will catch up, or from a regular
 * job. One more slot is right for both. Development nodes put a burst of calls a second apart. */
static int64_t latest_safe_time(const struct block_timing *timing) {
    const struct regular_run *run = &timing->run;
    bool may_catch_up = rule_of(timing).kind == BLOCK_TIME_DETECT && !run->long_gaps &&
                        run->blocks >= (run->slot_s == 1 ? PROOF_BLOCKS : TIMING_REGULAR_BLOCKS);
    return may_catch_up ? timing->head.timestamp + run->slot_s : INT64_MAX;
}

/* The machine's wall clock counts only for a head of unknown age, and only with a second witness.
 */
static int64_t time_by_clocks(struct block_timing *timing, const struct clock_readings *seen) {
    int64_t time = timing->head.timestamp + silence_ms(timing, seen->now_ms) / MS_PER_SECOND;
    int64_t wall = seen->wall_ms / MS_PER_SECOND;
    bool may_be_old = !timing->saw_it_arrive && !is_busy(timing);
    if (seen->pending_time) {
        if (may_be_old) time = MAX(time, wall);
        time = MIN(time, latest_safe_time(timing));
        timing->pending_agrees = seen->pending_time <= time + PENDING_SKEW_S;
        return MIN(time, seen->pending_time);
    }
    if (rule_of(timing).kind != BLOCK_TIME_CLOCK) return 0;
    int64_t agreed = MIN(wall, seen->server_ms / MS_PER_SECOND) - SERVER_SKEW_S;
    return may_be_old ? MAX(time, agreed) : time;
}

void block_timing_look(struct block_timing *timing, const struct clock_readings *readings) {
    struct rule rule = rule_of(timing);
    int64_t now_ms = readings->now_ms, time = 0;
    int64_t known = block_timing_next(timing, now_ms).timestamp;
    timing->pending_agrees = false;
    if (rule.kind == BLOCK_TIME_SLOTS)
        time =
            timing->head.timestamp + (1 + missed_slots(timing, rule.step_s, now_ms)) * rule.step_s;
    else if (block_timing_wants_pending(timing, now_ms))
        time = time_by_clocks(timing, readings);
    timing->looked_ms = now_ms;
    /* Times are whole seconds, so two looks in one second show no standstill. */
    bool is_too_soon = time == known && now_ms - timing->time_ms < 2 * MS_PER_SECOND;
    timing->time_moves = time > known || (timing->time_moves && is_too_soon);
    if (time <= known) return;
    timing->time = time;
    timing->time_ms = now_ms;
}

struct next_block block_timing_next(const struct block_timing *timing, int64_t now_ms) {
    const struct header *head = &timing->head;
    int64_t time = head->timestamp + rule_of(timing).step_s;
    /* Else a call that was sent by the clock would seem early, and be cancelled. */
    bool still_holds =
        timing->time_ms >= timing->arrived_ms || now_ms - timing->time_ms < TIME_KEPT_MS;
    return (struct next_block){
        .number = head->number + 1,
        .timestamp = still_holds ? MAX(time, timing->time) : time,
        .base_fee = timing->fee_blocks >= FEE_BLOCKS ? base_fee_after(head) : 0,
        .may_use_pending = timing->pending_agrees && timing->time > head->timestamp,
    };
}

int64_t block_timing_wake_ms(const struct block_timing *timing, int64_t due_time,
                             int64_t gap_ms_max) {
    struct rule rule = rule_of(timing);
    int64_t arrived_ms = timing->arrived_ms, looked_ms = timing->looked_ms;
    if (rule.kind == BLOCK_TIME_SLOTS) {
        int64_t missed = missed_slots(timing, rule.step_s, looked_ms);
        if (missed == MISSED_SLOTS_MAX) return INT64_MAX;
        return arrived_ms + steady_span_ms(slot_closes_ms(missed + 1, rule.step_s));
    }
    if (!timing->heads || !follows_clock(rule)) return INT64_MAX;

    /* Time inside a condition or a view cannot be seen, so those are tried ever more seldom. */
    int64_t silent_ms = looked_ms - arrived_ms;
    bool is_fresh = silent_ms < MS_PER_SECOND;
    int64_t gap_ms = MAX(LOOK_GAP_MS_MIN, is_fresh ? 2 * timing->usual_gap_ms : silent_ms / 4);
    int64_t wake_ms = looked_ms + MIN(gap_ms, gap_ms_max);
    int64_t known = timing->time_moves ? timing->time : timing->head.timestamp;
    if (due_time > known && (timing->time_moves || is_fresh))
        wake_ms = MIN(wake_ms, looked_ms + steady_span_ms((due_time - known) * MS_PER_SECOND));
    return MAX(wake_ms, arrived_ms + patience_ms(timing));
}

bool block_timing_is_fast(const struct block_timing *timing) {
    int64_t slot_ms = timing->chain->slot_ms;
    if (slot_ms) return slot_ms < MS_PER_SECOND;
    return is_busy(timing) && timing->busy_seconds < timing->busy_blocks;
}

bool block_timing_is_steady(const struct block_timing *timing) {
    bool makes_empty_blocks =
        timing->last_empty_block &&
        timing->head.number - timing->last_empty_block < TIMING_REGULAR_BLOCKS;
    return !follows_clock(rule_of(timing)) || is_busy(timing) || makes_empty_blocks;
}

bool block_timing_is_quiet(const struct block_timing *timing) {
    return timing->time_moves && !block_timing_is_steady(timing);
}
