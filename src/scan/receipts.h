/* A block's logs from its receipts: the way round a log query that is refused or in doubt. The
 * headers' blooms, where they are sparse enough, point to the blocks that a reply has left out. */
#pragma once

#include "scan/calls.h"

/* The tidy logs that `filter` matches. Only they are left in the fetch's arena. After a failure,
 * *unsupported tells whether this node gives no receipts at all. */
MUST_USE bool receipts_fetch_logs(struct fetch *fetch, struct log_list *out, bool *unsupported,
                                  const struct log_query *query, int64_t block, struct error *err);
/* Whether this header's bloom is sparse. On a busy chain it is not, and tells nothing. */
bool receipts_can_recover(const struct rpc_call *header);
/* Adds to the tidy logs those that these answered headers promise and the receipts bear out. */
MUST_USE bool receipts_recover(struct fetch *fetch, struct log_list *logs, struct batch headers,
                               const struct log_query *query, struct error *err);
/* The same for the fetch's unvouched blocks after the last of the logs. */
MUST_USE bool receipts_clear_unvouched(struct fetch *fetch, struct log_list *logs,
                                       const struct log_query *query, struct error *err);
/* False if the header's bloom rules out every log of the filter. */
bool header_may_hold(const struct header *header, const struct log_filter *filter);
