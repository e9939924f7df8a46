#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NS_PER_MS = 1000000 };

static int64_t read_ms(clockid_t source) {
    struct timespec now;
    clock_gettime(source, &now);
    return now.tv_sec * MS_PER_SECOND + now.tv_nsec / NS_PER_MS;
}

int64_t clock_wall_ms(void) {
    return read_ms(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void) {
    return read_ms(CLOCK_BOOTTIME);
}

void clock_cond_init(pthread_cond_t *condition) {
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &steady);
    pthread_condattr_destroy(&steady);
}

void clock_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_ms) {
    struct timespec end = {until_ms / MS_PER_SECOND, until_ms % MS_PER_SECOND * NS_PER_MS};
    pthread_cond_timedwait(condition, mutex, &end);
}

char *clock_text(struct arena *arena, int64_t wall_ms) {
    time_t seconds = wall_ms / MS_PER_SECOND;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    char text[64];
    return arena_copy(arena, text, strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts));
}

/* What follows a time: any fraction of a second, and the zone. *out_ms is what they add to it. */
static bool read_ending(int64_t *out_ms, const char *text) {
    double fraction = *text == '.' ? fmin(strtod(text, NULL), 1) : 0;
    *out_ms = (int64_t)ceil(fraction * MS_PER_SECOND);
    if (*text == '.') text += 1 + strspn(text + 1, "0123456789");
    text += strspn(text, " ");
    if (!*text || strcasecmp(text, "Z") == 0 || strcasecmp(text, "UTC") == 0) return true;
    struct tm zone = {0};
    const char *rest = strptime(text + 1, strchr(text, ':') ? "%H:%M" : "%H%M", &zone);
    int64_t offset_ms = (zone.tm_hour * INT64_C(60) + zone.tm_min) * MS_PER_MINUTE;
    *out_ms += *text == '-' ? offset_ms : -offset_ms;
    return (*text == '+' || *text == '-') && rest && !*rest;
}

bool clock_parse(int64_t *out_ms, const char *text) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && *rest && strchr("Tt ", *rest) && isdigit((unsigned char)rest[1])) {
        rest = strptime(rest + 1, "%H:%M", &parts);
        if (rest && *rest == ':') rest = strptime(rest + 1, "%S", &parts);
    }
    if (!rest || !read_ending(out_ms, rest)) return false;
    int day = parts.tm_mday;
    *out_ms += (int64_t)timegm(&parts) * MS_PER_SECOND;
    return parts.tm_mday == day; /* Else the month has no such day. */
}

char *clock_duration_text(struct arena *arena, int64_t duration_ms) {
    if (duration_ms < 2 * MS_PER_MINUTE)
        return arena_printf(arena, "%" PRId64 " s", duration_ms / MS_PER_SECOND);
    if (duration_ms < 2 * MS_PER_HOUR)
        return arena_printf(arena, "%" PRId64 " min", duration_ms / MS_PER_MINUTE);
    if (duration_ms < 2 * MS_PER_DAY)
        return arena_printf(arena, "%" PRId64 " h", duration_ms / MS_PER_HOUR);
    return arena_printf(arena, "%" PRId64 " days", duration_ms / MS_PER_DAY);
}

static int64_t system_now_ms(struct clock *clock) {
    (void)clock;
    return clock_steady_ms();
}

static int64_t system_wall_ms(struct clock *clock) {
    (void)clock;
    return clock_wall_ms();
}

static bool system_sleep_ms(struct clock *clock, int64_t duration_ms) {
    int64_t end_ms = clock_steady_ms() + duration_ms;
    for (int64_t left = duration_ms; left > 0 && !stop_requested(clock->stop);
         left = end_ms - clock_steady_ms())
        poll(&(struct pollfd){stop_descriptor(clock->stop), POLLIN, 0}, 1,
             left < MS_PER_DAY ? (int)left : MS_PER_DAY);
    return !stop_requested(clock->stop);
}

struct clock *clock_system(void) {
    static struct clock system = {system_now_ms, system_wall_ms, system_sleep_ms, NULL};
    return &system;
}
