/* What a profile's expressions see at one block. Evaluating does no I/O: a view call is put to the
 * reader, and the result is EVAL_PENDING until the caller has fetched and evaluates again. */
#pragma once

#include "profile/identity.h"

enum eval {
    EVAL_DONE,
    EVAL_PENDING,
    EVAL_UNANSWERED, /* The node failed; err says how. Worth another try. */
    EVAL_FAILED,     /* A view reverted or did not decode, or a value is out of range; see err. */
};

struct scope;

/* Lives in the arena. `wallet` may be NULL. */
struct scope *scope_create(struct arena *arena, const struct profile *profile,
                           const struct identity *identity, struct reader *reader,
                           const struct address *wallet);

/* The revision at this block, to compare with the identity's. */
enum eval scope_revision(struct scope *scope, const char **out, struct error *err);
/* Evaluates all `reads`. */
enum eval scope_reads(struct scope *scope, struct error *err);
/* Evaluates the profile's `ready` condition: false before the protocol has launched, when its
 * reads may revert and nothing is due. */
enum eval scope_ready(struct scope *scope, bool *out, struct error *err);
