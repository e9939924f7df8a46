#include "relay/lookback.h"

enum { QUERIES_IN_DOUBT_MAX = 8 };

static int64_t lower(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t higher(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Where queries are narrow, reading again takes many, so fewer blocks stay in doubt. */
static int64_t depth_of(const struct lookback *lookback) {
    return higher(LAG_BLOCKS_MIN, lower(QUERIES_IN_DOUBT_MAX * lookback->span, LAG_BLOCKS_MAX));
}

bool lookback_is_waiting(const struct lookback *lookback) {
    return lookback->waiting > lookback->settled;
}

struct stretch lookback_plan(const struct lookback *lookback, int64_t cursor) {
    int64_t first = lookback->settled + 1, head = lookback->head, span = lookback->span;
    if (lookback_is_waiting(lookback)) {
        /* What does not fit into one query with the waiting log goes before it. */
        int64_t out_of_reach = lookback->waiting - span;
        return (struct stretch){first, out_of_reach >= first ? out_of_reach : lookback->waiting};
    }
    /* The query for new blocks covers what it can. The rest is read once enough has aged. */
    bool has_aged = head - lookback->settled >= 2 * depth_of(lookback);
    return (struct stretch){has_aged ? first : higher(first, lower(cursor + 1, head - span + 1)),
                            head};
}

bool lookback_admit(struct lookback *lookback, struct stretch range, struct stretch logs) {
    if (range.from > lookback->settled + 1) {
        if (logs.from >= 0) lookback->waiting = logs.from;
        return logs.from < 0;
    }
    int64_t aged = higher(lookback->head - depth_of(lookback), lookback->waiting - lookback->span);
    lookback->settled = higher(lookback->settled, higher(logs.to, lower(range.to, aged)));
    return true;
}
