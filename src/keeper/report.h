/* What one pass of the keeper has found and done. */
#pragma once

#include "keeper/jobs.h"
#include "profile/feed.h"
#include "sender/tracker.h"

enum keeper_status {
    KEEPER_FAILED, /* The pass ended early, with `problem`. */
    KEEPER_IDLE,
    KEEPER_WOULD_SEND,
    KEEPER_SENT,    /* A new job's call went out. */
    KEEPER_PENDING, /* An earlier one is not mined yet. */
    KEEPER_PAUSED,  /* The chain disagrees with the journal; that usually passes. */
    KEEPER_STOPPED, /* Not accepted, or the deployment has drifted. */
    KEEPER_HALTED,
};

struct keeper_report {
    struct header head;
    enum keeper_status status;
    /* Why it failed, paused, stopped or halted, or what went wrong with a send; else ERROR_NONE. */
    struct error problem;
    bool is_worth_repeating;         /* At the same block. */
    const struct identity *identity; /* NULL until it is known. */
    bool accepted;

    struct round round;             /* What became of transactions. */
    const struct verdict *verdicts; /* One for each action, or NULL if the pass made no plan. */
    bool has_chosen;                /* It was free to start a job, and looked for one. */
    const struct verdict *chosen;   /* The first of the jobs whose calls it has started. */
    size_t chosen_count;
    const struct verdict *job_verdicts; /* On every job. */
    size_t job_verdict_count;
    int64_t failing_jobs;
    struct error job_fault; /* Of the first of those, or of a read. It stops no other job. */
    const struct verdict *unfunded; /* The first job that the wallet cannot pay for, or NULL. */

    const struct supply *supplies; /* The sets and children, or NULL; see profile/feed.h. */
    const struct job_table *jobs;
    bool jobs_are_new; /* The table's changes are this pass's. */
    int64_t missed_runs;

    int64_t open_nonces;   /* That are expected to be mined. */
    int64_t open_since_ms; /* 0 for none. */
    bool has_balance;
    wei balance; /* As last seen. */
    int64_t balance_ms;
    wei action_cost; /* Of the last action priced or paid for; 0 if none is known. */
};

/* The pass's own problem, or else its job fault. */
const struct error *keeper_problem(const struct keeper_report *report);
/* Notes the jobs that fail or cannot be paid for. `read_fault` may be NULL. */
void report_job_faults(struct keeper_report *report, const struct verdict *verdicts, size_t count,
                       const char *read_fault);
