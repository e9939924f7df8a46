/* The journal's two kinds of entry, and their rows. */
#pragma once

#include "evm/tx.h"
#include "store/state.h"

enum attempt_kind { ATTEMPT_CALL, ATTEMPT_CANCEL };

struct attempt {
    enum attempt_kind kind;
    const char *action; /* For a cancel, that of the call which it cancels. */
    const char *job;
    struct tx tx; /* Its chain id and type are kept only in `raw`. */
    wei extra_fee;
    wei bounty;    /* Expected. */
    int64_t block; /* Of the decision. */
    int64_t at_ms;
    struct hash hash;
    struct bytes raw;
};

enum outcome {
    OUTCOME_SUCCESS,
    OUTCOME_NO_EFFECT,
    OUTCOME_REVERTED,
    OUTCOME_CANCELLED,
    OUTCOME_ABANDONED, /* An operator gave the nonce up: it was used, and no attempt has a receipt.
                        */
};

/* What closed a nonce. */
struct settlement {
    int64_t nonce;
    struct hash hash;
    const char *action;
    const char *job;
    enum outcome outcome;
    int64_t failures; /* The job's reverted or ineffective calls in a row, this one included. */
    int64_t block;
    struct hash block_hash;
    int64_t block_time;
    int64_t gas_used;
    wei cost;
    wei bounty;
    wei income; /* The part of the bounty seen to arrive in the chain's own coin. */
    int64_t at_ms;
    wei peak_before; /* Of its period's spending; the journal sets it. */
};

const char *attempt_kind_name(enum attempt_kind kind);
const char *outcome_name(enum outcome outcome);
wei attempt_worst_cost(const struct attempt *attempt);

struct sql_value sql_wei(struct arena *arena, wei amount);
/* A fault that says the store is damaged, unless the cell holds an amount. */
MUST_USE bool sql_read_wei(wei *out, struct sql_value cell, struct error *err);

MUST_USE bool attempt_insert(const struct state *state, struct arena *arena,
                             const struct attempt *attempt, int64_t ordinal, struct error *err);
/* In the order of nonce, then signing. */
MUST_USE bool attempts_from(const struct state *state, struct arena *arena, struct attempt **out,
                            size_t *count, int64_t nonce, struct error *err);

MUST_USE bool settlement_insert(const struct state *state, struct arena *arena,
                                const struct settlement *settlement, struct error *err);
/* Newest first. */
MUST_USE bool settlements_newest(const struct state *state, struct arena *arena,
                                 struct settlement **out, size_t *count, int64_t limit,
                                 struct error *err);
/* *out is NULL if the job has none. */
MUST_USE bool settlement_of_job(const struct state *state, struct arena *arena,
                                struct settlement **out, const char *job, struct error *err);
