#include "outside_history.h"

#include <inttypes.h>
#include <string.h>

#include "world.h"

enum {
    BLOCK_MS = SIM_SLOT_S * MS_PER_SECOND,
    FAULTY_BLOCKS = 50,
    CALM_BLOCKS = 40,
    OUTAGE_BLOCKS = 40,
    PUSH_JOB = SIM_ITEM,
    EPOCH_JOB = SIM_DAILY,
    INTERVAL_S = 60,
    CRON_SLOT_S = 120,
    ANSWER_AGE_MS_MAX = 20000, /* Its max_age, and a pass whose requests time out. */
};

#define FEE (1000 * GWEI)

static const char PROFILE[] =
    "name: outside\n"
    "core: jobs\n"
    "per_block: %d\n"
    "contracts:\n"
    "  jobs:\n"
    "    address: manifest.jobs\n"
    "    abi: ['function work(uint256 job, uint256 round) payable returns (uint256 paid)']\n"
    "apis:\n"
    "  - {function: quote() returns (uint256 price), url: PRICES_URL, get: /, max_age: 5s}\n"
    "actions:\n"
    "  - {name: push, every: 60s, call: 'jobs.work(4, quote())', value: 1000 gwei}\n"
    "  - {name: epoch, cron: '*/2 * * * *', call: 'jobs.work(7, 0)'}\n";
_Static_assert(PUSH_JOB == 4 && EPOCH_JOB == 7, "the profile names the jobs by number");

static struct history {
    bool service_is_down;
    int64_t *answered_ms; /* No price comes twice: each is its index here. */
    size_t answer_count;
    const struct sim_tx **seen;
    size_t seen_count;
    int runs[SIM_CROWD];
    int64_t last_price;
} history;

static struct sim_world *const world = &sim_world;
static struct sim_chain *const chain = &sim_world.chain;

static struct http_response serve_prices(struct arena *arena, const struct http_request *request) {
    (void)request;
    if (history.service_is_down || sim_mishap())
        return (struct http_response){.status = sim_chance(50) ? 503 : 200, .body = ""};
    char *body = arena_printf(arena, "{\"price\": %zu}", history.answer_count);
    *ARENA_PUSH(&world->arena, history.answered_ms, history.answer_count) = sim_now_ms();
    return (struct http_response){.status = 200, .body = body, .body_size = strlen(body)};
}

/* `before` is the last attempt at its nonce, or NULL. */
static void judge_push(const struct sim_tx *tx, const struct sim_tx *before) {
    struct sql_rows rows;
    struct error err;
    INVARIANT(store_query(world->store, &world->arena, &rows,
                          "SELECT inputs, (SELECT min(at_ms) FROM attempt first WHERE first.nonce "
                          "= a.nonce AND first.inputs = a.inputs) FROM attempt a WHERE hash = $1",
                          SQL_VALUES(sql_text(hash_text(&world->arena, &tx->hash))), &err));
    const char *inputs =
        arena_printf(&world->arena, "{\"quote().price\":\"%" PRId64 "\"}", tx->call.round);
    if (!rows.count || strcmp(rows.items[0][0].text, inputs) != 0)
        return sim_break("the journal does not have the answer that a call used");
    bool replaces = before && before->call.job == PUSH_JOB;
    sim_count("replacements of a call with an answer", replaces);
    if (replaces && before->call.round != tx->call.round)
        sim_break("a pending call was replaced for a new answer");
    /* It is timed by its first attempt, which no node may have seen. */
    if (rows.items[0][1].integer - history.answered_ms[tx->call.round] > ANSWER_AGE_MS_MAX)
        sim_break("a new call used an old answer");
}

static const struct sim_tx *on_send(const struct sim_tx *sent) {
    const struct sim_tx *before = NULL;
    for (size_t i = 0; i < history.seen_count; i++) {
        if (hash_equal(&history.seen[i]->hash, &sent->hash)) return history.seen[i];
        if (history.seen[i]->nonce == sent->nonce) before = history.seen[i];
    }
    if (sent->value != (sent->call.job == PUSH_JOB ? FEE : 0))
        sim_break("a transaction carries the wrong value");
    if (sent->call.job == PUSH_JOB) judge_push(sent, before);
    return *ARENA_PUSH(&world->arena, history.seen, history.seen_count) =
               arena_copy(&world->arena, sent, sizeof *sent);
}

