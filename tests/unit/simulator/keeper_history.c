#include "keeper_history.h"

#include <inttypes.h>
#include <string.h>

#include "keeper/keeper.h"
#include "keeper_rules.h"
#include "sender/resolve.h"
#include "store/driver.h"
#include "world.h"

SIM_REPLACES(keeper_pass);

enum {
    BLOCK_MS = SIM_SLOT_S * MS_PER_SECOND,
    OVERDUE_MS = 8 * BLOCK_MS,
    CALM_BLOCKS_TO_NOTICE = 2, /* What the keeper gets to recover from a fault and look. */
    FAULTY_BLOCKS = 36,
    OBSTRUCTED_BLOCKS = 16,
    HEALING_BLOCKS_MAX = 700,
    CROWDED = 100,
};

#define ETHER (1000000000 * GWEI)

/* How long something has been so, by the machine's clock, from when the keeper must know of it. */
struct span {
    int calm_blocks;
    int64_t since_ms; /* 0 until then. */
};

/* A job's need of one run. A keeper that cannot look at the job cannot know when it fell due. So
 * health must fail once either has lasted too long: the wait that it could see, or its blindness.
 */
struct wait {
    int64_t round;
    struct span seen, unseen;
};

static struct history {
    struct limits limits;
    bool has_revision;
    int per_block;
    bool serves[SIM_JOB_COUNT];

    uint64_t accepted_revisions;
    int64_t accepted_revision;
    wei highest_tip_floor, highest_tip;
    bool foreign_sent, hours_passed, resolved;
    bool was_paused; /* At the last block, and unable to judge any job. */

    const struct sim_block **blocks; /* Of all forks. */
    size_t block_count;
    struct sim_pass *passes;
    size_t pass_count;
    enum keeper_status status; /* Of the last pass. */
    bool has_judged;
    const struct sim_tx **seen;
    size_t seen_count;
    struct wait waits[SIM_JOB_COUNT];
    int stale_blocks;
    const struct sim_tx *stale;
} history;

static struct sim_world *const world = &sim_world;
static struct sim_chain *const chain = &sim_world.chain;

/* Watching the keeper. */

static bool needs_run(const struct sim_block *block, int job) {
    return history.serves[job] && sim_needs_run(block, &history.limits, job, history.highest_tip);
}

/* A wait ends at any block that shows no need of the run, be it only a lagging node's. */
static void end_waits(const struct sim_block *block) {
    for (int job = 0; job < SIM_JOB_COUNT; job++) {
        int64_t round = block->contracts.jobs[job].round;
        if (!needs_run(block, job) || round != history.waits[job].round)
            history.waits[job] = (struct wait){.round = round};
    }
}

static const struct sim_block *block_of(const struct header *head) {
    for (size_t i = history.block_count; i-- > 0;)
        if (hash_equal(&history.blocks[i]->hash, &head->hash)) return history.blocks[i];
    INVARIANT(!"the keeper has a head that was never mined");
    return NULL;
}

static void count_pass(const struct keeper_report *report) {
    static const char *const OUTCOMES[] = {"successes", "calls without effect", "reverts",
                                           "cancels"};
    const struct round *round = &report->round;
    for (size_t outcome = 0; outcome < COUNT_OF(OUTCOMES); outcome++) {
        int times = 0;
        for (size_t i = 0; i < round->settled_count; i++)
            times += round->settled[i].outcome == outcome;
        sim_count(OUTCOMES[outcome], times);
    }
    sim_count("replacements", report->status == KEEPER_PENDING && round->sent_count &&
                                  round->sent->attempt.kind == ATTEMPT_CALL);
    sim_count("passes with several open nonces", report->open_nonces > 1);
    sim_count("passes with a hundred open nonces", report->open_nonces >= CROWDED);
    sim_count("reopened nonces", (int)round->reorged_count);
    sim_count("pauses", report->status == KEEPER_PAUSED);
}

