/* A few jobs for an action that lives on logs, made from recent ones, so that `accept` can exercise
 * it without reading the whole chain. */
#pragma once

#include "profile/feed.h"

/* How many blocks count as recent. */
int64_t sample_blocks(const struct scope *scope);
/* Asks for the logs of the last *blocks. Asked again after a refusal, it narrows that range. */
const struct rpc_call *sample_logs(const struct scope *scope, int64_t *blocks,
                                   const struct log_filter *filter);
/* Gives the scope a supply of this feed alone. It stays empty where the node serves no logs. */
MUST_USE bool sample_feed(struct scope *scope, const struct feed_rules *feed, struct error *err);
