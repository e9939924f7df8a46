/* A few jobs for an action that lives on logs, made from recent ones, so that `accept` can exercise
 * it without reading the whole chain. */
#pragma once

#include "profile/feed.h"

/* Gives the scope a supply of this feed alone. It stays empty where the node serves no logs. */
MUST_USE bool sample_feed(struct scope *scope, const struct feed_rules *feed, struct error *err);
