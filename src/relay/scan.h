/* The part of a pass that reads and stores ranges of blocks, new ones and doubtful ones. */
#pragma once

#include "relay/relay.h"

/* Whether the relay reads only finalized blocks, which no reorg replaces. */
bool scan_is_finalized(const struct relay *relay);
/* Goes up to the pass's head and sets `caught_up`, unless time runs out or a stop is requested. */
MUST_USE bool scan_to_head(struct relay *relay, void (*on_commit)(struct relay *relay),
                           struct error *err);
