/* How wide the next range of blocks is, and how many are asked for at once. No I/O.
 * A provider's limits are learnt from refusals alone, because the hints in them can be wrong. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PACE_WINDOW_MAX = 48,
    /* What all replies in flight or waiting to be stored may add up to. Parsed, they take about
     * five times as much. */
    PACE_BUDGET_BYTES = 8 << 20,
};

struct pace {
    int64_t span;         /* The widest range that is believed to be served. */
    int64_t refused_span; /* The narrowest trial that was refused; 0 for none. */
    int64_t served;       /* Ranges since the last refusal. */
    int refused_trials;   /* In a row. */
    int64_t limit;        /* The widest range, as far as refusals have proven it. */
    bool trying;          /* A range wider than `span` is out. */
    double bytes_per_block;
    size_t header_bytes; /* What a reply takes however narrow its range. */
    double window;       /* How many ranges may be out. */
    bool was_throttled;
    int64_t started;
    int64_t started_before_cut;
};

struct pace_request {
    int64_t span;
    size_t bytes_max; /* A larger reply is abandoned. */
    int64_t serial;
    bool is_trial;
};

enum pace_result {
    PACE_SERVED,
    PACE_REFUSED,   /* By the provider, or silently cut short. */
    PACE_DOUBTED,   /* Cut short, or from a backend that lags. Only this range is narrowed. */
    PACE_TOO_LARGE, /* The reply passed bytes_max. */
    PACE_FAILED,    /* For a reason that says nothing about the range. */
};

struct pace_reply {
    size_t bytes;
    size_t header_bytes; /* A part of `bytes`. */
};

/* How many blocks one request can cover. */
struct reach {
    int64_t limit;   /* At best. A time-out or a passing error does not lower it. */
    int64_t present; /* With the next request. */
};

struct pace pace_initial(void);
/* The next request, for at most `blocks` blocks. It counts once it is started. */
struct pace_request pace_plan(const struct pace *pace, int64_t blocks, size_t running);
struct reach pace_reach(const struct pace *pace);
void pace_start(struct pace *pace, const struct pace_request *request);
void pace_finish(struct pace *pace, const struct pace_request *request, enum pace_result result,
                 struct pace_reply reply);
/* The provider asked for a pause while this request was out. */
void pace_throttle(struct pace *pace, const struct pace_request *request);
