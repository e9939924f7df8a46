/* The relay turns logs into stored posts. Each pass checks halts, chain, contracts and acceptance,
 * has the scan read up to the newest block that counts as final, and tells the outbox when it may
 * send. The relay is that scan's consumer: decode.h words the logs, and rows.h stores the posts. */
#pragma once

#include "outbox/outbox.h"
#include "relay/rows.h"
#include "scan/scan.h"

/* What monitoring needs. */
struct relay_health {
    int64_t cursor_block; /* -1 until it is known, like `head`. */
    int64_t head;         /* The newest block that counts as final. */
    int64_t head_moved_ms;
    int64_t progress_ms; /* When the cursor last moved, or a new block gave it nothing to do. */
    int64_t undecodable_count;
    int64_t halt_id; /* 0 unless halted. */
    bool accepted;
    const char *broken_link; /* One that it goes on with, or NULL; lasts until the next pass. */
};

/* All are called on the thread of relay_pass, after the commit that they tell of. */
struct relay_listener {
    void *context;
    /* At the first pass, and when the identity or its acceptance has changed. */
    void (*identified)(void *context, const struct identity *identity, int64_t block,
                       bool accepted);
    void (*stored)(void *context, const struct post_batch *batch);
    void (*progressed)(void *context, const struct scan_progress *progress);
    void (*reorged)(void *context, const struct rewound *rewound);
};

struct relay_options {
    const struct profile *profile;
    const char *deployment; /* As in struct store_place. */
    struct rpc *rpc;        /* Its clock gives the time and the stop. */
    struct finality finality;
    int64_t check_every_ms; /* Links and endpoints. */
    int64_t from_block;     /* -1 for the default. */
    struct outbox *outbox;  /* Started; NULL in a dry run. */
    bool with_payload;
    struct relay_listener listener;
};

struct relay {
    struct relay_options options;
    struct relay_health health;
    bool sending;   /* The outbox has been told that the stored posts are good. */
    bool new_block; /* Set by the caller when it sees one: a frozen node is no progress. */
    bool caught_up; /* The last pass reached its head. A long scan takes several. */

    struct state *state;
    struct deployment deployment;
    struct post_decoder decoder;
    struct scan scan;
    struct relay_summary summary;
    struct map orphans;
    struct arena arena; /* Holds these two, and is loaded with the scan. */

    struct children initial_children; /* Those that no log announces. */
    struct arena children_arena;
    int64_t resolve_at_ms;  /* When the links and endpoints are checked again. */
    struct hash checked_at; /* The block that the identity was last compared with. */
    struct header head;
    struct header viewed;     /* Where contracts are read: the head, if the node has its state. */
    int64_t pruned_until_ms;  /* Until then, the node is taken to lack that state. */
    struct header first_head; /* Where a publishing relay without a cursor starts. */
    int64_t reported_changes; /* Of the identity, to the listener. */
    struct arena scratch;     /* For one pass, like the two below. */
    const char *reorg_cause;
    struct rewound rewound;
};

/* The relay must not be moved afterwards. */
void relay_init(struct relay *relay, struct state *state, const struct relay_options *options);
void relay_free(struct relay *relay);

/* ERROR_OPERATOR while it is halted, or would publish without an acceptance. */
MUST_USE bool relay_pass(struct relay *relay, struct error *err);
