/* Slack's Web API. It has no idempotency key, so posts are found by their metadata. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "outbox/destinations/exchange.h"

static bool configure(struct destination *destination, struct error *err) {
    if (!destination_read_base_url(destination, "SLACK_API_URL", err) ||
        !destination_read_token(destination, "Bearer", "SLACK_BOT_TOKEN", err) ||
        !destination_read_word(destination, &destination->target, "SLACK_CHANNEL", err))
        return false;
    return *destination->target != '#' ||
           failure(err, ERROR_USAGE,
                   "%sSLACK_CHANNEL is a name, but history is read by ID; give the ID from the "
                   "channel's details, such as C0123456789",
                   destination->source.prefix);
}

/* Even with mrkdwn off, angle brackets make mentions and links. */
static void escape(struct buffer *out, const char *text) {
    for (; *text; text++) {
        switch (*text) {
        case '&': buffer_puts(out, "&amp;"); break;
        case '<': buffer_puts(out, "&lt;"); break;
        case '>': buffer_puts(out, "&gt;"); break;
        default: buffer_char(out, *text);
        }
    }
}

static void compose(struct buffer *body, const struct draft *draft) {
    json_put_text(body, "channel", draft->destination->target);
    json_put_text(body, "text", draft->wording.text);
    json_put_bool(body, "mrkdwn", false);
    json_put_bool(body, "unfurl_links", false);
    json_put_bool(body, "unfurl_media", false);
    json_open(body, "metadata", '{');
    json_put_text(body, "event_type", "keepwatch_post");
    json_open(body, "event_payload", '{');
    json_put_text(body, "key", draft->token);
    json_close(body, '}');
    json_close(body, '}');
}

/* Errors come as HTTP 200 with `ok: false`. */
static struct reply call(struct destination *destination, struct arena *arena, const char *path,
                         const char *body) {
    const char *url = arena_printf(arena, "%s/%s", destination->url, path);
    struct reply reply = exchange(destination, arena, (struct request){.url = url, .body = body});
    if (reply.outcome != SEND_POSTED || !cJSON_IsFalse(json_member(reply.json, "ok"))) return reply;
    if (text_mentions(reply.problem,
                      "fatal_error|internal_error|service_unavailable|request_timeout"))
        reply.outcome = SEND_UNCLEAR;
    else if (text_mentions(reply.problem, "ratelimited|rate_limited"))
        reply.outcome = SEND_LIMITED;
    else if (text_mentions(reply.problem, "msg_too_long|no_text"))
        reply.outcome = SEND_REFUSED;
    else
        reply.outcome = SEND_FAILED;
    return reply;
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    struct message message) {
    struct reply reply = call(destination, arena, "chat.postMessage", message.body);
    return reply_result(arena, &reply, json_text(reply.json, "ts"));
}

static struct page read_page(struct destination *destination, struct arena *arena,
                             const struct search *search) {
    const char *path = arena_printf(
        arena,
        "conversations.history?channel=%s&oldest=%" PRId64 "&limit=200&include_all_metadata=true",
        url_escape(arena, destination->target), search->since_ms / MS_PER_SECOND);
    if (search->cursor)
        path = arena_printf(arena, "%s&cursor=%s", path, url_escape(arena, search->cursor));
    struct reply reply = call(destination, arena, path, NULL);
    if (reply.outcome == SEND_FAILED &&
        text_mentions(reply.problem,
                      "missing_scope|not_in_channel|channel_not_found|no_permission"))
        return (struct page){.lookup = {LOOKUP_UNREADABLE, reply.problem}};
    const cJSON *list = json_member(reply.json, "messages"), *item;
    if (reply.outcome != SEND_POSTED || !cJSON_IsArray(list)) return page_without_list(&reply);
    struct page page = {.next =
                            json_text(json_member(reply.json, "response_metadata"), "next_cursor")};
    if (page.next && !*page.next) page.next = NULL;
    if (!page.next && cJSON_IsTrue(json_member(reply.json, "has_more")))
        return (struct page){.lookup = {LOOKUP_FAILED, "the history goes on, but has no cursor"}};
    cJSON_ArrayForEach(item, list) {
        const char *key =
            json_text(json_member(json_member(item, "metadata"), "event_payload"), "key");
        bool is_sought = key && strcmp(key, search->token) == 0;
        page_add(arena, &page, search, json_text(item, "ts"), is_sought ? search->marker : "",
                 NULL);
    }
    return page;
}

const struct destination_kind slack_kind = {
    .name = "slack",
    .policy_setting = "SLACK_IF_UNCLEAR",
    /* It may answer `ok` to a faster burst, and yet not keep the messages. */
    .pause_setting = "SLACK_PAUSE_MS",
    .advice = {{"channel_not_found|not_in_channel|is_archived|restricted_action",
                "SLACK_CHANNEL, and that the bot may post there"},
               {"_auth|token_|account_inactive|missing_scope", "SLACK_BOT_TOKEN and its scopes"},
               {"unknown_method|HTTP 404", "SLACK_API_URL"}},
    /* A longer text may be split into several messages. */
    .wording = {.length_max = 4000,
                .length = wording_utf16_length,
                .escape = escape,
                .linked = true},
    .configure = configure,
    .compose = compose,
    .send = send_post,
    .read_page = read_page,
};
