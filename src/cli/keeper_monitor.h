/* A keeper's passes as health, metrics and the status page. */
#pragma once

#include "cli/monitor.h"
#include "keeper/keeper.h"

void keeper_monitor_prepare(struct monitor *monitor, const struct setup *setup);
/* Also logs a wallet that runs low. */
void keeper_monitor_pass(struct monitor *monitor, const struct setup *setup,
                         const struct keeper_report *report);
