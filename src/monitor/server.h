/* A small read-only HTTP server on a thread of its own, so that no client can delay a service. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct reply {
    bool unavailable; /* 503 instead of 200. */
    const char *content_type;
    struct buffer body;
};

struct request {
    const char *path;
    struct MHD_Connection *connection;
};

/* A value of the query, as valid UTF-8 of a bounded size; NULL if it is missing or empty. */
const char *request_text(const struct request *request, struct arena *arena, const char *name);
/* 0 unless it is a positive number. */
int64_t request_number(const struct request *request, const char *name);

/* Runs on the server's thread, one request at a time. False if there is no such path. */
typedef bool request_handler(void *context, struct reply *out, const struct request *request);

enum { SERVER_CLIENTS_MAX = 32 };

/* Set the first two, and zero the rest. */
struct server {
    request_handler *handler;
    void *context;
    const char *url; /* Once started; it has the port that was chosen if the address asked for 0. */
    struct MHD_Daemon *daemon;
    int clients[SERVER_CLIENTS_MAX]; /* Their sockets, oldest first. */
    size_t client_count;
};

/* `address` is host:port, [IPv6]:port, :port for every interface, or a bare port for loopback. */
MUST_USE bool server_start(struct server *server, struct arena *arena, const char *address,
                           struct error *err);
/* Once it returns, the handler is not called again. It need not have started. */
void server_stop(struct server *server);
