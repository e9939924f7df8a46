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

static sigset_t hangup_set(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    return set;
}

void stop_hold_hangups(struct stop *stop) {
    sigset_t set = hangup_set();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    stop->holds_hangups = true;
}

bool stop_take_hangup(const struct stop *stop) {
    sigset_t set = hangup_set();
    return stop && stop->holds_hangups && sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGHUP;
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
