#include "history.h"

#include <stdlib.h>

#include "monitor/keeper_results.h"
#include "profile/load.h"
#include "rules.h"
#include "sender/resolve.h"
#include "testing.h"
#include "world.h"

enum { FAULTY_STEPS = 40, HEALING_STEPS_MAX = 700, BLOCK_MS = 12 * MS_PER_SECOND };

struct history {
    struct sim_world world;
    struct sim_coverage *coverage;
    struct keeper *keeper;
    int64_t accepted_revision;
    uint64_t accepted_revisions;
    bool foreign_sent, hours_passed, resolved;
};

/* The profile and the key serve every history. */
static struct keeper_options shared_options(void) {
    static struct keeper_options options;
    if (options.profile) return options;
    setenv("PROFILE", test_file("profile.yaml", SIM_PROFILE), 1);
    setenv("DEPLOYMENT", test_file("manifest.json", SIM_MANIFEST), 1);
    struct settings *settings = settings_create(&test_arena);
    assert_ok(profile_load(&test_arena, &options.profile, settings, &test_error));
    assert_ok(signer_from_key(&options.signer, (uint8_t[WORD_BYTES]){1}, &test_error));
    options.wallet = *signer_address(options.signer);
    options.check_every_ms = 5 * MS_PER_MINUTE;
    return options;
}

static void restart(struct history *history) {
    struct sim_world *world = &history->world;
    if (history->keeper) {
        keeper_destroy(history->keeper);
        rpc_destroy(world->options.rpc);
    }
    world->steps_to_live = -1;
    world->options.rpc = sim_connect(world);
    history->keeper = keeper_create(&world->options);
}

static void accept_revision(struct history *history) {
    struct sim_world *world = &history->world;
    struct store *store = world->state.store;
    int fault_percent = world->fault_percent;
    world->fault_percent = 0;
    history->accepted_revision = world->chain.head->revision;
    history->accepted_revisions |= 1U << history->accepted_revision;
    struct acceptance acceptance = {
        arena_printf(&world->arena, "%d", (int)history->accepted_revision),
        world->options.profile->digest, "jobs=" SIM_CONTRACT, world->now_ms};
    assert_ok(store_end(
        store, store_begin(store, &test_error) && acceptance_add(store, &acceptance, &test_error),
        &test_error));
    world->fault_percent = fault_percent;
}

static void start(struct history *history) {
    struct sim_world *world = &history->world;
    world->now_ms = 1800000000LL * MS_PER_SECOND;
    world->options = shared_options();
    world->options.limits = (struct limits){
        .chain = &world->options.profile->manifest->chain,
        .overdue_s = 1800,
        .gas_max = sim_chance(world, 20) ? SIM_CALL_GAS + 5000 : 2000000,
        .fee_max = (sim_chance(world, 30) ? 15 : 100) * GWEI,
        .bounty_min = sim_chance(world, 20) ? 1000000 * GWEI : 0,
        .profit_min = (sim_below(world, 3) - 1) * 300000 * GWEI,
        .unpaid_fee_max = 10 * GWEI,
        .daily_spend_max = (sim_chance(world, 30) ? 2000000 : 50000000) * GWEI,
        .bump_after_blocks = 1 + sim_below(world, 3),
    };
    world->chain = (struct sim_chain){.arena = &world->arena, .tip = GWEI};
    world->chain.legacy = sim_chance(world, 15);
    world->chain.private_pool = sim_chance(world, 15);
    world->chain.guarded = world->chain.private_pool || sim_chance(world, 50);
    world->chain.bump_percent = sim_chance(world, 20) ? 25 : 10;
    sim_chain_start(&world->chain, sim_below(world, 200), world->now_ms / MS_PER_SECOND);
    sim_world_open(world);
    accept_revision(history);
    restart(history);
}

static void make_due(struct sim_block *block, int job, wei bounty) {
    block->jobs[job] = (struct sim_job){block->jobs[job].round + 1, true, job == 0 ? bounty : 0};
}

static struct sim_block *next_block(struct sim_world *world) {
    world->now_ms += BLOCK_MS;
    return sim_next_block(&world->chain, world->now_ms / MS_PER_SECOND);
}

