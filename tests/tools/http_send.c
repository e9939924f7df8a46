/* http_send once|safe <header> <url>...
 * Posts to each URL in turn through one client, and prints what became of each as a JSON line. */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "net/http.h"

enum { TIMEOUT_MS = 30000, REPLY_BYTES_MAX = 10000, BODY_BYTES = 2 << 20, FIRST_URL = 3 };

int main(int count, const char **arguments) {
    static const char *const OUTCOMES[] = {"answered", "not_sent", "unclear", "too_large"};
    struct arena arena = {0};
    struct http *http = http_create(NULL, NULL);
    for (int i = FIRST_URL; i < count; i++) {
        /* Large enough that libcurl would ask for a 100 Continue. */
        size_t size = strstr(arguments[i], "large") ? BODY_BYTES : 1;
        struct http_request request = {.method = "POST",
                                       .url = arguments[i],
                                       .headers = {&arguments[2], 1},
                                       .body = {ARENA_NEW(&arena, uint8_t, size), size},
                                       .timeout_ms = TIMEOUT_MS,
                                       .reply_bytes_max = REPLY_BYTES_MAX,
                                       .safe_to_repeat = strcmp(arguments[1], "safe") == 0};
        struct http_response response;
        http->send(http, &arena, &response, &request, 1);
        struct buffer line = {.arena = &arena};
        json_open(&line, NULL, '{');
        json_put_text(&line, "outcome", OUTCOMES[response.outcome]);
        json_put_integer(&line, "status", response.status);
        json_put_text(&line, "body", response.body);
        json_close(&line, '}');
        puts(buffer_text(&line));
    }
    http->destroy(http);
    arena_free(&arena);
    return 0;
}
