/* X, API v2 under OAuth 1.0a. It has no idempotency key, so posts are found on the timeline. */
#include <ctype.h>
#include <inttypes.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/clock.h"
#include "base/digest.h"
#include "outbox/destinations/exchange.h"

enum { NONCE_BYTES = 16, POSTS_PER_DAY_MAX = 1000000 };
enum { LINK_LENGTH = 23, SHORTEST_LINK_LENGTH = sizeof "a.co" - 1, PLAIN_LINK_BYTES_MAX = 1000 };

#define APP_FAULTS "authenticat|oauth1-permissions|client-not-enrolled"

struct account {
    const char *api_key;
    const char *api_secret;
    const char *access_token;
    const char *access_secret;
    const char *user_id; /* NULL until a lookup has needed it. */
};

static bool configure(struct destination *destination, struct error *err) {
    struct account *account = destination->own = ARENA_NEW(&destination->arena, struct account, 1);
    if (!destination_read_base_url(destination, "X_API_URL", err) ||
        !destination_read_word(destination, &account->api_key, "X_API_KEY", err) ||
        !destination_read_word(destination, &account->api_secret, "X_API_SECRET", err) ||
        !destination_read_word(destination, &account->access_token, "X_ACCESS_TOKEN", err) ||
        !destination_read_word(destination, &account->access_secret, "X_ACCESS_SECRET", err) ||
        !settings_integer(destination->source.settings, &destination->posts_per_day_max,
                          destination_setting(destination, "X_MAX_POSTS_PER_DAY"), 1,
                          POSTS_PER_DAY_MAX, err))
        return false;
    /* An access token starts with its user's id, which outlasts the token. */
    destination->target = arena_copy(&destination->arena, account->access_token,
                                     strspn(account->access_token, "0123456789"));
    return true;
}

/* The sign for copyright (A9) and for registered (AE) are left out: they can be emoji. */
static const int32_t LIGHT_RANGES[][2] = {
    {0, 0xA8}, {0xAA, 0xAD}, {0xAF, 4351}, {8192, 8205}, {8208, 8223}, {8242, 8247},
};

static size_t weight(int32_t code_point) {
    for (size_t i = 0; i < COUNT_OF(LIGHT_RANGES); i++)
        if (code_point >= LIGHT_RANGES[i][0] && code_point <= LIGHT_RANGES[i][1]) return 1;
    return 2;
}

