/* Delivers stored posts. Each destination has its own queue, in the posts' order, and its own
 * thread, which commits to a step (step.h), carries it out, and commits the result with the next.
 */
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

/* Call before any post is added. Nothing is sent before outbox_resume. At the first start of a
 * state, every post counts; later, a destination that is new starts from now. */
MUST_USE bool outbox_start(struct outbox *outbox, struct state *state, bool is_first_start,
                           const struct stop *stop, delivery_listener *listener, void *context,
                           struct error *err);
/* The stored posts have been checked against the chain, and there may be new ones. A destination
 * that has been added gets only what follows `first_head`, the final block when the relay began. */
void outbox_resume(struct outbox *outbox, int64_t first_head);
/* No new send starts until outbox_resume: for a reorg, a halt or a missing acceptance. */
void outbox_pause(struct outbox *outbox);
/* For `once`: waits until each queue is empty, held (ERROR_OPERATOR) or failing (a fault). */
MUST_USE bool outbox_drain(struct outbox *outbox, struct error *err);
/* Lets the sends in flight end, and joins the threads. It may be started again. */
void outbox_stop(struct outbox *outbox);
