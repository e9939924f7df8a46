/* Wakes the operator. One thread examines the monitor's health every second, one for each
 * destination sends what that still lacks, and one fetches HEARTBEAT_URL. None of them waits for
 * the service, its node or another destination. */
#pragma once

#include "monitor/monitor.h"

struct alerter;

/* Reads the settings as alerter_resume will. */
MUST_USE bool alerter_check(struct settings *settings, struct error *err);
/* It starts paused. */
struct alerter *alerter_create(struct monitor *monitor, const struct state_key *key);
/* Takes the settings from the monitor's setup. Without ALERT_TO and HEARTBEAT_URL, nothing runs. */
void alerter_resume(struct alerter *alerter);
/* Waits for sends that are under way. After that, the setup may be replaced. */
void alerter_pause(struct alerter *alerter);
/* While paused: raises the error that ends the service, and tries each destination once. */
void alerter_report_exit(struct alerter *alerter, const struct error *cause);
void alerter_destroy(struct alerter *alerter);
