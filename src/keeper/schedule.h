/* When each job last ran, and what follows from that: intervals, back-off and whose turn it is.
 * Runs belong to the deployment, so every wallet's count, and so do those that the operator gave.
 * Like a reader, a schedule is first asked and then loaded. */
#pragma once

#include "base/map.h"
#include "profile/job.h"
#include "store/state.h"

struct last_run {
    bool has_run;
    int64_t block; /* These two are of the last run. A reverted or cancelled call is none. */
    int64_t block_time;
    int64_t tried_block; /* Of its last call, or 0. The lowest has the next turn. */
    int64_t failures;    /* In a row, if that call failed. */
    /* A call that another wallet has sent, and whose receipt it has not seen. */
    int64_t unsettled_block; /* 0 for none. */
    struct hash unsettled_hash;
};

/* A zeroed one is empty. */
struct schedule {
    int64_t state_id; /* The asker's own, or 0. */
    struct arena arena;
    struct map known;
    struct schedule_entry *wanted; /* A list; NULL if nothing waits to be loaded. */
    int64_t others_version;
    int64_t first_time; /* Of the first block at which a `cron` was looked at, or 0. */
};

/* NULL until it has been loaded. */
const struct last_run *schedule_ask(struct schedule *schedule, const char *job_id);
/* The same for a run from before jobs had ids, by the job's name then, or by its very call. */
const struct last_run *schedule_ask_old(struct schedule *schedule, struct arena *arena,
                                        const char *name, const struct evm_call *call);
/* For a job with `cron` that has never run: a stand-in for its last run, from when a live keeper
 * first served its action, or else from when this schedule first saw it. False until it is loaded.
 */
MUST_USE bool schedule_ask_start(struct schedule *schedule, struct arena *arena,
                                 struct last_run *out, const struct action *action,
                                 const struct header *block);
/* Stores that start for each action with `cron` that has none. */
MUST_USE bool schedule_save_starts(struct schedule *schedule, struct state *state,
                                   const struct profile *profile, const struct header *head,
                                   struct error *err);
/* Runs the step, and loads the runs that it asks for, until it lacks none of them. */
enum eval schedule_run(struct schedule *schedule, struct store *store, eval_step *step,
                       void *context, struct error *err);
/* The same, and also fetches what it asks of the reader. */
MUST_USE bool schedule_settle(struct schedule *schedule, struct store *store, struct reader *reader,
                              eval_step *step, void *context, struct error *err);

/* Call when a settlement of the job is added or taken back. */
void schedule_forget(struct schedule *schedule, const char *job_id);
void schedule_clear(struct schedule *schedule);
/* Between passes: forgets everything if it has grown large, or if others have added runs. */
MUST_USE bool schedule_tidy(struct schedule *schedule, const struct state *state,
                            struct error *err);
/* An operator's word that something else ran the job. Inside the caller's transaction. */
MUST_USE bool schedule_give_run(struct store *store, const char *job_id, int64_t block,
                                int64_t block_time, struct error *err);
/* Gives another store each job's last run up to that block. */
MUST_USE bool schedule_copy_runs(struct store *to, struct store *from, const struct header *block,
                                 struct error *err);

/* The block time from which the job is due; 0 if no time holds it back. */
int64_t schedule_next_time(const struct action *action, const struct last_run *last);
/* No I/O. Each gives why the job must wait at this block, or NULL. */
const char *schedule_interval(struct arena *arena, const struct action *action,
                              const struct last_run *last, const struct header *head);
const char *schedule_back_off(struct arena *arena, const struct last_run *last,
                              const struct header *head);
