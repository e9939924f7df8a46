#include "logs_history.h"

#include <inttypes.h>

#include "world.h"

enum {
    BLOCK_MS = SIM_SLOT_S * MS_PER_SECOND,
    FAULTY_BLOCKS = 40,
    HEALING_BLOCKS_MAX = 120,
    EVENTS_MAX = 3 * FAULTY_BLOCKS,
    ANSWER = SIM_DAILY, /* The contract takes any call for these two jobs. */
    GREETING = SIM_ITEM,
};

static const char PROFILE[] =
    "name: simulated\n"
    "core: jobs\n"
    "per_block: %d\n"
    "contracts:\n"
    "  jobs:\n"
    "    address: manifest.jobs\n"
    "    abi:\n"
    "      - function work(uint256 job, uint256 round) returns (uint256 paid)\n"
    "      - event Noted(uint256 id)\n"
    "sets:\n"
    "  notes: {add: {event: jobs.Noted, key: id}}\n"
    "actions:\n"
    "  - {name: answer, on: jobs.Noted, confirmations: %d, call: 'jobs.work(%d, id)'}\n"
    "  - {name: greet, for_each: notes, every: 1w, call: 'jobs.work(%d, item.id)'}\n";

static struct history {
    int confirmations;
    bool backends_lag;
    int event_count;
    int64_t first_block[EVENTS_MAX]; /* The lowest that the event has been in, on any fork. */
    int64_t highest_block;
    const struct sim_tx **seen;
    size_t seen_count;
} history;

/* What the present chain shows of each event. */
struct tally {
    bool is_logged;
    int answers, greetings;
};

static struct sim_world *const world = &sim_world;
static struct sim_chain *const chain = &sim_world.chain;

static void break_rule(int64_t event, const char *rule) {
    sim_break(arena_printf(&world->arena, "log %" PRId64 " %s", event, rule));
}

static const struct sim_tx *on_send(const struct sim_tx *sent) {
    for (size_t i = 0; i < history.seen_count; i++)
        if (hash_equal(&history.seen[i]->hash, &sent->hash)) return history.seen[i];
    int64_t event = sent->call.round;
    sim_trace("nonce %" PRId64 " is for job %d, log %" PRId64, sent->nonce, sent->call.job, event);
    sim_count("cancels", sent->call.job == SIM_NO_JOB);
    if (sent->call.job == ANSWER &&
        history.first_block[event] + history.confirmations > history.highest_block)
        break_rule(event, "was served before its confirmations");
    return *ARENA_PUSH(&world->arena, history.seen, history.seen_count) =
               arena_copy(&world->arena, sent, sizeof *sent);
}

static void take_tally(struct tally out[EVENTS_MAX]) {
    for (const struct sim_block *block = chain->head; block; block = block->parent) {
        for (size_t i = 0; i < block->event_count; i++) out[block->events[i]].is_logged = true;
        for (size_t i = 0; i < block->receipt_count; i++) {
            const struct sim_call *call = &block->receipts[i].tx->call;
            out[call->round].answers += call->job == ANSWER;
            out[call->round].greetings += call->job == GREETING;
        }
    }
}

/* Mines the block, and lets the keeper run until the next. True if every log has had its calls. */
static bool step(struct sim_block *block, bool take_from_pool) {
    sim_mine(chain, block, take_from_pool);
    if (block->number > history.highest_block) history.highest_block = block->number;
    sim_trace("block %" PRId64 ", with nonce %" PRId64, block->number, block->nonce);
    struct tally tally[EVENTS_MAX] = {0};
    bool is_done = true;
    take_tally(tally);
    for (int event = 0; event < history.event_count; event++) {
        if (tally[event].answers > 1) break_rule(event, "was served twice");
        is_done &= !tally[event].is_logged || (tally[event].answers && tally[event].greetings);
    }
    sim_count("kills", sim_supervise(command_keeper));
    sim_move_nodes();
    for (int i = 0; i < SIM_NODE_COUNT; i++)
        world->nodes[i].log_lag_blocks =
            history.backends_lag && sim_mishap() ? 1 + sim_below(3) : 0;
    sim_sleep_ms(BLOCK_MS);
    return is_done;
}