const struct keeper_report *__wrap_keeper_pass(struct keeper *keeper, const struct header *head,
                                               int64_t now_ms, bool may_start) {
    const struct sim_block *block = block_of(head);
    bool on_lost_fork = sim_ancestor(chain->head, block->number) != block;
    *ARENA_PUSH(&world->arena, history.passes, history.pass_count) =
        (struct sim_pass){sim_now_ms(),
                          now_ms,
                          block,
                          wei_max(chain->tip, history.highest_tip_floor),
                          chain->reorgs - on_lost_fork,
                          history.accepted_revisions};
    end_waits(block);
    const struct keeper_report *report = __real_keeper_pass(keeper, head, now_ms, may_start);
    sim_trace("pass at block %" PRId64 "%s: status %d", block->number,
              on_lost_fork ? " of a lost fork" : "", report->status);
    history.status = report->status;
    history.has_judged = report->verdicts;
    count_pass(report);
    return report;
}

/* NULL unless the journal has committed the transaction. */
static struct sim_pass *find_signing_pass(struct sim_tx *tx) {
    struct sql_rows rows;
    struct error err;
    if (world->store->in_transaction) return NULL;
    INVARIANT(store_query(world->store, &world->arena, &rows,
                          "SELECT at_ms, bounty FROM attempt WHERE hash = $1",
                          SQL_VALUES(sql_text(hash_text(&world->arena, &tx->hash))), &err));
    if (!rows.count) return NULL;
    INVARIANT(wei_parse(&tx->simulated_bounty, rows.items[0][1].text, UNIT_WEI));
    size_t i = history.pass_count - 1;
    while (history.passes[i].machine_ms != rows.items[0][0].integer) i--;
    return &history.passes[i];
}

static struct sim_neighbours find_neighbours(const struct sim_tx *tx, const struct sim_pass *pass) {
    struct sim_neighbours found = {.per_block = history.per_block};
    struct sql_rows rows;
    struct error err;
    INVARIANT(store_query(world->store, &world->arena, &rows,
                          "SELECT nonce, max(ordinal), max(CASE WHEN kind = 'call' AND abs(at_ms - "
                          "$2) < $3 AND block <= $4 "
                          "THEN CAST(fee_cap AS BIGINT) * gas ELSE 0 END) FROM attempt WHERE nonce "
                          ">= $1 GROUP BY nonce",
                          SQL_VALUES(sql_integer(pass->block->nonce), sql_integer(pass->machine_ms),
                                     sql_integer(MS_PER_DAY), sql_integer(pass->block->number)),
                          &err));
    for (size_t i = 0; i < rows.count; i++) {
        int64_t nonce = rows.items[i][0].integer;
        found.count_below += nonce < tx->nonce;
        if (nonce == tx->nonce) found.is_replacement = rows.items[i][1].integer > 0;
        if (nonce < tx->nonce) found.reserved += rows.items[i][2].integer;
    }
    return found;
}

static const struct sim_tx *on_send(const struct sim_tx *sent) {
    for (size_t i = 0; i < history.seen_count; i++)
        if (hash_equal(&history.seen[i]->hash, &sent->hash)) return history.seen[i];
    INVARIANT(!sent->value);
    struct sim_tx *tx = arena_copy(&world->arena, sent, sizeof *sent);
    *ARENA_PUSH(&world->arena, history.seen, history.seen_count) = tx;
    struct sim_pass *pass = find_signing_pass(tx);
    tx->decided_at = pass ? pass->block : chain->head;
    if (!pass) {
        sim_break("a transaction was sent that is not journaled");
        return tx;
    }
    if (sim_interval_s(tx->call.job))
        tx->call.round = pass->block->contracts.jobs[tx->call.job].round;
    tx->reorgs_before = pass->reorgs;
    for (size_t i = history.seen_count; i-- > 0;) /* A bump is the same call as before. */
        if (history.seen[i]->nonce == tx->nonce && history.seen[i]->call.job == tx->call.job &&
            history.seen[i]->call.round == tx->call.round)
            tx->reorgs_before = history.seen[i]->reorgs_before;
    sim_break(sim_judge_attempt(chain, &history.limits, tx, pass, find_neighbours(tx, pass)));
    return tx;
}

static bool has_lasted_too_long(struct span *span, bool is_calm) {
    int64_t now_ms = clock_wall_ms();
    if (span->since_ms > now_ms) *span = (struct span){0}; /* The clock was set back. */
    span->calm_blocks = is_calm ? span->calm_blocks + 1 : 0;
    if (!span->since_ms && span->calm_blocks >= CALM_BLOCKS_TO_NOTICE) span->since_ms = now_ms;
    return span->since_ms && now_ms - span->since_ms >= OVERDUE_MS;
}

