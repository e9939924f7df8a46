#include "scan/lookback.h"

#include <sys/param.h>

enum { QUERIES_IN_DOUBT_MAX = 8, SPLITS_MAX = 10 };

static int64_t within_lag_limits(int64_t blocks) {
    return MAX(LAG_BLOCKS_MIN, MIN(blocks, LAG_BLOCKS_MAX));
}

/* Where queries are narrow, reading again takes many, so fewer blocks stay in doubt. */
static int64_t depth_of(const struct lookback *lookback) {
    return within_lag_limits(QUERIES_IN_DOUBT_MAX * MAX(lookback->span, lookback->widest));
}

bool lookback_is_waiting(const struct lookback *lookback) {
    return lookback->waiting > lookback->settled;
}

/* A waiting log gives narrowed ranges time to grow back, but not for ever: its block may be too
 * large for any query. */
void lookback_fit(struct lookback *lookback, struct reach reach) {
    if (!lookback_is_waiting(lookback)) lookback->splits = 0;
    lookback->span = lookback->splits < SPLITS_MAX ? reach.limit : MIN(reach.limit, reach.present);
}

struct block_range lookback_plan(const struct lookback *lookback, int64_t cursor) {
    int64_t first = lookback->settled + 1, head = lookback->head, span = lookback->span;
    if (lookback_is_waiting(lookback)) {
        /* What does not fit into one query with the waiting log goes before it. */
        int64_t out_of_reach = lookback->waiting - span;
        return (struct block_range){first,
                                    out_of_reach >= first ? out_of_reach : lookback->waiting};
    }
    /* The query for new blocks covers what it can. The rest is read once enough has aged. */
    bool has_aged = head - lookback->settled >= 2 * depth_of(lookback);
    return (struct block_range){has_aged ? first : MAX(first, MIN(cursor + 1, head - span + 1)),
                                head};
}

struct block_range lookback_unvouched(const struct lookback *lookback) {
    return (struct block_range){
        MAX(lookback->settled, lookback->head - within_lag_limits(lookback->widest)) + 1,
        lookback->waiting - lookback->span};
}

bool lookback_admit(struct lookback *lookback, struct block_range range, struct block_range logs) {
    lookback->widest = MAX(lookback->widest, range.to - range.from + 1);
    if (range.from > lookback->settled + 1) {
        if (logs.from >= 0 && lookback_is_waiting(lookback)) lookback->splits++;
        if (logs.from >= 0) lookback->waiting = logs.from;
        return logs.from < 0;
    }
    int64_t aged = MAX(lookback->head - depth_of(lookback), lookback->waiting - lookback->span);
    lookback->settled = MAX(lookback->settled, MAX(logs.to, MIN(range.to, aged)));
    return true;
}
