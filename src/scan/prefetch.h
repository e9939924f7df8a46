/* Reads the ranges of a round ahead on worker threads, and hands them over in chain order.
 * One thread calls these functions. It does the reading itself while one range at a time is out. */
#pragma once

#include "scan/range.h"

struct prefetch;

enum scan_result {
    SCAN_CAUGHT_UP,
    SCAN_UNFINISHED, /* Its time ran out, or a stop was requested. */
    /* With these three, err says what happened. */
    SCAN_CHAIN_CHANGED, /* Begin again with a new head. */
    SCAN_STATE_PRUNED,  /* The node has dropped the state of the viewed block. */
    SCAN_FAILED,
};

struct prefetch *prefetch_create(struct rpc *rpc);
void prefetch_destroy(struct prefetch *prefetch);

/* As pace_reach. */
struct reach prefetch_reach(struct prefetch *prefetch);
/* `round` must stay as it is until prefetch_end. */
void prefetch_begin(struct prefetch *prefetch, const struct scan_round *round, int64_t from,
                    int64_t to);
/* Waits for the next range, and gives it with those after it that are ready. They last until the
 * next call. A range that created children is the last of its round, because later ones were read
 * without them; the round's children may then change. *count is 0 after the last range, or once a
 * stop is requested. The result is SCAN_UNFINISHED unless a range has failed. */
enum scan_result prefetch_take(struct prefetch *prefetch, struct range ***out, size_t *count,
                               struct error *err);
/* Waits for the ranges that are being read, and drops all that were not taken. */
void prefetch_end(struct prefetch *prefetch);
/* Between scans: ends the threads and closes their connections. */
void prefetch_rest(struct prefetch *prefetch);
