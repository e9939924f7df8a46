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
    int64_t seq;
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
    int64_t held_seq;
    int64_t skipped;
    struct parked_post last_skip; /* The last that the relay skipped by itself, and when; or 0. */
    int64_t last_skip_ms;
};

/* Its cost does not grow with history. */
MUST_USE bool outbox_status(const struct state *state, struct arena *arena,
                            struct queue_status **out, size_t *count, struct error *err);

/* Whether the relay has skipped a post by itself within the last day. */
bool outbox_has_just_skipped(const struct queue_status *queue, int64_t now_ms);

/* What has become of one post at one destination. */
struct post_fate {
    const char *destination;
    const char *outcome; /* posted, skipped, held, parked, waiting, or passed over. */
    const char *detail;  /* The service's id for it, or the reason, or "". */
    int64_t at_ms;       /* 0 unless it is done with. */
};

/* One for each destination. */
MUST_USE bool outbox_fates(const struct state *state, struct arena *arena, struct post_fate **out,
                           size_t *count, const struct post *post, struct error *err);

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
