#include "monitor/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum {
    ARGUMENT_BYTES_MAX = 512,
    NUMBER_DIGITS_MAX = 18,
    CLIENT_IDLE_S = 10,
    REQUEST_BYTES_MAX = 32 << 10,
    PORT_MAX = 65535,
};

static const char *const HEADERS[][2] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "
                                "connect-src 'self'; img-src data:; base-uri 'none'; "
                                "form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"},
};

const char *request_text(const struct request *request, struct arena *arena, const char *name) {
    const char *text =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    if (!text || !*text) return NULL;
    return text_valid(arena, arena_copy(arena, text, strnlen(text, ARGUMENT_BYTES_MAX)));
}

int64_t request_number(const struct request *request, const char *name) {
    const char *text =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits && digits <= NUMBER_DIGITS_MAX && !text[digits] ? strtoll(text, NULL, 10) : 0;
}

static void forget_client(struct server *server, int socket) {
    size_t kept = 0;
    for (size_t i = 0; i < server->client_count; i++)
        if (server->clients[i] != socket) server->clients[kept++] = server->clients[i];
    server->client_count = kept;
}

/* The oldest client makes room for a new one, so those that trickle cannot lock a scraper out. */
static void track_client(void *context, struct MHD_Connection *connection, void **unused,
                         enum MHD_ConnectionNotificationCode event) {
    (void)unused;
    struct server *server = context;
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    forget_client(server, socket);
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) return;
    if (server->client_count == SERVER_CLIENTS_MAX) {
        shutdown(server->clients[0], SHUT_RDWR);
        forget_client(server, server->clients[0]);
    }
    server->clients[server->client_count++] = socket;
}

static unsigned build_reply(const struct server *server, struct reply *reply, const char *method,
                            const struct request *request) {
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        buffer_puts(&reply->body, "read-only: use GET\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (!server->handler(server->context, reply, request)) {
        buffer_puts(&reply->body, "not found\n");
        return MHD_HTTP_NOT_FOUND;
    }
    return reply->unavailable ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

/* Answering before any body is read also makes libmicrohttpd close the connection afterwards. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **request) {
    (void)version, (void)upload, (void)upload_size, (void)request;
    struct arena arena = {0};
    struct reply reply = {.content_type = "text/plain; charset=utf-8", .body.arena = &arena};
    unsigned status = build_reply(context, &reply, method, &(struct request){path, connection});
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply.body.size, reply.body.data, MHD_RESPMEM_MUST_COPY);
    arena_free(&arena);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, "Content-Type", reply.content_type);
    for (size_t i = 0; i < COUNT_OF(HEADERS); i++)
        MHD_add_response_header(response, HEADERS[i][0], HEADERS[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static bool resolve(struct arena *arena, struct addrinfo **out, const char *address,
                    struct error *err) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    char *host = colon ? arena_copy(arena, address, (size_t)(colon - address)) : NULL;
    bool bracketed = host && host[0] == '[' && colon[-1] == ']';
    if (!*port || port[strspn(port, "0123456789")] || strtol(port, NULL, 10) > PORT_MAX ||
        (host && !bracketed && strpbrk(host, ":/")))
        return failure(err, ERROR_USAGE, "expected a port, host:port or [IPv6]:port");
    if (bracketed) host = arena_copy(arena, host + 1, strlen(host) - strlen("[]"));
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int problem = getaddrinfo(!host ? "127.0.0.1" : *host ? host : "0.0.0.0", port, &hints, out);
    return problem == 0 || failure(err, ERROR_USAGE, "%s", gai_strerror(problem));
}

static bool listen_at(int *out, const struct addrinfo *place, struct error *err) {
    *out = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*out >= 0 && setsockopt(*out, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(*out, place->ai_addr, place->ai_addrlen) == 0 && listen(*out, SOMAXCONN) == 0)
        return true;
    int cause = errno;
    if (*out >= 0) close(*out);
    /* A fault, so that a supervisor tries again: the address may only be late in coming up. */
    return failure(err, ERROR_FAULT, "cannot listen there: %s%s", strerror(cause),
                   cause == EADDRINUSE ? "; give each service a port of its own" : "");
}

static const char *url_of(struct arena *arena, int listener) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(listener, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return arena_printf(arena, strchr(host, ':') ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
}

bool server_start(struct server *server, struct arena *arena, const char *address,
                  struct error *err) {
    struct addrinfo *places;
    int listener;
    if (!resolve(arena, &places, address, err)) return false;
    bool listening = listen_at(&listener, places, err);
    freeaddrinfo(places);
    if (!listening) return false;
    server->url = url_of(arena, listener);
    /* The library's own limit is higher, as a client that was cut off takes a moment to go. */
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
        MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_CONNECTION, track_client, server,
        MHD_OPTION_CONNECTION_LIMIT, 2U * SERVER_CLIENTS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)CLIENT_IDLE_S, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES_MAX,
        MHD_OPTION_END);
    return server->daemon || failure(err, ERROR_FAULT, "cannot start the HTTP server");
}

void server_stop(struct server *server) {
    if (server->daemon) MHD_stop_daemon(server->daemon);
}
