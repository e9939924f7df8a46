/* Time, and the request to stop that ends every wait. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

enum { MS_PER_SECOND = 1000, MS_PER_MINUTE = 60000, MS_PER_HOUR = 3600000, MS_PER_DAY = 86400000 };

int64_t clock_wall_ms(void);
int64_t clock_steady_ms(void);
/* Such as 2026-09-22T21:44:59Z. */
char *clock_text(struct arena *arena, int64_t wall_ms);
/* Such as "45 s", "12 min" or "3 h". */
char *clock_duration_text(struct arena *arena, int64_t duration_ms);

/* From here on SIGTERM and SIGINT ask for a stop; a second one ends the process. */
void stop_catch_signals(void);
bool stop_requested(void);
/* For poll: readable once a stop is requested, and -1 before stop_catch_signals. */
int stop_descriptor(void);
/* False if a stop cut it short. */
bool stop_or_sleep_ms(int64_t duration_ms);

/* Time for code that also runs under the simulator. */
struct clock {
    int64_t (*now_ms)(struct clock *clock); /* Steady. */
    bool (*sleep_ms)(struct clock *clock, int64_t duration_ms);
};

struct clock *clock_system(void);
