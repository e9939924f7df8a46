/* A dry run at past blocks. It is the real keeper on a store in memory, which starts with the last
 * runs that the deployment's own store knows of. Nothing is signed, and nothing is stored. */
#pragma once

#include "deployment/setup.h"
#include "keeper/keeper.h"

/* It must stay where it was opened. */
struct past_keeper {
    struct store *store;
    struct state state;
    struct rpc *rpc; /* Its own handle, so that several can work at the same time. */
    struct keeper *keeper;
    int64_t slot_s;
    struct aim aim; /* Like a live keeper, it judges a call in the block after the one it sees. */
};

/* The header of a block that can be looked at; else a usage error that says why it cannot. */
MUST_USE bool past_block_fetch(struct setup *setup, struct header *out, int64_t number,
                               struct error *err);
/* With the last runs as they were at that block. Call past_keeper_close whatever the result. */
MUST_USE bool past_keeper_open(struct past_keeper *out, struct setup *setup,
                               const struct keeper_options *options, const struct header *block,
                               struct error *err);
/* NULL unless the node has answered for every job. The report holds until the next pass. */
const struct keeper_report *past_keeper_pass(struct past_keeper *past, const struct header *block,
                                             struct error *err);
void past_keeper_close(struct past_keeper *past);
