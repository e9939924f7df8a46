/* The simulated protocol: a core contract with jobs, and a module that can be swapped. */
#pragma once

#include "evm/tx.h"

#define GWEI ((wei)1000000000)
#define SIM_CORE "0x00000000000000000000000000000000000000c0"

/* In the profile's order. */
enum sim_job_id {
    SIM_NO_JOB = -1,
    SIM_PAID,     /* Its bounty may grow with the base fee. */
    SIM_CHORE,    /* Unpaid, and called on the module. It may be always due. */
    SIM_CATCHING, /* With too little gas it catches the failure, and succeeds without working. */
    SIM_THRIFTY,  /* It refuses above SIM_THRIFTY_BASE_FEE. */
    SIM_ITEM,     /* The first of a list whose items also carry a figure that changes. */
    SIM_DAILY = SIM_ITEM + 3,
    SIM_CROWD, /* The first of a list that can fill a hundred nonces. */
    SIM_JOB_COUNT = SIM_CROWD + 110,
};

enum { SIM_CALL_GAS = 80000, SIM_HEAVY_GAS = 700000 };
#define SIM_THRIFTY_BASE_FEE (3 * GWEI)

/* A job falls due in rounds, and each round needs one call. A job with an interval is the keeper's
 * to time: the contract takes any call, and counts its runs as rounds. */
struct sim_job {
    int64_t round;
    bool due;
    int64_t gas;
    wei bounty;
    int64_t last_run_s;
};

struct sim_contracts {
    bool guarded;       /* A call that is not due reverts, instead of doing nothing. */
    bool endless_chore; /* Each run makes it due again. */
    int64_t repaid_gas; /* The bounty also holds this many base fees. */
    int reverting_view; /* The job whose view reverts, or SIM_NO_JOB. */
    int64_t revision;   /* Each has a module of its own. */
    struct sim_job jobs[SIM_JOB_COUNT];
};

/* What a call sees. A node may show it other values than the block's own. */
struct sim_context {
    const struct sim_contracts *contracts;
    int64_t timestamp;
    wei base_fee;
};

struct sim_call {
    enum {
        SIM_TRANSFER,
        SIM_WORK,
        SIM_VIEW_STATUS,
        SIM_VIEW_ITEMS,
        SIM_VIEW_MODULE,
        SIM_VIEW_REVISION
    } function;
    int job;
    int64_t round;
    int64_t revision; /* Of the module that it goes to. */
};

struct sim_outcome {
    enum { SIM_SUCCEEDED, SIM_REVERTED, SIM_OUT_OF_GAS } status;
    bool worked;
    int64_t gas_used;
    wei bounty;
    struct bytes output; /* Only with an arena. */
};

const char *sim_profile(struct arena *arena, bool has_revision, int per_block);
const char *sim_action_name(int job);
/* 0 for a job that the contract times. */
int64_t sim_interval_s(int job);
struct address sim_module(int64_t revision);
bool sim_has_code(const struct address *address);

struct sim_contracts sim_deploy(void);
/* By its condition or its interval alone. */
bool sim_is_due(const struct sim_context *context, int job);
struct sim_call sim_decode(const struct evm_call *call);
/* Changes nothing. `arena` is NULL if no output is wanted. */
struct sim_outcome sim_execute(struct arena *arena, const struct sim_context *context,
                               const struct sim_call *call, int64_t gas);
void sim_apply_work(struct sim_contracts *contracts, int job, int64_t timestamp);
