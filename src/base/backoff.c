#include "base/backoff.h"

int64_t backoff_next_ms(struct backoff *backoff) {
    return backoff_after(++backoff->failures, backoff->min_ms, backoff->max_ms);
}

void backoff_reset(struct backoff *backoff) {
    backoff->failures = 0;
}

int64_t backoff_after(int64_t failures, int64_t min, int64_t max) {
    int64_t pause = min;
    for (; failures > 1 && pause > 0 && pause < max; failures--) pause *= 2;
    return pause < max ? pause : max;
}
