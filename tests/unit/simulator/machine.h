/* The simulated machine's clocks and threads. The linker puts them in place of the real ones. The
 * product's threads stay real, but only one runs at a time, and time passes only while all of them
 * wait. So a seed always gives the same history, and an hour takes no longer than its work. */
#pragma once

#include <stdint.h>

#include "base/stop.h"

/* The linker's names for a function that tests/CMakeLists.txt lists: the simulator's own, and the
 * one that it replaces. */
#define SIM_REPLACES(name) __typeof__(name) __wrap_##name, __real_##name

/* Sets the clocks to the start of a history. No other thread may be running. */
void sim_machine_reset(void);
bool sim_is_main_thread(void);

/* True time, as the chain and the destinations have it. */
int64_t sim_now_ms(void);
/* How far the machine's wall clock is ahead of that. */
void sim_set_clock_error_ms(int64_t error_ms);
int64_t sim_clock_error_ms(void);
/* The other threads run meanwhile. */
void sim_sleep_ms(int64_t duration_ms);
/* No thread runs meanwhile, as if the machine were suspended. */
void sim_skip_ms(int64_t duration_ms);

/* Requests the stop, and ends the sleeps that wait for it. */
void sim_stop(struct stop *stop);
