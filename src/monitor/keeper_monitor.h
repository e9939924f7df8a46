/* A keeper's passes as health, metrics and the status page. */
#pragma once

#include "keeper/keeper.h"
#include "monitor/monitor.h"

void keeper_monitor_init(struct monitor *monitor, const struct setup *setup);
/* Also logs a job that becomes overdue, and a wallet that runs low. */
void keeper_monitor_pass(struct monitor *monitor, const struct keeper_report *report);

/* They must last until the next call. */
void keeper_monitor_conditions(struct monitor *monitor, const struct conditions *conditions);

/* Why no pass is made for now. Stamps are by the wall clock. */
struct keeper_wait {
    int64_t quiet_ms;            /* When the chain was found to be merely quiet; 0 unless it is. */
    int64_t rest_ms;             /* For how long MAX_CALLS_PER_DAY allows no call. */
    const struct action *unseen; /* The first that it will keep unseen for too long, or NULL. */
    int64_t unseen_since_ms;
    int64_t unseen_deadline_ms;
};

void keeper_monitor_wait(struct monitor *monitor, const struct keeper_wait *wait);
