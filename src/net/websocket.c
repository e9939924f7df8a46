#include "net/websocket.h"

#include <poll.h>
#include <sodium/randombytes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wslay/wslay.h>

#include "base/clock.h"
#include "base/digest.h"
#include "net/http.h"
#include "net/transport.h"

enum {
    MESSAGE_BYTES_MAX = 1 << 20,
    HANDSHAKE_BYTES_MAX = 16 << 10,
    PUMP_BYTES_MAX = 4 << 20, /* So that a flood cannot hold the caller. */
    KEY_BYTES = 16,
    PING_AFTER_MS = 15000,
    PONG_WAIT_MS = 15000,
};

enum stage { STAGE_CONNECTING, STAGE_UPGRADING, STAGE_OPEN };

struct websocket {
    struct arena arena;
    const struct stop *stop;
    enum stage stage;
    CURLM *multi;
    CURL *easy;
    char details[CURL_ERROR_SIZE];
    curl_socket_t descriptor;
    struct bytes unsent_request;
    struct buffer reply;
    const char *expected_accept;
    wslay_event_context_ptr frames;
    size_t pumped_bytes;
    int64_t heard_ms;
    int64_t pinged_ms; /* 0 unless a ping awaits any sign of life. */
    websocket_receiver *receiver;
    void *context;
};

