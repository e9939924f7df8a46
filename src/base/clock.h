/* Time: the wall clock for stamps, a steady clock for durations, and waits that a stop ends. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/stop.h"

enum { MS_PER_SECOND = 1000, MS_PER_MINUTE = 60000, MS_PER_HOUR = 3600000, MS_PER_DAY = 86400000 };

int64_t clock_wall_ms(void);
int64_t clock_steady_ms(void);
/* Such as 2026-09-22T21:44:59Z. */
char *clock_text(struct arena *arena, int64_t wall_ms);
/* RFC 3339, in any letter case. The seconds or the whole time may be left out, and a time without
 * a zone is in UTC. */
MUST_USE bool clock_parse(int64_t *out_ms, const char *text);
/* Such as "45 s", "12 min" or "3 h". */
char *clock_duration_text(struct arena *arena, int64_t duration_ms);

/* A condition whose waits end by the steady clock. */
void clock_cond_init(pthread_cond_t *condition);
void clock_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_ms);

/* Time for code that also runs under the simulator. */
struct clock {
    int64_t (*now_ms)(struct clock *clock); /* Steady. */
    int64_t (*wall_ms)(struct clock *clock);
    /* False if the stop cut it short. */
    bool (*sleep_ms)(struct clock *clock, int64_t duration_ms);
    struct stop *stop;
};

/* The machine's clock, without a stop. Give a copy one. */
struct clock *clock_system(void);
