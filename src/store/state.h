/* A state is one service's part of a store, separate by mode and wallet. One process leads it. */
#pragma once

#include "store/store.h"

enum state_service { SERVICE_KEEPER, SERVICE_RELAY };

/* As it is stored and shown. */
const char *service_name(enum state_service service);

struct state_key {
    enum state_service service;
    bool live;
    const char *wallet; /* "" for none. */
};

enum takeover {
    TAKEOVER_FREE,    /* The last leader, if any, stopped or died. */
    TAKEOVER_EXPIRED, /* It only fell silent, and may yet finish a send that it had committed. */
};

struct state {
    struct store *store;
    int64_t id; /* The state_id column of its rows: a hash of deployment and key, so it can move. */
    struct state_key key;
    enum takeover takeover;
    struct lead *lead; /* NULL unless this process leads it. */
    bool wallet_taken; /* Why state_lead failed: standing by would not help. */
};

/* Creates the state if it is new, and takes the lead: a kernel lock under SQLite, a fenced lease
 * that renews itself under PostgreSQL. ERROR_LOCKED names the holder; it is also the answer where
 * a live keeper of another deployment has this wallet on this chain. */
MUST_USE bool state_lead(struct state *out, struct store *store, const struct state_key *key,
                         struct error *err);
void state_resign(struct state *state);
/* No I/O. False once the lead is lost or in doubt: resign, and lead again from stored rows. */
bool state_still_leads(const struct state *state);
/* Makes state_still_leads false, while what is under way can still be committed. */
void state_retire(struct state *state);

/* The leader's write transaction, ended by store_end. ERROR_LOCKED if the lead has passed on. */
MUST_USE bool state_begin(struct state *state, enum durability durability, struct error *err);

/* Tries a small write, if any transaction has failed since the last check that passed. */
MUST_USE bool state_check_writable(struct state *state, struct error *err);

/* Every later leader is told TAKEOVER_EXPIRED too, until one calls this in the transaction that
 * records which of its rows the silent leader may yet act on. */
MUST_USE bool state_settle_takeover(struct state *state, struct error *err);
/* In the leader's transaction. Each new leader starts without any. */
MUST_USE bool state_set_fingerprints(struct state *state, const char *fingerprints,
                                     struct error *err);

struct state_summary {
    struct state state;
    bool running;
    const char *holder; /* Such as "pid 812 on host-a"; the last one if not running. */
    int64_t started_ms;
    struct text_list standbys;
    const char *fingerprints; /* Of the files that it runs; "" if unknown. */
};

/* All states of the deployment, for commands that work beside a service. */
MUST_USE bool state_list(struct store *store, struct arena *arena, struct state_summary **out,
                         size_t *count, struct error *err);

/* The rest is for the two drivers. */

/* In a transaction: creates or updates the state's row for its new leader, and reads `takeover`. */
MUST_USE bool state_claim(struct state *state, struct error *err);
/* Like state_still_leads, but also true while it retires. */
bool state_holds_lead(const struct state *state);
/* Whether no other deployment on the chain may use this state's wallet. */
bool state_needs_wallet(const struct state *state);
/* Each fails with its own ERROR_LOCKED. */
bool state_refuse_held(const struct state *state, const char *holder, struct error *err);
bool state_refuse_wallet(struct state *state, const char *holder, struct error *err);
bool state_refuse_lost(const struct state *state, struct error *err);

/* "pid 812 on host-a". */
const char *process_name(struct arena *arena);
