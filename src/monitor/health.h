/* A service's health is a list of named problems, each with its cause and the command that helps.
 * It is worked out at each request from facts that hold stamps rather than ages, so a service that
 * is stuck is seen to be stuck. Stamps are by the wall clock, and 0 stands for none. No I/O. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "monitor/metrics.h"

enum {
    NOTE_BYTES_MAX = ERROR_MESSAGE_BYTES_MAX,
    /* The alert rules have the same two numbers. */
    LOW_GAS_ACTIONS = 20,
    LONG_PAUSE_MS = 300000,
    CLOCK_SLACK_MS = 60000, /* Between a block's time and ours. */
};

enum role {
    ROLE_NONE, /* Starting, or cut off from the database. */
    ROLE_STANDBY,
    ROLE_LEADER,
};

/* What either service knows of itself. A note is a sentence, and empty while it does not apply. */
struct service_facts {
    enum role role;
    int64_t role_since_ms;
    int64_t block;
    int64_t block_ms; /* When it was processed, or last found to be a quiet chain's newest. */
    int64_t block_age_max_ms;
    int64_t rest_ms;     /* For which it has chosen not to look, on top of that. */
    int64_t node_lag_ms; /* How old the node's newest block was when it came, at least. */
    int64_t pause_since_ms;
    int64_t faults;
    char revision[NOTE_BYTES_MAX];

    char standby_note[NOTE_BYTES_MAX];
    char halt_note[NOTE_BYTES_MAX];
    char acceptance_note[NOTE_BYTES_MAX];
    char drift_note[NOTE_BYTES_MAX];
    char pause_note[NOTE_BYTES_MAX];
    char fault_note[NOTE_BYTES_MAX];
    char store_note[NOTE_BYTES_MAX];
    char reload_note[NOTE_BYTES_MAX];
};

/* NULL empties it. */
void note_set(char note[NOTE_BYTES_MAX], const char *text);

/* A problem makes the service unhealthy; a warning does not. */
enum problem_kind {
    PROBLEM_HALTED,
    PROBLEM_UNACCEPTED,
    PROBLEM_DRIFTED,
    PROBLEM_PAUSED,
    PROBLEM_STALLED,
    PROBLEM_NODE_BEHIND,
    PROBLEM_ACTION_UNSEEN,
    PROBLEM_NO_STORE,
    PROBLEM_STORE_UNWRITABLE,
    PROBLEM_EXITED, /* Only ever an alert. */
    PROBLEM_JOB_OVERDUE,
    PROBLEM_FINALITY_STALLED,
    PROBLEM_POST_HELD,
    PROBLEM_POST_OVERDUE,
    WARNING_PAUSED,
    WARNING_FAULT,
    WARNING_RELOAD_REFUSED,
    WARNING_LOW_GAS,
    WARNING_CONDITION, /* One of the profile's alerts, under its own name. */
    WARNING_DESTINATION_FAILING,
    WARNING_POST_PARKED,
    WARNING_POST_SKIPPED,
};

struct problem {
    const char *name;    /* With the subject, it tells one problem from another over time. */
    const char *subject; /* The job or destination, or NULL. */
    const char *cause;
    const char *command;
    bool is_warning;
    /* /healthz lists single overdue jobs, which the page and the alerts have summed up by action.
     */
    bool is_single;
    bool is_sum;

    /* For alerts: */
    bool wakes;             /* True for all but some warnings. */
    bool may_pass;          /* It is usual at a start, and has not lasted yet. */
    bool alerts_by_subject; /* Else problems of its name may share an alert. */
    const char *part;       /* Which action, post or halt it is, or NULL. A new one is news. */
    int64_t count;          /* Of the jobs or items that it stands for. Twice as many are news. */
    int64_t passing_count;  /* Of those, the ones that have not lasted yet. */
    const char *detail;     /* What may lie behind the cause, or NULL. */
};

/* Set the arena, here and in `metrics`, and the time. */
struct health {
    struct arena *arena;
    int64_t now_ms;
    struct problem *problems;
    size_t problem_count;
    bool is_standby;
    bool is_partial; /* Some problems could not be looked for yet. */
    struct metrics metrics;
};

/* The format gives the cause. The result holds until the next is added. */
struct problem *health_add(struct health *health, enum problem_kind kind, const char *subject,
                           const char *format, ...) PRINTF_LIKE(4);
/* Adds what the facts show. It settles METRIC_HEALTHY, so add any other problem first. */
void health_examine(struct health *health, const struct service_facts *facts);
bool health_has(const struct health *health, enum problem_kind kind);
/* False while the service cannot know of all its problems, as before its first block. */
bool health_is_complete(const struct health *health, const struct service_facts *facts);
/* Whether problems of this name are known even then. */
bool problem_is_always_seen(const char *name);
/* Those of the warnings, or of the other problems. */
struct text_list health_causes(const struct health *health, bool warnings);
/* "ok", "standby" or "unhealthy". */
const char *health_verdict(const struct health *health, const struct service_facts *facts);
/* The body of /healthz: the verdict, then a line for each cause. */
void health_write(const struct health *health, struct buffer *out,
                  const struct service_facts *facts);
