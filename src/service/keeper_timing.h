/* When the keeper makes a pass, and for which block and actions. It joins what the chain's blocks
 * say of time with what the keeper's attention allows, and tells the monitor why it waits. */
#pragma once

#include "chain/block_timing.h"
#include "keeper/attention.h"
#include "keeper/keeper.h"
#include "service/service.h"

struct timing_options {
    int64_t calls_per_day;
    int64_t overdue_s;
    int64_t block_age_max_ms;
};

struct timing {
    struct service *service;
    struct timing_options options;
    struct block_timing blocks;
    struct attention attention;
    struct aim aim;   /* For the pass of this turn. */
    int64_t due_time; /* The earliest at which a job is known to fall due; 0 for none. */
    bool sees_ahead;  /* The last pass did, and left no transaction open. */
    bool has_open_call;
};

MUST_USE bool timing_options_read(struct timing_options *out, struct settings *settings,
                                  struct error *err);
/* For each lead. */
void timing_begin(struct timing *timing, struct service *service,
                  const struct timing_options *options);
void timing_end(struct timing *timing);

/* Takes a turn with a head or a time, sets the aim, and gives whether to make a pass. `repeats`
 * says that the last pass has asked for another by now. */
bool timing_aim(struct timing *timing, const struct turn *turn, bool repeats);
/* False while the bound on calls leaves room only for tending open transactions. */
bool timing_may_start(const struct timing *timing, int64_t now_ms);
void timing_note_pass(struct timing *timing, const struct keeper_report *report);
/* At the end of each turn of `run`. `wake` is what the last pass has asked for. */
struct wake timing_wake(struct timing *timing, struct wake wake);
/* Fails if the head is so old, on a chain that never rests, that it must be hiding work. */
MUST_USE bool timing_check_head_age(const struct timing *timing, struct error *err);
