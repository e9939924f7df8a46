/* A small read-only HTTP server on a thread of its own, so that no client can delay a service. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct reply {
    bool unavailable; /* 503 instead of 200. */
    const char *content_type;
    struct buffer body;
};

/* Runs on the server's thread, one request at a time. False if there is no such path. */
typedef bool request_handler(void *context, struct reply *out, const char *path);

struct server;

/* `address` is host:port, [IPv6]:port, :port for every interface, or a bare port for loopback. */
MUST_USE bool server_start(struct server **out, const char *address, request_handler *handler,
                           void *context, struct error *err);
/* Such as http://127.0.0.1:9464/, with the port that was chosen if the address asked for 0. */
const char *server_url(const struct server *server);
/* Once it returns, the handler is not called again. NULL is fine. */
void server_stop(struct server *server);
