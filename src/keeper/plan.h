/* What one pass decides: a verdict on every job, and the call to make. It does no I/O. Each step
 * asks the reader and the schedule for what it lacks, and is run again until it lacks nothing. */
#pragma once

#include "keeper/jobs.h"
#include "keeper/schedule.h"
#include "sender/pending.h"

struct plan_inputs {
    const struct profile *profile;
    struct scope *scope;
    struct pricing pricing;
    struct schedule *schedule;
    const struct job_table *known; /* As the last pass left it. */
    const struct job_ref *open;    /* The job whose call is pending, or NULL. */
};

struct plan;

/* Lives in the pricing's arena. */
struct plan *plan_create(const struct plan_inputs *inputs);

/* The steps take a plan. This one asks for all that can be asked at once, and needs no answer. Paid
 * actions race other keepers, so their simulations travel with the views. */
eval_step plan_ask_ahead;
/* Judges the job whose call is pending. */
eval_step plan_review;
/* Finds the first job that is due and within the limits, in the profile's order. The jobs of one
 * action take turns. A dry run goes on, to report on every action. */
eval_step plan_choose;
/* After the send: concludes on all other jobs, and simulates a few of those that seem due. */
eval_step plan_survey;

/* A job with its verdict. */
struct candidate {
    struct job job;
    struct verdict verdict;
};

/* After plan_review. NULL if it is no longer a job. */
const struct candidate *plan_reviewed(const struct plan *plan);
/* Whether the reviewed job's pending call is still the right one. */
enum validity plan_validity(const struct plan *plan, const struct attempt *attempt);
/* After plan_choose. NULL if there is nothing to send. */
const struct candidate *plan_chosen(const struct plan *plan);

/* Whether any call has been simulated. */
bool plan_has_priced(const struct plan *plan);

/* These are for after plan_survey. The first leaves room for one more verdict. */
struct verdict *plan_verdicts(const struct plan *plan, size_t *count);
const struct job **plan_jobs(const struct plan *plan, size_t *count);
/* For each action, the verdict that says most about it. */
struct verdict *plan_summary(const struct plan *plan);
/* Why a read fails; NULL if none does. */
const char *plan_read_fault(const struct plan *plan);
