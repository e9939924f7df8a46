/* A running keeper's table of job states, from pass to pass. Memory holds the truth, so that a job
 * turns overdue also while the store cannot be written. */
#pragma once

#include "keeper/job_rows.h"
#include "keeper/plan.h"
#include "keeper/report.h"
#include "sender/sender.h"

/* Fill in the first, and leave the rest zeroed. */
struct job_states {
    struct state *state;
    struct job_table *table; /* The newer of the two; NULL until it is loaded. */
    struct job_table tables[2];
    struct job_counts counts;
    bool is_unsaved;
};

/* Does nothing once it has succeeded. */
MUST_USE bool job_states_load(struct job_states *states, struct error *err);
void job_states_free(struct job_states *states);

/* A pass whose plan has judged every job. */
struct surveyed_pass {
    struct plan *plan;
    const struct pricing *pricing;
    const struct sender *sender;
    const struct journal *journal;
    const bool *skipped; /* For each action; or NULL. */
};

/* Makes the next table, and gives the report its verdicts and its jobs' faults. */
MUST_USE bool job_states_advance(struct job_states *states, struct keeper_report *report,
                                 const struct surveyed_pass *pass, struct error *err);
MUST_USE bool job_states_save(struct job_states *states, int64_t block, int64_t now_ms,
                              struct error *err);
