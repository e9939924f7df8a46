/* A keeper's passes as health, metrics and the status page. */
#pragma once

#include "keeper/keeper.h"
#include "monitor/monitor.h"

void keeper_monitor_init(struct monitor *monitor, const struct setup *setup);
/* Also logs a job that becomes overdue, and a wallet that runs low. */
void keeper_monitor_pass(struct monitor *monitor, const struct keeper_report *report);
