/* Feeds a consumer the logs of a chain, from a stored cursor up to a head that the caller chooses.
 * It works in any state. For each head, the caller loads the scan, checks its cursor (reorg_check),
 * rewinds it if need be, and takes steps until it has caught up. One thread calls all this. */
#pragma once

#include "base/backoff.h"
#include "scan/prefetch.h"

struct scan_options {
    struct state *state;
    struct rpc *rpc; /* Its clock gives the time and the stop. */
    struct consumer consumer;
    int64_t deploy_block;
    int64_t slot_ms;
    bool heads_are_finalized; /* No reorg replaces them. */
};

struct scan {
    struct scan_options options;
    /* False until scan_load, and again once memory may differ from the store. The consumer's
     * memory may then differ too. */
    bool loaded;
    struct cursor cursor;
    struct children children;

    struct arena arena; /* Holds the children until the next load. */
    struct arena scratch;
    struct prefetch *prefetch;
    bool topics_are_checked;
    struct lookback lookback;
    int misses;        /* Of the log that the look-back waits for. */
    int64_t reread_ms; /* When doubtful blocks are read again, unless a new block comes first. */
    struct backoff reread_pause;
};

void scan_init(struct scan *scan, const struct scan_options *options);
void scan_free(struct scan *scan);
MUST_USE bool scan_load(struct scan *scan, struct error *err);

enum { START_AFTER_HEAD = -1 };

/* Gives a scan without a cursor one, in memory. `start_block` may be START_AFTER_HEAD. */
void scan_start(struct scan *scan, int64_t start_block, const struct header *head);
/* Commits the cursor as it stands, and whatever the consumer commits without a range. */
MUST_USE bool scan_save(struct scan *scan, enum durability durability, struct error *err);
/* Follows children that no log announces. It commits if one of them is new. */
MUST_USE bool scan_add_children(struct scan *scan, const struct children *children,
                                struct error *err);
/* Takes cursor and consumer back in one commit. Load the scan again afterwards. */
MUST_USE bool scan_rewind(struct scan *scan, const struct checkpoint *fork, struct error *err);

struct scan_goal {
    struct header head;   /* The newest block that counts as final, which may be the latest. */
    struct header viewed; /* Where the consumer's views are read. */
    bool is_new_block;    /* The chain has grown since the last step. */
    /* After this long the step waits only for the ranges that are out. It always reads one. */
    int64_t duration_ms;
};

enum scan_result scan_step(struct scan *scan, const struct scan_goal *goal, struct error *err);

/* Asks the scope's reader for the children that no log announces. They come sorted. */
MUST_USE bool scan_initial_children(struct arena *arena, struct children *out, struct scope *scope,
                                    struct error *err);
