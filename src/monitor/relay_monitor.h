/* A relay's passes as health, metrics and the status page. */
#pragma once

#include "monitor/monitor.h"
#include "relay/relay.h"

void relay_monitor_init(struct monitor *monitor, const struct setup *setup);
void relay_monitor_identity(struct monitor *monitor, const struct identity *identity,
                            bool accepted);
/* After a pass, with its error or NULL, and as a long one goes on. */
void relay_monitor_pass(struct monitor *monitor, const struct relay_health *relay,
                        const struct error *problem);
