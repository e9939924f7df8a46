/* Bluesky. The body names its record's key, and putting the same record again changes nothing. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/secret.h"
#include "outbox/destinations/exchange.h"

#define COLLECTION "app.bsky.feed.post"

enum { TID_DIGITS = 13, TID_DIGIT_BITS = 5, TID_CLOCK_BITS = 10, US_PER_MS = 1000 };
/* A session lasts two hours, so a running relay needs a dozen a day. */
enum { SIGN_INS_PER_DAY_MIN = 15, SIGN_INS_PER_DAY_MAX = 1000000 };

struct session {
    const char *password;
    char did[256];
    char token[4096]; /* Kept out of the arena, since it is renewed every two hours. */
};

static bool configure(struct destination *destination, struct error *err) {
    struct session *session = destination->own = ARENA_NEW(&destination->arena, struct session, 1);
    if (!destination_read_base_url(destination, "BLUESKY_URL", err) ||
        !destination_read_word(destination, &destination->target, "BLUESKY_HANDLE", err))
        return false;
    if (*destination->target == '@') destination->target++;
    if (!destination_read(destination, &session->password, "BLUESKY_APP_PASSWORD", err))
        return false;
    struct arena *arena = &destination->arena;
    const char *credentials =
        arena_printf(arena, "%s %s %s", destination->url, destination->target, session->password);
    destination->sign_ins.credentials = wording_digest(arena, credentials, CREDENTIALS_DIGITS);
    return settings_integer(destination->source.settings, &destination->sign_ins.per_day_max,
                            destination_setting(destination, "BLUESKY_MAX_SIGN_INS_PER_DAY"),
                            SIGN_INS_PER_DAY_MIN, SIGN_INS_PER_DAY_MAX, err);
}

/* A TID: microseconds and a clock id, in sortable base 32. What is finer than a millisecond comes
 * from the token. */
static const char *record_key(struct arena *arena, int64_t now_ms, const char *token) {
    uint64_t spread = strtoull(wording_digest(arena, token, 8), NULL, 16);
    uint64_t value =
        ((uint64_t)now_ms * US_PER_MS << TID_CLOCK_BITS) + spread % (US_PER_MS << TID_CLOCK_BITS);
    char *key = arena_zeroed(arena, TID_DIGITS + 1, 1);
    for (int i = TID_DIGITS - 1; i >= 0; i--, value >>= TID_DIGIT_BITS)
        key[i] = "234567abcdefghijklmnopqrstuvwxyz"[value % (1 << TID_DIGIT_BITS)];
    return key;
}

/* Only what a facet covers is live. */
static void put_link_facet(struct buffer *body, const struct wording *wording) {
    json_open(body, "facets", '[');
    json_open(body, NULL, '{');
    json_open(body, "index", '{');
    json_put_integer(body, "byteStart", (int64_t)wording->link_at);
    json_put_integer(body, "byteEnd", (int64_t)(wording->link_at + strlen(wording->link)));
    json_close(body, '}');
    json_open(body, "features", '[');
    json_open(body, NULL, '{');
    json_put_text(body, "$type", "app.bsky.richtext.facet#link");
    json_put_text(body, "uri", wording->link);
    buffer_puts(body, "}]}]");
}

static void compose(struct buffer *body, const struct draft *draft) {
    int64_t now_ms = clock_wall_ms();
    const char *second = clock_text(body->arena, now_ms);
    json_put_text(body, "collection", COLLECTION);
    json_put_text(body, "rkey", record_key(body->arena, now_ms, draft->token));
    json_put_raw(body, "swapRecord", "null"); /* Never overwrite another record. */
    json_open(body, "record", '{');
    json_put_text(body, "$type", COLLECTION);
    json_put_text(body, "text", draft->wording.text);
    /* Feeds are sorted by this, so it has milliseconds. */
    json_put_text(body, "createdAt",
                  arena_printf(body->arena, "%.*s.%03dZ", (int)strlen(second) - 1, second,
                               (int)(now_ms % MS_PER_SECOND)));
    if (draft->wording.link) put_link_facet(body, &draft->wording);
    json_close(body, '}');
}

static struct reply call(struct destination *destination, struct arena *arena, const char *method,
                         const char *body) {
    const struct session *session = destination->own;
    struct request request = {
        .url = arena_printf(arena, "%s/xrpc/com.atproto.%s", destination->url, method),
        .body = body,
        .authorization = destination->sign_ins.is_signed_in
                             ? arena_printf(arena, "Bearer %s", session->token)
                             : NULL,
    };
    return exchange(destination, arena, request);
}

static bool copy_word(char *out, size_t capacity, const char *word) {
    if (!word || !*word || strlen(word) >= capacity || strpbrk(word, " \r\n")) return false;
    memcpy(out, word, strlen(word) + 1);
    return true;
}

