/* A live keeper's part of `status`. */
#pragma once

#include "cli/setup.h"

/* The journal and its totals, readable or as --json lines. With a node in the setup, the chain's
 * nonces stand beside it; that the node fails is no failure here. */
MUST_USE bool keeper_print_status(const struct setup *setup, struct state *state,
                                  struct buffer *out, struct error *err);
