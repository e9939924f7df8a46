/* The state of every job, with its reason and since when. Each pass turns the last table and its
 * own verdicts into the next table, and a list of what changed. No I/O. */
#pragma once

#include "base/map.h"
#include "keeper/offer.h"

enum job_state {
    JOB_WAITING,   /* It is not due, or its call is refused as expected. */
    JOB_RESTING,   /* It is due, but its last calls failed on chain. */
    JOB_FAILING,   /* A view or its simulation gives something unexpected. */
    JOB_HELD_BACK, /* It is due, but outside the limits. */
    JOB_DUE,       /* Only another job's turn, or a dry run, keeps it from being sent. */
    JOB_OPEN,      /* Its transaction awaits a block. */
    JOB_STATE_COUNT,
};

const char *job_state_name(enum job_state state);

/* A point on the chain. Either part is 0 where it is not known. */
struct moment {
    int64_t block;
    int64_t time;
};

/* What one pass found out about one job. Of two for one name, the later state counts. */
struct verdict {
    const struct action *action;
    const char *job;
    enum job_state state;
    const char *reason;
    bool is_due;               /* For certain, which a failing job may not be. */
    bool is_chosen;            /* Its call goes out in this pass. */
    bool is_simulated;         /* Else a job that seems due may yet be refused or held back. */
    bool is_unanswered;        /* It fails because the node does. */
    bool awaits_api;           /* Nothing is decided until an answer comes. */
    bool hides_jobs;           /* It stands for an action whose jobs could not be listed. */
    bool is_skipped;           /* It stands for an action that this pass did not look at. */
    const struct offer *offer; /* NULL unless its call was priced. */
    const char *job_id;
    const char *inputs;     /* Of the call that was priced, as job_inputs gives them. */
    struct moment last_run; /* Only for a job that runs by time. */
    struct moment next_run; /* Only while that alone makes it wait. */
};

struct job_status {
    const char *action;
    const char *job;
    enum job_state state;
    const char *reason;
    int64_t since_ms;
    int64_t undone_ms;        /* Since when it has needed a run that it did not get, or 0. */
    int64_t overdue_after_ms; /* Negative for never. */
    bool was_due;             /* For certain, since its last run. */
    int64_t simulated_block;  /* Where a simulation last gave this state, or 0. Not stored. */
    struct gas_need gas;      /* As last found, and at which block, or 0. Not stored either. */
    int64_t gas_block;
    struct moment last_run;
    struct moment next_run;
};

/* When it is overdue, by the wall clock; INT64_MAX for never. */
int64_t job_deadline_ms(const struct job_status *status);

struct job_change {
    const struct job_status *status; /* For a missed run, the state in which it was missed. */
    enum { CHANGE_STATE, CHANGE_CLOCK, CHANGE_MISSED, CHANGE_GONE } kind;
};

/* A zeroed one is empty. */
struct job_table {
    struct arena arena;
    struct job_status *items;
    size_t count;
    struct map by_name;
    struct job_change *changes; /* From the table before. */
    size_t change_count;
};

/* Empties the table, and makes room. */
void job_table_reset(struct job_table *table, size_t capacity);
struct job_status *job_table_add(struct job_table *table, const struct job_status *status);

enum { URGENT_JOBS_MAX = 10 };

struct job_summary {
    int64_t counts[JOB_STATE_COUNT];
    int64_t overdue;
    const struct job_status
        *urgent[URGENT_JOBS_MAX]; /* Not waiting; the earliest deadline first. */
    size_t urgent_count;
};

struct job_summary job_table_summary(const struct job_table *table, int64_t now_ms);
/* Such as "work is overdue: undone since ..., and now held back: ...". */
const char *job_overdue_text(struct arena *arena, const struct job_status *status);

struct pass_findings {
    const struct profile *profile;
    const struct verdict *verdicts;
    size_t verdict_count;
    const struct map *done; /* By name, the jobs that have had a run since the last table. */
    const char *hindrance;  /* Why jobs that are due were not sent. */
    int64_t block;
    int64_t now_ms;
    int64_t overdue_s;   /* For actions without their own. */
    bool live;           /* A dry run does no work, so nothing is overdue or missed in it. */
    const bool *skipped; /* For each action, whether its jobs stay as they were; or NULL. */
};

void job_table_advance(struct job_table *next, const struct job_table *last,
                       const struct pass_findings *findings);
