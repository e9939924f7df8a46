/* One simulated service for each kind of promise: a webhook that knows a repeat by its id, Slack,
 * whose history can be searched, and Telegram, which offers neither. */
#pragma once

#include "net/http.h"

enum { SIM_WEBHOOK, SIM_SLACK, SIM_TELEGRAM, SIM_DESTINATION_COUNT };
enum { SIM_SETTLE_MS = 3000 }; /* Slack shows a post this long after it took it, at worst. */

struct sim_message {
    int event;
    const char *token; /* NULL for Telegram. */
    int64_t shown_ms;
};

struct sim_destination {
    const char *name;
    struct sim_message *messages; /* What its readers see, oldest first. */
    size_t message_count;
    int64_t locked_until_ms;    /* It refuses the credentials until then. */
    int64_t throttled_until_ms; /* It answers 429 until then. */
};

extern struct sim_destination sim_destinations[SIM_DESTINATION_COUNT];

/* Empties them, and points the relay's settings at them. `on_post` is shown each new message. */
void sim_destinations_open(void (*on_post)(const struct sim_destination *destination, int event));
/* Every destination refuses the text of some events. */
bool sim_is_refused(int event);
/* The index of the event's first message, or -1. */
int sim_find_message(const struct sim_destination *destination, int event);
