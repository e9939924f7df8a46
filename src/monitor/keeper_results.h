/* What a keeper decides, sends and learns, as the fields of results. Its own output, `status` and
 * the status page all show these. */
#pragma once

#include "keeper/job_queries.h"
#include "keeper/keeper.h"
#include "keeper/timeline.h"
#include "monitor/result.h"

struct fields decision_fields(struct arena *arena, const struct profile *profile,
                              const struct keeper_report *report);
/* Adds the action's jobs, from a report that has verdicts. */
void report_count_jobs(const struct keeper_report *report, int64_t counts[JOB_STATE_COUNT],
                       const struct action *action);
/* Whether the action is eligible, and if not, why. */
const char *verdict_text(struct arena *arena, const struct chain *chain,
                         const struct keeper_report *report, const struct verdict *verdict);

#define ATTEMPT_WORDING "{cancel}{job} at nonce {nonce}, up to {gwei} gwei: {hash}"
struct fields attempt_fields(struct arena *arena, const struct attempt *attempt);

#define SETTLEMENT_WORDING                                                                         \
    "{job} at nonce {nonce}, block {block}: {outcome}, gas {cost}, bounty {bounty}: {hash}"
struct fields settlement_fields(struct arena *arena, const struct chain *chain,
                                const struct settlement *settlement);

struct fields job_fields(struct arena *arena, const struct job_status *status);
/* The same with its key, its runs and whether it is overdue. */
struct fields found_job_fields(struct arena *arena, const struct found_job *job, int64_t now_ms);
struct fields job_event_fields(struct arena *arena, const struct chain *chain,
                               const struct job_event *event);

/* How many of its jobs are in each state; zeros if the tally lacks the action. */
const int64_t *action_job_counts(const struct job_tally *tally, const char *action);
/* One field for each state. */
struct fields job_counts_fields(struct arena *arena, const int64_t counts[JOB_STATE_COUNT]);
/* Such as "5 failing, 30 due, 165 waiting", or "none". */
const char *job_counts_text(struct arena *arena, const int64_t counts[JOB_STATE_COUNT]);