static void send_foreign(struct history *history) {
    struct sim_world *world = &history->world;
    struct sim_tx *tx = ARENA_NEW(&world->arena, struct sim_tx, 1);
    *tx = (struct sim_tx){
        .nonce = world->chain.head->nonce, .fees = {500 * GWEI, 200 * GWEI}, .job = SIM_FOREIGN};
    memcpy(tx->hash.bytes, &world->random, sizeof world->random);
    sim_submit(&world->chain, tx);
    history->foreign_sent = true;
}

static void mine_with_faults(struct history *history) {
    struct sim_world *world = &history->world;
    struct sim_chain *chain = &world->chain;
    if (sim_chance(world, 6)) sim_reorg(chain, 1 + sim_below(world, 6), sim_chance(world, 50));
    if (sim_chance(world, 6)) chain->pool_count = 0;
    if (sim_chance(world, 10)) chain->tip = (1 + sim_below(world, 6)) * GWEI / 2;
    if (sim_below(world, 250) == 0) send_foreign(history);
    if (sim_below(world, 250) == 0) {
        world->now_ms += (1 + sim_below(world, 20)) * MS_PER_HOUR;
        history->hours_passed = true;
    }
    struct sim_block *block = next_block(world);
    block->base_fee = block->base_fee * (7 + sim_below(world, 3)) / 8;
    if (sim_chance(world, 3)) block->base_fee *= 3;
    block->revision += sim_chance(world, 1);
    for (int job = 0; job < SIM_JOB_COUNT; job++) {
        if (sim_chance(world, 12)) block->jobs[job].due = false; /* A rival. */
        if (!block->jobs[job].due && sim_chance(world, 40))
            make_due(block, job, (1 + sim_below(world, 20)) * 200000 * GWEI);
    }
    sim_mine(chain, block, sim_chance(world, 55));
}

static void disturb_nodes(struct sim_world *world) {
    for (struct sim_node *node = world->nodes; node < world->nodes + SIM_NODE_COUNT; node++) {
        node->hides_receipts = sim_chance(
            world, node->hides_receipts && world->fault_percent ? 70 : world->fault_percent);
        if (sim_chance(world, world->fault_percent)) continue; /* It stays where it was. */
        node->view = world->chain.head;
        while (node->view->parent && sim_chance(world, world->fault_percent))
            node->view = node->view->parent;
    }
}

static void answer_halt(struct history *history) {
    struct sim_world *world = &history->world;
    struct halt *halt;
    struct error refusal;
    assert_ok(halt_current(&world->state, &world->arena, &halt, &test_error));
    if (!halt) return;
    bool foreign = strcmp(halt->kind, HALT_FOREIGN_NONCE) == 0;
    bool foreign_reorged = history->foreign_sent && world->chain.reorgs;
    if (foreign ? !history->foreign_sent : !history->hours_passed && !foreign_reorged)
        sim_break(world, "it halted without cause");
    struct history_entry entry = {
        .state_id = world->state.id, .at_ms = world->now_ms, .kind = "resolve"};
    struct rpc *rpc = sim_connect(world);
    history->coverage->halts +=
        sender_resolve(&world->state, rpc, &world->arena, &entry, halt, &refusal);
    history->resolved = true;
    rpc_destroy(rpc);
}

static void count(struct sim_coverage *coverage, const struct keeper_report *report) {
    for (size_t i = 0; i < report->round.settled_count; i++)
        coverage->outcomes[report->round.settled[i].outcome]++;
    coverage->bumps += report->status == KEEPER_PENDING && report->round.sent_count &&
                       report->round.sent->attempt.kind == ATTEMPT_CALL;
    coverage->reopened += (int)report->round.reorged_count;
    coverage->pauses += report->status == KEEPER_PAUSED;
    coverage->blocked += report->verdicts && report->verdicts[0].state == JOB_HELD_BACK;
}