/* A word that X certainly takes for one link, from end to end. */
static bool is_plain_link(const char *word) {
    if (strncmp(word, "http", strlen("http")) != 0 || strlen(word) > PLAIN_LINK_BYTES_MAX)
        return false;
    regex_t pattern;
    INVARIANT(regcomp(&pattern,
                      "^https?://([a-z0-9]{1,63}\\.){1,3}(com|org|net|io|xyz|app|finance)"
                      "(/[A-Za-z0-9/_-]*)?$",
                      REG_EXTENDED | REG_NOSUB) == 0);
    bool matches = regexec(&pattern, word, 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

static size_t word_length(const char *word) {
    if (is_plain_link(word)) return LINK_LENGTH;
    size_t length = 0;
    for (struct bytes rest = bytes_of_text(word); rest.size;) {
        int32_t code_point = text_next(&rest);
        length += weight(code_point);
        bool may_start_domain = rest.size && (isalpha(*rest.data) || !isascii(*rest.data));
        if (code_point == '.' && may_start_domain) length += LINK_LENGTH - SHORTEST_LINK_LENGTH;
    }
    return length;
}

/* Never below X's count. It is higher for emoji sequences, and for words that may or may not be
 * links, since only X's list of top-level domains could tell. */
static size_t weighted_length(struct arena *arena, const char *text) {
    char *normal = (char *)utf8proc_NFC((const uint8_t *)text);
    char *rest = arena_strdup(arena, normal ? normal : text); /* Bad UTF-8 has no normal form. */
    free(normal);
    size_t length = 0;
    while (rest) {
        length += word_length(strsep(&rest, " \n"));
        if (rest) length++;
    }
    return length;
}

static void add_parameter(struct arena *arena, struct text_list *parameters, const char *name,
                          const char *value) {
    text_list_add(arena, parameters, arena_printf(arena, "%s=%s", name, url_escape(arena, value)));
}

static const char *sign(const struct account *account, struct arena *arena, const char *method,
                        const char *url, struct text_list parameters) {
    text_list_sort(parameters);
    struct bytes content =
        bytes_of_text(arena_printf(arena, "%s&%s&%s", method, url_escape(arena, url),
                                   url_escape(arena, text_join(arena, parameters, "&"))));
    struct bytes key =
        bytes_of_text(arena_printf(arena, "%s&%s", url_escape(arena, account->api_secret),
                                   url_escape(arena, account->access_secret)));
    struct sha1 signature = digest_hmac_sha1(key, content);
    return base64_text(arena, BYTES_OF(signature.bytes));
}

/* A JSON body is not signed. */
static struct reply call(struct destination *destination, struct arena *arena, const char *path,
                         struct text_list query, const char *body) {
    const struct account *account = destination->own;
    uint8_t nonce[NONCE_BYTES];
    INVARIANT(getentropy(nonce, sizeof nonce) == 0);
    const char *oauth[][2] = {
        {"oauth_consumer_key", account->api_key},
        {"oauth_nonce", hex_text(arena, BYTES_OF(nonce))},
        {"oauth_signature_method", "HMAC-SHA1"},
        {"oauth_timestamp", arena_printf(arena, "%" PRId64, clock_wall_ms() / MS_PER_SECOND)},
        {"oauth_token", account->access_token},
        {"oauth_version", "1.0"},
    };
    const char *base = arena_printf(arena, "%s%s", destination->url, path);
    const char *url =
        query.count ? arena_printf(arena, "%s?%s", base, text_join(arena, query, "&")) : base;
    struct buffer header = {.arena = arena};
    buffer_puts(&header, "OAuth ");
    for (size_t i = 0; i < COUNT_OF(oauth); i++) {
        add_parameter(arena, &query, oauth[i][0], oauth[i][1]);
        buffer_printf(&header, "%s=\"%s\", ", oauth[i][0], url_escape(arena, oauth[i][1]));
    }
    buffer_printf(&header, "oauth_signature=\"%s\"",
                  url_escape(arena, sign(account, arena, body ? "POST" : "GET", base, query)));
    return exchange(destination, arena,
                    (struct request){url, body, .authorization = buffer_text(&header)});
}

static void compose(struct buffer *body, const struct draft *draft) {
    json_put_text(body, "text", draft->wording.text);
}

/* A 400 or a 403. "You are not permitted to perform this action" is said both of one post and of
 * an account. */
static enum send_outcome outcome_of_refusal(const struct reply *reply) {
    if (text_mentions(reply->problem, "duplicate content")) return SEND_DUPLICATE;
    if (text_mentions(reply->problem, "too long|cashtag|invalid URL|crypto addresses"))
        return SEND_REFUSED;
    if (text_mentions(reply->problem, APP_FAULTS "|suspended|temporarily locked"))
        return SEND_FAILED;
    return SEND_DOUBTED;
}

static struct send_result send_post(struct destination *destination, struct arena *arena,
                                    struct message message) {
    struct reply reply = call(destination, arena, "/2/tweets", (struct text_list){0}, message.body);
    if (reply.status == STATUS_BAD_REQUEST || reply.status == STATUS_FORBIDDEN)
        reply.outcome = outcome_of_refusal(&reply);
    return reply_result(arena, &reply, json_text(json_member(reply.json, "data"), "id"));
}

static struct page read_page(struct destination *destination, struct arena *arena,
                             const struct search *search) {
    struct account *account = destination->own;
    struct text_list query = {0};
    if (!account->user_id) {
        struct reply reply = call(destination, arena, "/2/users/me", query, NULL);
        const char *id = json_text(json_member(reply.json, "data"), "id");
        if (reply.outcome != SEND_POSTED || !id) return page_without_list(&reply);
        account->user_id = url_escape(&destination->arena, id);
    }
    add_parameter(arena, &query, "max_results", "100");
    add_parameter(arena, &query, "start_time", clock_text(arena, search->since_ms));
    if (search->cursor) add_parameter(arena, &query, "pagination_token", search->cursor);
    struct reply reply =
        call(destination, arena, arena_printf(arena, "/2/users/%s/tweets", account->user_id), query,
             NULL);
    /* An empty timeline has no `data`, but then its count says so. A 200 may hold errors. */
    const cJSON *meta = json_member(reply.json, "meta"), *list = json_member(reply.json, "data");
    const cJSON *count = json_member(meta, "result_count"), *item;
    if (reply.outcome != SEND_POSTED || json_member(reply.json, "errors") ||
        !(cJSON_IsArray(list) || (!list && cJSON_IsNumber(count) && count->valueint == 0)))
        return page_without_list(&reply);
    struct page page = {.next = json_text(meta, "next_token")};
    cJSON_ArrayForEach(item, list) {
        page_add(arena, &page, search, json_text(item, "id"), json_text(item, "text"), NULL);
    }
    return page;
}

const struct destination_kind x_kind = {
    .name = "x",
    .policy_setting = "X_IF_UNCLEAR",
    .advice =
        {{"HTTP 401",
          "X_API_KEY, X_API_SECRET, X_ACCESS_TOKEN, X_ACCESS_SECRET and this machine's clock"},
         {"HTTP 402", "the app's credit"},
         {APP_FAULTS, "that the app may write, and that X_ACCESS_TOKEN was made after that"}},
    /* A link would make the post cost over ten times as much. */
    .wording = {.length_max = 280, .length = weighted_length, .marked = true},
    .configure = configure,
    .compose = compose,
    .send = send_post,
    .read_page = read_page,
};
