/* Reads one range of blocks: fetches its logs, follows the children that they create, and has the
 * consumer decode them. Any thread may do it. */
#pragma once

#include "scan/consumer.h"

/* What a run of ranges is read for. It stays as it is while they are being read. */
struct scan_round {
    const struct consumer *consumer;
    struct log_filter filter; /* All addresses, sorted, the known children's included. */
    const struct children *children;
    struct header head;    /* The newest block that counts as final. */
    struct header viewed;  /* Where views are read. */
    int64_t read_before;   /* The cursor: the blocks up to here are being read again. */
    struct hash read_hash; /* That block's, or zero. */
    int64_t start_block;   /* Earlier blocks are searched for children alone. */
    int64_t tip;           /* The head, or a block whose logs are known to be there. */
    struct block_range unvouched;
    bool head_is_finalized;
    bool only_children; /* Only creations are asked for, and nothing is decoded. */
};

/* The filter with those of the children that the round asks for, and its addresses sorted. */
struct log_filter range_filter(struct arena *arena, const struct scan_round *round,
                               struct log_filter filter, const struct children *children);
/* Fills in a range that has only its bounds. Temporaries go to the fetch's arena. */
MUST_USE bool range_read(struct fetch *fetch, struct range *range, const struct scan_round *round,
                         struct error *err);

/* `emitter` is the child at the log's address, or NULL. */
typedef enum eval log_step(void *context, const struct evm_log *log, const struct child *emitter,
                           struct error *err);
/* For a consumer: takes the step for each log from index `first` on, until none is pending. The
 * views that they need travel together. A child's logs from before its creation are left out. */
MUST_USE bool range_each_log(struct decoding *decoding, size_t first, log_step *step, void *context,
                             struct error *err);
/* For a consumer: follows a child from this log's transaction on, unless it is followed already. */
void range_add_child(struct decoding *decoding, const struct child *child,
                     const struct evm_log *log);
