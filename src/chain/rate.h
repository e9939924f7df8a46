/* How far apart requests must be for an endpoint that throttles. No I/O.
 *
 * Whenever an endpoint throttles, its allowance is used up. So what it served between two such
 * moments is its rate, whatever it counts. Requests keep a little below that, and speed up ever
 * faster while none is refused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it lets everything pass. */
struct rate {
    double per_second; /* Just after the last refusal. */
    double proven;     /* The best rate measured while refusals were few. */
    double next_ms;    /* The earliest time for the next request. */
    int64_t refused_ms;
    int64_t served_since_refusal;
    int64_t measured_from_ms;
    double served;  /* Since then, */
    double refused; /* like this. */
};

bool rate_is_limited(const struct rate *rate, int64_t now_ms);
/* Gives 0 if a request may leave now, which then counts. Else how long to wait before asking again.
 */
int64_t rate_claim(struct rate *rate, int64_t now_ms);
void rate_note_served(struct rate *rate, int64_t sent_ms);
void rate_note_refused(struct rate *rate, int64_t sent_ms, int64_t now_ms);
