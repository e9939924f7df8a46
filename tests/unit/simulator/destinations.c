#include "destinations.h"

#include <stdlib.h>
#include <string.h>

#include "world.h"

#define BASE_URL "http://127.0.0.1:5/"

struct sim_destination sim_destinations[SIM_DESTINATION_COUNT];
static void (*post_listener)(const struct sim_destination *destination, int event);

/* Each service's words, by its number. */
static const struct words {
    int status;
    const char *body;
} REFUSED[] = {{422, "{\"error\":\"unwanted\"}"},
               {200, "{\"ok\":false,\"error\":\"msg_too_long\"}"},
               {400, "{\"ok\":false,\"description\":\"Bad Request: message is too long\"}"}},
  LOCKED[] = {{401, "bad signature"},
              {200, "{\"ok\":false,\"error\":\"invalid_auth\"}"},
              {401, "{\"ok\":false,\"description\":\"Unauthorized\"}"}},
  BAD_GATEWAY = {502, "Bad Gateway"};

bool sim_is_refused(int event) {
    return event % 23 == 22;
}

int sim_find_message(const struct sim_destination *destination, int event) {
    for (size_t i = 0; i < destination->message_count; i++)
        if (destination->messages[i].event == event) return (int)i;
    return -1;
}

static struct http_response answer(struct arena *arena, struct words words) {
    return (struct http_response){.status = words.status,
                                  .body = arena_strdup(arena, words.body),
                                  .body_size = strlen(words.body)};
}

static struct words list_history(struct arena *arena, const struct sim_destination *slack) {
    struct buffer out = {.arena = arena};
    buffer_puts(&out, "{\"ok\":true,\"messages\":[");
    for (size_t i = slack->message_count; i-- > 0;) {
        if (slack->messages[i].shown_ms > sim_now_ms()) continue;
        json_put_raw(
            &out, NULL,
            arena_printf(arena,
                         "{\"ts\":\"%zu\",\"metadata\":{\"event_payload\":{\"key\":\"%s\"}}}",
                         i + 1, slack->messages[i].token));
    }
    buffer_puts(&out, "]}");
    return (struct words){200, buffer_text(&out)};
}

static bool has_token(const struct sim_destination *destination, const char *token) {
    for (size_t i = 0; i < destination->message_count; i++)
        if (strcmp(destination->messages[i].token, token) == 0) return true;
    return false;
}

static struct words take_post(struct arena *arena, int id, const struct http_request *request) {
    struct sim_destination *destination = &sim_destinations[id];
    const cJSON *body = json_parse(arena, (const char *)request->body.data, request->body.size);
    int event = (int)strtol(json_text(body, "text") + strlen("Note "), NULL, 10);
    const char *token =
        id == SIM_WEBHOOK
            ? http_header(&(struct http_response){.headers = request->headers}, "webhook-id")
            : json_text(json_member(json_member(body, "metadata"), "event_payload"), "key");
    if (sim_is_refused(event)) return REFUSED[id];
    bool is_repeat = id == SIM_WEBHOOK && has_token(destination, token);
    sim_count("repeats under one webhook-id", is_repeat);
    if (is_repeat) return (struct words){200, ""};
    post_listener(destination, event);
    *ARENA_PUSH(&sim_world.arena, destination->messages, destination->message_count) =
        (struct sim_message){event, token ? arena_strdup(&sim_world.arena, token) : NULL,
                             sim_now_ms() + sim_below(SIM_SETTLE_MS)};
    return (struct words){
        200, arena_printf(arena, "{\"ok\":true,\"ts\":\"%zu\",\"result\":{\"message_id\":%zu}}",
                          destination->message_count, destination->message_count)};
}

static struct http_response serve(struct arena *arena, const struct http_request *request) {
    int id = 0;
    while (!strstr(request->url, sim_destinations[id].name))
        INVARIANT(++id < SIM_DESTINATION_COUNT);
    struct sim_destination *destination = &sim_destinations[id];
    int64_t wait_ms = destination->throttled_until_ms - sim_now_ms();
    sim_count("throttled requests", wait_ms > 0);
    if (wait_ms > 0) {
        struct http_response response = answer(arena, (struct words){429, "{\"ok\":false}"});
        text_list_add(arena, &response.headers,
                      arena_printf(arena, "Retry-After: %d", (int)(wait_ms / MS_PER_SECOND) + 1));
        return response;
    }
    if (sim_now_ms() < destination->locked_until_ms) return answer(arena, LOCKED[id]);
    /* A gateway may fail before the service has the request, or after. */
    bool fails = sim_mishap();
    if (fails && sim_chance(50)) return answer(arena, BAD_GATEWAY);
    bool is_lookup = strcmp(request->method, "GET") == 0;
    sim_count("lookups", is_lookup);
    struct words words =
        is_lookup ? list_history(arena, destination) : take_post(arena, id, request);
    return answer(arena, fails ? BAD_GATEWAY : words);
}

void sim_destinations_open(void (*on_post)(const struct sim_destination *destination, int event)) {
    static const char *const NAMES[] = {"webhook", "slack", "telegram"};
    for (int id = 0; id < SIM_DESTINATION_COUNT; id++)
        sim_destinations[id] = (struct sim_destination){.name = NAMES[id]};
    post_listener = on_post;
    sim_world.serve_other = serve;
    sim_set("WEBHOOK_URL", BASE_URL "webhook");
    sim_set("WEBHOOK_SECRET", "a2V5");
    sim_set("SLACK_API_URL", BASE_URL "slack");
    sim_set("SLACK_BOT_TOKEN", "token");
    sim_set("SLACK_CHANNEL", "C1");
    sim_set("SLACK_PAUSE_MS", "200");
    sim_set("TELEGRAM_API_URL", BASE_URL "telegram");
    sim_set("TELEGRAM_BOT_TOKEN", "1:token");
    sim_set("TELEGRAM_CHAT_ID", "1");
    sim_set("TELEGRAM_PAUSE_MS", "200");
    sim_set("PUBLISH_TIMEOUT_MS", "1000");
    sim_set("PUBLISH_SETTLE_MS", wei_text(&sim_world.arena, SIM_SETTLE_MS, UNIT_WEI));
}
