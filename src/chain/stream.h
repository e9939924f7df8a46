/* A newHeads subscription that checks its chain and reconnects with back-off. Its failures are
 * warnings: polling serves meanwhile. */
#pragma once

#include "chain/objects.h"

struct stream;

struct stream *stream_create(const char *url, const struct rpc_options *options);
void stream_destroy(struct stream *stream);

/* Waits at most that long, and may return sooner. True with the newest head, if any has come. */
bool stream_wait(struct stream *stream, struct header *out, int64_t timeout_ms);
bool stream_is_subscribed(const struct stream *stream);
/* Ends the connection; a later wait makes a new one. */
void stream_drop(struct stream *stream, const char *cause);
