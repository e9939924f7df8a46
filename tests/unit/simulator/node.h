/* One node's JSON-RPC over the simulated chain, in geth's words. To teach it a method, add a row to
 * the table in node.c. */
#pragma once

#include "base/json.h"
#include "chain.h"

struct sim_node {
    struct sim_chain *chain;
    struct address wallet;
    const struct sim_block *view; /* Its head, which may lag or lie on a lost fork. */
    bool hides_receipts;

    enum { SIM_TAKES_OVERRIDES, SIM_REFUSES_OVERRIDES, SIM_IGNORES_OVERRIDES } overrides;
    bool always_shows_base_fee; /* As anvil does. Geth shows a call without a price 0. */
    bool cannot_estimate;
    bool gives_gas;
    int64_t (*pending_time)(void); /* NULL if its pending block is its head. */
    bool cannot_simulate;
    int slow_view; /* The job whose view times out, or SIM_NO_JOB. */

    bool gives_blooms;
    int log_lag_blocks; /* Of the backend that answers eth_getLogs. */
    int log_blocks_max; /* These two limit a query, unless they are 0. */
    size_t logs_max;
    bool cuts_logs; /* In silence, instead of refusing. */

    /* Is shown each transaction that arrives, and gives the one to pool. */
    const struct sim_tx *(*on_send)(const struct sim_tx *tx);
};

/* Appends the reply to one call. */
void sim_node_answer(struct sim_node *node, struct buffer *out, const cJSON *call);

/* For the files that answer. */

struct sim_request {
    struct sim_node *node;
    struct buffer *out;
    const cJSON *params;
    const struct sim_block *block; /* For a method that names one after its first parameter. */
};

typedef void sim_method(const struct sim_request *request);
sim_method sim_answer_call, sim_answer_estimate, sim_answer_simulation, sim_answer_send,
    sim_answer_logs, sim_answer_block_receipts;

const cJSON *sim_param(const struct sim_request *request, int index);
void sim_put_quantity(struct buffer *out, const char *key, wei value);
void sim_put_error(struct buffer *out, int code, const char *message, struct bytes data);
void sim_refuse(const struct sim_request *request, const char *message);
/* By number, tag or hash. NULL if the node lacks it. */
const struct sim_block *sim_find_block(const struct sim_node *node, const cJSON *reference);
/* The members that say where a transaction stands. */
void sim_put_place(struct buffer *out, const struct sim_block *block, const struct hash *tx,
                   size_t index);
void sim_put_bloom(struct buffer *out, const struct sim_block *block);
struct hash sim_event_tx(int event);
