/* Telegram's Bot API. It has no idempotency key, and a bot cannot read a chat's history. */
#include <string.h>

#include "base/secret.h"
#include "outbox/destinations/exchange.h"

static bool configure(struct destination *destination, struct error *err) {
    const char *token;
    if (!destination_read_base_url(destination, "TELEGRAM_API_URL", err) ||
        !destination_read_word(destination, &token, "TELEGRAM_BOT_TOKEN", err) ||
        !destination_read_word(destination, &destination->target, "TELEGRAM_CHAT_ID", err))
        return false;
    /* A proxy may echo the path with the colon escaped. */
    const char *colon = strchr(token, ':');
    if (colon) secret_register(colon + 1);
    destination->url =
        arena_printf(&destination->arena, "%s/bot%s/sendMessage", destination->url, token);
    return url_check(destination->url, destination_setting(destination, "TELEGRAM_BOT_TOKEN"),
                     "http, https", err);
}

/* Without a parse_mode, the text is taken as it is. */
static void compose(struct buffer *body, const struct draft *draft) {
    json_put_text(body, "chat_id", draft->destination->target);
    json_put_text(body, "text", draft->wording.text);
    json_put_raw(body, "link_preview_options", "{\"is_disabled\":true}");
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    struct message message) {
    struct reply reply = exchange(destination, arena,
                                  (struct request){.url = destination->url, .body = message.body});
    exchange_wait_seconds(destination,
                          json_member(json_member(reply.json, "parameters"), "retry_after"));
    /* A wrong or moved chat is a 400 too. */
    if (reply.status == STATUS_BAD_REQUEST &&
        text_mentions(reply.problem, "too long|text is empty|text must be|UTF-8|entities"))
        reply.outcome = SEND_REFUSED;
    const cJSON *id = json_member(json_member(reply.json, "result"), "message_id");
    return reply_result(arena, &reply, cJSON_IsNumber(id) ? json_print(arena, id) : NULL);
}

const struct destination_kind telegram_kind = {
    .name = "telegram",
    .policy_setting = "TELEGRAM_IF_UNCLEAR",
    .pause_setting = "TELEGRAM_PAUSE_MS",
    .advice = {{"HTTP 401|HTTP 404", "TELEGRAM_BOT_TOKEN"},
               {"HTTP 403|chat|rights|TOPIC_",
                "TELEGRAM_CHAT_ID, and that the bot may post there"}},
    .wording = {.length_max = 4096, .length = wording_utf16_length, .linked = true},
    .configure = configure,
    .compose = compose,
    .send = send_post,
};
