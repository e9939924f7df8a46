/* A request to stop, which ends every wait that was given it. Any thread may make it or ask for it.
 * Where a function takes a stop, NULL stands for one that never comes. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct stop {
    atomic_bool requested;
    int event;
};

void stop_open(struct stop *stop);
/* From now on, SIGTERM and SIGINT request this stop; a second signal ends the process. */
void stop_catch_signals(struct stop *stop);

void stop_request(struct stop *stop);
bool stop_requested(const struct stop *stop);
/* For poll: it becomes readable when the stop is requested. */
int stop_descriptor(const struct stop *stop);
