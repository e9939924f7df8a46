/* The simulated surroundings of one keeper: its network, disk and clock, with their faults. */
#pragma once

#include "keeper/keeper.h"
#include "node.h"
#include "store/driver.h"

enum { SIM_NODE_COUNT = 3, SIM_PASSES_MAX = 2048 }; /* The last node is the private endpoint. */

/* How things stood when the keeper made a pass. */
struct sim_pass {
    int64_t now_ms;
    const struct sim_block *block;
    wei tip;
    int reorgs;
    uint64_t accepted_revisions; /* A bit for each. */
};

struct sim_world {
    struct arena arena;
    uint64_t random;
    int fault_percent;
    int steps_to_live; /* Requests and commits until the kill: negative for none, 0 once dead. */
    int64_t now_ms;
    const char *broken_rule;

    struct sim_chain chain;
    struct sim_node nodes[SIM_NODE_COUNT];
    struct http http;
    struct clock clock;
    struct driver driver;
    struct keeper_options options;
    struct state state;

    struct sim_pass passes[SIM_PASSES_MAX];
    int pass_count;
    const struct sim_tx **seen;
    size_t seen_count;
};

/* Wires up the network and the clock, and opens the store. */
void sim_world_open(struct sim_world *world);
void sim_world_close(struct sim_world *world);
/* A new pool of endpoints, as a new process has. */
struct rpc *sim_connect(struct sim_world *world);

int sim_below(struct sim_world *world, int limit);
bool sim_chance(struct sim_world *world, int percent);
/* Keeps the first rule that is broken; NULL is none. */
void sim_break(struct sim_world *world, const char *rule);
