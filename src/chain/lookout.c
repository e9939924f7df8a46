#include "chain/lookout.h"

enum { PARENTS_AT_FIRST = 2 };

static bool find_header(struct reader *reader, struct header *out, int64_t number) {
    struct error missing;
    if (number < 1) return false;
    const struct rpc_call *call = reader_header(reader, number);
    return call->status != RPC_PENDING && read_header(out, call, &missing);
}

/* Run twice: the first time it only asks. */
static struct rhythm recall_parents(struct reader *reader, const struct chain *chain,
                                    int64_t parents) {
    struct rhythm rhythm = {.chain = chain};
    struct header block;
    int64_t number = reader_block(reader)->number;
    if (parents > PARENTS_AT_FIRST && find_header(reader, &block, 1))
        rhythm.first_time = block.timestamp;
    if (find_header(reader, &block, number - RHYTHM_BUSY_BLOCKS)) rhythm_recall(&rhythm, &block);
    for (int64_t parent = number - parents; parent < number; parent++)
        if (find_header(reader, &block, parent)) rhythm_recall(&rhythm, &block);
    return rhythm;
}

static struct rhythm fetch_parents(struct reader *reader, const struct chain *chain,
                                   int64_t parents) {
    struct error missing;
    recall_parents(reader, chain, parents);
    if (reader_fetch(reader, &missing)) return recall_parents(reader, chain, parents);
    return (struct rhythm){chain, .lacks_history = true};
}

/* Only an unknown chain whose last gaps look like slots is worth a longer look back. */
static void recall(struct rhythm *rhythm, struct rpc *rpc, const struct header *head) {
    struct arena arena = {0};
    struct reader *reader = reader_create(&arena, rpc, head);
    const struct chain *chain = rhythm->chain;
    struct rhythm trial = *rhythm = fetch_parents(reader, chain, PARENTS_AT_FIRST);
    rhythm_recall(&trial, head);
    if (chain->block_time == BLOCK_TIME_DETECT && trial.run.blocks >= PARENTS_AT_FIRST &&
        head->number > RHYTHM_REGULAR_BLOCKS)
        *rhythm = fetch_parents(reader, chain, RHYTHM_REGULAR_BLOCKS);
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

static struct next_block look(struct rhythm *rhythm, struct rpc *rpc) {
    struct clock *clock = rpc_clock(rpc);
    struct clock_readings readings = {0};
    if (rhythm_wants_pending(rhythm, clock->now_ms(clock)))
        readings.pending_time = fetch_pending_time(rpc, &rhythm->head);
    readings.now_ms = clock->now_ms(clock);
    readings.wall_ms = clock->wall_ms(clock);
    readings.server_ms = rpc_server_ms(rpc);
    rhythm_look(rhythm, &readings);
    return rhythm_next(rhythm, readings.now_ms);
}

struct next_block lookout_at_head(struct rhythm *rhythm, struct rpc *rpc,
                                  const struct header *head) {
    struct clock *clock = rpc_clock(rpc);
    int64_t now_ms = clock->now_ms(clock);
    bool is_first = !rhythm->heads || rhythm->lacks_history;
    if (is_first) recall(rhythm, rpc, head);
    rhythm_note_head(rhythm, head, now_ms);
    return is_first ? look(rhythm, rpc) : rhythm_next(rhythm, now_ms);
}

struct next_block lookout_at_clocks(struct rhythm *rhythm, struct rpc *rpc) {
    struct header head = rhythm->head;
    return rhythm->lacks_history ? lookout_at_head(rhythm, rpc, &head) : look(rhythm, rpc);
}
