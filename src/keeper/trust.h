/* Whether the deployment is the one that the operator accepted. */
#pragma once

#include "keeper/pass.h"

/* Resolves the contracts and checks their links and the wallet at the pass's block, and opens a new
 * scope. If a deployment that resolved before no longer does, that is kept as its drift. */
MUST_USE bool trust_resolve(struct keeper *keeper, struct error *err);
void trust_open_scope(struct keeper *keeper);
/* Reads the revision at the pass's block, and follows it if it has moved. Fails with a fault if the
 * node does not answer, and otherwise with why no action may start. */
MUST_USE bool trust_confirm(struct keeper *keeper, struct error *err);
