/* The relay as a service. `run` makes a pass for each new head, and `once` makes passes until it
 * has caught up and then waits for the outbox. The outbox's threads run for as long as the lead. */
#pragma once

#include "relay/relay.h"
#include "service/service.h"

struct relay_service_options {
    struct service_options service;
    struct relay_options relay; /* It publishes if this has an outbox, which it starts and stops. */
    struct outbox *outbox;      /* The same, but in a dry run too, for previews. */
    /* These get the context of the relay's listener. */
    delivery_listener *on_delivery;
    void (*on_caught_up)(void *context, const struct relay_health *health); /* Ends `once`. */
};

/* Reads all but the listeners and `from_block` from the settings, and opens the node. The caller
 * destroys the outbox whatever the result. */
MUST_USE bool relay_service_read(struct relay_service_options *out, struct setup *setup, bool once,
                                 struct error *err);
/* A reload replaces the options, and their outbox. */
MUST_USE bool relay_service_run(struct setup *setup, struct relay_service_options *options,
                                struct error *err);