static bool can_look_at(int job) {
    const struct sim_contracts *contracts = &chain->head->contracts;
    bool is_unlisted =
        job >= SIM_ITEM && job < SIM_DAILY &&
        (contracts->reverting_view == SIM_ITEM || world->nodes->slow_view == SIM_ITEM);
    return !world->nodes_are_down && contracts->revision == history.accepted_revision &&
           !is_unlisted && history.status != KEEPER_HALTED &&
           (history.status != KEEPER_PAUSED || history.has_judged);
}

/* A job that is due and undone for its `overdue` makes health fail. */
static void judge_health(bool was_calm) {
    const char *overdue = NULL;
    bool was_paused = history.was_paused;
    history.was_paused = history.status == KEEPER_PAUSED && !history.has_judged;
    for (int job = 0; job < SIM_JOB_COUNT; job++) {
        struct wait *wait = &history.waits[job];
        /* Where the operator gave a nonce up, the keeper must assume that its call has run. */
        if (!needs_run(chain->head, job) || (history.resolved && sim_interval_s(job))) continue;
        bool can_look = can_look_at(job);
        /* A pause can hide that a list has begun to fail, so that wait starts when it ends. */
        if (can_look || (was_paused && history.status != KEEPER_PAUSED))
            wait->unseen = (struct span){0};
        bool is_late_seen = has_lasted_too_long(&wait->seen, was_calm && can_look);
        bool is_late_unseen = has_lasted_too_long(&wait->unseen, was_calm && !can_look);
        if (is_late_seen || is_late_unseen) overdue = sim_action_name(job);
    }
    sim_count("blocks with an overdue job", overdue != NULL);
    if (overdue && sim_healthy())
        sim_break(arena_printf(&world->arena, "a job (%s) is overdue, and health is 200", overdue));
}

/* A private endpoint holds a call until it is withdrawn, and may mine it however stale it is. */
static void judge_private_pool(bool was_calm) {
    const struct sim_tx *tx = sim_pooled(chain, chain->head->nonce);
    struct sim_context context = sim_context_of(chain->head);
    bool is_ours = chain->pool_kind != SIM_POOL_PUBLIC && tx && !tx->is_foreign &&
                   tx->reorgs_before == chain->reorgs;
    bool is_stale = is_ours && !sim_execute(NULL, &context, &tx->call, TX_GAS_MAX).worked;
    bool can_tell = was_calm && history.status != KEEPER_PAUSED &&
                    history.status != KEEPER_HALTED && !world->nodes_are_down &&
                    world->nodes->slow_view == SIM_NO_JOB;
    history.stale_blocks =
        is_stale && can_tell ? history.stale_blocks * (tx == history.stale) + 1 : 0;
    history.stale = tx;
    if (history.stale_blocks > CALM_BLOCKS_TO_NOTICE)
        sim_break("a stale call was left with the private endpoint");
}

/* The operator. */

static void accept_modules(void) {
    int64_t revision = history.accepted_revision = chain->head->contracts.revision;
    struct address module = sim_module(revision);
    history.accepted_revisions |= UINT64_C(1) << revision;
    if (history.pass_count) /* It may be under way. */
        history.passes[history.pass_count - 1].accepted_revisions = history.accepted_revisions;
    sim_accept(history.has_revision ? wei_text(&world->arena, revision, UNIT_WEI) : "",
               arena_printf(&world->arena, "jobs=" SIM_CORE " module=%s",
                            address_text(&world->arena, &module)));
}

static struct state *find_state(void) {
    struct state_summary *states;
    size_t count;
    struct error err;
    INVARIANT(state_list(world->store, &world->arena, &states, &count, &err) && count == 1);
    return &states->state;
}

static void answer_halt(void) {
    struct state *state = find_state();
    struct halt *halt;
    struct error err;
    INVARIANT(halt_current(state, &world->arena, &halt, &err));
    if (!halt) return;
    bool foreign = strcmp(halt->kind, HALT_FOREIGN_NONCE) == 0;
    bool foreign_reorged = history.foreign_sent && chain->reorgs;
    if (foreign ? !history.foreign_sent : !history.hours_passed && !foreign_reorged)
        sim_break("it halted without cause");
    struct history_entry entry = {state->id, clock_wall_ms(), .kind = "resolve"};
    struct rpc *rpc = rpc_create(&(struct rpc_options){SIM_CHAIN_ID,
                                                       {(const char *[]){SIM_SEND_URL}, 1},
                                                       .timeout_ms = MS_PER_SECOND,
                                                       .clock = clock_system()});
    history.resolved = true;
    bool is_resolved = sender_resolve(state, rpc, &world->arena, &entry, halt, &err);
    sim_count("halts", store_end(state->store, is_resolved, &err));
    rpc_destroy(rpc);
}

