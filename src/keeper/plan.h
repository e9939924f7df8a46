/* What one pass decides: a verdict on every job, and the calls to make. It does no I/O. Each step
 * asks the reader and the schedule for what it lacks, and is run again until it lacks nothing. */
#pragma once

#include "keeper/candidates.h"
#include "sender/pending.h"

/* Where new calls can go. */
struct room {
    struct lineup_call **ahead; /* The pending calls that are mined before them. */
    size_t ahead_count;
    size_t places;
    wei reserved; /* What the nonces that they do not take can cost. */
};

struct plan_inputs {
    const struct profile *profile;
    struct scope *scope;
    struct pricing pricing;
    struct schedule *schedule;
    const struct job_table *known; /* As the last pass left it. */
    const struct open_call *open;  /* By rising places. */
    size_t open_count;
    const wei *reserved_besides; /* For each awaited place: what all the others can cost. */
    size_t awaited;
    const struct room *room; /* Read from plan_choose on. */
    bool chain_is_fast;
};

struct plan {
    struct plan_inputs inputs;
    struct candidates candidates;
    struct candidate **reviewed; /* For each awaited place; NULL where its job is not due. */
    struct candidate **chosen;
    size_t chosen_count;
    size_t rejected_count;
    int spoiled_rounds;
    struct candidate **surveyed;
    size_t surveyed_count;
    bool has_priced; /* Some call has been simulated. */
    bool is_surveying;
    const char *read_fault; /* Why one of the `reads` fails, or NULL. */
};

/* Lives in the pricing's arena. */
struct plan *plan_create(const struct plan_inputs *inputs);

/* The steps take a plan. This one asks for all that can be asked at once, and needs no answer. Paid
 * actions race other keepers, so their simulations travel with the views. */
eval_step plan_ask_ahead;
/* Judges the jobs whose calls are pending. */
eval_step plan_review;
/* Fills the room with jobs that are due and within the limits, in the profile's order. The jobs of
 * one action take turns. */
eval_step plan_choose;
/* After the send: concludes on all other jobs, and simulates a few of those that seem due. A dry
 * run looks for an eligible job of every action. */
eval_step plan_survey;

/* After plan_review: whether the pending call is still the right one. */
enum validity plan_validity(const struct plan *plan, size_t place, const struct attempt *attempt);
