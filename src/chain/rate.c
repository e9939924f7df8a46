#include "chain/rate.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"

enum {
    PER_SECOND_GUESS = 50,
    PER_SECOND_MIN = 1,
    MEASURED_MS_MAX = 30 * MS_PER_SECOND,
    FORGOTTEN_AFTER_MS = 5 * MS_PER_MINUTE,
    /* The measured rate is passed again after about this many requests, and this long. */
    RECOVERY_REQUESTS = 80,
    RECOVERY_MS = 2 * MS_PER_SECOND,
};

static const double MARGIN = 0.1;
static const double KEPT_MIN = 0.6; /* Of the rate, after a refusal, which may be a stray one. */
static const double TOLERATED_SHARE = 0.1;

bool rate_is_limited(const struct rate *rate, int64_t now_ms) {
    return rate->per_second > 0 && now_ms - rate->refused_ms < FORGOTTEN_AFTER_MS;
}

int64_t rate_claim(struct rate *rate, int64_t now_ms) {
    double now = (double)now_ms;
    if (!rate_is_limited(rate, now_ms)) return 0;
    if (now < rate->next_ms) return (int64_t)ceil(rate->next_ms - now);
    double recovery = fmin((double)rate->served_since_refusal / RECOVERY_REQUESTS,
                           (double)(now_ms - rate->refused_ms) / RECOVERY_MS);
    double per_second = rate->per_second * (1 + MARGIN * pow(recovery, 3));
    /* The clock's step of a millisecond must not slow a high rate. */
    rate->next_ms = fmax(rate->next_ms, now - 1) + MS_PER_SECOND / per_second;
    return 0;
}

void rate_note_served(struct rate *rate, int64_t sent_ms) {
    rate->served += sent_ms > rate->measured_from_ms;
    rate->served_since_refusal += sent_ms > rate->refused_ms;
}

void rate_note_refused(struct rate *rate, int64_t sent_ms, int64_t now_ms) {
    if (!rate_is_limited(rate, now_ms)) {
        *rate = (struct rate){PER_SECOND_GUESS, .refused_ms = now_ms, .measured_from_ms = now_ms};
        return;
    }
    rate->refused += sent_ms > rate->measured_from_ms;
    /* Requests that were out together report one and the same excess. */
    if (sent_ms <= rate->refused_ms) return;
    rate->refused_ms = now_ms;
    rate->served_since_refusal = 0;
    int64_t measured_ms = now_ms - rate->measured_from_ms;
    if (rate->served == 0) return;
    double per_second = (1 - MARGIN) * rate->served * MS_PER_SECOND / (double)measured_ms;
    /* A shared endpoint refuses a few requests at any rate, and slowing down would not help. */
    bool is_tolerable = rate->refused < TOLERATED_SHARE * rate->served;
    rate->proven = is_tolerable ? fmax(rate->proven, per_second) : per_second;
    double least = fmax(rate->per_second * KEPT_MIN, PER_SECOND_MIN);
    rate->per_second = fmax(rate->proven, least);
    double kept = fmin(1, MEASURED_MS_MAX / (double)measured_ms);
    rate->measured_from_ms = now_ms - MIN(measured_ms, MEASURED_MS_MAX);
    rate->served *= kept;
    rate->refused *= kept;
}
