#include "monitor/alert_routes.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "net/http.h"

enum { HEARTBEAT_TIMEOUT_MS = 10000, HEARTBEAT_REPLY_BYTES_MAX = 1 << 20 };

bool alert_routes_open(struct alert_routes *out, struct settings *settings, struct error *err) {
    *out = (struct alert_routes){.ca_file = http_ca_file(settings)};
    struct text_list names;
    if (!settings_list(settings, &names, "ALERT_TO", err) ||
        !settings_text(settings, &out->heartbeat_url, "HEARTBEAT_URL", err) ||
        (out->heartbeat_url && !url_check(out->heartbeat_url, "HEARTBEAT_URL", "http, https", err)))
        return false;
    struct destination_source source = {settings, "ALERT_", "ALERT_TO", .is_for_alerts = true};
    struct text_list known = {(const char **)ALERT_DESTINATIONS, ALERT_DESTINATION_COUNT};
    for (size_t i = 0, number; i < names.count; i++) {
        if (!text_list_find(&number, known, names.items[i])) {
            struct arena arena = {0};
            error_set(err, ERROR_USAGE, "ALERT_TO names \"%s\", which takes no alerts%s",
                      names.items[i], text_suggest(&arena, names.items[i], known));
            arena_free(&arena);
            return false;
        }
        struct destination *destination = &out->destinations[number];
        if (destination->kind) continue;
        if (!destination_open(destination, source, names.items[i], true, err)) return false;
        out->count++;
    }
    return true;
}

void alert_routes_close(struct alert_routes *routes) {
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
        destination_close(&routes->destinations[i]);
    *routes = (struct alert_routes){0};
}

bool alert_routes_send_heartbeat(const struct alert_routes *routes, const struct stop *stop,
                                 struct error *err) {
    struct arena arena = {0};
    struct http *http = http_create(stop, routes->ca_file);
    struct http_response response;
    http->send(http, &arena, &response,
               &(struct http_request){.method = "GET",
                                      .url = routes->heartbeat_url,
                                      .timeout_ms = HEARTBEAT_TIMEOUT_MS,
                                      .reply_bytes_max = HEARTBEAT_REPLY_BYTES_MAX,
                                      .ends_on_stop = true},
               1);
    bool is_answered = response.outcome == HTTP_ANSWERED;
    bool ok = is_answered && response.status / 100 == 2;
    if (!ok)
        error_set(err, ERROR_FAULT, "HEARTBEAT_URL: %s",
                  is_answered ? arena_printf(&arena, "HTTP %d", response.status)
                              : response.problem);
    http->destroy(http);
    arena_free(&arena);
    return ok;
}

char *alert_source(struct arena *arena, const struct setup *setup, const char *who) {
    struct utsname machine;
    uname(&machine);
    const struct profile *profile = setup->profile;
    return text_printable(arena,
                          arena_printf(arena, "%s of %s (chain %" PRId64 ", %.10s) on %s", who,
                                       profile->name, profile->manifest->chain_id,
                                       address_text(arena, &profile->core), machine.nodename));
}
