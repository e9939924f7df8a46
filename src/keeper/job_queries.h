/* Questions about the stored jobs, for `jobs`, `why`, `status` and the page. They only read, so
 * they work beside a running keeper. */
#pragma once

#include "keeper/job_rows.h"

struct action_tally {
    const char *action;
    int64_t counts[JOB_STATE_COUNT];
};

struct job_tally {
    int64_t counts[JOB_STATE_COUNT];
    struct action_tally *actions; /* Those that have jobs, the most urgent first. */
    size_t action_count;
};

MUST_USE bool jobs_tally(const struct state *state, struct arena *arena, struct job_tally *out,
                         struct error *err);
/* NULL if the action has no jobs. */
const struct action_tally *job_tally_of(const struct job_tally *tally, const char *action);

/* What job_table_summary gives, without loading the table. It leaves out the counts. */
MUST_USE bool jobs_urgent(const struct state *state, struct arena *arena, struct job_summary *out,
                          int64_t now_ms, struct error *err);

/* Each part may be left zeroed. */
struct job_filter {
    const char *action;
    const char *job;
    const enum job_state *state;
    const char *search; /* A part of the name or the reason, in any letter case. */
    int64_t offset;
    int64_t limit;
};

struct found_job {
    struct job_status status; /* With the last run of any job, whether or not it runs by time. */
    int64_t block;            /* Whose figures its reason has. */
};

/* By urgency, action and key. */
MUST_USE bool jobs_find(const struct state *state, struct arena *arena, struct found_job **out,
                        size_t *count, const struct job_filter *filter, struct error *err);
/* How many there are, whatever the offset and the limit. */
MUST_USE bool jobs_count(const struct state *state, struct arena *arena, int64_t *out,
                         const struct job_filter *filter, struct error *err);
/* The jobs that the action has, and those that are gone but have left changes. */
MUST_USE bool jobs_named(const struct state *state, struct arena *arena, struct text_list *out,
                         const char *action, struct error *err);
