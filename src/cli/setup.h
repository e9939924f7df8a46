/* What commands open before their work. */
#pragma once

#include "cli/command.h"
#include "deployment/setup.h"

MUST_USE bool setup_open(struct setup *out, const struct invocation *invocation, struct error *err);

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