/* The start. */

static void set_amount(const char *setting, wei amount, enum wei_unit unit) {
    sim_set(setting, wei_text(&world->arena, amount, unit));
}

static void choose_settings(void) {
    struct limits *limits = &history.limits;
    limits->gas_max = sim_chance(20) ? SIM_CALL_GAS + 5000 : 2000000;
    limits->fee_max = (sim_chance(30) ? 15 : 100) * GWEI;
    limits->bounty_min = sim_chance(20) ? ETHER / 1000 : 0;
    limits->profit_min = (sim_below(3) - 1) * 300000 * GWEI;
    limits->unpaid_fee_max = 10 * GWEI;
    /* Where no gas limit can be proven, each call reserves MAX_GAS, which must cover the work. */
    bool is_unproven = world->nodes->overrides != SIM_TAKES_OVERRIDES;
    bool is_lavish = is_unproven && limits->gas_max > SIM_HEAVY_GAS;
    limits->daily_spend_max = sim_chance(30) && !is_lavish ? ETHER / 250 : ETHER / 10;
    if (history.per_block == CROWDED) limits->daily_spend_max *= 25;
    set_amount("MAX_GAS", limits->gas_max, UNIT_WEI);
    set_amount("MAX_FEE_GWEI", limits->fee_max, UNIT_GWEI);
    set_amount("MIN_BOUNTY_ETH", limits->bounty_min, UNIT_ETHER);
    set_amount("MIN_PROFIT_ETH", limits->profit_min, UNIT_ETHER);
    set_amount("MAX_UNPAID_FEE_GWEI", limits->unpaid_fee_max, UNIT_GWEI);
    set_amount("MAX_DAILY_SPEND_ETH", limits->daily_spend_max, UNIT_ETHER);
    set_amount("BUMP_AFTER_BLOCKS", 1 + sim_below(3), UNIT_WEI);
    set_amount("OVERDUE_S", OVERDUE_MS / MS_PER_SECOND, UNIT_WEI);
    set_amount("MAX_BLOCK_AGE_S", OVERDUE_MS / MS_PER_SECOND, UNIT_WEI);
    set_amount("POLL_MS", BLOCK_MS / 2, UNIT_WEI);
    sim_set("KEEPER_PRIVATE_KEY", SIM_KEY);
    if (chain->pool_kind != SIM_POOL_PUBLIC) sim_set("SEND_URL", SIM_SEND_URL);

    /* With few jobs, one that is overdue does not hide another. */
    struct text_list actions = {0};
    for (int job = 0; !actions.count || job % SIM_CROWD; job++) {
        int id = job % SIM_CROWD;
        bool is_later_item = id > SIM_ITEM && id < SIM_DAILY;
        history.serves[id] = is_later_item ? history.serves[SIM_ITEM] : sim_chance(id ? 35 : 60);
        if (id == SIM_CATCHING && is_unproven) history.serves[id] &= is_lavish;
        if (history.serves[id] && !is_later_item)
            text_list_add(&world->arena, &actions, sim_action_name(id));
    }
    if (history.per_block == CROWDED) text_list_add(&world->arena, &actions, "crowd");
    for (int job = SIM_CROWD; job < SIM_JOB_COUNT; job++)
        history.serves[job] = history.per_block == CROWDED;
    sim_set("ACTIONS", text_join(&world->arena, actions, ","));
    sim_trace("it serves %s", text_join(&world->arena, actions, ", "));
}

static void choose_nodes(void) {
    struct sim_node node = world->nodes[0];
    INVARIANT(hex_parse_exact(node.wallet.bytes, ADDRESS_BYTES, SIM_WALLET));
    node.on_send = on_send;
    node.overrides = sim_chance(70) || history.per_block == CROWDED
                         ? SIM_TAKES_OVERRIDES
                         : SIM_REFUSES_OVERRIDES + sim_below(2);
    node.always_shows_base_fee = sim_chance(20);
    node.cannot_estimate = sim_chance(10);
    node.cannot_simulate =
        history.per_block != CROWDED && (node.overrides != SIM_TAKES_OVERRIDES || sim_chance(15));
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i] = node;
    sim_trace("overrides %d, shows the base fee %d, cannot estimate %d", node.overrides,
              node.always_shows_base_fee, node.cannot_estimate);
}

