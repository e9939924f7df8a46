/* Which jobs exist at one block, and which of them seem due: all that is known short of a
 * simulation. It does no I/O. Each step asks the reader and the schedule for what it lacks, and is
 * run again until it lacks nothing. */
#pragma once

#include "keeper/jobs.h"
#include "keeper/lineup.h"
#include "keeper/schedule.h"
#include "sender/entries.h"

/* A job's call at an open nonce. */
struct open_call {
    struct attempt attempt;
    size_t place;
    bool is_newest; /* Else it has been replaced, but may still be the one that is mined. */
};

enum candidate_stage {
    CANDIDATE_UNCHECKED,
    CANDIDATE_UNEXPLAINED, /* Its condition is false. Its name and the reason can wait. */
    CANDIDATE_SEEMS_DUE,
    CANDIDATE_JUDGED,
};

struct candidate {
    struct job job;
    struct verdict verdict;
    enum candidate_stage stage;
    int64_t turn; /* The lowest goes first. */
    const char *back_off;
    const struct open_call *open;
    bool is_declined;    /* Its condition is false. */
    int64_t mined_block; /* Of the call for its log, or 0. */
    /* The plan's own: */
    struct lineup_call *call;
    bool is_screened; /* Its sketch shows nothing against it. */
    bool is_asked;    /* It is being simulated alone, or is to be. */
};

struct action_jobs {
    const struct action *action;
    enum { ACTION_UNLISTED, ACTION_LISTED, ACTION_CHECKED } stage;
    struct verdict whole; /* For an action without jobs to show. */
    struct candidate *jobs;
    size_t count;
    struct candidate **due; /* In the order of their turns. */
    size_t due_count;
};

struct candidates {
    struct arena *arena;
    const struct profile *profile;
    struct scope *scope;
    struct schedule *schedule;
    const struct header *block;
    struct header next;    /* Number and time of the block in which a call would land. */
    struct map open_calls; /* By their jobs' names and ids. */
    enum eval gate;        /* `ready`, and the reads that have a check. */
    struct action_jobs *actions;
    struct action_jobs *actions_end;
    struct candidate **open; /* Those that have an open call, and are due or failing. */
    size_t open_count;
    size_t due_count;
};

/* Fill in all up to `block` first. */
void candidates_begin(struct candidates *candidates, const struct open_call *open, size_t count);
/* Leaves the action out of this pass. */
void candidates_skip(struct candidates *candidates, size_t action);
/* Goes as far as it can with every action, so that all share their round trips. True once all are
 * ACTION_CHECKED. */
bool candidates_check(struct candidates *candidates);
/* The same, and then names the jobs that are not due and finds their reasons. */
bool candidates_explain(struct candidates *candidates);
/* A job's own failure is its verdict, so that the others go on. */
void candidate_fail(struct candidate *candidate, enum eval outcome, const char *reason);

/* These are for after candidates_explain. The first leaves room for `more` verdicts. */
struct verdict *candidates_verdicts(const struct candidates *candidates, size_t *count,
                                    size_t more);
/* Adds the name of each job that the map knows by its id, or by its whole item. */
void candidates_add_names(const struct candidates *candidates, struct map *jobs);
/* For each action, the verdict that says most about it. */
struct verdict *candidates_summary(const struct candidates *candidates);
