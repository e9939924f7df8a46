#include "timing_history.h"

#include <inttypes.h>
#include <sys/param.h>

#include "world.h"

enum {
    TICK_MS = 250,
    TROUBLED_MS = 100 * MS_PER_SECOND,
    CALM_MS_MAX = 150 * MS_PER_SECOND,
    OUTAGE_S_MAX = 60,
    OLD_BLOCKS = 20,
    INTERVAL_S = 20,
    SOME_GAS = 50000,
    VIEW_JOB = SIM_PAID, /* Due at the time that its round holds. */
    EVERY_JOB = SIM_DAILY,
};

/* Each of the items carries the time that the view sees. */
static const char PROFILE[] =
    "name: timed\n"
    "core: jobs\n"
    "contracts:\n"
    "  jobs:\n"
    "    address: manifest.jobs\n"
    "    abi:\n"
    "      - function status(uint256 job) view returns (bool due, uint256 round)\n"
    "      - function items() view returns ((uint256 id, uint256 time)[])\n"
    "      - function work(uint256 job, uint256 round) returns (uint256 paid)\n"
    "actions:\n"
    "  - {name: view, call: 'jobs.work(0, jobs.status(0).round)',\n"
    "     when: 'jobs.status(0).due and jobs.items()[0].time >= jobs.status(0).round'}\n"
    "  - {name: every, every: 20s, call: 'jobs.work(7, 0)'}\n";
_Static_assert(VIEW_JOB == 0 && EVERY_JOB == 7, "the profile names the jobs by number");

static const struct kind {
    const char *name;
    enum { SLOTS, STEPS, UNEVEN, ON_DEMAND } making;
    int slot_s;
    const char *facts; /* What the manifest says of it. */
    bool has_pending;  /* By the node's clock. Else the node gives its head. */
} KINDS[] = {
    {"slots", SLOTS, 12, "\"slotMs\": 12000, \"blockTime\": \"slots\"", true},
    {"steps", STEPS, 2, "\"slotMs\": 2000, \"blockTime\": \"steps\"", true},
    {"a quiet rollup", ON_DEMAND, 0, "\"blockTime\": \"clock\"", false},
    {"a busy rollup", UNEVEN, 0, "\"blockTime\": \"clock\"", false},
    {"a local fork", ON_DEMAND, 0, "\"slotMs\": 12000, \"blockTime\": \"slots\"", true},
    {"unknown slots", SLOTS, 6, "", true},
    {"unknown steps", STEPS, 2, "", true},
    {"unknown uneven blocks", UNEVEN, 0, "", true},
    {"unknown blocks on demand", ON_DEMAND, 0, "", true},
};

static struct history {
    const struct kind *kind;
    int64_t offset_ms; /* Of the clock that makes the blocks, from true time. */
    int64_t node_error_ms;
    int64_t next_time; /* Of the next slot. */
    int64_t next_ms;   /* When the next block comes, by the makers' clock. */
    int64_t outage_ends_ms;
    bool has_empty_blocks;
    bool is_calm;
    int calm_runs[SIM_JOB_COUNT];
} history;

static struct sim_world *const world = &sim_world;
static struct sim_chain *const chain = &sim_world.chain;

static int64_t chain_ms(void) {
    return sim_now_ms() + history.offset_ms;
}

static int64_t pending_time(void) {
    int64_t time = (chain_ms() + history.node_error_ms) / MS_PER_SECOND;
    return MAX(time, chain->head->timestamp);
}

static const struct sim_tx *on_send(const struct sim_tx *sent) {
    const struct sim_tx *old = sim_pooled(chain, sent->nonce);
    if (old && hash_equal(&old->hash, &sent->hash)) return old;
    return arena_copy(&world->arena, sent, sizeof *sent);
}

