/* A blocking HTTP(S) client that keeps its connections warm. One thread uses it at a time.
 * It follows no redirect, and never repeats a request by itself unless that is marked safe. */
#pragma once

#include "base/settings.h"
#include "base/stop.h"

/* For AWS's Signature Version 4. */
struct aws_signing {
    const char *region;
    const char *service;
    const char *key_id;
    const char *secret;
};

struct http_request {
    const char *method;
    const char *url;
    struct text_list headers; /* "Name: value" */
    struct bytes body;
    int64_t timeout_ms;
    size_t reply_bytes_max;
    bool safe_to_repeat; /* Lets it be sent again when a kept connection turns out dead. */
    bool ends_on_stop;   /* A stop request leaves it only a moment to finish. */
    /* If not 0: how long to wait for this one once another of the same send has status 200. After
     * that it counts as unclear, and finishes in the background. */
    int64_t patience_ms;
    const struct aws_signing *aws; /* NULL for none. */
};

enum http_outcome {
    HTTP_ANSWERED,  /* With any status. */
    HTTP_NOT_SENT,  /* No byte of the request left. */
    HTTP_UNCLEAR,   /* The server may have it: a time-out, a reset, a cut-off reply. */
    HTTP_TOO_LARGE, /* The reply passed reply_bytes_max. */
};

struct http_response {
    enum http_outcome outcome;
    const char *problem; /* Unless answered: what happened, without the URL. */
    int status;
    struct text_list headers;
    char *body; /* Followed by a NUL. */
    size_t body_size;
};

/* An interface, so that the simulator can stand in for the network. */
struct http {
    /* Sends all at once and returns when all have ended. Responses live in the arena. */
    void (*send)(struct http *http, struct arena *arena, struct http_response *responses,
                 const struct http_request *requests, size_t count);
    void (*destroy)(struct http *http);
};

/* `ca_file` holds the CAs to trust in place of the system's, or is NULL. It outlives the client. */
struct http *http_create(const struct stop *stop, const char *ca_file);
/* That file as SSL_CERT_FILE names it. */
const char *http_ca_file(const struct settings *settings);

/* The value, or NULL; the name's letter case does not matter. */
const char *http_header(const struct http_response *response, const char *name);
/* The server's wall clock, by its Date header; 0 without one. */
int64_t http_date_ms(const struct http_response *response);
/* Retry-After as seconds or as a date; 0 without one. */
int64_t http_retry_after_ms(const struct http_response *response);

/* A usage error that names the setting, unless the URL has one of the schemes ("http, https"). */
MUST_USE bool url_check(const char *url, const char *setting, const char *schemes,
                        struct error *err);
/* Scheme, host and port: all of a URL that may be shown. */
char *url_origin(struct arena *arena, const char *url);
/* Percent-encodes all but RFC 3986's unreserved characters. */
char *url_escape(struct arena *arena, const char *text);
