/* Reads one feed's logs from its stored cursor up to a head, as a consumer of the scan. Any one
 * thread may do that at a time. */
#pragma once

#include <stdatomic.h>

#include "keeper/members.h"
#include "scan/scan.h"

enum { WAITING_LOGS_MAX = 10000 };

struct feed_scan {
    const struct profile *profile;
    const struct feed_rules *rules;
    struct arena arena;
    struct identity identity; /* A copy, since a long read outlives the deployment's. */
    struct log_filter filter; /* Sorted, and without the children. */
    struct children initial_children;
    struct scan scan;
    struct members members;
    int64_t first_block;      /* Earlier logs count as served. */
    bool includes_first_head; /* A first start serves the logs that are just ripe, too. */
    const char *holder;       /* With FEED_ELSEWHERE: that keeper's wallet. */
    size_t noted_count;       /* The notes that it has committed so far. */

    struct arena scratch;
    int64_t head;
    int64_t progress_at_ms;
    struct checkpoint seal; /* The newest change that no reorg can undo, until it is stored. */
    bool has_absorbed;      /* Memory is ahead of the store. */
    int64_t saved_ms;
    size_t saved_bytes;
    /* Other threads may use these three. */
    _Atomic int64_t reached;
    atomic_bool is_cancelled;
    atomic_bool has_halted; /* It has raised a halt in the keeper's state. */
};

/* It may ask the scope's reader for the children that exist from the start. Free it either way.
 * `action_id` is for the feed of an action with `on`. */
MUST_USE bool feed_scan_init(struct feed_scan *self, const struct feed_rules *rules,
                             const char *action_id, struct scope *scope, struct state *state,
                             struct rpc *rpc, struct error *err);
void feed_scan_free(struct feed_scan *self);

enum feed_result {
    FEED_CAUGHT_UP,
    FEED_UNFINISHED,
    FEED_FULL, /* So many logs await their calls that it reads no more. */
    FEED_ELSEWHERE,
    FEED_FAILED,
};

struct feed_goal {
    struct header head;
    bool is_on_chain; /* The head is known to descend from the cursor. */
    int64_t duration_ms;
};

enum feed_result feed_scan_read(struct feed_scan *self, const struct feed_goal *goal,
                                struct error *err);
/* Loads it if need be, and gives how many blocks it has yet to read. */
MUST_USE bool feed_scan_distance(struct feed_scan *self, int64_t *out, int64_t head,
                                 struct error *err);
bool feed_scan_is_full(const struct feed_scan *self);
/* For logs that did not come through the scan. The list is tidy, and creates no child. */
enum eval feed_scan_note(const struct feed_scan *self, struct scope *scope, struct feed_notes *out,
                         struct log_list logs, struct error *err);
