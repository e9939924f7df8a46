/* PagerDuty's Events API v2, for alerts only. Events with one dedup_key belong to one incident. */
#include <string.h>

#include "outbox/destinations/exchange.h"

enum { KEY_CHARACTERS = 32 };

static bool configure(struct destination *destination, struct error *err) {
    if (!destination_read_base_url(destination, "PAGERDUTY_API_URL", err) ||
        !destination_read_word(destination, &destination->target, "PAGERDUTY_KEY", err))
        return false;
    if (strlen(destination->target) != KEY_CHARACTERS)
        return failure(err, ERROR_USAGE,
                       "%s is not an integration key, which has %d characters; take it from the "
                       "service's Events API v2 integration",
                       destination_setting(destination, "PAGERDUTY_KEY"), KEY_CHARACTERS);
    destination->url = arena_printf(&destination->arena, "%s/v2/enqueue", destination->url);
    return true;
}

static const char *compose_alert(const struct destination *destination, struct arena *arena,
                                 const struct alert_message *alert) {
    struct buffer body = {.arena = arena};
    json_open(&body, NULL, '{');
    json_put_text(&body, "routing_key", destination->target);
    json_put_text(&body, "event_action", alert->is_firing ? "trigger" : "resolve");
    json_put_text(&body, "dedup_key", alert->incident);
    if (alert->is_firing) {
        json_open(&body, "payload", '{');
        json_put_text(&body, "summary", text_printable(arena, alert->text));
        json_put_text(&body, "source", alert->source);
        json_put_text(&body, "severity", alert->is_critical ? "critical" : "warning");
        json_put_text(&body, "class", alert->name);
        json_close(&body, '}');
    }
    json_close(&body, '}');
    return buffer_text(&body);
}

static struct send_result send_event(struct destination *destination, struct arena *arena,
                                     struct message message) {
    struct reply reply = exchange(destination, arena,
                                  (struct request){.url = destination->url, .body = message.body});
    /* The one member that its answer must have. */
    return reply_result(arena, &reply, json_text(reply.json, "status"));
}

const struct destination_kind pagerduty_kind = {
    .name = "pagerduty",
    .advice = {{"routing", "PAGERDUTY_KEY"}, {"HTTP 30|HTTP 404", "PAGERDUTY_API_URL"}},
    .configure = configure,
    .compose_alert = compose_alert,
    .send = send_event,
};
