#include "outbox/destinations/exchange.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/secret.h"

enum {
    REPLY_BYTES_MAX = 8 << 20,
    QUOTED_BYTES_MAX = 400,
    WAIT_MS_MAX = MS_PER_DAY,
    /* A request on a connection that the other side has just closed looks like an unclear send. */
    IDLE_CONNECTION_MS_MAX = 1000,
};

enum reset_format { RESET_UNIX_SECONDS, RESET_SECONDS_FROM_NOW, RESET_TIME };

static const struct {
    const char *remaining;
    const char *reset;
    enum reset_format format;
} BUDGET_HEADERS[] = {
    {"x-rate-limit-remaining", "x-rate-limit-reset", RESET_UNIX_SECONDS}, /* X */
    {"x-user-limit-24hour-remaining", "x-user-limit-24hour-reset", RESET_UNIX_SECONDS},
    {"x-app-limit-24hour-remaining", "x-app-limit-24hour-reset", RESET_UNIX_SECONDS},
    {"x-ratelimit-remaining", "x-ratelimit-reset-after", RESET_SECONDS_FROM_NOW}, /* Discord */
    {"x-ratelimit-remaining", "x-ratelimit-reset", RESET_TIME},                   /* Mastodon */
    {"ratelimit-remaining", "ratelimit-reset", RESET_UNIX_SECONDS},               /* Bluesky */
};

static void wait_ms(struct destination *destination, double duration_ms) {
    if (!(duration_ms > 0)) return;
    /* The clock reads up to a millisecond short. */
    int64_t until_ms = clock_wall_ms() + 1 + (int64_t)ceil(fmin(duration_ms, WAIT_MS_MAX));
    if (until_ms > destination->not_before_ms) destination->not_before_ms = until_ms;
}

void exchange_wait_seconds(struct destination *destination, const cJSON *seconds) {
    if (cJSON_IsNumber(seconds)) wait_ms(destination, seconds->valuedouble * MS_PER_SECOND);
}

static double ms_until_reset(const char *reset, enum reset_format format) {
    int64_t at_ms;
    switch (format) {
    case RESET_UNIX_SECONDS: return strtod(reset, NULL) * MS_PER_SECOND - (double)clock_wall_ms();
    case RESET_SECONDS_FROM_NOW: return strtod(reset, NULL) * MS_PER_SECOND;
    case RESET_TIME: break;
    }
    return clock_parse(&at_ms, reset) ? (double)(at_ms - clock_wall_ms()) : 0;
}

static void heed_limits(struct destination *destination, const struct http_response *response) {
    wait_ms(destination, (double)http_retry_after_ms(response));
    for (size_t i = 0; i < COUNT_OF(BUDGET_HEADERS); i++) {
        const char *remaining = http_header(response, BUDGET_HEADERS[i].remaining);
        const char *reset = http_header(response, BUDGET_HEADERS[i].reset);
        if (!reset) continue;
        if (remaining ? strcmp(remaining, "0") == 0 : response->status == STATUS_TOO_MANY_REQUESTS)
            wait_ms(destination, ms_until_reset(reset, BUDGET_HEADERS[i].format));
    }
}

/* Scrubbed before it is cut, so that no part of a secret is left. */
static const char *quote(struct arena *arena, const char *text) {
    char *scrubbed = text_printable(arena, text);
    secret_scrub(scrubbed);
    return text_printable(arena, text_trim(arena, scrubbed, strnlen(scrubbed, QUOTED_BYTES_MAX)));
}

static enum send_outcome outcome_of(int status) {
    if (status / 100 == 2) return SEND_POSTED;
    if (status == STATUS_TOO_MANY_REQUESTS) return SEND_LIMITED;
    if (status >= STATUS_SERVER_ERROR || status == STATUS_REQUEST_TIMEOUT) return SEND_UNCLEAR;
    return SEND_FAILED;
}

static struct http_response transfer(struct destination *destination, struct arena *arena,
                                     const struct http_request *request) {
    if (destination->http &&
        clock_steady_ms() - destination->last_used_ms > IDLE_CONNECTION_MS_MAX) {
        destination->http->destroy(destination->http);
        destination->http = NULL;
    }
    if (!destination->http) destination->http = http_create(NULL, destination->ca_file);
    struct http_response response;
    destination->http->send(destination->http, arena, &response, request, 1);
    destination->last_used_ms = clock_steady_ms();
    return response;
}

struct reply exchange(struct destination *destination, struct arena *arena,
                      struct request request) {
    const char *authorization =
        request.authorization ? request.authorization : destination->authorization;
    if (authorization)
        text_list_add(arena, &request.headers,
                      arena_printf(arena, "Authorization: %s", authorization));
    if (request.body)
        text_list_add(arena, &request.headers, "Content-Type: application/json; charset=utf-8");
    struct http_response response =
        transfer(destination, arena,
                 &(struct http_request){.method = request.body ? "POST" : "GET",
                                        .url = request.url,
                                        .headers = request.headers,
                                        .body = bytes_of_text(request.body ? request.body : ""),
                                        .timeout_ms = destination->timeout_ms,
                                        .reply_bytes_max = REPLY_BYTES_MAX,
                                        .safe_to_repeat = !request.body});
    if (response.outcome != HTTP_ANSWERED)
        return (struct reply){response.outcome == HTTP_NOT_SENT ? SEND_FAILED : SEND_UNCLEAR,
                              .problem = quote(arena, response.problem)};
    heed_limits(destination, &response);
    const cJSON *json = json_parse(arena, response.body, response.body_size);
    /* Printed again, JSON has no escapes that could hide a secret from the scrubbing. */
    const char *words = quote(arena, json ? json_print(arena, json) : response.body);
    return (struct reply){
        outcome_of(response.status), response.status, json,
        arena_printf(arena, "HTTP %d%s%s", response.status, *words ? " " : "", words)};
}

struct send_result reply_result(struct arena *arena, const struct reply *reply, const char *id) {
    if (reply->outcome != SEND_POSTED) return (struct send_result){reply->outcome, reply->problem};
    return id ? (struct send_result){SEND_POSTED, quote(arena, id)}
              : (struct send_result){SEND_UNCLEAR, reply->problem};
}

void page_add(struct arena *arena, struct page *page, const struct search *search, const char *id,
              const char *text, const char *time) {
    if (!id || !*id || !text) {
        page->lookup = (struct lookup){LOOKUP_FAILED, "a listed message lacks its id or its text"};
        return;
    }
    page->last_id = quote(arena, id);
    bool is_earlier_post = strcmp(page->last_id, search->newest_id) == 0;
    if (page->lookup.outcome == LOOKUP_MISSING && !is_earlier_post && strstr(text, search->marker))
        page->lookup = (struct lookup){LOOKUP_FOUND, page->last_id};
    int64_t at_ms;
    page->is_far_enough |=
        is_earlier_post || (time && clock_parse(&at_ms, time) && at_ms < search->since_ms);
}

struct page page_without_list(const struct reply *reply) {
    bool is_denied = reply->status == STATUS_BAD_REQUEST || reply->status == STATUS_FORBIDDEN ||
                     reply->status == STATUS_NOT_FOUND;
    return (struct page){.lookup = {is_denied ? LOOKUP_UNREADABLE : LOOKUP_FAILED, reply->problem}};
}
