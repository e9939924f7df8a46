/* For the destinations: one request to a service, and what all services mean by their answers. */
#pragma once

#include "net/http.h"
#include "outbox/destinations/destination.h"

enum {
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_REQUEST_TIMEOUT = 408,
    STATUS_GONE = 410,
    STATUS_TOO_LARGE = 413,
    STATUS_UNPROCESSABLE = 422,
    STATUS_TOO_MANY_REQUESTS = 429,
    STATUS_SERVER_ERROR = 500,
};

struct request {
    const char *url;
    const char *body;          /* JSON to POST; NULL to GET. */
    const char *authorization; /* NULL for the destination's own, if any. */
    struct text_list headers;
};

struct reply {
    /* By transport and status alone: posted for any 2xx, and never refused or a duplicate. */
    enum send_outcome outcome;
    int status;          /* 0 without an answer. */
    const cJSON *json;   /* NULL unless the body is JSON. */
    const char *problem; /* The status and the service's words, fit to store and show. */
};

/* Also moves not_before_ms as far as the reply's rate-limit headers ask. */
struct reply exchange(struct destination *destination, struct arena *arena, struct request request);
/* For a wait that a service states in a body. Anything but a number is ignored. */
void exchange_wait_seconds(struct destination *destination, const cJSON *seconds);

/* The result of a send that succeeds with an id; a 2xx without one is unclear. */
struct send_result reply_result(struct arena *arena, const struct reply *reply, const char *id);

/* Adds one of a page's items, which is sought if its text holds the marker. `time` may be NULL.
 * Without an id and a text, the page becomes a failure. */
void page_add(struct arena *arena, struct page *page, const struct search *search, const char *id,
              const char *text, const char *time);
/* The page for a reply that holds no list. */
struct page page_without_list(const struct reply *reply);
