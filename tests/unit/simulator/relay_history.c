#include "relay_history.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "destinations.h"
#include "outbox/operator.h"
#include "world.h"

enum {
    BLOCK_MS = 4 * MS_PER_SECOND,
    CONFIRMATIONS = 2,
    CALM_BLOCKS_TO_NOTICE = 4, /* Longer than the relay's longest pause after a fault. */
    FAULTY_BLOCKS = 40,
    HEALING_BLOCKS_MAX = 300,
};

static const char PROFILE[] = "name: simulated\n"
                              "core: jobs\n"
                              "contracts:\n"
                              "  jobs:\n"
                              "    address: manifest.jobs\n"
                              "    abi: ['event Noted(uint256 id)']\n"
                              "announce:\n"
                              "  - {event: jobs.Noted, text: 'Note {id}'}\n";

struct event {
    bool is_on_chain;
    bool is_final;      /* By the relay's FINALITY. */
    bool was_withdrawn; /* A reorg took it away when it was final by that measure. */
    int calm_blocks;    /* In a row, since it left the chain. */
    bool is_forbidden;  /* The relay has had time to learn that it has left. */
};

static struct history {
    bool counts_confirmations; /* Else it waits for finalized blocks. */
    bool serves[SIM_DESTINATION_COUNT];
    bool backends_lag;
    struct event *events;
    size_t event_count;
} history;

static struct sim_world *const world = &sim_world;
static struct sim_chain *const chain = &sim_world.chain;

/* The rules. */

static void break_rule(const struct sim_destination *destination, int event, const char *rule) {
    sim_break(arena_printf(&world->arena, "%s: note %d %s", destination->name, event, rule));
}

static void on_post(const struct sim_destination *destination, int id) {
    const struct event *event = &history.events[id];
    sim_trace("%s shows note %d", destination->name, id);
    sim_count("posts", 1);
    sim_count("posts of an event that came back", event->was_withdrawn && event->is_final);
    if (sim_find_message(destination, id) >= 0) break_rule(destination, id, "was posted twice");
    if (event->is_forbidden || !(event->is_final || event->was_withdrawn))
        break_rule(destination, id,
                   event->is_on_chain ? "was posted before it was final"
                                      : "was posted from an orphaned block");
}

/* Whether the destination shows all that it should. Only an event that a reorg has moved may stand
 * before one that precedes it now. */
static bool shows_all(const struct sim_destination *destination) {
    int earliest_follower = (int)destination->message_count;
    bool is_complete = true;
    for (const struct sim_block *block = chain->head; block; block = block->parent) {
        for (size_t i = block->event_count; i-- > 0;) {
            int event = block->events[i], place = sim_find_message(destination, event);
            if (sim_is_refused(event)) continue;
            bool is_passed = earliest_follower < (int)destination->message_count;
            if (place < 0 && is_passed) break_rule(destination, event, "was left out");
            if (place > earliest_follower)
                break_rule(destination, event, "was posted out of order");
            is_complete &= place >= 0;
            const struct event *known = &history.events[event];
            if (place >= 0 && !known->was_withdrawn) earliest_follower = place;
        }
    }
    return is_complete;
}

/* The operator. */

/* Looks at the channel for each held post, and says what is there. Gives how many posts wait. */
static int64_t answer_holds(void) {
    struct state_summary *states;
    struct queue_status *queues;
    size_t count;
    struct error err;
    int64_t waiting = 0;
    INVARIANT(state_list(world->store, &world->arena, &states, &count, &err));
    if (count == 0) return 0;
    INVARIANT(outbox_status(&states->state, &world->arena, &queues, &count, &err));
    for (const struct queue_status *queue = queues; queue < queues + count; queue++) {
        waiting += queue->waiting;
        if (!queue->held_key) continue;
        const struct sim_destination *telegram = &sim_destinations[SIM_TELEGRAM];
        if (strcmp(queue->destination, telegram->name) != 0)
            sim_break("a post was held that could be repeated or looked up");
        int event = (int)strtol(strstr(queue->held_body, "Note ") + strlen("Note "), NULL, 10);
        bool is_there = sim_find_message(telegram, event) >= 0;
        sim_trace("the operator finds note %d %s", event, is_there ? "posted" : "missing");
        sim_count("held posts",
                  outbox_resolve(&states->state, &world->arena, queue->destination, queue->held_key,
                                 is_there ? ANSWER_POSTED : ANSWER_RETRY, &err));
    }
    return waiting;
}

/* The start. */

static void choose_nodes(void) {
    struct sim_node node = world->nodes[0];
    node.gives_blooms = sim_chance(50);
    node.log_blocks_max = sim_chance(30) ? 5 + sim_below(10) : 0;
    node.logs_max = sim_chance(40) ? 3 + (size_t)sim_below(4) : 0;
    node.cuts_logs = sim_chance(30);
    history.backends_lag = sim_chance(50);
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i] = node;
    sim_trace("confirmations %d, blooms %d, range %d, logs %zu, cuts %d, lag %d",
              history.counts_confirmations, node.gives_blooms, node.log_blocks_max, node.logs_max,
              node.cuts_logs, history.backends_lag);
}

