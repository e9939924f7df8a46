#include <string.h>

#include "net/http.h"
#include "net/transport.h"

CURLU *url_parse(const char *url) {
    CURLU *parsed = curl_url();
    INVARIANT(parsed);
    if (curl_url_set(parsed, CURLUPART_URL, url, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK)
        return parsed;
    curl_url_cleanup(parsed);
    return NULL;
}

char *url_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags) {
    char *text;
    if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return NULL;
    char *copy = arena_strdup(arena, text);
    curl_free(text);
    return copy;
}

bool url_check(const char *url, const char *setting, const char *schemes, struct error *err) {
    struct arena arena = {0};
    CURLU *parsed = url_parse(url);
    const char *scheme = url_part(&arena, parsed, CURLUPART_SCHEME, 0);
    struct text_list allowed = text_split(&arena, schemes);
    bool ok =
        scheme && text_starts_with(url + strlen(scheme), "://") && text_list_has(allowed, scheme);
    if (!ok)
        error_set(err, ERROR_USAGE, "%s must be a whole URL that starts with %s://", setting,
                  text_join(&arena, allowed, ":// or "));
    curl_url_cleanup(parsed);
    arena_free(&arena);
    return ok;
}

char *url_origin(struct arena *arena, const char *url) {
    CURLU *parsed = url_parse(url);
    const char *scheme = url_part(arena, parsed, CURLUPART_SCHEME, 0);
    const char *host = url_part(arena, parsed, CURLUPART_HOST, 0);
    const char *port = url_part(arena, parsed, CURLUPART_PORT, 0);
    curl_url_cleanup(parsed);
    if (!scheme || !host) return arena_strdup(arena, "(malformed URL)");
    return arena_printf(arena, "%s://%s%s%s", scheme, host, port ? ":" : "", port ? port : "");
}

char *url_escape(struct arena *arena, const char *text) {
    char *escaped = curl_easy_escape(NULL, text, 0);
    INVARIANT(escaped);
    char *copy = arena_strdup(arena, escaped);
    curl_free(escaped);
    return copy;
}