static enum keeper_status pass(struct history *history) {
    struct sim_world *world = &history->world;
    sim_break(world, sim_judge_block(&world->chain));
    disturb_nodes(world);
    const struct sim_block *block = world->nodes[sim_below(world, SIM_NODE_COUNT - 1)].view;
    struct header head = {.number = block->number,
                          .timestamp = block->timestamp,
                          .hash = block->hash,
                          .parent = (block->parent ? block->parent : block)->hash,
                          .base_fee = block->base_fee,
                          .has_base_fee = !world->chain.legacy};
    bool on_lost_fork = sim_ancestor(world->chain.head, block->number) != block;
    world->passes[world->pass_count++] =
        (struct sim_pass){++world->now_ms, block, world->chain.tip,
                          world->chain.reorgs - on_lost_fork, history->accepted_revisions};
    const struct keeper_report *report = keeper_pass(history->keeper, &head, world->now_ms, true);
    enum keeper_status status = report->status;
    count(history->coverage, report);
    if (getenv("SIM_TRACE"))
        print_message("block %d of %d, nonce %d: status %d, %zu reopened, %zu settled, %s; %s\n",
                      (int)block->number, (int)world->chain.head->number, (int)block->nonce, status,
                      report->round.reorged_count, report->round.settled_count,
                      report->round.sent_count
                          ? fields_word(&world->arena, ATTEMPT_WORDING,
                                        attempt_fields(&world->arena, &report->round.sent->attempt))
                          : "no attempt",
                      report->problem.kind ? report->problem.message
                      : report->verdicts   ? report->verdicts[0].reason
                                           : "");
    struct error fault;
    if (!keeper_tidy(history->keeper, world->now_ms, &fault) && !world->fault_percent &&
        world->steps_to_live < 0)
        sim_break(world, "tidying failed without a fault");
    if (world->steps_to_live == 0) {
        history->coverage->kills++;
        restart(history);
    }
    world->steps_to_live = -1;
    return status;
}

static void suffer(struct history *history) {
    struct sim_world *world = &history->world;
    world->fault_percent = sim_below(world, 25);
    for (int step = 0; step < FAULTY_STEPS; step++) {
        if (sim_chance(world, 90)) mine_with_faults(history);
        if (sim_chance(world, 12)) world->steps_to_live = 1 + sim_below(world, 6);
        enum keeper_status status = pass(history);
        if (status == KEEPER_HALTED && sim_chance(world, 30)) answer_halt(history);
        if (world->chain.head->revision > history->accepted_revision && sim_chance(world, 20))
            accept_revision(history);
    }
}

static void check_totals(struct history *history) {
    struct sim_world *world = &history->world;
    const struct journal *journal = keeper_journal(history->keeper, &test_error);
    assert_ok(journal);
    wei gas_paid = 0, bounties = 0;
    int64_t nonce = world->chain.head->nonce;
    for (const struct sim_block *block = world->chain.head; block; block = block->parent) {
        for (int i = 0; i < block->receipt_count; i++) {
            gas_paid += block->receipts[i].price * block->receipts[i].gas_used;
            bounties += block->receipts[i].bounty;
        }
    }
    if (journal->summary.nonce != nonce) sim_break(world, "the journal's nonce is not the chain's");
    if (history->foreign_sent || history->resolved) return;
    if (journal->summary.gas_paid != gas_paid)
        sim_break(world, "the journal's gas total is not the chain's");
    /* Calls that a reorg puts into one block are booked at their simulated bounties. */
    if (journal->summary.bounties != bounties && world->chain.reorgs == 0)
        sim_break(world, "the journal's bounty total is not the chain's");
}

static void heal(struct history *history) {
    struct sim_world *world = &history->world;
    world->fault_percent = 0;
    world->chain.tip = GWEI / 2;
    accept_revision(history);
    restart(history);
    bool asked = false;
    for (int step = 0; step < HEALING_STEPS_MAX; step++) {
        struct sim_block *block = next_block(world);
        block->base_fee = world->chain.legacy ? 0 : GWEI;
        sim_mine(&world->chain, block, true);
        enum keeper_status status = pass(history);
        if (status == KEEPER_HALTED) answer_halt(history);
        if (status != KEEPER_IDLE) continue;
        if (asked && !block->jobs[0].due && !block->jobs[1].due) return check_totals(history);
        if (asked) continue;
        world->now_ms += 2 * MS_PER_DAY; /* The daily ceiling may be used up. */
        block = next_block(world);
        for (int job = 0; job < SIM_JOB_COUNT; job++) make_due(block, job, 4000000 * GWEI);
        sim_mine(&world->chain, block, false);
        asked = true;
    }
    sim_break(world, "no progress after the faults stopped");
}

const char *sim_run_history(struct sim_coverage *coverage, uint64_t seed) {
    static struct history history;
    history = (struct history){.world.random = seed, .coverage = coverage};
    start(&history);
    suffer(&history);
    heal(&history);
    keeper_destroy(history.keeper);
    rpc_destroy(history.world.options.rpc);
    sim_world_close(&history.world);
    return history.world.broken_rule;
}
