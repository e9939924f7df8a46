/* What the parts of a pass share. Private to the keeper. */
#pragma once

#include "keeper/keeper.h"
#include "keeper/schedule.h"

/* The deployment as last resolved. */
struct trust {
    struct arena arena;
    const struct identity *identity;
    bool accepted;
    bool op_stack;
    struct error drift; /* Why it no longer resolves, or ERROR_NONE. */
    int64_t checked_ms;
};

/* What this process has learned from nodes. Losing it costs only requests. */
struct hints {
    struct hash verified_head; /* The newest receipt is on this block's chain. */
    int64_t finality_asked_block;
    bool wallet_checked;
    bool has_balance;
    wei balance;
    struct hash balance_block;
    wei action_cost;
    struct hash sent; /* The last attempt sent, and the answers to it: */
    bool sent_taken;
    bool sent_underpriced;
    int64_t searched_nonce; /* The last nonce whose transaction was looked for, and when. */
    int64_t searched_ms;
};

struct keeper {
    struct keeper_options options;
    struct journal journal;
    struct schedule schedule;
    struct trust trust;
    struct hints hints;

    /* These last for one pass. */
    struct arena arena;
    int64_t now_ms;
    struct reader *reader;
    struct scope *scope;
    int64_t nonce; /* The next to sign at, once track_wallet has agreed; else NONCE_UNKNOWN. */
    struct keeper_report report;
};

/* A step does no I/O. It asks the reader for what it lacks, and gives EVAL_PENDING. */
typedef enum eval pass_step(struct keeper *keeper, void *result, struct error *err);
/* Runs the step, fetching in between, until it lacks nothing. */
enum eval pass_complete(struct keeper *keeper, pass_step *step, void *result, struct error *err);
/* Adds to the store's history, inside the caller's transaction. */
MUST_USE bool pass_record(struct keeper *keeper, const char *kind, const char *detail,
                          struct error *err);
