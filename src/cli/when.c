#include "cli/when.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "profile/profile.h"

enum { DAY_S = MS_PER_DAY / MS_PER_SECOND };

/* What follows a time: any fraction of a second, and the zone. */
static bool read_zone(int64_t *offset_s, const char *text) {
    struct tm zone = {0};
    if (*text == '.') text += 1 + strspn(text + 1, "0123456789");
    text += strspn(text, " ");
    *offset_s = 0;
    if (!*text || strcmp(text, "z") == 0 || strcmp(text, "utc") == 0) return true;
    const char *rest = strptime(text + 1, strchr(text, ':') ? "%H:%M" : "%H%M", &zone);
    *offset_s = (*text == '-' ? -60 : 60) * (zone.tm_hour * INT64_C(60) + zone.tm_min);
    return (*text == '+' || *text == '-') && rest && !*rest;
}

static bool read_clock(int64_t *out_s, const char *text, int64_t now_s) {
    static const char *const FORMATS[] = {
        "%Y-%m-%dt%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dt%H:%M", "%Y-%m-%d %H:%M",
        "%Y-%m-%d",          "%H:%M:%S",          "%H:%M",
    };
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        struct tm parts = {.tm_year = 70, .tm_mday = 1};
        const char *rest = strptime(text, FORMATS[i], &parts);
        int64_t offset_s;
        if (!rest || !read_zone(&offset_s, rest)) continue;
        int day = parts.tm_mday;
        *out_s = timegm(&parts) - offset_s;
        if (!strstr(FORMATS[i], "%d")) *out_s = now_s - (now_s - *out_s) % DAY_S;
        return parts.tm_mday == day; /* Else the month has no such day. */
    }
    return false;
}

bool when_parse(int64_t *out_ms, const char *text, int64_t now_ms, struct error *err) {
    struct arena arena = {0};
    char *lower = text_lower(&arena, text_trim(&arena, text, strlen(text)));
    char *suffix = strstr(lower, " ago");
    if (suffix && !suffix[strlen(" ago")]) *suffix = '\0';
    struct interval ago = {0};
    int64_t now_s = now_ms / MS_PER_SECOND, time_s = now_s;
    bool is_span = interval_parse(&ago, lower) && ago.seconds;
    bool ok = is_span || strcmp(lower, "now") == 0 || read_clock(&time_s, lower, now_s);
    arena_free(&arena);
    if (is_span) time_s = ago.seconds < now_s ? now_s - ago.seconds : 0;
    *out_ms = (time_s + 1) * MS_PER_SECOND - 1;
    if (!ok)
        return failure(err, ERROR_USAGE,
                       "expected such as 03:00 (UTC), 2027-01-02T03:00+01:00 or 3h (ago)");
    return time_s <= now_s || failure(err, ERROR_USAGE, "that lies in the future");
}
