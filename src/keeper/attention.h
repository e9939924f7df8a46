/* Which actions a pass looks at, and how long the keeper leaves the node alone: `check_every` and
 * MAX_CALLS_PER_DAY. Each call is paid for with a share of the day. Paid actions may use all that
 * has been saved up, and the others only the upper half of it, or a turn now and then. No I/O; all
 * stamps are by the steady clock. */
#pragma once

#include "keeper/jobs.h"

enum {
    LOOK_GAP_MS_MAX = 15000, /* Between looks at the clocks, on a quiet chain. */
    PASS_GAP_MS_MAX = MS_PER_MINUTE,
};

struct attention_options {
    const struct profile *profile;
    int64_t calls_per_day; /* 0 for no bound. */
    int64_t overdue_s;
    int64_t pass_gap_ms_max; /* Between passes, even if no action wants one. */
};

struct glance {
    int64_t looked_ms; /* 0 for never. */
    bool has_news;     /* The chain or its time has moved since. */
    bool has_work;     /* So its `check_every` does not hold it up. */
    bool is_withheld;  /* By the bound. */
};

struct attention {
    struct attention_options options;
    struct glance *actions;
    struct glance pass;
    bool *skipped; /* For each action, in the pass that was chosen last. */
    int64_t counted_calls;
    int64_t paid_until_us; /* The calls so far have used up the time until then. */
};

/* MAX_CALLS_PER_DAY. */
MUST_USE bool attention_read_bound(int64_t *out, struct settings *settings, struct error *err);
void attention_begin(struct attention *attention, const struct attention_options *options,
                     int64_t call_count);
void attention_end(struct attention *attention);

void attention_note_news(struct attention *attention);
/* Fills in `skipped`, and gives whether there is cause for a pass. */
bool attention_choose(struct attention *attention, int64_t now_ms);
/* `jobs` is NULL if the pass judged none. */
void attention_note_pass(struct attention *attention, const struct job_table *jobs, int64_t now_ms);
/* `call_count` is the running total. */
void attention_count_calls(struct attention *attention, int64_t call_count, int64_t now_ms);

/* Before these times the bound allows no call, and no action wants one. */
int64_t attention_solvent_ms(const struct attention *attention);
int64_t attention_idle_until_ms(const struct attention *attention);
/* When to come back if no head does; INT64_MAX for never. */
int64_t attention_wake_ms(const struct attention *attention, int64_t now_ms);

/* The action that the bound will first have kept unseen for its `overdue`. */
struct neglect {
    const struct action *action; /* NULL for none. */
    int64_t since_ms;
    int64_t deadline_ms;
};

struct neglect attention_neglect(const struct attention *attention, int64_t now_ms);
