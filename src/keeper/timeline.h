/* What happened to a job, or to all jobs of an action, around some time: changes of state,
 * receipts, and the keeper's own starts and halts among them. It only reads the store. */
#pragma once

#include "sender/entries.h"

/* In the order in which they happen within one pass. */
enum event_kind { EVENT_KEEPER, EVENT_RECEIPT, EVENT_CHANGE, EVENT_KIND_COUNT };

struct job_event {
    enum event_kind kind;
    int64_t at_ms;
    int64_t number;     /* Rises among the events of its kind. */
    int64_t block;      /* 0 for the keeper's own. */
    const char *job;    /* "" for the keeper's own. */
    const char *what;   /* A state, "missed", a receipt's outcome, or such as "start". */
    const char *detail; /* The reason, or a receipt's hash. */
    wei cost;
};

struct timeline_question {
    const char *action;
    const char *job; /* NULL for all of the action's. */
    int64_t at_ms;
    size_t before; /* How many events are wanted up to that time, and after it. */
    size_t after;
};

struct timeline {
    struct job_event *events; /* Oldest first. */
    size_t count;
    size_t before_count;              /* Those up to the time that was asked for. */
    const struct job_event *in_force; /* The last change of state by then, or NULL. */
};

MUST_USE bool timeline_load(const struct state *state, struct arena *arena, struct timeline *out,
                            const struct timeline_question *question, struct error *err);
