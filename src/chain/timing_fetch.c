#include "chain/timing_fetch.h"

enum { PARENTS_AT_FIRST = 2 };

static bool find_header(struct reader *reader, struct header *out, int64_t number) {
    struct error missing;
    if (number < 1) return false;
    const struct rpc_call *call = reader_header(reader, number);
    return call->status != RPC_PENDING && read_header(out, call, &missing);
}

/* Run twice: the first time it only asks. */
static struct block_timing recall_parents(struct reader *reader, const struct chain *chain,
                                          int64_t parents) {
    struct block_timing timing = {.chain = chain};
    struct header block;
    int64_t number = reader_block(reader)->number;
    if (parents > PARENTS_AT_FIRST && find_header(reader, &block, 1))
        timing.first_time = block.timestamp;
    if (find_header(reader, &block, number - TIMING_BUSY_BLOCKS))
        block_timing_recall(&timing, &block);
    for (int64_t parent = number - parents; parent < number; parent++)
        if (find_header(reader, &block, parent)) block_timing_recall(&timing, &block);
    return timing;
}

static struct block_timing fetch_parents(struct reader *reader, const struct chain *chain,
                                         int64_t parents) {
    struct error missing;
    recall_parents(reader, chain, parents);
    if (reader_fetch(reader, &missing)) return recall_parents(reader, chain, parents);
    return (struct block_timing){chain, .lacks_history = true};
}

/* Only an unknown chain whose last gaps look like slots is worth a longer look back. */
static void recall(struct block_timing *timing, struct rpc *rpc, const struct header *head) {
    struct arena arena = {0};
    struct reader *reader = reader_create(&arena, rpc, head);
    const struct chain *chain = timing->chain;
    struct block_timing trial = *timing = fetch_parents(reader, chain, PARENTS_AT_FIRST);
    block_timing_recall(&trial, head);
    if (chain->block_time == BLOCK_TIME_DETECT && trial.run.blocks >= PARENTS_AT_FIRST &&
        head->number > TIMING_REGULAR_BLOCKS)
        *timing = fetch_parents(reader, chain, TIMING_REGULAR_BLOCKS);
    arena_free(&arena);
}

static int64_t fetch_pending_time(struct rpc *rpc, const struct header *head) {
    struct arena arena = {0};
    struct rpc_call call = {"eth_getBlockByNumber", .params = "[\"pending\",false]"};
    struct error missing;
    int64_t time = rpc_one(rpc, &arena, &call, &missing) ? header_pending_time(&call, head) : 0;
    arena_free(&arena);
    return time;
}

static struct next_block look(struct block_timing *timing, struct rpc *rpc) {
    struct clock *clock = rpc_clock(rpc);
    struct clock_readings readings = {0};
    if (block_timing_wants_pending(timing, clock->now_ms(clock)))
        readings.pending_time = fetch_pending_time(rpc, &timing->head);
    readings.now_ms = clock->now_ms(clock);
    readings.wall_ms = clock->wall_ms(clock);
    readings.server_ms = rpc_server_ms(rpc);
    block_timing_look(timing, &readings);
    return block_timing_next(timing, readings.now_ms);
}

struct next_block timing_fetch_at_head(struct block_timing *timing, struct rpc *rpc,
                                       const struct header *head) {
    struct clock *clock = rpc_clock(rpc);
    int64_t now_ms = clock->now_ms(clock);
    bool is_first = !timing->heads || timing->lacks_history;
    if (is_first) recall(timing, rpc, head);
    block_timing_note_head(timing, head, now_ms);
    return is_first ? look(timing, rpc) : block_timing_next(timing, now_ms);
}

struct next_block timing_fetch_at_clocks(struct block_timing *timing, struct rpc *rpc) {
    struct header head = timing->head;
    return timing->lacks_history ? timing_fetch_at_head(timing, rpc, &head) : look(timing, rpc);
}
