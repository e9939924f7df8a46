/* What both services and their operator keep: acceptances, halts and the history.
 * Writers run inside the caller's transaction. */
#pragma once

#include "store/listing.h"
#include "store/state.h"

struct acceptance {
    const char *revision;
    const char *digest;
    const char *modules;
    int64_t at_ms;
};

MUST_USE bool acceptance_add(struct store *store, const struct acceptance *acceptance,
                             struct error *err);
/* The newest for this digest, or for any if that is NULL. *out is NULL if there is none. */
MUST_USE bool acceptance_latest(struct store *store, struct arena *arena, struct acceptance **out,
                                const char *digest, struct error *err);

struct halt {
    int64_t id; /* Small, and never used again within the deployment. */
    int64_t state_id;
    const char *kind;   /* Such as "foreign_nonce". */
    const char *detail; /* What was known, for the operator. */
    int64_t at_ms;
};

/* Fills in the id. Services use halt_raise, in deployment/halt.h. */
MUST_USE bool halt_add(struct state *state, struct halt *halt, struct error *err);
/* *out is NULL if the state is not halted. */
MUST_USE bool halt_current(const struct state *state, struct arena *arena, struct halt **out,
                           struct error *err);
/* Fails (ERROR_OPERATOR) unless that halt is still the state's current one. */
MUST_USE bool halt_clear(const struct state *state, int64_t id, struct error *err);

/* A start, recovery or operator's decision. The program's version is added. */
struct history_entry {
    int64_t state_id; /* 0 for the whole deployment. */
    int64_t at_ms;
    const char *kind; /* "start", "recovery", "halt", "accept", "resolve", ... */
    const char *detail;
    /* Where NULL, these two are as in the state's last entry. */
    const char *digest;
    const char *revision;
    bool routine; /* Only the newest routine entries of each kind are kept. */
};

MUST_USE bool history_add(struct store *store, const struct history_entry *entry,
                          struct error *err);

/* The state's newest entry of this kind, with its time and detail. *out is NULL if there is none.
 */
MUST_USE bool history_latest(const struct state *state, struct arena *arena,
                             struct history_entry **out, const char *kind, struct error *err);

enum { HISTORY_ROUTINE_ROWS_MAX = 1000 };

extern const struct listing HISTORY_LISTING;