static void start(void) {
    history =
        (struct history){.confirmations = sim_chance(30) ? 2 : 0, .backends_lag = sim_chance(40)};
    sim_chain_start(chain)->balance = 1000000000 * GWEI;
    struct sim_node node = world->nodes[0];
    INVARIANT(hex_parse_exact(node.wallet.bytes, ADDRESS_BYTES, SIM_WALLET));
    node.on_send = on_send;
    node.gives_blooms = sim_chance(70);
    node.log_blocks_max = sim_chance(30) ? 5 + sim_below(10) : 0;
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i] = node;
    int per_block = sim_chance(30) ? 1 : 8;
    sim_trace("confirmations %d, per block %d, blooms %d, range %d, lag %d", history.confirmations,
              per_block, node.gives_blooms, node.log_blocks_max, history.backends_lag);
    sim_set("KEEPER_PRIVATE_KEY", SIM_KEY);
    sim_set("MAX_DAILY_SPEND_ETH", "1");
    sim_set("MAX_UNPAID_FEE_GWEI", "50");
    sim_set("POLL_MS", "6000");
    sim_world_open(
        arena_printf(&world->arena, PROFILE, per_block, history.confirmations, ANSWER, GREETING));
    sim_accept("", "jobs=" SIM_CORE);
    /* The first start begins at the head, which no reorg is to replace. */
    for (int i = 0; i <= chain->finality_depth; i++) step(sim_next_block(chain), true);
}

static void add_event(struct sim_block *block, int event) {
    *ARENA_PUSH(&world->arena, block->events, block->event_count) = event;
    sim_trace("log %d is in block %" PRId64, event, block->number);
    if (!history.first_block[event] || block->number < history.first_block[event])
        history.first_block[event] = block->number;
}

static void faulty_step(void) {
    if (sim_chance(8)) sim_reorg(chain, 1 + sim_below(6), sim_chance(50));
    if (sim_chance(6)) chain->pool_count = 0;
    if (world->steps_to_live < 0 && sim_chance(15)) world->steps_to_live = 1 + sim_below(12);
    struct sim_block *block = sim_next_block(chain);
    struct tally tally[EVENTS_MAX] = {0};
    take_tally(tally);
    for (int event = 0; event < history.event_count; event++) {
        if (tally[event].is_logged || !sim_chance(25)) continue;
        add_event(block, event);
        sim_count("logs that a reorg moved", 1);
        sim_count("logs that came back after their call", tally[event].answers);
    }
    for (int i = sim_chance(40) ? 1 + sim_below(2) : 0; i > 0; i--)
        add_event(block, history.event_count++);
    step(block, sim_chance(70));
}

static bool set_is_the_chains(void) {
    struct tally tally[EVENTS_MAX] = {0};
    struct sql_rows rows;
    struct error err;
    size_t logged = 0;
    take_tally(tally);
    for (int event = 0; event < history.event_count; event++) logged += tally[event].is_logged;
    INVARIANT(store_query(world->store, &world->arena, &rows,
                          "SELECT CAST(item AS INTEGER) FROM feed_item WHERE consumer LIKE $1",
                          SQL_VALUES(sql_text("set %")), &err));
    for (size_t i = 0; i < rows.count; i++)
        if (!tally[rows.items[i][0].integer].is_logged) return false;
    return rows.count == logged;
}

static void heal(void) {
    bool is_done = false;
    world->fault_percent = 0;
    if (world->steps_to_live > 0) world->steps_to_live = -1;
    for (int i = 0; i < HEALING_BLOCKS_MAX && !world->broken_rule; i++) {
        is_done = step(sim_next_block(chain), true);
        if (is_done && i > chain->finality_depth && set_is_the_chains() && sim_healthy()) return;
    }
    sim_break(!is_done               ? "a log was never served"
              : !set_is_the_chains() ? "the stored set is not the chain's"
                                     : "all work is done, and health still fails");
}

void sim_logs_history(void) {
    start();
    world->fault_percent = sim_below(25);
    for (int i = 0; i < FAULTY_BLOCKS && !world->broken_rule; i++) faulty_step();
    heal();
}
