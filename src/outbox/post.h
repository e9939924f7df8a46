/* A stored announcement: a row of the table `post`, which the relay writes and the outbox reads. */
#pragma once

#include "store/listing.h"
#include "store/state.h"

struct post {
    int64_t seq;     /* Rises in chain order within a state, and is never used again. */
    const char *key; /* "<hash>:<log index>": see log_origin. */
    int64_t block;
    const char *event;
    const char *text;
    const char *brief;   /* NULL, or a shorter wording with the same figures. */
    const char *link;    /* NULL for none. */
    const char *payload; /* JSON: the contract's address and the decoded arguments. */
    /* After a reorg: the seq of this event's first post, else 0. A destination that has had any
     * post of the event must not get this one. It is the post's own seq where a new event has taken
     * the key of a withdrawn one. */
    int64_t first_seq;
    const char *to; /* Its destinations, each between commas: ",x,slack,". NULL for all. */
};

/* What became of a post at one destination. */
enum delivery_outcome { DELIVERY_POSTED, DELIVERY_HELD, DELIVERY_PARKED, DELIVERY_SKIPPED };

struct delivery {
    const char *destination;
    const char *key;
    enum delivery_outcome outcome;
    const char *detail; /* The service's id for the post, or the reason. */
};

/* Called from the destinations' threads once an outcome is committed. */
typedef void delivery_listener(void *context, const struct delivery *delivery);

/* The oldest posts after `seq` that are not withdrawn. */
MUST_USE bool posts_after(const struct state *state, struct arena *arena, struct post **out,
                          size_t *count, int64_t seq, int64_t limit, struct error *err);
/* How many posts after `seq` are not withdrawn, and when the oldest was stored (0 for none).
 * With a destination, only those count that are meant for it. */
MUST_USE bool posts_waiting(const struct state *state, int64_t *count, int64_t *since_ms,
                            int64_t seq, const char *destination, struct error *err);
/* The newest post up to that block that is not withdrawn, or 0. Its cost grows with later posts. */
MUST_USE bool posts_last_seq(const struct state *state, int64_t *out, int64_t block,
                             struct error *err);
bool post_is_for(const struct post *post, const char *destination);
/* What destinations know its event by, across reorgs. */
int64_t post_event_seq(const struct post *post);
/* Whether it is an event's second or later post, after a reorg or a rewind. */
bool post_has_returned(const struct post *post);

struct dated_post {
    struct post post; /* Without its brief and its payload. */
    int64_t block_time;
    bool is_withdrawn;
};

/* These two are for the status page, and give the newest first. */
MUST_USE bool posts_before(const struct state *state, struct arena *arena, struct dated_post **out,
                           size_t *count, int64_t seq, int64_t limit, struct error *err);
/* The block time, name and value of the last 500 that have a value to plot. */
MUST_USE bool posts_plotted(const struct state *state, struct arena *arena, struct sql_rows *out,
                            struct error *err);

extern const struct listing POST_LISTING;
