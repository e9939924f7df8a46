/* The store's side of a queue: records the last result and commits to the next step, together. */
#pragma once

#include "outbox/rows.h"

/* What this process knows of the post at the head. A restart forgets it, which errs on the safe
 * side: the settling time begins again, by a clock that cannot jump. */
struct head_memory {
    int64_t seq;
    int64_t last_send_ended_ms; /* By the steady clock, like retry_at_ms. */
    enum finding finding;
    char lookup_problem[ERROR_MESSAGE_BYTES_MAX];
    enum doubt doubt;
    int failures;
    int64_t retry_at_ms;
    bool is_failing;
    char problem[ERROR_MESSAGE_BYTES_MAX]; /* "" while all is well. */
};

/* The outcome of a request, not yet committed. */
struct result {
    struct pending pending; /* As it is to be stored, */
    const char *service_id; /* unless this says that it was posted. */
};

struct step_input {
    struct state *state;
    struct queue_id queue;
    const struct destination *destination;
    int64_t settle_ms;
    int64_t first_head;
    const struct result *result; /* NULL for none. */
    bool may_advance;            /* Else only the result is recorded. */
};

enum step_kind {
    STEP_AGAIN, /* A row has changed. */
    STEP_SEND,  /* The pending post is committed as unclear. */
    STEP_LOOK_UP,
    STEP_WAIT,
    STEP_DEFER, /* A limit asks for a longer wait than `once` sits out. */
    STEP_AWAIT_OPERATOR,
    STEP_IDLE,
};

struct step {
    enum step_kind kind;
    struct pending pending; /* For a send: as it stands if the send certainly fails. */
    const char *newest_id;
    bool is_probe; /* The post is not the head, but is sent to settle a doubt about it. */
    bool settled;
    int64_t wait_ms;
    struct delivery deliveries[2]; /* Of the result and of the step. */
    size_t delivery_count;
};

/* Writes only if there is something to write. After a failure, call again with the same result. */
MUST_USE bool step_take(struct head_memory *memory, struct arena *arena, struct step *out,
                        const struct step_input *input, struct error *err);

/* The post as it stands once a send of it may have arrived. */
struct pending pending_after_send(struct pending pending);
