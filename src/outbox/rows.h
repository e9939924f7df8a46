/* The outbox's tables. Writers run inside the caller's transaction. */
#pragma once

#include "outbox/decision.h"
#include "store/listing.h"

struct queue_id {
    const struct state *state;
    const char *destination;
};

enum { START_BLOCK_UNKNOWN = -2 };

/* Texts are "" where they have no value. */
struct queue_row {
    const char *destination;
    int64_t start_seq;
    int64_t taken_seq;
    int64_t posted;
    const char *newest_id;
    int64_t not_before_ms;
    const char *problem;
    int64_t start_block;
    int64_t sign_ins_spent_ms;
    const char *refused_credentials;
};

/* See 004-outbox.sql. */
struct pending {
    int64_t event_seq;
    int64_t seq;
    const char *key;
    const char *token;
    const char *body;
    const char *target;
    enum pending_status status;
    int64_t attempts;
    int64_t first_sent_ms;
    bool contested;
    const char *reason;
    int64_t waiting_since_ms;
};

/* Makes these the state's queues. One that joins a relay which has run before, or was left out last
 * time, starts after the last post, and has yet to learn its start block. */
MUST_USE bool queues_activate(const struct state *state, struct arena *arena,
                              struct text_list destinations, bool is_first_start,
                              struct error *err);
MUST_USE bool queues_active(const struct state *state, struct arena *arena, struct queue_row **out,
                            size_t *count, struct error *err);
MUST_USE bool queue_load(struct queue_id queue, struct arena *arena, struct queue_row *out,
                         struct error *err);
/* Keeps other writers off the queue and its pending posts until the transaction ends. */
MUST_USE bool queue_lock(struct queue_id queue, struct error *err);
MUST_USE bool queue_clear_problem(struct queue_id queue, struct error *err);
/* Stores the problem, and those of the destination's limits that must outlast a restart. */
MUST_USE bool queue_note(struct queue_id queue, const struct destination *destination,
                         const char *problem, struct error *err);
bool queue_is_noted(const struct queue_row *row, const struct destination *destination,
                    const char *problem);
MUST_USE bool queue_set_start_block(struct queue_id queue, int64_t block, struct error *err);
MUST_USE bool queue_take(struct queue_id queue, int64_t seq, struct error *err);
/* When the nth newest post went out; 0 if fewer went out after `since_ms`. */
MUST_USE bool queue_posted_at(struct queue_id queue, struct arena *arena, int64_t *out_ms,
                              int64_t nth, int64_t since_ms, struct error *err);

/* The one that may be on its way, else the oldest unsent one. In these, *out is NULL for none. */
MUST_USE bool pending_head(struct queue_id queue, struct arena *arena, struct pending **out,
                           struct error *err);
/* Of those after `seq` that wait to be sent, the one whose last try is longest ago. */
MUST_USE bool pending_least_tried(struct queue_id queue, struct arena *arena, struct pending **out,
                                  int64_t seq, struct error *err);
MUST_USE bool pending_of_event(struct queue_id queue, struct arena *arena, struct pending **out,
                               int64_t event_seq, struct error *err);
/* Oldest first. */
MUST_USE bool pending_all(struct queue_id queue, struct arena *arena, struct pending **out,
                          size_t *count, struct error *err);
MUST_USE bool pending_save(struct queue_id queue, const struct pending *pending, struct error *err);
MUST_USE bool pending_drop(struct queue_id queue, int64_t event_seq, struct error *err);
/* Turns it into a delivery: posted under this id ("" if unknown), or skipped if that is NULL.
 * Doing so again changes nothing. */
MUST_USE bool pending_finish(struct queue_id queue, struct arena *arena, int64_t event_seq,
                             const char *service_id, struct error *err);
/* The relay's own skip, which keeps the reason. */
MUST_USE bool pending_skip(struct queue_id queue, struct arena *arena,
                           const struct pending *pending, struct error *err);
/* Marks whatever may be on its way, in every queue of the state. */
MUST_USE bool pending_contest_all(const struct state *state, struct error *err);
const char *pending_status_name(enum pending_status status);

/* Whether it has posted or skipped this event. */
MUST_USE bool queue_has_finished(struct queue_id queue, struct arena *arena, bool *out,
                                 int64_t event_seq, struct error *err);

extern const struct listing DELIVERY_LISTING;