static void judge(const struct sim_block *block, const struct sim_call *call) {
    if (call->function != SIM_WORK) return;
    const struct sim_job *job = &block->parent->contracts.jobs[call->job];
    int64_t due = call->job == VIEW_JOB ? call->round : job->last_run_s + INTERVAL_S;
    if (block->timestamp < due)
        sim_break(arena_printf(&world->arena, "on %s, job %d landed %" PRId64 " s early",
                               history.kind->name, call->job, due - block->timestamp));
    bool is_first_block = block->parent->timestamp < due;
    bool has_slots = history.kind->slot_s > 0;
    sim_count("calls in their first slot", is_first_block && has_slots);
    sim_count("calls that the clock brought after a missed slot",
              has_slots && due > block->parent->timestamp + history.kind->slot_s);
    sim_count("calls that woke a quiet chain", is_first_block && history.kind->making == ON_DEMAND);
    history.calm_runs[call->job] += history.is_calm;
}

static void mine(int64_t time, bool has_traffic) {
    struct sim_block *block = sim_next_block(chain);
    struct sim_job *job = &block->contracts.jobs[VIEW_JOB];
    block->timestamp = time;
    sim_mine(chain, block, true);
    block->gas_used = has_traffic || block->receipt_count ? SOME_GAS : 0;
    for (size_t i = 0; i < block->receipt_count; i++) judge(block, &block->receipts[i].tx->call);
    if (!job->due) *job = (struct sim_job){time + 5 + sim_below(40), true, .gas = SIM_CALL_GAS};
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i].view = block;
    sim_trace("block %" PRId64 " at %" PRId64 " with %zu calls and %" PRId64 " gas", block->number,
              time, block->receipt_count, block->gas_used);
}

static void make_slot(bool is_down) {
    int slot_s = history.kind->slot_s;
    bool skips = history.kind->making == SLOTS;
    if (is_down && !skips) return; /* It owes this block. */
    if (!is_down && !(skips && sim_chance(*history.kind->facts ? 25 : 10)))
        mine(history.next_time, !history.has_empty_blocks || sim_chance(50));
    history.next_time += slot_s;
    /* A block is out within a third of its slot, and takes calls until then. */
    history.next_ms =
        history.next_time * MS_PER_SECOND + sim_below(slot_s * MS_PER_SECOND / 3 - TICK_MS);
}

static void make_blocks(void) {
    bool is_down = sim_now_ms() < history.outage_ends_ms, is_time = chain_ms() >= history.next_ms;
    bool is_on_demand = history.kind->making == ON_DEMAND;
    if (history.kind->slot_s) {
        if (is_time) make_slot(is_down);
    } else if (!is_down && (is_time || (is_on_demand && sim_pooled(chain, chain->head->nonce)))) {
        mine(chain_ms() / MS_PER_SECOND, !history.has_empty_blocks || sim_chance(50));
        history.next_ms = chain_ms() + sim_below(is_on_demand ? 10 * MS_PER_MINUTE : 15000);
    }
}

/* Before the start, a chain on demand may have had a regular job, and then been quiet for long. */
static void make_old_blocks(void) {
    const struct kind *kind = history.kind;
    bool is_on_demand = kind->making == ON_DEMAND;
    int regular_s = is_on_demand && sim_chance(50) ? INTERVAL_S : kind->slot_s;
    int64_t times[OLD_BLOCKS], time = chain_ms() / MS_PER_SECOND;
    history.next_time = time + kind->slot_s;
    history.next_ms = history.next_time * MS_PER_SECOND + (is_on_demand ? MS_PER_HOUR : 0);
    if (is_on_demand) time -= sim_below(sim_chance(50) ? 3 : 100);
    for (int i = OLD_BLOCKS; i-- > 0; time -= regular_s ? regular_s : 1 + sim_below(11))
        times[i] = time;
    struct sim_block *genesis = sim_chain_start(chain);
    genesis->timestamp = time;
    genesis->balance = 1000000000 * GWEI;
    genesis->contracts.jobs[EVERY_JOB].last_run_s = 0;
    for (int i = 0; i < OLD_BLOCKS; i++) mine(times[i], !history.has_empty_blocks || i % 2);
}

