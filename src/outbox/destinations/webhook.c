/* Standard Webhooks: a signed POST, which the receiver tells from a repeat by its id. */
#include <inttypes.h>
#include <nettle/base64.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/secret.h"
#include "outbox/destinations/exchange.h"

static const char SECRET_PREFIX[] = "whsec_";

static bool configure(struct destination *destination, struct error *err) {
    const char *secret;
    if (!destination_read_url(destination, "WEBHOOK_URL", err) ||
        !destination_read(destination, &secret, "WEBHOOK_SECRET", err))
        return false;
    if (strstr(secret, SECRET_PREFIX) == secret) secret += strlen(SECRET_PREFIX);
    secret_register(secret);

    size_t key_size = BASE64_DECODE_LENGTH(strlen(secret));
    uint8_t *key = arena_alloc(&destination->arena, key_size);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &key_size, key, strlen(secret), secret) || !key_size)
        return failure(err, ERROR_USAGE,
                       "%sWEBHOOK_SECRET is not whsec_ and base64; make one with: "
                       "echo whsec_$(openssl rand -base64 32)",
                       destination->source.prefix);
    struct bytes *own = destination->own = ARENA_NEW(&destination->arena, struct bytes, 1);
    *own = (struct bytes){key, key_size};
    return true;
}

static void compose(struct buffer *body, const struct draft *draft) {
    const struct post *post = draft->post;
    json_put_text(body, "key", post->key);
    json_put_text(body, "text", draft->wording.text);
    json_put_text(body, "link", post->link);
    json_put_integer(body, "block", post->block);
    json_put_text(body, "event", post->event);
    if (post->payload) /* Its members, without the braces. */
        buffer_printf(body, ",%.*s", (int)strlen(post->payload) - 2, post->payload + 1);
}

static const char *compose_alert(const struct destination *destination, struct arena *arena,
                                 const struct alert_message *alert) {
    (void)destination;
    struct buffer body = {.arena = arena};
    json_open(&body, NULL, '{');
    json_put_text(&body, "name", alert->name);
    json_put_text(&body, "state", alert->is_firing ? "firing" : "resolved");
    json_put_text(&body, "text", alert->text);
    json_put_text(&body, "incident", alert->incident);
    json_put_text(&body, "source", alert->source);
    json_put_bool(&body, "dryRun", !alert->is_live);
    json_close(&body, '}');
    return buffer_text(&body);
}

/* Many receivers answer a wrong secret with 400 or 422 too, which must park no post. */
static enum send_outcome outcome_of(const struct reply *reply) {
    bool blames_request =
        text_mentions(reply->problem, "sign|secret|verif|auth|timestamp|header|content-|<html");
    switch (reply->status) {
    case STATUS_GONE: return SEND_GONE;
    case STATUS_TOO_LARGE: return SEND_REFUSED;
    case STATUS_UNPROCESSABLE: return blames_request ? SEND_DOUBTED : SEND_REFUSED;
    case STATUS_BAD_REQUEST:
        if (blames_request) return SEND_FAILED;
        return text_mentions(reply->problem, "content|too long|too large") ? SEND_REFUSED
                                                                           : SEND_DOUBTED;
    default: return reply->outcome;
    }
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    struct message message) {
    const struct bytes *key = destination->own;
    int64_t now_s = clock_wall_ms() / MS_PER_SECOND;
    struct bytes content =
        bytes_of_text(arena_printf(arena, "%s.%" PRId64 ".%s", message.token, now_s, message.body));
    struct sha256 signature = digest_hmac_sha256(*key, content);

    struct request request = {.url = destination->url, .body = message.body};
    text_list_add(arena, &request.headers, arena_printf(arena, "webhook-id: %s", message.token));
    text_list_add(arena, &request.headers,
                  arena_printf(arena, "webhook-timestamp: %" PRId64, now_s));
    text_list_add(arena, &request.headers,
                  arena_printf(arena, "webhook-signature: v1,%s",
                               base64_text(arena, BYTES_OF(signature.bytes))));
    struct reply reply = exchange(destination, arena, request);
    reply.outcome = outcome_of(&reply);
    return reply_result(arena, &reply, "");
}

const struct destination_kind webhook_kind = {
    .name = "webhook",
    .advice = {{"HTTP 30|HTTP 404|HTTP 405|HTTP 410", "WEBHOOK_URL"},
               {"HTTP 401|signature|secret", "WEBHOOK_SECRET"}},
    .key_lifetime_ms = KEY_LASTS,
    .configure = configure,
    .compose = compose,
    .compose_alert = compose_alert,
    .send = send_post,
};