static void start(void) {
    history = (struct history){.has_revision = sim_chance(50), .highest_tip = chain->tip};
    chain->legacy = sim_chance(15);
    chain->pool_kind = sim_chance(75) ? SIM_POOL_PUBLIC : SIM_POOL_PROTECTING + sim_below(2);
    bool is_public = chain->pool_kind == SIM_POOL_PUBLIC;
    history.per_block = is_public && sim_chance(4) ? CROWDED : sim_chance(40) ? 5 : 1;
    chain->account_slots = !sim_chance(25) ? 0 : history.per_block == CROWDED ? 16 : 2;
    chain->bump_percent = sim_chance(20) ? 25 : 10;
    struct sim_block *genesis = sim_chain_start(chain);
    *ARENA_PUSH(&world->arena, history.blocks, history.block_count) = genesis;
    chain->highest_nonce = genesis->nonce = sim_below(200);
    genesis->balance = ETHER;
    genesis->contracts.guarded = sim_chance(50);
    genesis->contracts.repaid_gas = sim_chance(40) ? 200000 : 0;
    sim_trace("legacy %d, pool %d, guarded %d, repaid gas %" PRId64, chain->legacy,
              chain->pool_kind, genesis->contracts.guarded, genesis->contracts.repaid_gas);
    choose_nodes();
    choose_settings();
    sim_world_open(sim_profile(&world->arena, history.has_revision, history.per_block));
    accept_modules();
}

/* The chain. */

static void make_due(struct sim_block *block, int job) {
    struct sim_job *state = &block->contracts.jobs[job];
    if (state->due || sim_interval_s(job) || (job >= SIM_CROWD && !history.serves[job])) return;
    state->round++;
    state->due = true;
    state->bounty = (1 + sim_below(block->contracts.repaid_gas ? 2 : 20)) * 200000 * GWEI;
}

static void set_tips(wei tip, wei floor) {
    chain->tip = tip;
    chain->tip_floor = floor;
    history.highest_tip_floor = wei_max(history.highest_tip_floor, floor);
    history.highest_tip = wei_max(history.highest_tip, wei_max(tip, floor));
    if (history.pass_count) { /* It may be under way. */
        struct sim_pass *pass = &history.passes[history.pass_count - 1];
        pass->tip = wei_max(pass->tip, tip);
    }
}

/* Mines the block, and lets the keeper run until the next. */
static void step(struct sim_block *block, bool take_from_pool) {
    if (chain->legacy) block->base_fee = 0;
    sim_mine(chain, block, take_from_pool);
    *ARENA_PUSH(&world->arena, history.blocks, history.block_count) = block;
    sim_trace("block %" PRId64 " at %s gwei, with nonce %" PRId64, block->number,
              wei_text(&world->arena, block->base_fee, UNIT_GWEI), block->nonce);
    sim_break(sim_judge_block(chain));
    for (size_t i = 0; i < block->receipt_count; i++) {
        const struct sim_receipt *receipt = &block->receipts[i];
        int job = receipt->outcome.worked ? receipt->tx->call.job : SIM_NO_JOB;
        sim_count("heavy runs behind a catch", job == SIM_CATCHING);
        sim_count("bounties beside a top-up", job == SIM_PAID && block->top_up);
        sim_count("calls that met a tip floor", job != SIM_NO_JOB && chain->tip_floor > chain->tip);
    }
    end_waits(block);

    sim_count("kills", sim_supervise(command_keeper));
    int mishaps = world->mishaps;
    sim_move_nodes();
    sim_sleep_ms(BLOCK_MS);
    judge_health(world->mishaps == mishaps);
    judge_private_pool(world->mishaps == mishaps);
}

static void send_foreign(void) {
    struct sim_tx *tx = ARENA_NEW(&world->arena, struct sim_tx, 1);
    *tx = (struct sim_tx){.nonce = chain->head->nonce,
                          .fees = {500 * GWEI, 200 * GWEI},
                          .call.job = SIM_NO_JOB,
                          .is_foreign = true};
    memcpy(tx->hash.bytes, &world->random, sizeof world->random);
    sim_submit(chain, tx);
    history.foreign_sent = true;
}

