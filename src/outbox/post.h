/* A stored announcement: a row of the table `post`, which the scan writes and the outbox reads. */
#pragma once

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
};

/* The oldest posts after `seq` that are not withdrawn. */
MUST_USE bool posts_after(const struct state *state, struct arena *arena, struct post **out,
                          size_t *count, int64_t seq, int64_t limit, struct error *err);
/* How many posts after `seq` are not withdrawn, and when the oldest was stored (0 for none). */
MUST_USE bool posts_waiting(const struct state *state, int64_t *count, int64_t *since_ms,
                            int64_t seq, struct error *err);
/* Whether it is an event's second or later post, after a reorg or a rewind. */
bool post_has_returned(const struct post *post);
