/* The keeper: one pass for each block. It reads no clock and prints nothing. */
#pragma once

#include "keeper/journal.h"
#include "keeper/limits.h"
#include "profile/identity.h"
#include "signer/signer.h"

struct keeper_options {
    const struct profile *profile;
    struct rpc *rpc;
    struct state *state;
    struct signer *signer; /* NULL for a dry run. */
    struct address wallet;
    bool owns_wallet; /* False for a dry run's stand-in. */
    struct limits limits;
    struct finality finality; /* Used only where the node has no finalized block. */
    int64_t check_every_ms;
};

/* Later ones say more about an action that has several jobs. */
enum standing {
    STANDING_NOT_DUE, /* Off, not due, refused as expected, or not looked at. */
    STANDING_FAULTY,  /* Its simulation gave something unexpected. */
    STANDING_BLOCKED, /* Due, but outside the limits. */
    STANDING_ELIGIBLE,
};

struct verdict {
    const struct action *action;
    const char *job;
    enum standing standing;
    const char *reason;
    /* From STANDING_BLOCKED up: */
    int64_t gas;
    wei cost;
    wei bounty;
};

enum keeper_status {
    KEEPER_FAILED, /* The pass ended early, with `problem`. */
    KEEPER_IDLE,
    KEEPER_WOULD_SEND,
    KEEPER_SENT,    /* A new action went out. */
    KEEPER_PENDING, /* An earlier one is not mined yet. */
    KEEPER_PAUSED,  /* The chain disagrees with the journal; that usually passes. */
    KEEPER_STOPPED, /* Not accepted, or the deployment has drifted. */
    KEEPER_HALTED,
};

struct keeper_report {
    struct header head;
    enum keeper_status status;
    /* Why it failed, paused, stopped or halted, or what else went wrong; else ERROR_NONE. */
    struct error problem;
    const struct identity *identity; /* NULL until it is known. */
    bool accepted;
    bool drifted;

    struct verdict *verdicts; /* One for each action, or NULL if the pass decided nothing. */
    const struct verdict *chosen;
    int64_t simulation_errors;
    const struct attempt *attempt; /* Journaled in this pass. */
    struct settlement *settled;
    size_t settled_count;
    struct settlement *reorged;
    size_t reorged_count;

    int64_t open_nonces;   /* That are expected to be mined. */
    int64_t open_since_ms; /* 0 for none. */
    bool has_balance;
    wei balance;     /* As last seen. */
    wei action_cost; /* Of the last action priced or paid for; 0 if none is known. */
};

struct keeper;

struct keeper *keeper_create(const struct keeper_options *options);
void keeper_destroy(struct keeper *keeper);

/* Follows the open transaction, if any. Then, if `may_start`, takes the first eligible action.
 * The same head may be passed again. The report holds until the next call on this keeper. */
const struct keeper_report *keeper_pass(struct keeper *keeper, const struct header *head,
                                        int64_t now_ms, bool may_start);
/* Between passes, off the race's path: finality, and the periodic checks of links and endpoints. */
MUST_USE bool keeper_tidy(struct keeper *keeper, int64_t now_ms, struct error *err);
/* NULL if it cannot be read. It holds until the next call on this keeper. */
const struct journal *keeper_journal(struct keeper *keeper, struct error *err);