static int64_t some_error_ms(void) {
    int64_t size_ms = sim_below(sim_chance(50) ? MS_PER_MINUTE : MS_PER_HOUR);
    return sim_chance(75) ? size_ms : -size_ms;
}

/* At most one of the machine's and the node's clocks is wrong. A node that makes the blocks is
 * right by definition, and a sequencer may be some seconds off. */
static void choose_clocks(void) {
    const struct kind *kind = history.kind;
    bool node_makes_blocks = kind->making == ON_DEMAND && kind->has_pending;
    if (node_makes_blocks && sim_chance(50)) history.offset_ms = some_error_ms();
    if (!kind->has_pending) history.offset_ms = sim_below(40000) - 20000;
    if (!node_makes_blocks && sim_chance(25)) history.node_error_ms = some_error_ms();
    if (!history.node_error_ms && sim_chance(50)) sim_set_clock_error_ms(some_error_ms());
    world->gives_dates = sim_chance(80);
    world->date_error_ms = history.node_error_ms;
}

static void start(void) {
    history = (struct history){.kind = &KINDS[sim_below(COUNT_OF(KINDS))]};
    history.has_empty_blocks = history.kind->making != ON_DEMAND && sim_chance(70);
    struct sim_node node = world->nodes[0];
    INVARIANT(hex_parse_exact(node.wallet.bytes, ADDRESS_BYTES, SIM_WALLET));
    node.on_send = on_send;
    node.pending_time = history.kind->has_pending ? pending_time : NULL;
    node.gives_gas = true;
    node.overrides = sim_chance(85) ? SIM_TAKES_OVERRIDES : SIM_REFUSES_OVERRIDES + sim_below(2);
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i] = node;
    choose_clocks();
    sim_trace("%s; clocks: chain %" PRId64 ", node %" PRId64 ", machine %" PRId64 "; overrides %d",
              history.kind->name, history.offset_ms, history.node_error_ms, sim_clock_error_ms(),
              node.overrides);
    make_old_blocks();
    world->chain_facts = history.kind->facts;
    sim_set("KEEPER_PRIVATE_KEY", SIM_KEY);
    sim_set("MAX_DAILY_SPEND_ETH", "1");
    sim_set("POLL_MS", sim_chance(50) ? "1000" : "2500");
    sim_world_open(PROFILE);
    sim_accept("", "jobs=" SIM_CORE);
}

static void make_trouble(void) {
    switch (sim_below(TROUBLED_MS / TICK_MS)) {
    case 0:
        history.outage_ends_ms = sim_now_ms() + sim_below(OUTAGE_S_MAX * MS_PER_SECOND);
        sim_count("outages", 1);
        break;
    case 1:
        if (!history.node_error_ms) sim_set_clock_error_ms(some_error_ms());
        break;
    case 2: sim_kill(); break;
    case 3: world->steps_to_live = 1 + sim_below(10); break;
    case 4: world->nodes_are_down = true; break;
    default: world->nodes_are_down &= sim_chance(95);
    }
}

static void tick(void) {
    sim_supervise(command_keeper);
    sim_sleep_ms(TICK_MS);
    make_blocks();
}

void sim_timing_history(void) {
    start();
    for (int i = 0; i < TROUBLED_MS / TICK_MS && !world->broken_rule; i++) {
        make_trouble();
        tick();
    }
    /* Without overrides, nothing can show a view that time has passed. */
    if (history.kind->making == ON_DEMAND && world->nodes->overrides != SIM_TAKES_OVERRIDES) return;
    history.is_calm = true;
    world->nodes_are_down = false;
    int64_t end_ms = MAX(sim_now_ms(), history.outage_ends_ms) + CALM_MS_MAX;
    while (!world->broken_rule && !(history.calm_runs[VIEW_JOB] && history.calm_runs[EVERY_JOB])) {
        if (sim_now_ms() > end_ms)
            sim_break(arena_printf(&world->arena, "on %s, a job did not run", history.kind->name));
        tick();
    }
}