static void start(void) {
    history = (struct history){.counts_confirmations = sim_chance(50)};
    chain->finality_depth = history.counts_confirmations ? 8 : 3;
    sim_chain_start(chain);
    for (int i = 0; i < CONFIRMATIONS; i++) sim_mine(chain, sim_next_block(chain), false);
    choose_nodes();
    sim_destinations_open(on_post);
    struct text_list names = {0};
    for (int id = 0, choice = 1 + sim_below(7); id < SIM_DESTINATION_COUNT; id++) {
        history.serves[id] = choice >> id & 1;
        if (history.serves[id]) text_list_add(&world->arena, &names, sim_destinations[id].name);
    }
    sim_set("PUBLISH_TO", text_join(&world->arena, names, ","));
    sim_set("RELAY_PUBLISH", "true");
    sim_set("POLL_MS", wei_text(&world->arena, BLOCK_MS / 2, UNIT_WEI));
    if (history.counts_confirmations)
        sim_set("FINALITY", wei_text(&world->arena, CONFIRMATIONS, UNIT_WEI));
    sim_world_open(PROFILE);
    sim_accept("", "jobs=" SIM_CORE);
}

/* The chain. */

static void add_event(struct sim_block *block, int event) {
    *ARENA_PUSH(&world->arena, block->events, block->event_count) = event;
    history.events[event].is_on_chain = true;
    history.events[event].is_forbidden = false;
    sim_trace("note %d is in block %" PRId64, event, block->number);
}

/* A new event, or one from an orphaned block that is mined again. */
static void add_events(struct sim_block *block, int percent) {
    for (size_t id = 0; id < history.event_count; id++)
        if (!history.events[id].is_on_chain && id % 3 && sim_chance(percent))
            add_event(block, (int)id);
    for (int left = !sim_chance(percent) ? 0 : sim_chance(15) ? 7 : 1; left > 0; left--) {
        (void)ARENA_PUSH(&world->arena, history.events, history.event_count);
        add_event(block, (int)history.event_count - 1);
    }
}

static void mine(int event_percent) {
    struct sim_block *block = sim_next_block(chain);
    add_events(block, event_percent);
    sim_mine(chain, block, false);
    sim_trace("block %" PRId64, block->number);
    const struct sim_block *final = sim_ancestor(
        block, history.counts_confirmations ? block->number - CONFIRMATIONS : chain->final_number);
    for (size_t i = 0; i < final->event_count; i++)
        history.events[final->events[i]].is_final = true;
}

/* The new fork is as long as the old one. */
static void reorg(int event_percent) {
    const struct sim_block *old = chain->head;
    int64_t height = old->number;
    sim_reorg(chain, 1 + sim_below(height > CONFIRMATIONS + 6 ? 6 : 1), false);
    sim_trace("reorg after block %" PRId64, chain->head->number);
    for (; old != chain->head; old = old->parent) {
        for (size_t i = 0; i < old->event_count; i++) {
            struct event *event = &history.events[old->events[i]];
            sim_count("final events that a reorg took away", event->is_final);
            *event = (struct event){.was_withdrawn = event->was_withdrawn || event->is_final};
        }
    }
    while (chain->head->number < height) mine(event_percent);
}

/* Mines a block, and lets the relay run until the next. */
static void step(int event_percent) {
    mine(event_percent);
    sim_count("kills", sim_supervise(command_relay));
    int mishaps = world->mishaps;
    sim_move_nodes();
    for (struct sim_node *node = world->nodes; node < world->nodes + SIM_NODE_COUNT; node++)
        node->log_lag_blocks = history.backends_lag && sim_chance(40) ? sim_below(7) : 0;
    sim_sleep_ms(BLOCK_MS);
    for (struct event *event = history.events; event < history.events + history.event_count;
         event++) {
        if (event->is_on_chain) continue;
        event->calm_blocks = world->mishaps == mishaps ? event->calm_blocks + 1 : 0;
        event->is_forbidden |= event->calm_blocks >= CALM_BLOCKS_TO_NOTICE;
    }
}

static void faulty_step(int event_percent) {
    struct sim_destination *destination = &sim_destinations[sim_below(SIM_DESTINATION_COUNT)];
    if (sim_chance(10)) reorg(event_percent);
    if (sim_chance(10)) destination->throttled_until_ms = sim_now_ms() + sim_below(8 * BLOCK_MS);
    if (sim_chance(5)) destination->locked_until_ms = sim_now_ms() + sim_below(8 * BLOCK_MS);
    if (sim_chance(3)) /* The relay falls behind. */
        for (int left = sim_below(30); left > 0; left--) mine(event_percent);
    if (world->steps_to_live < 0 && sim_chance(12)) world->steps_to_live = 1 + sim_below(12);
    step(event_percent);
    if (sim_chance(30)) answer_holds();
}

static void heal(void) {
    world->fault_percent = 0;
    history.backends_lag = false;
    if (world->steps_to_live > 0) world->steps_to_live = -1;
    for (int i = 0; i < HEALING_BLOCKS_MAX && !world->broken_rule; i++) {
        step(0);
        /* Until then, events may still await finality, and orphans be on their way out. */
        bool is_drained = answer_holds() == 0 && i >= 2 * CALM_BLOCKS_TO_NOTICE;
        for (int id = 0; id < SIM_DESTINATION_COUNT; id++)
            is_drained &= !history.serves[id] || shows_all(&sim_destinations[id]);
        if (is_drained && sim_healthy()) return;
    }
    sim_break("it did not drain after the faults stopped");
}

void sim_relay_history(void) {
    start();
    world->fault_percent = sim_chance(25) ? 0 : sim_below(20);
    int event_percent = 10 + sim_below(50);
    for (int i = 0; i < FAULTY_BLOCKS && !world->broken_rule; i++) faulty_step(event_percent);
    heal();
}
