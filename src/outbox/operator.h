/* What an operator and the relay ask of the outbox, and tell it, through the store alone. So all
 * of this works beside a running service. */
#pragma once

#include "outbox/post.h"

/* Counts every post up to that block as handled by each destination. Inside a transaction. */
MUST_USE bool outbox_pass_over(const struct state *state, int64_t block, struct error *err);
/* Whether any destination got, or may have got, a post of this event (post_event_seq). */
MUST_USE bool outbox_has_had(const struct state *state, bool *out, int64_t event_seq,
                             struct error *err);

struct parked_post {
    const char *key;
    const char *reason;
};

struct queue_status {
    const char *destination;
    int64_t waiting;
    int64_t waiting_since_ms; /* 0 if nothing waits. */
    int64_t posted;
    const char *held_key; /* NULL unless it waits for the operator. */
    const char *held_body;
    const char *problem; /* Why it is held or failing, or NULL. */
    struct parked_post *parked_posts;
    size_t parked_post_count;
};

/* Its cost does not grow with history. */
MUST_USE bool outbox_status(const struct state *state, struct arena *arena,
                            struct queue_status **out, size_t *count, struct error *err);

/* A sentence with the command that answers for the post. */
const char *outbox_held_advice(struct arena *arena, const char *destination, const char *key);
const char *outbox_parked_advice(struct arena *arena, const char *destination, const char *key);

enum post_answer { ANSWER_POSTED, ANSWER_RETRY, ANSWER_SKIP };

/* The operator's answer, with its history entry, in a transaction of its own. ERROR_OPERATOR unless
 * the post is still held or parked; one that keeps failing may be skipped too. */
MUST_USE bool outbox_resolve(const struct state *state, struct arena *arena,
                             const char *destination, const char *key, enum post_answer answer,
                             struct error *err);
/* Such as "post 0x...:3 to x", for each send that is unclear and not held. */
MUST_USE bool outbox_unclear(const struct state *state, struct arena *arena, struct text_list *out,
                             struct error *err);
