/* When each job last ran, and what follows from that: intervals, back-off and whose turn it is. */
#pragma once

#include "keeper/entries.h"
#include "profile/job.h"

/* A job's newest settlement. */
struct last_run {
    int64_t nonce; /* -1 if it never ran; the lowest has the next turn. */
    enum outcome outcome;
    int64_t failures;
    int64_t block;
    int64_t block_time;
};

/* Spares a query for each job in each block. A zeroed one is empty. */
struct schedule {
    struct arena arena;
    void *tree;
    size_t count;
};

MUST_USE bool schedule_find(struct schedule *schedule, const struct state *state,
                            struct last_run *out, const char *job, struct error *err);
/* Call when a settlement of the job is added or taken back. */
void schedule_forget(struct schedule *schedule, const char *job);
void schedule_clear(struct schedule *schedule);

/* No I/O. Why the job must wait at this block, or NULL. */
const char *schedule_objection(struct arena *arena, const struct action *action,
                               const struct last_run *last, const struct header *head);
int64_t schedule_failures_after(const struct last_run *last, enum outcome outcome);
