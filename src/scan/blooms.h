/* Finds the logs that a reply left out by the headers' blooms, where those are sparse enough. */
#pragma once

#include "scan/calls.h"

/* Whether this header's bloom is sparse. On a busy chain it is not, and tells nothing. */
bool blooms_tell(const struct rpc_call *header);
/* Adds to the tidy logs those that these answered headers promise and the receipts bear out. */
MUST_USE bool blooms_recover(struct fetch *fetch, struct log_list *logs, struct batch headers,
                             const struct log_query *query, struct error *err);
