/* The profile's own alerts: which of their conditions hold, and since when. They have a reader of
 * their own and are looked at after a pass, so they can neither fail nor delay its calls. */
#pragma once

#include "base/map.h"
#include "keeper/keeper.h"

enum { CONDITION_NAME_BYTES_MAX = 65, CONDITION_TEXT_BYTES_MAX = 600 };

/* An alert whose condition holds, or cannot be checked. Plain data. */
struct condition {
    char name[CONDITION_NAME_BYTES_MAX];
    char text[CONDITION_TEXT_BYTES_MAX];
    int64_t fires_ms;      /* By the wall clock: when it will have lasted its `for`. */
    int64_t count;         /* Of the items that hold, and at least 1. */
    int64_t passing_count; /* Of those, the ones that lack their `for`, but for the oldest. */
};

/* Starts zeroed. */
struct conditions {
    const struct condition *items;
    size_t count;
    bool are_known; /* Every alert has had an answer. */

    struct arena arenas[2]; /* For the latest look, and the one before. */
    size_t looks;
    struct condition_memory *memories; /* One for each alert. */
};

bool conditions_exist(const struct profile *profile);
/* At the report's block, seen as `next`. It logs each condition that has begun to hold. */
void conditions_look(struct conditions *conditions, const struct keeper_options *options,
                     const struct keeper_report *report, struct next_block next);
/* Asks what a look would, through a new scope and its reader, and keeps nothing. */
MUST_USE bool conditions_rehearse(const struct profile *profile, struct scope *scope,
                                  struct reader *reader, struct error *err);
void conditions_clear(struct conditions *conditions);
