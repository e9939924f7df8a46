/* Standard Webhooks: a signed POST, which the receiver tells from a repeat by its id. */
#include <inttypes.h>
#include <nettle/base64.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/secret.h"
#include "relay/destinations/exchange.h"

static const char SECRET_PREFIX[] = "whsec_";

struct receiver {
    struct bytes key;
    bool takes_secret; /* It has accepted a post, and answered 400 to none since. */
};

static bool configure(struct destination *destination, struct settings *settings,
                      struct error *err) {
    const char *secret;
    if (!settings_require(settings, &destination->url, "WEBHOOK_URL", err) ||
        !url_check(destination->url, "WEBHOOK_URL", "http, https", err) ||
        !settings_require(settings, &secret, "WEBHOOK_SECRET", err))
        return false;
    if (strstr(secret, SECRET_PREFIX) == secret) secret += strlen(SECRET_PREFIX);
    secret_register(secret);

    size_t key_size = BASE64_DECODE_LENGTH(strlen(secret));
    uint8_t *key = arena_alloc(&destination->arena, key_size);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &key_size, key, strlen(secret), secret) || !key_size)
        return failure(err, ERROR_USAGE,
                       "WEBHOOK_SECRET is not whsec_ and base64; make one with: "
                       "echo whsec_$(openssl rand -base64 32)");
    struct receiver *receiver = ARENA_NEW(&destination->arena, struct receiver, 1);
    receiver->key = (struct bytes){key, key_size};
    destination->own = receiver;
    return true;
}

static void compose(const struct destination *destination, struct buffer *body,
                    const struct draft *draft) {
    (void)destination;
    const struct post *post = draft->post;
    json_put_text(body, "key", post->key);
    json_put_text(body, "text", draft->wording.text);
    json_put_text(body, "link", post->link);
    json_put_integer(body, "block", post->block);
    json_put_text(body, "event", post->event);
    if (post->payload) /* Its members, without the braces. */
        buffer_printf(body, ",%.*s", (int)strlen(post->payload) - 2, post->payload + 1);
}

/* Many receivers answer a wrong secret with 400 too, which must not park every post. */
static bool refuses_content(const struct receiver *receiver, const struct reply *reply) {
    if (reply->status != STATUS_BAD_REQUEST)
        return reply->status == STATUS_TOO_LARGE || reply->status == STATUS_UNPROCESSABLE;
    if (reply_mentions(reply, "sign|secret|verif|auth|timestamp|header|content-|<html"))
        return false;
    return receiver->takes_secret || reply_mentions(reply, "content|too long|too large");
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    const char *token, const char *body) {
    struct receiver *receiver = destination->own;
    int64_t now_s = clock_wall_ms() / MS_PER_SECOND;
    struct bytes content =
        bytes_of_text(arena_printf(arena, "%s.%" PRId64 ".%s", token, now_s, body));
    struct sha256 signature = digest_hmac_sha256(receiver->key, content);

    struct request request = {.url = destination->url, .body = body};
    text_list_add(arena, &request.headers, arena_printf(arena, "webhook-id: %s", token));
    text_list_add(arena, &request.headers,
                  arena_printf(arena, "webhook-timestamp: %" PRId64, now_s));
    text_list_add(arena, &request.headers,
                  arena_printf(arena, "webhook-signature: v1,%s",
                               base64_text(arena, BYTES_OF(signature.bytes))));
    struct reply reply = exchange(destination, arena, request);
    if (refuses_content(receiver, &reply)) reply.outcome = SEND_REFUSED;
    if (reply.outcome == SEND_POSTED) receiver->takes_secret = true;
    if (reply.status == STATUS_BAD_REQUEST) receiver->takes_secret = false;
    return reply_result(arena, &reply, "");
}

const struct destination_kind webhook_kind = {
    .name = "webhook",
    .key_lifetime_ms = KEY_LASTS,
    .configure = configure,
    .compose = compose,
    .send = send_post,
};