static bool sign_in(struct destination *destination, struct arena *arena,
                    struct send_result *failure) {
    struct session *session = destination->own;
    struct buffer body = {.arena = arena};
    json_open(&body, NULL, '{');
    json_put_text(&body, "identifier", destination->target);
    json_put_text(&body, "password", session->password);
    json_close(&body, '}');
    int64_t not_before_ms = destination->not_before_ms;
    struct reply reply = call(destination, arena, "server.createSession", buffer_text(&body));
    if (reply.outcome == SEND_POSTED &&
        copy_word(session->token, sizeof session->token, json_text(reply.json, "accessJwt")) &&
        copy_word(session->did, sizeof session->did, json_text(reply.json, "did"))) {
        secret_register_session(session->token);
        sign_ins_count(&destination->sign_ins, SIGN_IN_PASSED, clock_wall_ms());
        /* This reply's budget is that of sign-ins, whose end stops no post. */
        destination->not_before_ms = not_before_ms;
        return true;
    }
    bool was_sent = reply.status || reply.outcome == SEND_UNCLEAR;
    if (was_sent)
        sign_ins_count(&destination->sign_ins,
                       reply.status == STATUS_UNAUTHORIZED ? SIGN_IN_REFUSED : SIGN_IN_FAILED,
                       clock_wall_ms());
    /* A 2xx is not quoted: it may hold tokens that nobody has registered. */
    *failure = (struct send_result){
        reply.outcome == SEND_LIMITED ? SEND_LIMITED : SEND_FAILED,
        arena_printf(arena, "cannot sign in: %s",
                     reply.outcome == SEND_POSTED ? "the reply holds no session" : reply.problem)};
    return false;
}

/* The repository is the signed-in account's, so it joins the body only here. */
static struct reply put_record(struct destination *destination, struct arena *arena,
                               const char *body) {
    const struct session *session = destination->own;
    struct buffer addressed = {.arena = arena};
    json_open(&addressed, NULL, '{');
    json_put_text(&addressed, "repo", session->did);
    buffer_printf(&addressed, ",%s", body + 1);
    struct reply reply = call(destination, arena, "repo.putRecord", buffer_text(&addressed));
    if (reply.status == STATUS_UNAUTHORIZED ||
        (reply.status == STATUS_BAD_REQUEST &&
         text_mentions(reply.problem, "ExpiredToken|InvalidToken")))
        destination->sign_ins.is_signed_in = false;
    return reply;
}

/* The key is taken: by this post, or by a stranger. */
static struct send_result compare_record(struct destination *destination, struct arena *arena,
                                         const char *body) {
    const struct session *session = destination->own;
    const cJSON *sent = json_parse(arena, body, strlen(body));
    struct reply reply =
        call(destination, arena,
             arena_printf(arena, "repo.getRecord?repo=%s&collection=" COLLECTION "&rkey=%s",
                          url_escape(arena, session->did), json_text(sent, "rkey")),
             NULL);
    const char *text = json_text(json_member(reply.json, "value"), "text");
    if (!text) return (struct send_result){SEND_UNCLEAR, reply.problem};
    if (strcmp(text, json_text(json_member(sent, "record"), "text")) != 0)
        return (struct send_result){SEND_REFUSED, "another record has its key"};
    return reply_result(arena, &reply, json_text(reply.json, "uri"));
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    struct message message) {
    const struct sign_ins *sign_ins = &destination->sign_ins;
    struct reply reply = {0};
    if (sign_ins->is_signed_in) reply = put_record(destination, arena, message.body);
    if (!sign_ins->is_signed_in) {
        if (sign_ins_next_ms(sign_ins) > clock_wall_ms())
            return (struct send_result){SEND_LIMITED, "its session has ended"};
        struct send_result failure;
        if (!sign_in(destination, arena, &failure)) return failure;
        reply = put_record(destination, arena, message.body);
    }
    if (reply.status == STATUS_BAD_REQUEST && text_mentions(reply.problem, "InvalidSwap"))
        return compare_record(destination, arena, message.body);
    if (reply.status == STATUS_BAD_REQUEST &&
        text_mentions(reply.problem, "InvalidRecord|Record/text|Invalid " COLLECTION))
        reply.outcome = SEND_REFUSED;
    return reply_result(arena, &reply, json_text(reply.json, "uri"));
}

const struct destination_kind bluesky_kind = {
    .name = "bluesky",
    .advice = {{"sign in: HTTP 401", "BLUESKY_HANDLE and BLUESKY_APP_PASSWORD"},
               {"HTTP 30|HTTP 404|HTTP 405", "BLUESKY_URL"}},
    .key_lifetime_ms = KEY_LASTS,
    /* 300 UTF-16 units are within both of its limits: 300 graphemes and 3,000 bytes. */
    .wording = {.length_max = 300, .length = wording_utf16_length, .linked = true},
    .configure = configure,
    .compose = compose,
    .send = send_post,
};
