/* New heads: from WS_URL, with reconnects, and by polling every POLL_MS without it, or while it is
 * down or silent. */
#pragma once

#include "chain/log_hints.h"

struct heads;

enum heads_result {
    HEADS_NEW,    /* It may skip blocks, or be lower after a reorg or from a lagging node. */
    HEADS_NONE,   /* The time passed, or a stop was requested. */
    HEADS_FAILED, /* A poll failed; the next call tries again when that is due. */
};

struct heads_options {
    int64_t poll_ms;
    const char *stream_url; /* NULL to poll only. */
};

/* From POLL_MS and WS_URL. */
MUST_USE bool heads_options_read(struct heads_options *out, struct settings *settings,
                                 struct error *err);
/* It polls through `rpc`, and keeps time and sleeps by its clock. */
struct heads *heads_create(struct rpc *rpc, const struct heads_options *options);
void heads_destroy(struct heads *heads);
/* Adds a poll halfway to the next. Where blocks come as often as polls, each would else be found
 * so late at times that a transaction misses the one after it. */
void heads_hurry(struct heads *heads);
/* Has the next wait poll at once, unless heads are streamed. */
void heads_poll_now(struct heads *heads);

/* Subscribes to these logs too, where heads are streamed and the node allows it. NULL changes
 * nothing. */
void heads_watch_logs(struct heads *heads, const struct log_filter *filter);
/* Nodes send a block's logs before or just after its head. This waits for them for a small part of
 * a round trip. The hints hold until the next call on `heads`. */
const struct log_hints *heads_await_logs(struct heads *heads, const struct header *head);

/* Gives the newest head; the first call asks for it at once. */
enum heads_result heads_next(struct heads *heads, struct header *out, int64_t timeout_ms,
                             struct error *err);
