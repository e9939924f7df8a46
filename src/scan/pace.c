#include "scan/pace.h"

#include <math.h>

enum {
    SPAN_INITIAL = 10000, /* The commonest limit. */
    SPAN_MAX = 10000000,
    SERVED_BEFORE_RETRIAL = 16,
    REFUSALS_AS_PROOF = 3,
    REPLY_BYTES_AIM = 256 << 10,
    REPLY_BYTES_MIN = PACE_BUDGET_BYTES / PACE_WINDOW_MAX,
    REPLY_BYTES_ALONE = 1 << 20,
    WINDOW_GROWTH = 4,
};

struct pace pace_initial(void) {
    return (struct pace){.span = SPAN_INITIAL, .limit = SPAN_INITIAL, .window = 1};
}

/* Closes in on a refused span by halves, and now and then tests whether the limit has gone. */
static int64_t trial_span(const struct pace *pace) {
    if (pace->trying || pace->served == 0) return pace->span;
    int64_t gap = pace->refused_span - pace->span;
    if (gap > 1 && gap > pace->span / 8) return pace->span + gap / 2;
    bool may_double =
        pace->refused_trials < REFUSALS_AS_PROOF || pace->served >= SERVED_BEFORE_RETRIAL;
    return may_double && pace->span < SPAN_MAX ? 2 * pace->span : pace->span;
}

struct pace_request pace_plan(const struct pace *pace, int64_t blocks, size_t running) {
    double span = fmin((double)trial_span(pace), (double)blocks);
    /* Where requests are rationed, the few that are out may be larger. */
    double aim = pace->was_throttled ? fmax(REPLY_BYTES_AIM, REPLY_BYTES_ALONE / pace->window)
                                     : REPLY_BYTES_AIM;
    if (span * pace->bytes_per_block > aim) span = fmax(1, floor(aim / pace->bytes_per_block));
    double bytes_max = fmax(2 * (span * pace->bytes_per_block + (double)pace->header_bytes),
                            running == 0 ? (double)REPLY_BYTES_ALONE : (double)REPLY_BYTES_MIN);
    return (struct pace_request){
        .span = (int64_t)span,
        .bytes_max = (size_t)bytes_max,
        .serial = pace->started,
        .is_trial = (int64_t)span > pace->span,
    };
}

/* It tries a wider range only while no limit is known, so that a passing error is got over. */
struct reach pace_reach(const struct pace *pace) {
    return (struct reach){pace->limit,
                          pace_plan(pace, pace->refused_span ? pace->span : SPAN_MAX, 0).span};
}

void pace_start(struct pace *pace, const struct pace_request *request) {
    pace->started++;
    pace->trying |= request->is_trial;
}

static void note_served(struct pace *pace, const struct pace_request *request,
                        struct pace_reply reply) {
    pace->served++;
    if (request->is_trial && request->span > pace->span) {
        pace->span = request->span;
        pace->refused_trials = 0;
    }
    if (pace->span > pace->limit) pace->limit = pace->span;
    if (pace->span >= pace->refused_span) pace->refused_span = 0;
    size_t log_bytes = reply.bytes > reply.header_bytes ? reply.bytes - reply.header_bytes : 0;
    pace->header_bytes = reply.header_bytes;
    /* Believes in denser history at once, and in sparser history by steps. */
    pace->bytes_per_block =
        fmax((double)log_bytes / (double)request->span, pace->bytes_per_block / 2);
    double window =
        pace->was_throttled ? pace->window + 1 / pace->window : pace->window * WINDOW_GROWTH;
    pace->window = fmin(window, PACE_WINDOW_MAX);
}

/* Only a refused trial marks a limit. Any other refusal may have been a passing error, or a run of
 * dense blocks, so the way back up stays open. */
static void note_refused(struct pace *pace, const struct pace_request *request) {
    int64_t span = request->span;
    if (span <= pace->span) {
        pace->span = (span + 1) / 2;
        pace->refused_span = pace->served = pace->refused_trials = 0;
    } else if (request->is_trial) {
        pace->served = 0;
        if (pace->refused_span == 0 || span < pace->refused_span) pace->refused_span = span;
        /* Narrower ranges were served in between, so this is no outage. */
        if (pace->refused_trials < REFUSALS_AS_PROOF) pace->refused_trials++;
        if (pace->refused_trials == REFUSALS_AS_PROOF) pace->limit = pace->span;
    }
}

void pace_finish(struct pace *pace, const struct pace_request *request, enum pace_result result,
                 struct pace_reply reply) {
    if (request->is_trial) pace->trying = false;
    switch (result) {
    case PACE_SERVED: note_served(pace, request, reply); break;
    case PACE_REFUSED: note_refused(pace, request); break;
    case PACE_TOO_LARGE:
        pace->bytes_per_block =
            fmax(pace->bytes_per_block, 4 * (double)request->bytes_max / (double)request->span);
        break;
    case PACE_DOUBTED: /* It says nothing of the provider's limit. */
    case PACE_FAILED: break;
    }
}

void pace_throttle(struct pace *pace, const struct pace_request *request) {
    /* Requests that were out together report one and the same excess. */
    if (request->serial < pace->started_before_cut) return;
    pace->started_before_cut = pace->started;
    pace->window = fmax(1, pace->window / (pace->was_throttled ? 2 : WINDOW_GROWTH));
    pace->was_throttled = true;
}
