/* What an acceptance sets going, for the operator to see first: the jobs that run at once, the most
 * that a day can cost, and limits that the chain's fees would never meet. */
#pragma once

#include "deployment/identity.h"
#include "keeper/limits.h"
#include "store/store.h"

struct preview_options {
    const struct profile *profile;
    const struct identity *identity;
    struct rpc *rpc;
    struct store *store;
    struct address wallet;
    struct limits limits;
    const struct store_place *place; /* The store's. Only for reading last runs. */
};

/* A run that something else has made. */
struct given_run {
    const char *job_id;
    const char *text; /* For people. */
    int64_t block;
    int64_t block_time;
};

struct given_runs {
    struct given_run *items;
    size_t count;
};

/* Each statement is ACTION=WHEN or JOB=WHEN, where WHEN is a time, a span before now, a block's
 * number or "now". One that names no job with `every` is a usage error. */
MUST_USE bool preview_read_runs(struct arena *arena, struct given_runs *out,
                                const struct preview_options *options, struct text_list statements,
                                struct error *err);

struct first_run {
    const struct action *action;
    struct text_list jobs;
};

struct preview {
    struct first_run *first_runs; /* Of the actions that have a job due. */
    size_t first_run_count;
    wei cancel_max; /* A cancel is never held back, so the last ones may come on top of the ceiling.
                     */
    struct text_list warnings;
};

MUST_USE bool preview_make(struct arena *arena, struct preview *out,
                           const struct preview_options *options, struct error *err);
