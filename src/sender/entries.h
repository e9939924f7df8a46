/* The journal's two kinds of entry, and their rows. */
#pragma once

#include "evm/tx.h"
#include "store/listing.h"
#include "store/state.h"

/* Whose call it is. The sender only keeps these. */
struct job_ref {
    const char *action;
    const char *name;
    const char *id;
    const char *inputs; /* What went into the call from outside the chain, or NULL. In attempts. */
};

struct job_ref job_ref_copy(struct arena *arena, struct job_ref job);

enum attempt_kind { ATTEMPT_CALL, ATTEMPT_CANCEL };

/* A private call's gas limit is lowered by less than this, to make its bytes new. */
enum { ATTEMPT_GAS_VARIANTS = 256 };

struct attempt {
    enum attempt_kind kind;
    struct job_ref job; /* For a cancel, that of the call which it cancels. */
    int64_t ordinal;    /* Among the attempts at its nonce. */
    struct tx tx;       /* Its chain id and type are kept only in `raw`. */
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
    struct job_ref job;
    enum outcome outcome;
    int64_t failures; /* The job's reverted or ineffective calls in a row, this one included. */
    int64_t block;
    struct hash block_hash;
    int64_t block_time;
    int64_t gas_used;
    wei cost;
    wei value; /* What the call took along, unless it reverted. */
    wei bounty;
    wei income; /* The part of the bounty seen to arrive in the chain's own coin. */
    int64_t at_ms;
    wei peak_before; /* Of its period's spending. The journal sets this, and `failures`. */
};

const char *attempt_kind_name(enum attempt_kind kind);
/* A revert, or a call without effect. */
bool outcome_is_failure(enum outcome outcome);
const char *outcome_name(enum outcome outcome);
struct attempt attempt_copy(struct arena *arena, const struct attempt *attempt);
/* With its value. */
wei attempt_worst_cost(const struct attempt *attempt);

struct sql_value sql_wei(struct arena *arena, wei amount);
/* A fault that says the store is damaged, unless the cell holds an amount. */
MUST_USE bool sql_read_wei(wei *out, struct sql_value cell, struct error *err);

MUST_USE bool attempts_insert(const struct state *state, struct arena *arena,
                              const struct attempt *attempts, size_t count, struct error *err);
/* In the order of nonce, then signing. Of the first nonce it gives only the newest ATTEMPTS_LOADED:
 * with a private endpoint, one nonce can see any number of lost races. */
enum { ATTEMPTS_LOADED = 32 };
MUST_USE bool attempts_from(const struct state *state, struct arena *arena, struct attempt **out,
                            size_t *count, int64_t nonce, struct error *err);
/* *out is NULL if the journal has no such attempt. */
MUST_USE bool attempt_by_hash(const struct state *state, struct arena *arena, struct attempt **out,
                              int64_t nonce, const struct hash *hash, struct error *err);

MUST_USE bool settlement_insert(const struct state *state, struct arena *arena,
                                const struct settlement *settlement, struct error *err);
/* Newest first. */
MUST_USE bool settlements_newest(const struct state *state, struct arena *arena,
                                 struct settlement **out, size_t *count, int64_t limit,
                                 struct error *err);
MUST_USE bool settlements_before(const struct state *state, struct arena *arena,
                                 struct settlement **out, size_t *count, int64_t nonce,
                                 bool unsuccessful_only, int64_t limit, struct error *err);
/* Gives each of these, which are not stored yet, its job's `failures` in a row. */
MUST_USE bool settlements_count_failures(const struct state *state, struct arena *arena,
                                         struct settlement *settlements, size_t count,
                                         struct error *err);

/* SQL for one cell of a state's newest receipt whose `key`, job or job_id, has that value, and that
 * meets `more`. The range and the order leave a database no plan but the key's index. */
#define OF_NEWEST_RECEIPT(cell, state, key, value, more)                                           \
    "(SELECT " cell " FROM receipt WHERE state_id = " state " AND " key " BETWEEN " value          \
    " AND " value more " ORDER BY " key " DESC, nonce DESC LIMIT 1)"

extern const struct listing TRANSACTION_LISTING;
