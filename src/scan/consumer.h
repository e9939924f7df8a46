/* What a scan serves. A consumer says which logs it wants, decodes each range of them on a worker
 * thread, stores the result in the transaction that moves the cursor, and takes it back after a
 * reorg. So it has each log exactly once, in chain order, whenever the process is killed. */
#pragma once

#include "scan/cursor.h"
#include "scan/fetch.h"
#include "scan/lookback.h"

struct range {
    struct arena arena; /* Holds all below, until the range has been committed. */
    int64_t from;
    int64_t to;
    void *decoded;   /* The consumer's, */
    bool is_durable; /* like this: others will act on it, so a power cut must not undo it. */

    struct hash parent;      /* Of its first block that is new. */
    struct hash hash;        /* Of its last block. */
    struct block_range logs; /* The blocks of its first and last log; -1 without any. */
    struct checkpoint *checkpoints;
    size_t checkpoint_count;
    struct children children; /* Those created in it. */
};

/* A range while a worker reads it. See range.h for what a consumer can do with it. */
struct decoding {
    const struct scan_round *round;
    struct range *range;
    struct arena *arena;   /* For temporaries. */
    struct reader *reader; /* For views, at the block that the step has named. */
    struct fetched fetched;
};

struct scan_progress {
    int64_t block;
    int64_t target;
    bool only_children; /* Blocks before the start are being searched for children. */
};

struct consumer {
    const char *name; /* Of its cursor, within the state. */
    void *context;
    void *decoder; /* All that worker threads see of the consumer. Only `filter` may change it. */

    /* Asked before each round of ranges, while no worker runs. The scan adds the children. With
     * `only_children`, it needs only the logs that create them. */
    struct log_filter (*filter)(void *decoder, struct arena *arena, bool only_children);
    /* On any thread, and perhaps for a range that is then dropped. */
    bool (*decode)(const void *decoder, struct decoding *decoding, struct error *err);
    /* Inside each transaction that saves the cursor. There may be no range. */
    bool (*commit)(void *context, struct range *const *ranges, size_t count, struct error *err);
    /* After each such commit of a step. `progress` is NULL if blocks were only read again. */
    void (*committed)(void *context, struct range *const *ranges, size_t count,
                      const struct scan_progress *progress);
    /* Inside the transaction that takes the cursor back: undoes all that came after this block. */
    bool (*rewind)(void *context, int64_t block, struct error *err);

    /* Both NULL without children. The first comes before `decode`, on its thread, and calls
     * range_add_child for what the logs from index `first` on create. */
    bool (*find_children)(const void *decoder, struct decoding *decoding, size_t first,
                          struct error *err);
    bool (*is_factory)(const void *decoder, const struct child *child);

    /* May be NULL. True if it has taken the ranges into memory, for a later `commit` to store. The
     * cursor then moves in memory alone, and gets no checkpoints in them. They create no child. */
    bool (*absorb)(void *context, struct range *const *ranges, size_t count);
};
