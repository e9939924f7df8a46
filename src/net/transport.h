/* What the HTTP and WebSocket clients share: libcurl handles with this program's rules. */
#pragma once

#include <curl/curl.h>

#include "base/arena.h"

CURLM *transport_create_multi(void);
/* Speaks only http and https, and trusts `ca_file` unless that is NULL. `details` receives
 * libcurl's explanation of a failure, and must outlive the handle. */
CURL *transport_create(const char *url, const char *ca_file, char details[CURL_ERROR_SIZE]);
/* Printable and free of secrets. */
const char *transport_problem(struct arena *arena, CURLcode code, const char *details);

/* NULL if the text is no absolute URL. Free it with curl_url_cleanup. */
CURLU *url_parse(const char *url);
/* NULL if the URL has no such part. */
char *url_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags);
