/* A keeper with two unguarded jobs: one pays to write an API's answer, and one has a calendar. */
#pragma once

void sim_outside_history(void);
