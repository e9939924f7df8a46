/* The keeper: one pass for each block. A pass follows the sender's open transaction, checks that
 * the deployment is the accepted one, makes a plan, carries it out, and notes every job's state. It
 * reads no clock and prints nothing. */
#pragma once

#include "keeper/feeds.h"
#include "keeper/job_rows.h"
#include "keeper/report.h"
#include "sender/sender.h"

enum api_use {
    APIS_UNASKED,
    APIS_IN_BACKGROUND, /* A later pass takes up the answers. */
    APIS_AWAITED,       /* A pass waits for them before it chooses. */
};

struct keeper_options {
    const struct profile *profile;
    struct rpc *rpc;
    struct state *state;
    struct signer *signer; /* NULL for a dry run. */
    struct address wallet;
    bool owns_wallet; /* False for a dry run's stand-in. */
    bool prices_all;  /* It simulates every job that is due, in every pass. */
    enum feeds_mode feeds_mode;
    enum api_use api_use;
    struct limits limits;
    struct finality finality; /* Used only where the node has no finalized block. */
    int64_t check_every_ms;
};

struct keeper;

struct keeper *keeper_create(const struct keeper_options *options);
void keeper_destroy(struct keeper *keeper);

/* What passes are to judge. Without one, they judge every action in the head itself. */
struct aim {
    struct next_block next;
    bool chain_is_fast;
    bool *skipped; /* For each action. A pass clears it for those that have a call open. */
    const struct log_hints *hints; /* Or NULL. */
};

/* Each pass reads the aim anew, so it must last as long as the keeper. */
void keeper_take_aim(struct keeper *keeper, const struct aim *aim);
/* Unless `may_start`, it only tends an open transaction. The same head may be passed again. The
 * report holds until the next pass. */
const struct keeper_report *keeper_pass(struct keeper *keeper, const struct header *head,
                                        int64_t now_ms, bool may_start);
/* The logs whose hints would speed up a pass, or NULL. It holds until the next pass. */
const struct log_filter *keeper_racing_logs(const struct keeper *keeper);
/* For learning when APIs have answered; NULL if it asks none. */
struct fetcher *keeper_fetcher(struct keeper *keeper);
/* Between passes, off the race's path: finality, and the periodic checks of links and endpoints. */
MUST_USE bool keeper_tidy(struct keeper *keeper, int64_t now_ms, struct error *err);
/* NULL if it cannot be read. It holds until the next call on this keeper. */
const struct journal *keeper_journal(struct keeper *keeper, struct error *err);
/* For a dry run on a store of its own: from now on, the job counts as having run then. */
MUST_USE bool keeper_suppose_run(struct keeper *keeper, const char *job_id, struct moment run,
                                 struct error *err);