/* The result of a read or write, as wslay wants it. */
static ssize_t moved_or_error(struct websocket *socket, CURLcode code, size_t size) {
    if (code == CURLE_OK && size) return (ssize_t)size;
    wslay_event_set_error(socket->frames,
                          code == CURLE_AGAIN ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

static ssize_t read_frames(wslay_event_context_ptr frames, uint8_t *data, size_t room, int flags,
                           void *context) {
    (void)frames, (void)flags;
    struct websocket *socket = context;
    size_t size = 0;
    CURLcode code = socket->pumped_bytes < PUMP_BYTES_MAX
                        ? curl_easy_recv(socket->easy, data, room, &size)
                        : CURLE_AGAIN;
    socket->pumped_bytes += size;
    return moved_or_error(socket, code, size);
}

static ssize_t write_frames(wslay_event_context_ptr frames, const uint8_t *data, size_t size,
                            int flags, void *context) {
    (void)frames, (void)flags;
    struct websocket *socket = context;
    CURLcode code = curl_easy_send(socket->easy, data, size, &size);
    return moved_or_error(socket, code, size);
}

static int make_mask(wslay_event_context_ptr frames, uint8_t *mask, size_t size, void *context) {
    (void)frames, (void)context;
    randombytes_buf(mask, size);
    return 0;
}

static void on_message(wslay_event_context_ptr frames,
                       const struct wslay_event_on_msg_recv_arg *message, void *context) {
    (void)frames;
    struct websocket *socket = context;
    if (!wslay_is_ctrl_frame(message->opcode))
        socket->receiver(socket->context, (struct bytes){message->msg, message->msg_length});
}

/* RFC 6455, section 4.2.2. */
static const char *accept_for(struct arena *arena, const char *key) {
    struct bytes text =
        bytes_of_text(arena_printf(arena, "%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key));
    struct sha1 digest = digest_sha1(text);
    return base64_text(arena, BYTES_OF(digest.bytes));
}

static struct bytes upgrade_request(struct arena *arena, const char *url, const char *key) {
    CURLU *parsed = url_parse(url);
    const char *query = url_part(arena, parsed, CURLUPART_QUERY, 0);
    const char *user = url_part(arena, parsed, CURLUPART_USER, CURLU_URLDECODE);
    const char *password = url_part(arena, parsed, CURLUPART_PASSWORD, CURLU_URLDECODE);
    struct buffer out = {.arena = arena};
    buffer_printf(&out,
                  "GET %s%s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: keepwatch/" KEEPWATCH_VERSION
                  "\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                  "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n",
                  url_part(arena, parsed, CURLUPART_PATH, 0), query ? "?" : "", query ? query : "",
                  strstr(url_origin(arena, url), "://") + strlen("://"), key);
    if (user || password) {
        const char *pair = arena_printf(arena, "%s:%s", user ? user : "", password ? password : "");
        buffer_printf(&out, "Authorization: Basic %s\r\n", base64_text(arena, bytes_of_text(pair)));
    }
    buffer_puts(&out, "\r\n");
    curl_url_cleanup(parsed);
    return bytes_of_buffer(&out);
}

struct websocket *websocket_open(const char *url, const char *ca_file, const struct stop *stop,
                                 websocket_receiver *receiver, void *context) {
    struct websocket *socket = malloc(sizeof *socket);
    INVARIANT(socket);
    struct arena *arena = &socket->arena;
    *socket = (struct websocket){.stop = stop,
                                 .multi = transport_create_multi(),
                                 .reply = {.arena = arena},
                                 .heard_ms = clock_steady_ms(),
                                 .receiver = receiver,
                                 .context = context};
    uint8_t nonce[KEY_BYTES];
    randombytes_buf(nonce, sizeof nonce);
    const char *key = base64_text(arena, BYTES_OF(nonce));
    socket->expected_accept = accept_for(arena, key);
    socket->unsent_request = upgrade_request(arena, url, key);

    const char *http_url = arena_printf(arena, "http%s", url + strlen("ws"));
    socket->easy = transport_create(http_url, ca_file, socket->details);
    curl_easy_setopt(socket->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(socket->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    INVARIANT(curl_multi_add_handle(socket->multi, socket->easy) == CURLM_OK);

    static const struct wslay_event_callbacks callbacks = {.recv_callback = read_frames,
                                                           .send_callback = write_frames,
                                                           .genmask_callback = make_mask,
                                                           .on_msg_recv_callback = on_message};
    INVARIANT(wslay_event_context_client_init(&socket->frames, &callbacks, socket) == 0);
    wslay_event_config_set_max_recv_msg_length(socket->frames, MESSAGE_BYTES_MAX);
    return socket;
}

void websocket_close(struct websocket *socket) {
    wslay_event_context_free(socket->frames);
    curl_multi_remove_handle(socket->multi, socket->easy);
    curl_easy_cleanup(socket->easy);
    curl_multi_cleanup(socket->multi);
    arena_free(&socket->arena);
    free(socket);
}

/* Queueing fails only on a socket that is closing, which the next pump reports. */
static void queue(struct websocket *socket, uint8_t opcode, struct bytes payload) {
    wslay_event_queue_msg(socket->frames,
                          &(struct wslay_event_msg){opcode, payload.data, payload.size});
}

void websocket_send(struct websocket *socket, const char *text) {
    queue(socket, WSLAY_TEXT_FRAME, bytes_of_text(text));
}

static bool transport_failure(struct websocket *socket, CURLcode code, struct error *err) {
    return failure(err, ERROR_FAULT, "%s",
                   transport_problem(&socket->arena, code, socket->details));
}

static void wait_for(const struct websocket *socket, bool has_output, int timeout_ms) {
    struct pollfd events[] = {{socket->descriptor, has_output ? POLLIN | POLLOUT : POLLIN, 0},
                              {stop_descriptor(socket->stop), POLLIN, 0}};
    poll(events, COUNT_OF(events), timeout_ms);
}

static bool pump_connection(struct websocket *socket, int timeout_ms, struct error *err) {
    struct curl_waitfd stop = {stop_descriptor(socket->stop), CURL_WAIT_POLLIN, 0};
    curl_multi_poll(socket->multi, &stop, 1, timeout_ms, NULL);
    int count;
    curl_multi_perform(socket->multi, &count);
    const CURLMsg *done = curl_multi_info_read(socket->multi, &count);
    if (!done) return true;
    if (done->data.result != CURLE_OK) return transport_failure(socket, done->data.result, err);
    curl_easy_getinfo(socket->easy, CURLINFO_ACTIVESOCKET, &socket->descriptor);
    socket->stage = STAGE_UPGRADING;
    return true;
}

static bool check_upgrade(struct websocket *socket, struct error *err) {
    char *rest = buffer_text(&socket->reply);
    long status = strtol(rest + strcspn(rest, " "), NULL, 10);
    if (status != 101)
        return failure(err, ERROR_FAULT, "HTTP %ld in place of a WebSocket upgrade", status);
    struct http_response reply = {0};
    for (const char *line; (line = strsep(&rest, "\n"));)
        text_list_add(&socket->arena, &reply.headers,
                      text_trim(&socket->arena, line, strlen(line)));
    const char *upgrade = http_header(&reply, "Upgrade");
    const char *accept = http_header(&reply, "Sec-WebSocket-Accept");
    if (!upgrade || strcasecmp(upgrade, "websocket") != 0 || !accept ||
        strcmp(accept, socket->expected_accept) != 0 ||
        http_header(&reply, "Sec-WebSocket-Extensions"))
        return failure(err, ERROR_FAULT, "the WebSocket handshake is wrong");
    socket->stage = STAGE_OPEN;
    return true;
}

static bool pump_upgrade(struct websocket *socket, int timeout_ms, struct error *err) {
    struct bytes *unsent = &socket->unsent_request;
    wait_for(socket, unsent->size, timeout_ms);
    size_t size = 0;
    CURLcode code = CURLE_OK;
    if (unsent->size) code = curl_easy_send(socket->easy, unsent->data, unsent->size, &size);
    *unsent = (struct bytes){unsent->data + size, unsent->size - size};
    /* A byte at a time, so that what follows the headers is left for wslay. */
    for (struct buffer *reply = &socket->reply; code == CURLE_OK;) {
        code = curl_easy_recv(socket->easy, buffer_reserve(reply, 1), 1, &size);
        if (code != CURLE_OK) break;
        if (size == 0 || ++reply->size > HANDSHAKE_BYTES_MAX)
            return failure(err, ERROR_FAULT, "the server did not finish the WebSocket handshake");
        if (reply->size >= 4 && memcmp(reply->data + reply->size - 4, "\r\n\r\n", 4) == 0)
            return check_upgrade(socket, err);
    }
    return code == CURLE_AGAIN || transport_failure(socket, code, err);
}

static bool pump_frames(struct websocket *socket, int timeout_ms, struct error *err) {
    wslay_event_context_ptr frames = socket->frames;
    if (socket->pumped_bytes < PUMP_BYTES_MAX) /* Else TLS may hold input that poll cannot see. */
        wait_for(socket, wslay_event_want_write(frames), timeout_ms);
    socket->pumped_bytes = 0;
    if (wslay_event_recv(frames) == 0 && wslay_event_send(frames) == 0 &&
        wslay_event_want_read(frames))
        return true;
    if (wslay_event_get_status_code_sent(frames) == WSLAY_CODE_MESSAGE_TOO_BIG)
        return failure(err, ERROR_FAULT, "a message passed the limit of %d bytes",
                       MESSAGE_BYTES_MAX);
    return failure(err, ERROR_FAULT, "the connection closed");
}

static int64_t next_check_ms(const struct websocket *socket) {
    return socket->pinged_ms ? socket->pinged_ms + PONG_WAIT_MS : socket->heard_ms + PING_AFTER_MS;
}

static bool check_life(struct websocket *socket, struct error *err) {
    int64_t now_ms = clock_steady_ms();
    if (socket->pumped_bytes) {
        socket->heard_ms = now_ms;
        socket->pinged_ms = 0;
    }
    if (now_ms < next_check_ms(socket)) return true;
    if (socket->pinged_ms) return failure(err, ERROR_FAULT, "the server does not answer");
    queue(socket, WSLAY_PING, bytes_of_text("?"));
    socket->pinged_ms = now_ms;
    return true;
}

bool websocket_pump(struct websocket *socket, int64_t timeout_ms, struct error *err) {
    int64_t check_in_ms = next_check_ms(socket) - clock_steady_ms();
    int wait_ms = (int)MAX(0, MIN(timeout_ms, check_in_ms));
    bool ok = false;
    switch (socket->stage) {
    case STAGE_CONNECTING: ok = pump_connection(socket, wait_ms, err); break;
    case STAGE_UPGRADING: ok = pump_upgrade(socket, wait_ms, err); break;
    case STAGE_OPEN: ok = pump_frames(socket, wait_ms, err); break;
    }
    return ok && check_life(socket, err);
}
