/* The pause before the next try of something that keeps failing. It starts at `min_ms` and doubles
 * with each failure, up to `max_ms`. Set those two and leave the rest zero. */
#pragma once

#include <stdint.h>

struct backoff {
    int64_t min_ms;
    int64_t max_ms;
    int64_t failures; /* In a row. */
};

/* Counts a failure, and gives the pause that follows it. */
int64_t backoff_next_ms(struct backoff *backoff);
/* After a success: the next pause is the shortest again. */
void backoff_reset(struct backoff *backoff);
/* The same rule for a caller that keeps the count itself: `min` after the first failure, and in
 * whatever unit `min` and `max` have. */
int64_t backoff_after(int64_t failures, int64_t min, int64_t max);
