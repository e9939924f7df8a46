/* A job is an action, or an action for one element of its list, at one block. */
#pragma once

#include "chain/sequence.h"
#include "profile/scope.h"

struct job {
    const struct action *action;
    struct scope *scope;
    const struct value *item;
    const struct trigger *trigger; /* The log that it serves, or NULL. */
    /* These are NULL until job_name. */
    const char *name;      /* The action's, with the key if there is one: "release[0x...]". */
    const char *item_name; /* The same with the whole item for its key. */
    const char *id; /* What its last run is kept under: the call and the key, not the action. */
    const cJSON *pinned;         /* The inputs of its pending call, or NULL. */
    struct awaited_view awaited; /* By its condition. */
};

/* At most JOBS_MAX for one action. Elements that repeat give jobs of one name. */
enum { JOBS_MAX = 100000 };
enum eval jobs_of_action(struct scope *scope, struct job **out, size_t *count,
                         const struct action *action, struct error *err);
/* Until its key has been evaluated, the job goes by its item. */
enum eval job_name(struct job *job, struct error *err);

/* Evaluates `when`. It asks an API only if the rest of the condition leaves the outcome open. */
enum eval job_due(struct job *job, bool *out, struct error *err);
/* Why `when` is false. It never fails. */
enum eval job_why_not(const struct job *job, const char **out);
/* Refuses raw calldata whose selector the action does not list. */
enum eval job_call(const struct job *job, struct evm_call *out, struct error *err);

/* For a job that is due: asks the APIs for all that its call needs. Once this is EVAL_DONE, nothing
 * below or in job_call lacks an answer. */
enum eval job_gather(const struct job *job, struct error *err);
/* For the journal: the answers and the token's price that went into its call, or NULL. */
const char *job_inputs(const struct job *job);
/* Their start, for a line of a report. */
const char *inputs_text(struct arena *arena, const char *inputs);

struct simulation {
    const char *refusal; /* An expected refusal, such as "CooldownActive(3)"; NULL on success. */
    wei bounty;          /* Expected; a token's is valued at its stated price. WEI_MAX if only
                          * logs can show it, and the call was one that may share. */
};

/* Runs the job's call. EVAL_FAILED is an unexpected revert or result, with a
 * message that says what to do. */
enum eval job_simulate(const struct job *job, struct simulation *out,
                       const struct execution *execution, struct error *err);

/* The same for a call that has run in a sequence. Ask ahead for what that may need besides. */
enum eval job_judge(const struct job *job, struct simulation *out, const struct evm_call *call,
                    const struct simulated *run, struct error *err);
void job_ask_ahead(const struct job *job, const struct evm_call *call);

struct job_receipt {
    bool had_effect;   /* True for an action that names no effect. */
    bool names_bounty; /* The action has a bounty_event, so `bounty` is what was received. */
    wei bounty;
};

/* What the logs of a successful call to `to` show. `inputs` are the call's, or NULL. It asks the
 * node nothing. */
struct job_receipt job_read_receipt(struct scope *scope, const struct action *action,
                                    const struct address *to, const char *inputs,
                                    const struct receipt *receipt);
