/* Which contracts a relay listens to, as the deployment changes under it. */
#pragma once

#include "relay/ledger.h"

struct watch {
    const struct profile *profile;
    struct rpc *rpc;
    int64_t check_every_ms;
    const struct identity *identity; /* NULL until it has been resolved. */
    const char *modules;
    const char *broken_link;          /* NULL while the profile's links hold. */
    struct children initial_children; /* Those that no log announces. */
    struct hash checked_at;
    int64_t resolved_ms;
    struct arena arena;
};

/* Brings the identity up to this block. It costs one call while the revision stays; links and
 * endpoints are checked again at intervals. A failure leaves the identity as it was. */
MUST_USE bool watch_refresh(struct watch *watch, const struct header *block,
                            const struct cursor *cursor, struct error *err);

/* Whether each announced contract is among the modules of one of these two texts. */
bool watch_is_covered(const struct watch *watch, struct arena *arena, const char *modules,
                      const char *other_modules);

/* Fills in whom a scan from the ledger's cursor asks for, and how it reads their logs. */
void watch_aim(const struct watch *watch, struct arena *arena, struct reading *reading,
               const struct ledger *ledger);
/* A hash of the kinds of events that the profile asks for. */
int64_t watch_sought(const struct watch *watch, struct arena *arena);
