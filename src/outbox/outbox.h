/* Delivers stored posts: each destination has its own queue, in chain order, and its own thread. */
#pragma once

#include "base/stop.h"
#include "outbox/post.h"

struct outbox;

/* Reads PUBLISH_TO and each destination's settings; no I/O. Without `publishing`, credentials
 * are not needed and only outbox_preview works. */
MUST_USE bool outbox_create(struct outbox **out, struct settings *settings, bool publishing,
                            struct error *err);
void outbox_destroy(struct outbox *outbox);

struct preview {
    const char *destination;
    const char *text; /* Exactly what it would be sent. */
};

size_t outbox_preview(struct outbox *outbox, struct arena *arena, struct preview **out,
                      const struct post *post);

enum delivery_outcome { DELIVERY_POSTED, DELIVERY_HELD, DELIVERY_PARKED, DELIVERY_SKIPPED };

struct delivery {
    const char *destination;
    const char *key;
    enum delivery_outcome outcome;
    const char *detail; /* The service's id for the post, or the reason. */
};

/* Called from the destinations' threads once an outcome is committed. */
typedef void delivery_listener(void *context, const struct delivery *delivery);

/* Call before the first scan. Nothing is sent before outbox_resume. */
MUST_USE bool outbox_start(struct outbox *outbox, struct state *state, const struct stop *stop,
                           delivery_listener *listener, void *context, struct error *err);
/* The stored posts have been checked against the chain, and there may be new ones. A destination
 * that has been added gets only what follows `first_head`, the final block when the relay began. */
void outbox_resume(struct outbox *outbox, int64_t first_head);
/* No new send starts until outbox_resume: for a reorg, a halt or a missing acceptance. */
void outbox_pause(struct outbox *outbox);
/* For `once`: waits until each queue is empty, held (ERROR_OPERATOR) or failing (a fault). */
MUST_USE bool outbox_drain(struct outbox *outbox, struct error *err);
/* Lets the sends in flight end, and joins the threads. It may be started again. */
void outbox_stop(struct outbox *outbox);

/* Whether any destination got, or may have got, a post of this event: its first_seq, else its seq.
 * Works inside a transaction. */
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
    int64_t parked;
    const char *held_key; /* NULL unless it waits for the operator. */
    const char *held_body;
    const char *problem; /* Why it is held or failing, or NULL. */
    struct parked_post *parked_posts;
    size_t parked_post_count;
};

/* From the store alone, so it works beside the service; its cost does not grow with history. */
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
