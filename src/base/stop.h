/* A request to stop, which ends every wait that was given it. Any thread may make it or ask for it.
 * Where a function takes a stop, NULL stands for one that never comes. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct stop {
    atomic_bool requested;
    int event;
    bool holds_hangups;
};

void stop_open(struct stop *stop);
/* From now on, SIGTERM and SIGINT request this stop; a second signal ends the process. */
void stop_catch_signals(struct stop *stop);
/* From now on, SIGHUP interrupts nothing and waits to be taken. Call it before any thread starts.
 */
void stop_hold_hangups(struct stop *stop);
/* Whether one has come since the last call. */
bool stop_take_hangup(const struct stop *stop);

void stop_request(struct stop *stop);
bool stop_requested(const struct stop *stop);
/* For poll: it becomes readable when the stop is requested. */
int stop_descriptor(const struct stop *stop);
