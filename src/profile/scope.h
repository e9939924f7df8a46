/* A profile at one block: its contracts' addresses, and the conditions that guard all its actions.
 * As with expr/eval.h, a result is EVAL_PENDING until the caller has fetched and asks again. */
#pragma once

#include "expr/eval.h"
#include "profile/profile.h"

struct scope {
    const struct profile *profile;
    const struct identity *identity; /* NULL while that is being resolved. */
    struct evaluator evaluator;
    const struct supply *supplies; /* See feed.h. NULL unless a keeper has read the logs. */
};

/* Lives in the arena. `wallet` may be NULL. */
struct scope *scope_create(struct arena *arena, const struct profile *profile,
                           const struct identity *identity, struct reader *reader,
                           const struct address *wallet);
/* For an expression that belongs to no job or log. */
struct frame scope_frame(struct scope *scope);
/* Of a contract that has an address, in a scope that has an identity. */
const struct address *scope_address(const struct scope *scope, const struct contract *contract);

enum reads { READS_ALL, READS_CHECKED };
/* Evaluates the `reads`, or those with a `check`, which guard every action. Fails as the first does
 * that fails, but asks for all. */
enum eval scope_reads(struct scope *scope, enum reads which, struct error *err);
/* Evaluates the profile's `ready` condition: false before the protocol has launched, when its
 * reads may revert and nothing is due. */
enum eval scope_ready(struct scope *scope, bool *out, struct error *err);
