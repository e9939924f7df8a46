/* Discord. A bot has a short-lived nonce and the channel's history; a webhook has neither. */
#include <string.h>

#include "base/clock.h"
#include "outbox/destinations/exchange.h"

enum {
    CONTENT_LENGTH_MAX = 2000,
    NONCE_DIGITS = 25,
    NONCE_LIFETIME_MS = 2 * MS_PER_MINUTE, /* Discord says "the past few minutes". */
    FLAG_SUPPRESS_EMBEDS = 1 << 2,
    PAGE_SIZE = 100,
    INVALID_FORM = 50035,
};

/* Empty message, automatic moderation, harmful link. */
static const int CONTENT_ERRORS[] = {50006, 200000, 240000};

static bool configure_bot(struct destination *destination, struct error *err) {
    if (!destination_read_base_url(destination, "DISCORD_API_URL", err) ||
        !destination_read_token(destination, "Bot", "DISCORD_BOT_TOKEN", err) ||
        !destination_read(destination, &destination->target, "DISCORD_CHANNEL_ID", err))
        return false;
    if (destination->target[strspn(destination->target, "0123456789")])
        return failure(
            err, ERROR_USAGE,
            "%sDISCORD_CHANNEL_ID is \"%s\"; expected the number that Copy Channel ID gives",
            destination->source.prefix, destination->target);
    destination->url = arena_printf(&destination->arena, "%s/channels/%s/messages",
                                    destination->url, destination->target);
    return true;
}

static bool configure_webhook(struct destination *destination, struct error *err) {
    const char *bot_token;
    if (!settings_text(destination->source.settings, &bot_token,
                       destination_setting(destination, "DISCORD_BOT_TOKEN"), err) ||
        !destination_read_url(destination, "DISCORD_WEBHOOK_URL", err))
        return false;
    if (bot_token)
        return failure(err, ERROR_USAGE,
                       "%sDISCORD_BOT_TOKEN and %sDISCORD_WEBHOOK_URL are both set; keep one",
                       destination->source.prefix, destination->source.prefix);
    const char *url = destination->target = destination->url;
    /* Without `wait`, a message that is not saved gives no error. */
    destination->url =
        arena_printf(&destination->arena, "%s%cwait=true", url, strchr(url, '?') ? '&' : '?');
    return true;
}

/* Markdown cannot be turned off. A backslash inside a link would break the link. */
static void escape(struct buffer *out, const char *text) {
    bool in_link = false, at_line_start = true, at_word_start = true;
    for (; *text; text++) {
        if (at_word_start)
            in_link = strncmp(text, "https://", strlen("https://")) == 0 ||
                      strncmp(text, "http://", strlen("http://")) == 0;
        if (strchr("<[]", *text)) in_link = false;
        if ((!in_link && strchr("\\*_~`|<[]", *text)) || (at_line_start && strchr("#>-", *text)))
            buffer_char(out, '\\');
        buffer_char(out, *text);
        at_word_start = *text == ' ' || *text == '\n';
        at_line_start = *text == '\n' || (at_line_start && *text == ' ');
    }
}

static void compose(struct buffer *body, const struct draft *draft) {
    json_put_text(body, "content", draft->wording.text);
    json_put_raw(body, "allowed_mentions", "{\"parse\":[]}");
    json_put_integer(body, "flags", FLAG_SUPPRESS_EMBEDS);
    if (draft->destination->kind != &discord_bot_kind) return;
    json_put_text(body, "nonce", wording_digest(body->arena, draft->token, NONCE_DIGITS));
    json_put_bool(body, "enforce_nonce", true);
}

static struct reply call(struct destination *destination, struct arena *arena, const char *url,
                         const char *body) {
    struct request request = {.url = url, .body = body};
    text_list_add(arena, &request.headers,
                  "User-Agent: DiscordBot (keepwatch, " KEEPWATCH_VERSION ")");
    struct reply reply = exchange(destination, arena, request);
    exchange_wait_seconds(destination, json_member(reply.json, "retry_after"));
    return reply;
}

static bool refuses_content(const struct reply *reply) {
    const cJSON *code = json_member(reply->json, "code");
    if (reply->outcome != SEND_FAILED || !code) return false;
    for (size_t i = 0; i < COUNT_OF(CONTENT_ERRORS); i++)
        if (code->valueint == CONTENT_ERRORS[i]) return true;
    /* A mistyped id in the URL is an invalid form too, so the content must be all that is wrong. */
    const cJSON *fields = json_member(reply->json, "errors");
    return code->valueint == INVALID_FORM && cJSON_GetArraySize(fields) == 1 &&
           json_member(fields, "content");
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    struct message message) {
    struct reply reply = call(destination, arena, destination->url, message.body);
    if (refuses_content(&reply)) reply.outcome = SEND_REFUSED;
    /* Discord restricts those who keep calling a deleted webhook. */
    if (reply.status == STATUS_NOT_FOUND && destination->kind == &discord_webhook_kind)
        reply.outcome = SEND_GONE;
    return reply_result(arena, &reply, json_text(reply.json, "id"));
}

static struct page read_page(struct destination *destination, struct arena *arena,
                             const struct search *search) {
    const char *url = arena_printf(arena, "%s?limit=%d", destination->url, PAGE_SIZE);
    if (search->cursor)
        url = arena_printf(arena, "%s&before=%s", url, url_escape(arena, search->cursor));
    struct reply reply = call(destination, arena, url, NULL);
    if (reply.outcome != SEND_POSTED || !cJSON_IsArray(reply.json))
        return page_without_list(&reply);
    if (!search->cursor && !reply.json->child)
        return (struct page){.lookup = {LOOKUP_UNREADABLE,
                                        "the channel looks empty, as it does to a bot without the "
                                        "Read Message History permission"}};
    struct page page = {0};
    const cJSON *item;
    cJSON_ArrayForEach(item, reply.json) {
        const char *text = json_text(item, "content");
        bool is_from_bot = cJSON_IsTrue(json_member(json_member(item, "author"), "bot"));
        if (text && !is_from_bot) text = "";
        page_add(arena, &page, search, json_text(item, "id"), text, json_text(item, "timestamp"));
    }
    if (cJSON_GetArraySize(reply.json) >= PAGE_SIZE) page.next = page.last_id;
    return page;
}

const struct destination_kind discord_bot_kind = {
    .name = "discord",
    .policy_setting = "DISCORD_IF_UNCLEAR",
    .advice = {{"HTTP 401", "DISCORD_BOT_TOKEN"},
               {"channel|Missing Access|Missing Permissions",
                "DISCORD_CHANNEL_ID, and that the bot may post there"}},
    .key_lifetime_ms = NONCE_LIFETIME_MS,
    .wording = {CONTENT_LENGTH_MAX, wording_utf16_length, escape, .linked = true, .marked = true},
    .configure = configure_bot,
    .compose = compose,
    .send = send_post,
    .read_page = read_page,
};

const struct destination_kind discord_webhook_kind = {
    .name = "discord",
    .chosen_by = "DISCORD_WEBHOOK_URL",
    .policy_setting = "DISCORD_IF_UNCLEAR",
    .advice = {{"HTTP 401|HTTP 404|webhook|thread|channel", "DISCORD_WEBHOOK_URL"}},
    .wording = {CONTENT_LENGTH_MAX, wording_utf16_length, escape, .linked = true},
    .configure = configure_webhook,
    .compose = compose,
    .send = send_post,
};