/* The clock is put a year ahead, and corrected some blocks later. */
static void disturb_clock(void) {
    bool is_ahead = sim_clock_error_ms() > 0;
    if (!sim_chance(is_ahead ? 20 : 1)) return;
    sim_set_clock_error_ms(is_ahead ? 0 : INT64_C(365) * MS_PER_DAY);
    sim_count("clock jumps", 1);
    history.hours_passed = true;
}

static void plan_kill(int percent) {
    if (world->steps_to_live < 0 && sim_chance(percent)) world->steps_to_live = 1 + sim_below(10);
}

static void faulty_step(void) {
    if (sim_chance(6)) sim_reorg(chain, 1 + sim_below(6), sim_chance(50));
    if (sim_chance(6)) chain->pool_count = 0;
    if (sim_chance(10)) set_tips((1 + sim_below(6)) * GWEI / 2, chain->tip_floor);
    if (sim_chance(2)) set_tips(chain->tip, sim_below(3) * GWEI);
    if (sim_below(150) == 0) send_foreign();
    if (sim_below(250) == 0) {
        sim_skip_ms((1 + sim_below(20)) * MS_PER_HOUR);
        history.hours_passed = true;
    }
    disturb_clock();
    plan_kill(12);
    struct sim_block *block = sim_next_block(chain);
    block->base_fee = block->base_fee * (7 + sim_below(3)) / 8;
    if (sim_chance(3)) block->base_fee *= 3;
    if (sim_chance(10)) block->top_up = ETHER / 10;
    block->contracts.revision += sim_chance(1);
    for (int job = 0; job < (history.per_block == CROWDED ? SIM_JOB_COUNT : SIM_CROWD); job++) {
        if (sim_chance(12)) block->contracts.jobs[job].due = false; /* A rival. */
        if (sim_chance(40)) make_due(block, job);
    }
    step(block, sim_chance(55));
    if (history.status == KEEPER_HALTED && sim_chance(30)) answer_halt();
    if (chain->head->contracts.revision != history.accepted_revision && sim_chance(20))
        accept_modules();
}

enum obstacle {
    HIGH_BASE_FEE,
    EMPTY_WALLET,
    ENDLESS_CHORE,
    REVERTING_VIEW,
    SLOW_VIEW,
    TOO_MUCH_GAS,
    HIGH_TIP_FLOOR,
    SWAPPED_MODULE,
    FULL_BLOCKS,
    NODES_DOWN,
    OBSTACLE_COUNT,
};

static void raise_obstacle(struct sim_block *block, enum obstacle obstacle) {
    int job;
    do job = sim_below(SIM_JOB_COUNT);
    while (!history.serves[job]);
    int view = sim_interval_s(job) ? SIM_ITEM : job;
    sim_trace("obstacle %d, for job %d", obstacle, job);
    if (obstacle == HIGH_BASE_FEE) block->base_fee = (sim_chance(50) ? 30 : 300) * GWEI;
    if (obstacle == EMPTY_WALLET) block->balance = 0;
    if (obstacle == ENDLESS_CHORE) block->contracts.endless_chore = true;
    if (obstacle == REVERTING_VIEW) block->contracts.reverting_view = view;
    for (int i = 0; obstacle == SLOW_VIEW && i < SIM_NODE_COUNT; i++)
        world->nodes[i].slow_view = view;
    /* Without overrides, nothing shows that a call does less at MAX_GAS than it could. */
    bool is_visible = job != SIM_CATCHING || world->nodes->overrides == SIM_TAKES_OVERRIDES;
    if (obstacle == TOO_MUCH_GAS && is_visible) block->contracts.jobs[job].gas = 3000000;
    if (obstacle == HIGH_TIP_FLOOR) set_tips(chain->tip, 25 * GWEI);
    if (obstacle == SWAPPED_MODULE) block->contracts.revision++;
    world->nodes_are_down = obstacle == NODES_DOWN;
}

/* Rivals do all the work, while the keeper's call waits in the pool. */
static void lose_races(void) {
    for (int i = 0; i <= 2 * CALM_BLOCKS_TO_NOTICE; i++) {
        struct sim_block *block = sim_next_block(chain);
        for (int job = 0; job < SIM_JOB_COUNT; job++) block->contracts.jobs[job].due = false;
        step(block, false);
    }
}

