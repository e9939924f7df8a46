#include "monitor/metrics.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* As Prometheus has it, a name that ends in _total is a counter. The rest are gauges. */
static const struct {
    const char *name;
    const char *labels;
    const char *help;
} METRICS[METRIC_COUNT] = {
    [METRIC_BUILD_INFO] = {"build_info", "version", "The program's version."},
    [METRIC_PROFILE_INFO] = {"profile_info",
                             "service mode profile digest chain_id core wallet revision",
                             "What this process serves."},
    [METRIC_START_TIME] = {"start_time_seconds", "", "When the process started, in Unix time."},
    [METRIC_HEALTHY] = {"healthy", "", "1 while /healthz says ok or standby."},
    [METRIC_STANDBY] = {"standby", "", "1 while another instance leads."},
    [METRIC_AWAITS_ACCEPTANCE] = {"awaits_acceptance", "",
                                  "1 while a live service waits for keepwatch accept."},
    [METRIC_HALTED] = {"halted", "", "1 while a halt waits for the operator."},
    [METRIC_CONFIG_DRIFT] =
        {"config_drift", "",
         "1 while chain id, links or revision are not as configured and accepted."},
    [METRIC_LAST_BLOCK] = {"last_block", "", "The last block processed."},
    [METRIC_LAST_BLOCK_AGE] = {"last_block_age_seconds", "",
                               "Time since a new block was last processed."},
    [METRIC_LAST_BLOCK_AGE_LIMIT] = {"last_block_age_limit_seconds", "",
                                     "The age at which health fails: MAX_BLOCK_AGE_S."},
    [METRIC_FAULTS] = {"faults_total", "", "Passes that ended in a fault."},
    [METRIC_RPC_ERRORS] = {"rpc_errors_total", "class", "JSON-RPC calls that failed."},

    [METRIC_PENDING_TRANSACTIONS] = {"pending_transactions", "", "Nonces that await a receipt."},
    [METRIC_PENDING_TRANSACTION_AGE] = {"pending_transaction_age_seconds", "",
                                        "How long the oldest open nonce has waited."},
    [METRIC_JOBS] = {"jobs", "state", "Jobs in each state."},
    [METRIC_OVERDUE_JOBS] = {"overdue_jobs", "",
                             "Jobs that have been due and undone for too long."},
    [METRIC_MISSED_RUNS] = {"missed_runs_total", "", "Jobs that stopped being due without a run."},
    [METRIC_ACTION_WAIT] = {"action_wait_seconds", "action",
                            "The longest that one of its jobs has been due and undone."},
    [METRIC_ACTION_OVERDUE] = {"action_overdue", "action", "1 while one of its jobs is overdue."},
    [METRIC_PAUSE_AGE] =
        {"pause_age_seconds", "",
         "How long a nonce that the journal cannot explain has paused the keeper."},
    [METRIC_SIMULATION_ERRORS] = {"simulation_errors_total", "",
                                  "Simulations with a result that the profile does not expect."},
    [METRIC_RECEIPTS] = {"receipts_total", "outcome", "Transactions settled by this process."},
    [METRIC_WALLET_BALANCE] = {"wallet_balance_ether", "", "The gas wallet's balance."},
    [METRIC_WALLET_ACTIONS_LEFT] = {"wallet_actions_left", "",
                                    "How many more actions the balance pays for at today's fees."},

    [METRIC_FINALIZED_BLOCK] = {"finalized_block", "", "The newest block that meets FINALITY."},
    [METRIC_FINALITY_AGE] = {"finality_age_seconds", "", "Time since that block last moved."},
    [METRIC_RELAY_LAG] = {"relay_lag_blocks", "", "Finalized blocks that are not scanned yet."},
    [METRIC_UNDECODABLE_LOGS] = {"undecodable_logs_total", "",
                                 "Logs with an announced topic that could not be worded."},
    [METRIC_PENDING_POSTS] = {"pending_posts", "", "Posts that wait, over all destinations."},
    [METRIC_DESTINATION_PENDING] = {"destination_pending_posts", "destination",
                                    "Posts that wait for this destination."},
    [METRIC_DESTINATION_WAIT] = {"destination_wait_seconds", "destination",
                                 "How long the oldest of them has waited."},
    [METRIC_DESTINATION_HELD] = {"destination_held", "destination",
                                 "1 while an unclear send waits for the operator."},
    [METRIC_DESTINATION_PARKED] = {"destination_parked_posts", "destination",
                                   "Posts that the service refused for good."},
    [METRIC_DESTINATION_POSTED] = {"destination_posts_total", "destination", "Posts delivered."},
};

static void append_label(struct buffer *out, const char *name, const char *value) {
    buffer_printf(out, "%s=\"", name);
    for (const char *next = text_printable(out->arena, value); *next; next++) {
        if (*next == '"' || *next == '\\') buffer_char(out, '\\');
        buffer_char(out, *next);
    }
    buffer_char(out, '"');
}

void metrics_add(struct metrics *metrics, enum metric metric, const char *const *labels,
                 double value) {
    struct buffer *out = &metrics->samples[metric];
    out->arena = metrics->arena;
    struct text_list names = text_split(out->arena, METRICS[metric].labels);
    INVARIANT(labels || names.count == 0);
    buffer_printf(out, "keepwatch_%s", METRICS[metric].name);
    for (size_t i = 0; i < names.count; i++) {
        buffer_char(out, i == 0 ? '{' : ',');
        append_label(out, names.items[i], labels[i]);
    }
    buffer_printf(out, "%s %.15g\n", names.count ? "}" : "", value);
}

void metrics_write(const struct metrics *metrics, struct buffer *out) {
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        if (metrics->samples[i].size == 0) continue;
        const char *name = METRICS[i].name;
        buffer_printf(out, "# HELP keepwatch_%s %s\n# TYPE keepwatch_%s %s\n", name,
                      METRICS[i].help, name, strstr(name, "_total") ? "counter" : "gauge");
        buffer_append(out, metrics->samples[i].data, metrics->samples[i].size);
    }
}

double seconds_since(int64_t since_ms, int64_t now_ms) {
    return since_ms == 0 || since_ms > now_ms ? 0 : (double)(now_ms - since_ms) / MS_PER_SECOND;
}
