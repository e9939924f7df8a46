/* What makes an action with `on` the same action after an edit, and which logs an operator has
 * declared served. Both hold for all wallets of a deployment. */
#pragma once

#include "profile/feed.h"
#include "store/state.h"

struct log_actions {
    const char **ids;    /* For each of the profile's feeds; NULL unless it is such an action's. */
    int64_t first_block; /* Earlier logs count as served. */
};

/* An action has the id of the last one with its name and call, else with its call, else with its
 * name. Those that hold a place among the logs, as they last ran, come before all others. It
 * commits, but a dry run's profile is not remembered. */
MUST_USE bool log_actions_identify(struct state *state, struct arena *arena,
                                   struct log_actions *out, const struct profile *profile,
                                   struct error *err);

/* *out is the block from which a live keeper would serve logs, or -1 if none has a cursor. */
MUST_USE bool log_actions_find_oldest(struct store *store, struct arena *arena, int64_t *out,
                                      struct error *err);
/* Inside a transaction: counts all logs before that block as served. */
MUST_USE bool log_actions_pass_over(struct store *store, int64_t first_block, struct error *err);
