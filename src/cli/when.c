#include "cli/when.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "profile/profile.h"

enum { DAY_S = MS_PER_DAY / MS_PER_SECOND };

/* A time without a date is the last one that has passed. */
static bool read_clock(struct arena *arena, int64_t *out_s, const char *text, int64_t now_s) {
    int64_t at_ms;
    bool has_date = clock_parse(&at_ms, text);
    if (!has_date && !(isdigit((unsigned char)*text) &&
                       clock_parse(&at_ms, arena_printf(arena, "1970-01-02 %s", text))))
        return false;
    *out_s = at_ms / MS_PER_SECOND;
    if (!has_date) *out_s = now_s - (now_s - *out_s) % DAY_S;
    return true;
}

bool when_parse(int64_t *out_ms, const char *text, int64_t now_ms, struct error *err) {
    struct arena arena = {0};
    char *lower = text_lower(&arena, text_trim(&arena, text, strlen(text)));
    char *suffix = strstr(lower, " ago");
    if (suffix && !suffix[strlen(" ago")]) *suffix = '\0';
    struct interval ago = {0};
    int64_t now_s = now_ms / MS_PER_SECOND, time_s = now_s;
    bool is_span = interval_parse(&ago, lower) && ago.seconds;
    bool ok = is_span || strcmp(lower, "now") == 0 || read_clock(&arena, &time_s, lower, now_s);
    arena_free(&arena);
    if (is_span) time_s = ago.seconds < now_s ? now_s - ago.seconds : 0;
    *out_ms = (time_s + 1) * MS_PER_SECOND - 1;
    if (!ok)
        return failure(err, ERROR_USAGE,
                       "expected such as 03:00 (UTC), 2027-01-02T03:00+01:00 or 3h (ago)");
    return time_s <= now_s || failure(err, ERROR_USAGE, "that lies in the future");
}
