/* One feed of a running keeper, which follows the head.
 *
 * A feed that is *linked* holds all logs up to the block that it has seen. It moves on to a new
 * head by the logs that the pass's first request has brought, and keeps them in memory as guesses.
 * The scan confirms and stores them after the send, with all its care. Any other feed is read by
 * the scan at once, or in the background if that takes long. */
#pragma once

#include "keeper/feed_scan.h"

/* The feeds that catch up in the background. They take turns on one thread, since each scan has
 * many workers of its own. */
struct backlog {
    pthread_mutex_t lock;
    struct live_feed *first;
    size_t count;
    bool is_working;
    bool has_thread; /* That is yet to be joined. Only the keeper's thread uses these two. */
    pthread_t thread;
};

struct live_feed {
    struct backlog *backlog;
    struct feed_scan reading;
    enum feed_result result; /* Of the last read. */
    struct error fault;
    int64_t faults; /* In a row, and the pause that they call for. */
    int64_t pause_ms;
    bool has_caught_up; /* At some time. */
    int64_t read_ms;

    bool is_linked;
    struct checkpoint seen;
    struct arena guess_arena;
    struct feed_notes guesses;
    bool is_on_trial;
    struct members_mark before_trial;
    bool distrusts_blooms; /* The scan has found logs that it did not expect. */
    bool doubts_calls;     /* Those that it took for mined may not be. */

    /* Until the backlog's thread is done with it, that alone has `reading` and the last four. */
    bool has_thread;
    atomic_bool thread_is_done;
    struct live_feed *next;
    struct feed_goal thread_goal;
    enum feed_result thread_result;
    struct error thread_fault;
};

/* Waits until no feed is left in it. Those that are cancelled leave soon. */
void backlog_join(struct backlog *backlog);

/* Zero it, give it a backlog, and call feed_scan_init on its `reading`. This ends both. It must
 * have left the backlog. */
void live_feed_free(struct live_feed *feed);

/* Takes in what its thread has found, if that has ended. */
void live_feed_collect(struct live_feed *feed, int64_t now_ms);
/* Sorted, with the children whose logs it needs. */
struct log_filter live_feed_filter(struct arena *arena, const struct live_feed *feed);
/* Links a feed to the scope's block, by all logs after the block that it has seen. Some logs need
 * the scan, and leave it unlinked. True if any log was its own. */
bool live_feed_advance(struct live_feed *feed, struct scope *scope, struct log_list logs);
/* Adds what these logs of the scope's block would add, until live_feed_end_trial. */
void live_feed_try(struct live_feed *feed, struct scope *scope, struct log_list logs);
void live_feed_end_trial(struct live_feed *feed);
/* For a feed that is not linked. With `waits`, it starts no thread. */
void live_feed_catch_up(struct live_feed *feed, const struct header *head, bool waits,
                        int64_t now_ms);
/* It holds until the next call that changes the feed. */
struct supply live_feed_supply(struct live_feed *feed, struct arena *arena, int64_t head);
/* After the pass: has the scan confirm what was guessed, and removes the logs that are done with.
 * With `may_recheck`, it now and then has the scan read blocks that brought it no log. */
void live_feed_tidy(struct live_feed *feed, const struct header *head, int64_t final_block,
                    bool may_recheck, int64_t now_ms);
