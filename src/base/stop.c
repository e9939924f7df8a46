#include "base/stop.h"

#include <signal.h>
#include <stddef.h>
#include <sys/eventfd.h>

static struct stop *_Atomic signalled; /* A signal handler takes no argument of ours. */

void stop_open(struct stop *stop) {
    *stop = (struct stop){.event = eventfd(0, EFD_CLOEXEC)};
}

static void on_signal(int number) {
    (void)number;
    stop_request(signalled);
}

void stop_catch_signals(struct stop *stop) {
    signalled = stop;
    struct sigaction action = {.sa_handler = on_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
}

void stop_request(struct stop *stop) {
    stop->requested = true;
    eventfd_write(stop->event, 1);
}

bool stop_requested(const struct stop *stop) {
    return stop && stop->requested;
}

int stop_descriptor(const struct stop *stop) {
    return stop ? stop->event : -1;
}
