/* Which blocks are read again, so that a backend that lags loses no event. No I/O.
 *
 * Behind a balancer, any call may reach a backend that lacks the newest blocks and answers as if
 * they were empty. No other call can vouch for that answer, but a log in it does: the backend had
 * all blocks up to that log's. So only the blocks after the newest log are in doubt, and they stay
 * so until a reply that covers them shows a later log, or until they have been read at an age that
 * no backend lags by. They gave no log before, so what they give later is new and in order.
 *
 * Where one query cannot cover both a log and the doubtful blocks before it, nothing vouches for
 * the empty reply about those. The young ones among them are then cleared by their headers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "scan/pace.h"

enum { LAG_BLOCKS_MAX = 1000, LAG_BLOCKS_MIN = 128 };

struct lookback {
    int64_t settled; /* No block up to here is in doubt. */
    int64_t head;
    int64_t span;   /* The most blocks that one query can cover. */
    int64_t widest; /* The most that one has covered. */
    /* Unless settled: a block whose logs wait, because their reply left doubtful blocks out. */
    int64_t waiting;
    int splits; /* How often the query for that block was cut into narrower ones. */
};

struct block_range {
    int64_t from;
    int64_t to;
};

/* Sets the span for a plan and all of its ranges. */
void lookback_fit(struct lookback *lookback, struct reach reach);
/* What to read next, where the blocks up to `cursor` have been read before. */
struct block_range lookback_plan(const struct lookback *lookback, int64_t cursor);
/* The blocks of that plan whose empty replies are not enough. `from` is past `to` if none are. */
struct block_range lookback_unvouched(const struct lookback *lookback);
/* Takes in a range that was read. `logs` are the blocks of its first and last log, or -1.
 * False if the range must not be stored yet: plan again. */
bool lookback_admit(struct lookback *lookback, struct block_range range, struct block_range logs);
bool lookback_is_waiting(const struct lookback *lookback);
