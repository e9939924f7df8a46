/* A live keeper's part of `status`. */
#pragma once

#include "cli/setup.h"

/* The journal and its totals, readable or as --json lines. With a node in the setup, the chain's
 * nonces stand beside it. That the node fails is no failure here: it goes into `node_problem`, and
 * while that holds an error the node is not asked. */
MUST_USE bool keeper_print_status(const struct setup *setup, struct state *state,
                                  struct buffer *out, struct error *node_problem,
                                  struct error *err);