static void obstruct(void) {
    enum obstacle obstacle = sim_below(OBSTACLE_COUNT);
    int kill_percent = sim_chance(50) ? 25 : 0;
    for (int i = 0; i < OBSTRUCTED_BLOCKS; i++) {
        disturb_clock();
        plan_kill(kill_percent);
        struct sim_block *block = sim_next_block(chain);
        if (i == 0) raise_obstacle(block, obstacle);
        for (int job = 0; job < SIM_JOB_COUNT; job++)
            if (sim_chance(50)) make_due(block, job);
        step(block, i > 0 && obstacle != FULL_BLOCKS);
    }
}

static void check_totals(void) {
    struct journal journal = {.state = find_state()};
    struct error err;
    INVARIANT(journal_refresh(&journal, &err));
    struct journal_summary summary = journal.summary;
    journal_close(&journal);
    wei gas_paid = 0, bounties = 0;
    for (const struct sim_block *block = chain->head; block; block = block->parent) {
        for (size_t i = 0; i < block->receipt_count; i++) {
            gas_paid += block->receipts[i].price * block->receipts[i].outcome.gas_used;
            bounties += sim_bookable_bounty(block, &block->receipts[i]);
        }
    }
    if (summary.nonce != chain->head->nonce) sim_break("the journal's nonce is not the chain's");
    if (history.foreign_sent || history.resolved) return;
    if (summary.gas_paid != gas_paid) sim_break("the journal's gas total is not the chain's");
    /* Calls of one block whose receipts come apart are booked at their simulated bounties. */
    bool is_exact = chain->reorgs == 0 && history.per_block == 1;
    if (chain->reorgs == 0 &&
        (is_exact ? summary.bounties != bounties : summary.bounties < bounties))
        sim_break("the journal's bounty total is not the chain's");
}

static struct sim_block *remove_obstacles(void) {
    world->nodes_are_down = false;
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i].slow_view = SIM_NO_JOB;
    if (world->steps_to_live > 0) world->steps_to_live = -1;
    sim_set_clock_error_ms(0);
    set_tips(GWEI / 2, chain->tip_floor > 2 * GWEI ? 0 : chain->tip_floor);
    accept_modules();
    struct sim_block *block = sim_next_block(chain);
    block->contracts.jobs[SIM_PAID].bounty = ETHER / 250;
    block->base_fee = GWEI;
    block->top_up = ETHER;
    block->contracts.endless_chore = false;
    block->contracts.reverting_view = SIM_NO_JOB;
    for (int job = 0; job < SIM_JOB_COUNT; job++) block->contracts.jobs[job].gas = SIM_CALL_GAS;
    return block;
}

static bool is_all_done(void) {
    struct sim_context context = sim_context_of(chain->head);
    for (int job = 0; job < SIM_JOB_COUNT; job++)
        if (history.serves[job] && sim_is_due(&context, job)) return false;
    return true;
}

static void heal(void) {
    struct sim_block *block = remove_obstacles();
    for (int i = 0, asked = false; i < HEALING_BLOCKS_MAX && !world->broken_rule; i++) {
        history.status = KEEPER_FAILED;
        step(block, true);
        if (history.status == KEEPER_HALTED) answer_halt();
        if (history.status == KEEPER_IDLE && asked && is_all_done()) {
            if (!sim_healthy()) sim_break("all work is done, and health still fails");
            return check_totals();
        }
        bool asks = history.status == KEEPER_IDLE && !asked;
        if (asks || i == HEALING_BLOCKS_MAX / 2)
            sim_skip_ms(2 * MS_PER_DAY); /* The daily ceiling may be used up. */
        block = sim_next_block(chain);
        for (int job = 0; asks && job < SIM_JOB_COUNT; job++) make_due(block, job);
        if (asks) block->contracts.jobs[SIM_PAID].bounty = ETHER / 250;
        asked |= asks;
    }
    sim_break("no progress after the faults stopped");
}

void sim_keeper_history(void) {
    start();
    world->fault_percent = sim_below(25);
    for (int i = 0; i < FAULTY_BLOCKS && !world->broken_rule; i++) faulty_step();
    world->fault_percent = 0;
    if (chain->pool_kind != SIM_POOL_PUBLIC) lose_races();
    obstruct();
    heal();
}
