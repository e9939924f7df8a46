/* What commands open before their work. */
#pragma once

#include "cli/command.h"
#include "deployment/identity.h"
#include "store/records.h"

/* Contracts may refuse to pay the zero address, so simulations without a wallet pose as this one.
 */
#define STAND_IN_WALLET "0x000000000000000000000000000000000000dEaD"

struct setup {
    const struct invocation *invocation;
    const struct profile *profile;
    struct store_place place;
    struct rpc *rpc;     /* After setup_node. */
    struct store *store; /* After setup_store. */
};

/* Loads the profile and finds where its state lives. Call setup_close whatever the result. */
MUST_USE bool setup_open(struct setup *out, const struct invocation *invocation, struct error *err);
MUST_USE bool setup_node(struct setup *setup, struct error *err);
/* With STORE_EXISTING, a missing store is a usage error that says where it was looked for. */
MUST_USE bool setup_store(struct setup *setup, enum store_opening opening, struct error *err);
void setup_close(struct setup *setup);

/* Network, deployment, profile, resolved addresses, revision, acceptance and store: as report
 * lines, or as one "identity" line under --json. */
void setup_print_identity(const struct setup *setup, const struct identity *identity, int64_t block,
                          bool accepted);
/* The same as members of a JSON object. */
void setup_put_identity(const struct setup *setup, struct buffer *out,
                        const struct identity *identity, bool accepted);
/* Which store is in use: as a report line, or as a "store" line under --json. */
void setup_print_store(const struct setup *setup);
/* Revision, acceptance and addresses on one line, for a service's log. */
const char *setup_identity_text(struct arena *arena, const struct identity *identity,
                                bool accepted);
