/* A WebSocket client (ws and wss) that waits only inside websocket_pump, even while it connects. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/stop.h"

struct websocket;

/* The message is valid only during the call. It may send, but not close. */
typedef void websocket_receiver(void *context, struct bytes message);

/* The URL has passed url_check. `ca_file` is as for http_create. */
struct websocket *websocket_open(const char *url, const char *ca_file, const struct stop *stop,
                                 websocket_receiver *receiver, void *context);
void websocket_close(struct websocket *socket);

/* Queues a text, which leaves once the connection is up. */
void websocket_send(struct websocket *socket, const char *text);
/* Waits for input, the time-out or a stop request, then delivers the messages that have come.
 * Answers pings, and pings a silent server. After a fault the socket can only be closed. */
MUST_USE bool websocket_pump(struct websocket *socket, int64_t timeout_ms, struct error *err);
