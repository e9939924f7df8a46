/* Mastodon. Its idempotency key is short-lived and some servers lack it, so the key is only a
 * second guard: posts are found among the account's statuses. */
#include <string.h>

#include "outbox/destinations/exchange.h"

enum { LINK_LENGTH = 23, SHORTEST_LINK_LENGTH = sizeof "http://a.b" - 1 };

static bool configure(struct destination *destination, struct error *err) {
    if (!destination_read_base_url(destination, "MASTODON_URL", err)) return false;
    destination->target = destination->url;
    return destination_read_token(destination, "Bearer", "MASTODON_TOKEN", err);
}

/* A link counts as 23, however short it is. */
static size_t length(struct arena *arena, const char *text) {
    size_t total = wording_utf16_length(arena, text);
    for (; (text = strstr(text, "://")); text++) total += LINK_LENGTH - SHORTEST_LINK_LENGTH;
    return total;
}

static void compose(struct buffer *body, const struct draft *draft) {
    json_put_text(body, "status", draft->wording.text);
}

static struct request request_for(const struct destination *destination, struct arena *arena,
                                  const char *path) {
    return (struct request){.url = arena_printf(arena, "%s/api/v1/%s", destination->url, path)};
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    struct message message) {
    struct request request = request_for(destination, arena, "statuses");
    request.body = message.body;
    text_list_add(arena, &request.headers,
                  arena_printf(arena, "Idempotency-Key: %s", message.token));
    struct reply reply = exchange(destination, arena, request);
    /* A token that belongs to no user is a 422 too. */
    if (reply.status == STATUS_UNPROCESSABLE && !text_mentions(reply.problem, "authenticated user"))
        reply.outcome = text_mentions(reply.problem, "failed: Text") ? SEND_REFUSED : SEND_DOUBTED;
    return reply_result(arena, &reply, json_text(reply.json, "id"));
}

static struct page read_page(struct destination *destination, struct arena *arena,
                             const struct search *search) {
    /* Asked each time: with a dead token, the statuses would be listed as a stranger sees them. */
    struct reply reply = exchange(destination, arena,
                                  request_for(destination, arena, "accounts/verify_credentials"));
    const char *account = json_text(reply.json, "id");
    if (reply.outcome != SEND_POSTED || !account) return page_without_list(&reply);

    const char *path =
        arena_printf(arena, "accounts/%s/statuses?limit=40", url_escape(arena, account));
    if (search->cursor)
        path = arena_printf(arena, "%s&max_id=%s", path, url_escape(arena, search->cursor));
    reply = exchange(destination, arena, request_for(destination, arena, path));
    if (reply.outcome != SEND_POSTED || !cJSON_IsArray(reply.json))
        return page_without_list(&reply);
    struct page page = {0};
    const cJSON *item;
    cJSON_ArrayForEach(item, reply.json) {
        page_add(arena, &page, search, json_text(item, "id"), json_text(item, "content"),
                 json_text(item, "created_at"));
    }
    /* Servers differ in their page size, so only an empty page is the last. */
    page.next = page.last_id;
    return page;
}

const struct destination_kind mastodon_kind = {
    .name = "mastodon",
    .policy_setting = "MASTODON_IF_UNCLEAR",
    .advice = {{"HTTP 401|scopes|authenticated user", "MASTODON_TOKEN and its scopes"},
               {"HTTP 30|HTTP 404|HTTP 405", "MASTODON_URL"}},
    .wording = {.length_max = 500, .length = length, .linked = true, .marked = true},
    .configure = configure,
    .compose = compose,
    .send = send_post,
    .read_page = read_page,
};