static void judge_run(const struct sim_block *block, const struct sim_call *call) {
    if (call->function != SIM_WORK) return;
    int64_t last_s = block->parent->contracts.jobs[call->job].last_run_s;
    if (call->job == EPOCH_JOB && block->timestamp / CRON_SLOT_S == last_s / CRON_SLOT_S)
        sim_break("a slot of the calendar had a second run");
    if (call->job == PUSH_JOB &&
        (block->timestamp < last_s + INTERVAL_S || call->round <= history.last_price))
        sim_break("a fee was paid twice");
    if (call->job == PUSH_JOB) history.last_price = call->round;
    history.runs[call->job]++;
}

static void step(wei base_fee, bool take_from_pool) {
    struct sim_block *block = sim_next_block(chain);
    block->base_fee = base_fee;
    sim_mine(chain, block, take_from_pool);
    sim_trace("block %" PRId64 " with nonce %" PRId64, block->number, block->nonce);
    for (size_t i = 0; i < block->receipt_count; i++)
        judge_run(block, &block->receipts[i].tx->call);
    sim_count("kills", sim_supervise(command_keeper));
    sim_move_nodes();
    sim_sleep_ms(BLOCK_MS);
}

static void start(void) {
    history = (struct history){.last_price = -1};
    struct sim_node node = world->nodes[0];
    INVARIANT(hex_parse_exact(node.wallet.bytes, ADDRESS_BYTES, SIM_WALLET));
    node.on_send = on_send;
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i] = node;
    world->serve_other = serve_prices;
    struct sim_block *genesis = sim_chain_start(chain);
    genesis->balance = 1000000000 * GWEI;
    /* A first start waits for the next slot. */
    genesis->contracts.jobs[EPOCH_JOB].last_run_s = genesis->timestamp;
    sim_set("KEEPER_PRIVATE_KEY", SIM_KEY);
    sim_set("PRICES_URL", "http://127.0.0.1:5");
    sim_set("MAX_VALUE_ETH", "0.000001");
    sim_set("MAX_DAILY_SPEND_ETH", "1");
    sim_set("MAX_UNPAID_FEE_GWEI", "100");
    sim_set("BUMP_AFTER_BLOCKS", "1");
    sim_set("OVERDUE_S", "120");
    sim_set("POLL_MS", "6000");
    sim_world_open(arena_printf(&world->arena, PROFILE, sim_chance(50) ? 1 : 2));
    sim_accept("", "jobs=" SIM_CORE);
}

static void run_calmly(int blocks) {
    memset(history.runs, 0, sizeof history.runs);
    for (int i = 0; i < blocks && !world->broken_rule; i++) step(GWEI, true);
    if (history.runs[EPOCH_JOB] < blocks * SIM_SLOT_S / CRON_SLOT_S - 1)
        sim_break("slots of the calendar were missed");
}

void sim_outside_history(void) {
    start();
    world->fault_percent = sim_below(20);
    for (int i = 0; i < FAULTY_BLOCKS && !world->broken_rule; i++) {
        if (world->steps_to_live < 0 && sim_chance(15)) world->steps_to_live = 1 + sim_below(10);
        if (sim_chance(10)) history.service_is_down = sim_chance(30);
        chain->tip = (1 + sim_below(3)) * GWEI;
        step((1 + sim_below(6)) * GWEI, sim_chance(60));
    }
    world->fault_percent = 0;
    if (world->steps_to_live > 0) world->steps_to_live = -1;
    chain->tip = GWEI;

    history.service_is_down = true;
    run_calmly(OUTAGE_BLOCKS);
    if (sim_healthy()) sim_break("a job lacks its service, and health is 200");
    history.service_is_down = false;
    run_calmly(CALM_BLOCKS);
    if (!history.runs[PUSH_JOB] || !sim_healthy()) sim_break("it did not recover with its service");
}
