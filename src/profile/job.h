/* A job is an action, or an action for one element of its list, at one block. */
#pragma once

#include "profile/scope.h"

struct job {
    const struct action *action;
    const char *name;      /* The action's, with the key if there is one: "release[0x...]". */
    const char *item_name; /* The same with the whole item for its key. */
    struct scope *scope;
    const struct value *item;
};

/* At most JOBS_MAX for one action; elements that repeat count once. */
enum { JOBS_MAX = 10000 };
enum eval jobs_of_action(struct scope *scope, struct job **out, size_t *count,
                         const struct action *action, struct error *err);
/* Evaluates the key. Until then, the job goes by its item's name. */
enum eval job_name(struct job *job, struct error *err);
/* What its last run is kept under: the call and the key, and not the action's name. */
const char *job_id(const struct job *job);

/* Evaluates `when`. *why_not is NULL if the job is due. */
enum eval job_due(const struct job *job, const char **why_not, struct error *err);
/* Refuses raw calldata whose selector the action does not list. */
enum eval job_call(const struct job *job, struct evm_call *out, struct error *err);

struct simulation {
    const char *refusal; /* An expected refusal, such as "CooldownActive(3)"; NULL on success. */
    wei bounty;          /* Expected; a token's is valued at its stated price. */
};

/* Runs the job's call. EVAL_FAILED is an unexpected revert or result, with a
 * message that says what to do. */
enum eval job_simulate(const struct job *job, struct simulation *out,
                       const struct execution *execution, struct error *err);

struct job_receipt {
    bool had_effect;   /* True for an action that names no effect. */
    bool names_bounty; /* The action has a bounty_event, so `bounty` is what was received. */
    wei bounty;
};

/* What the logs of a successful call to `to` show. It asks the node nothing. */
struct job_receipt job_read_receipt(struct scope *scope, const struct action *action,
                                    const struct address *to, const struct receipt *receipt);
