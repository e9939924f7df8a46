/* Where alerts and the heartbeat go: ALERT_TO with its destinations' settings, and HEARTBEAT_URL.
 */
#pragma once

#include "deployment/setup.h"
#include "monitor/alerts.h"

/* They point into the settings. */
struct alert_routes {
    /* In the order of ALERT_DESTINATIONS. One that ALERT_TO does not name has no kind. */
    struct destination destinations[ALERT_DESTINATION_COUNT];
    size_t count; /* Of those that it names. */
    const char *heartbeat_url;
    const char *ca_file;
};

/* No I/O. Close them whatever the result. */
MUST_USE bool alert_routes_open(struct alert_routes *out, struct settings *settings,
                                struct error *err);
void alert_routes_close(struct alert_routes *routes);
MUST_USE bool alert_routes_send_heartbeat(const struct alert_routes *routes,
                                          const struct stop *stop, struct error *err);
/* Such as "keeper of cubit (chain 1, 0x12ab34cd) on host-a". */
char *alert_source(struct arena *arena, const struct setup *setup, const char *who);
