/* One node's JSON-RPC over the simulated chain, in geth's words. */
#pragma once

#include "base/json.h"
#include "chain.h"

#define SIM_CONTRACT "0x00000000000000000000000000000000000000c0"

extern const char SIM_PROFILE[];
extern const char SIM_MANIFEST[];

struct sim_node {
    struct sim_chain *chain;
    const struct address *wallet;
    const struct sim_block *view; /* Its head, which may lag or lie on a lost fork. */
    bool hides_receipts;
    /* Is shown each transaction that arrives, and gives the one to pool. */
    const struct sim_tx *(*on_send)(void *context, const struct sim_tx *tx);
    void *context;
};

/* Appends the reply to one call. */
void sim_node_answer(struct sim_node *node, struct buffer *out, const cJSON *call);
