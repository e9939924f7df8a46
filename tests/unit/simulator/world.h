/* The surroundings of one service in one history: its network and disk with their faults, and the
 * process itself. That is the real command, with its settings, loop and health check. The history
 * runs on the main thread, and acts as chain, operator and monitoring. */
#pragma once

#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "machine.h"
#include "net/http.h"
#include "node.h"
#include "profile/profile.h"
#include "store/store.h"

enum { SIM_NODE_COUNT = 3 }; /* The last is the private endpoint. */
#define SIM_KEY "0x0100000000000000000000000000000000000000000000000000000000000000"
#define SIM_WALLET "0xDC5b20847F43d67928F49Cd4f85D696b5A7617B5"
#define SIM_SEND_URL "http://127.0.0.1:3/"

struct sim_world {
    struct arena arena;
    uint64_t random;
    const char *broken_rule;

    int fault_percent; /* Of requests, replies and commits. */
    int steps_to_live; /* Requests and commits until the kill: negative for none, 0 once dead. */
    int mishaps;       /* How many of those faults and kills there have been, and lagging nodes. */
    bool nodes_are_down;
    bool gives_dates; /* In the nodes' replies, and so far ahead of true time. */
    int64_t date_error_ms;
    const char *chain_facts; /* The members of the manifest's keepwatchChain, or NULL. */

    struct sim_chain chain;
    struct sim_node nodes[SIM_NODE_COUNT];
    /* Answers what goes to no node; NULL if nothing may. */
    struct http_response (*serve_other)(struct arena *arena, const struct http_request *request);
    struct sim_setting {
        const char *name, *value;
    } *settings;
    size_t setting_count;
    const struct profile *profile;
    struct store *store; /* It outlasts the processes. */
};

extern struct sim_world sim_world;

/* A history chooses its settings and its chain, and then opens the world. */
void sim_set(const char *setting, const char *value);
/* Loads the profile by the settings, and opens the store. */
void sim_world_open(const char *profile_text);

/* Starts the command, unless it is running. One that has been killed or has exited is started
 * again; true if it was killed. */
bool sim_supervise(command_function *command);
void sim_kill(void);
/* The answer to /healthz, if it is 200; else NULL. */
const char *sim_healthy(void);
/* Records the operator's acceptance. */
void sim_accept(const char *revision, const char *modules);
/* Lets nodes lag, stay on a lost fork or hide receipts, as often as other faults happen. */
void sim_move_nodes(void);

int sim_below(int limit);
bool sim_chance(int percent);
/* True as often as faults happen. */
bool sim_mishap(void);
/* Keeps the first rule that is broken; NULL is none. */
void sim_break(const char *rule);
/* A line among the service's own log, which SIM_TRACE shows. */
#define sim_trace(...) log_info("SIMULATOR: " __VA_ARGS__)

/* Counts how often a thing has happened, to show that the histories reach it. */
void sim_count(const char *thing, int times);
/* Runs the histories that SIM_SEED and SIM_HISTORIES choose, and gives the first broken rule, or
 * NULL. It is one as well if a counted thing is rare. */
const char *sim_run(void (*history)(void), uint64_t count);
