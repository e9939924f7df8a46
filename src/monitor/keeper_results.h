/* What a keeper decides, sends and learns, as the fields of results. Its own output, `status` and
 * the status page all show these. */
#pragma once

#include "keeper/keeper.h"
#include "monitor/result.h"

struct fields decision_fields(struct arena *arena, const struct profile *profile,
                              const struct keeper_report *report);
/* Whether the action is eligible, and if not, why. */
const char *verdict_text(struct arena *arena, const struct chain *chain,
                         const struct keeper_report *report, const struct verdict *verdict);

#define ATTEMPT_WORDING "{cancel}{job} at nonce {nonce}, up to {gwei} gwei: {hash}"
struct fields attempt_fields(struct arena *arena, const struct attempt *attempt);

#define SETTLEMENT_WORDING                                                                         \
    "{job} at nonce {nonce}, block {block}: {outcome}, gas {cost}, bounty {bounty}: {hash}"
struct fields settlement_fields(struct arena *arena, const struct chain *chain,
                                const struct settlement *settlement);

struct fields job_fields(struct arena *arena, const struct job_status *status);
