/* A block's logs from its receipts: the way round a log query that is refused or in doubt. */
#pragma once

#include "scan/calls.h"

/* The tidy logs that `filter` matches. Only they are left in the fetch's arena. After a failure,
 * *unsupported tells whether this node gives no receipts at all. */
MUST_USE bool receipts_fetch_logs(struct fetch *fetch, struct log_list *out, bool *unsupported,
                                  const struct log_filter *filter, int64_t block,
                                  struct error *err);
