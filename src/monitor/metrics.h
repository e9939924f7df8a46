/* One scrape's samples, in Prometheus's text format. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

enum metric {
    METRIC_BUILD_INFO,
    METRIC_PROFILE_INFO,
    METRIC_START_TIME,
    METRIC_HEALTHY,
    METRIC_STANDBY,
    METRIC_AWAITS_ACCEPTANCE,
    METRIC_HALTED,
    METRIC_CONFIG_DRIFT,
    METRIC_LAST_BLOCK,
    METRIC_LAST_BLOCK_AGE,
    METRIC_LAST_BLOCK_AGE_LIMIT,
    METRIC_FAULTS,
    METRIC_RPC_ERRORS,

    METRIC_PENDING_TRANSACTIONS,
    METRIC_PENDING_TRANSACTION_AGE,
    METRIC_JOBS,
    METRIC_OVERDUE_JOBS,
    METRIC_MISSED_RUNS,
    METRIC_ACTION_WAIT,
    METRIC_ACTION_OVERDUE,
    METRIC_PAUSE_AGE,
    METRIC_SIMULATION_ERRORS,
    METRIC_RECEIPTS,
    METRIC_WALLET_BALANCE,
    METRIC_WALLET_ACTIONS_LEFT,

    METRIC_FINALIZED_BLOCK,
    METRIC_FINALITY_AGE,
    METRIC_RELAY_LAG,
    METRIC_UNDECODABLE_LOGS,
    METRIC_PENDING_POSTS,
    METRIC_DESTINATION_PENDING,
    METRIC_DESTINATION_WAIT,
    METRIC_DESTINATION_HELD,
    METRIC_DESTINATION_PARKED,
    METRIC_DESTINATION_POSTED,
    METRIC_COUNT,
};

/* Start with `struct metrics metrics = {.arena = arena};`. */
struct metrics {
    struct arena *arena;
    struct buffer samples[METRIC_COUNT];
};

/* One value for each of the metric's labels, in the order of the table in metrics.c. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__})

/* Adds a sample. `labels` is NULL for a metric that has none. */
void metrics_add(struct metrics *metrics, enum metric metric, const char *const *labels,
                 double value);
/* Leaves out the metrics that have no sample. */
void metrics_write(const struct metrics *metrics, struct buffer *out);

/* The seconds since a stamp, or 0 if the stamp is 0. Taken at each scrape, so that an age goes on
 * growing while the service is stuck. */
double seconds_since(int64_t since_ms, int64_t now_ms);
