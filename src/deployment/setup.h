/* What every command works with: the settings, the profile that they name, and the place of its
 * state. The node and the store are opened when they are first needed. */
#pragma once

#include "deployment/identity.h"
#include "store/records.h"

/* Contracts may refuse to pay the zero address, so simulations without a wallet pose as this. */
#define STAND_IN_WALLET "0x000000000000000000000000000000000000dEaD"

struct setup {
    struct arena *arena; /* Lasts as long as the setup. */
    struct settings *settings;
    struct clock *clock;
    const struct profile *profile;
    struct store_place place;
    struct rpc *rpc;     /* After setup_node. */
    struct store *store; /* After setup_store. */
    int64_t reloads;     /* If not 0, the arena is the setup's own; see deployment/reload.h. */
};

/* Loads the profile and finds where its state lives. Call setup_close whatever the result. */
MUST_USE bool setup_load(struct setup *out, struct arena *arena, struct settings *settings,
                         struct clock *clock, struct error *err);
/* These two do nothing if it is open already. */
MUST_USE bool setup_node(struct setup *setup, struct error *err);
/* With STORE_EXISTING, a missing store is a usage error that says where it was looked for. */
MUST_USE bool setup_store(struct setup *setup, enum store_opening opening, struct error *err);
void setup_close(struct setup *setup);
