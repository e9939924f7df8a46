/* A keeper whose jobs come from logs: one call for each log, and one for each item of a set. */
#pragma once

void sim_logs_history(void);
