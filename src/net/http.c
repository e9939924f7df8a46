#include "net/http.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "net/transport.h"

enum {
    HEADER_BYTES_MAX = 128 << 10,
    RECEIVE_BUFFER_BYTES = 100 << 10,
    CONNECTIONS_KEPT_MAX = 64,
    /* Servers close idle connections after as little as 2 s. A request that cannot be repeated
     * must not meet that moment, so it reuses only a connection that was busy just now. */
    UNREPEATABLE_IDLE_S_MAX = 1,
    STOP_GRACE_MS = 1000,
    RETRY_AFTER_S_MAX = 7 * 86400,
};

struct transfer {
    struct transfer *next;
    CURL *easy;
    struct curl_slist *headers;
    char details[CURL_ERROR_SIZE];
    struct http_request request;    /* Its pointers are good only while `response` is set. */
    struct http_response *response; /* NULL once nobody waits for it. */
    struct buffer body;
    size_t header_bytes;
    int starts;
    bool too_large;
};

struct client {
    struct http http;
    const struct stop *stop;
    const char *ca_file;
    CURLM *multi;
    struct transfer *transfers;
    /* Between sends, this thread drives the transfers that nobody waits for. */
    pthread_t finisher;
    bool has_finisher;
    atomic_bool finisher_recalled;
};

/* libcurl starts a request again by itself when a kept connection dies without a reply. */
static int on_start(void *context, char *remote_ip, char *local_ip, int remote_port,
                    int local_port) {
    (void)remote_ip, (void)local_ip, (void)remote_port, (void)local_port;
    struct transfer *transfer = context;
    bool allowed = transfer->starts++ == 0 || transfer->request.safe_to_repeat;
    return allowed ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

static size_t on_header(char *line, size_t one, size_t size, void *context) {
    (void)one;
    struct transfer *transfer = context;
    transfer->header_bytes += size;
    transfer->too_large = transfer->header_bytes > HEADER_BYTES_MAX;
    if (transfer->too_large) return CURL_WRITEFUNC_ERROR;
    if (!transfer->response) return size;
    struct arena *arena = transfer->body.arena;
    const char *text = text_trim(arena, line, size);
    if (text_starts_with(text, "HTTP/")) /* Forget any interim reply. */
        transfer->response->headers = (struct text_list){0};
    else if (*text)
        text_list_add(arena, &transfer->response->headers, text);
    return size;
}

static size_t on_body(char *data, size_t one, size_t size, void *context) {
    (void)one;
    struct transfer *transfer = context;
    struct buffer *body = &transfer->body;
    curl_off_t announced = 0;
    if (body->size == 0)
        curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    size_t coming = announced > (curl_off_t)size ? (size_t)announced : size;
    transfer->too_large = coming > transfer->request.reply_bytes_max - body->size;
    if (transfer->too_large) return CURL_WRITEFUNC_ERROR;
    if (transfer->response) memcpy(buffer_reserve(body, coming), data, size);
    body->size += size;
    return size;
}

static void add_header(struct transfer *transfer, const char *line) {
    transfer->headers = curl_slist_append(transfer->headers, line);
    INVARIANT(transfer->headers);
}

static void set_aws_signing(CURL *easy, struct arena *arena, const struct aws_signing *aws) {
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4,
                     arena_printf(arena, "aws:amz:%s:%s", aws->region, aws->service));
    curl_easy_setopt(easy, CURLOPT_USERNAME, aws->key_id);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, aws->secret);
}

static void set_request(struct transfer *transfer, const struct http_request *request) {
    CURL *easy = transfer->easy;
    for (size_t i = 0; i < request->headers.count; i++)
        add_header(transfer, request->headers.items[i]);
    /* Some versions of libcurl would sign the header that this line removes. */
    if (request->aws)
        set_aws_signing(easy, transfer->body.arena, request->aws);
    else
        add_header(transfer, "Expect:");
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "keepwatch/" KEEPWATCH_VERSION);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    if (!request->safe_to_repeat)
        curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)UNREPEATABLE_IDLE_S_MAX);
    if (strcmp(request->method, "GET") == 0) return;
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS,
                     request->body.size ? (const char *)request->body.data : "");
}

static bool has_line_break(struct text_list headers) {
    for (size_t i = 0; i < headers.count; i++)
        if (strpbrk(headers.items[i], "\r\n")) return true;
    return false;
}

static void start_transfer(struct client *client, struct arena *arena,
                           struct http_response *response, const struct http_request *request) {
    *response = (struct http_response){.outcome = HTTP_NOT_SENT, .body = arena_strdup(arena, "")};
    if (has_line_break(request->headers)) {
        response->problem = "a header value holds a line break";
        return;
    }
    struct transfer *transfer = malloc(sizeof *transfer);
    INVARIANT(transfer);
    *transfer = (struct transfer){.next = client->transfers,
                                  .request = *request,
                                  .response = response,
                                  .body = {.arena = arena}};
    client->transfers = transfer;
    CURL *easy = transfer->easy =
        transport_create(request->url, client->ca_file, transfer->details);
    set_request(transfer, request);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_start);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    INVARIANT(curl_multi_add_handle(client->multi, easy) == CURLM_OK);
}

static void report(struct transfer *transfer, CURLcode code) {
    struct http_response *response = transfer->response;
    struct arena *arena = transfer->body.arena;
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    response->status = (int)status;
    if (code == CURLE_OK) {
        response->outcome = HTTP_ANSWERED;
        response->body = buffer_text(&transfer->body);
        response->body_size = transfer->body.size;
    } else if (transfer->too_large) {
        response->outcome = HTTP_TOO_LARGE;
        response->problem = arena_printf(arena, "the reply passed the limit of %zu bytes",
                                         transfer->request.reply_bytes_max);
    } else {
        response->outcome = transfer->starts ? HTTP_UNCLEAR : HTTP_NOT_SENT;
        response->problem = code == CURLE_ABORTED_BY_CALLBACK
                                ? "the connection closed without a reply"
                                : transport_problem(arena, code, transfer->details);
    }
}

static void end_transfer(struct client *client, CURL *easy, CURLcode code) {
    struct transfer **link = &client->transfers;
    while (*link && (*link)->easy != easy) link = &(*link)->next;
    struct transfer *transfer = *link;
    INVARIANT(transfer);
    *link = transfer->next;
    if (transfer->response) report(transfer, code);
    curl_multi_remove_handle(client->multi, easy);
    curl_easy_cleanup(easy);
    curl_slist_free_all(transfer->headers);
    free(transfer);
}

static void advance(struct client *client) {
    int count;
    curl_multi_perform(client->multi, &count);
    for (CURLMsg *done; (done = curl_multi_info_read(client->multi, &count));)
        end_transfer(client, done->easy_handle, done->data.result);
}

static void *finish_transfers(void *context) {
    struct client *client = context;
    while (client->transfers && !client->finisher_recalled) {
        curl_multi_poll(client->multi, NULL, 0, MS_PER_MINUTE, NULL);
        advance(client);
    }
    return NULL;
}

static void recall_finisher(struct client *client) {
    if (!client->has_finisher) return;
    client->finisher_recalled = true;
    curl_multi_wakeup(client->multi);
    pthread_join(client->finisher, NULL);
    client->finisher_recalled = false;
    client->has_finisher = false;
}

/* The moments from which limited waits count; 0 until they come. */
struct moments {
    int64_t first_success_ms;
    int64_t stop_ms;
};

static int64_t wait_left_ms(const struct http_request *request, struct moments moments,
                            int64_t now_ms) {
    if (request->ends_on_stop && moments.stop_ms) return moments.stop_ms + STOP_GRACE_MS - now_ms;
    if (request->patience_ms && moments.first_success_ms)
        return moments.first_success_ms + request->patience_ms - now_ms;
    return MS_PER_MINUTE;
}

/* Leaves behind each transfer whose wait is over. Gives the shortest wait left; 0 if none is. */
static int64_t review_waits(struct client *client, struct moments moments, int64_t now_ms) {
    int64_t shortest_ms = 0;
    for (struct transfer *transfer = client->transfers; transfer; transfer = transfer->next) {
        if (!transfer->response) continue;
        int64_t left_ms = wait_left_ms(&transfer->request, moments, now_ms);
        if (left_ms <= 0) {
            transfer->response->outcome = HTTP_UNCLEAR;
            transfer->response->problem = moments.stop_ms ? "stopping" : "slower than the others";
            transfer->response = NULL;
        } else if (!shortest_ms || left_ms < shortest_ms) {
            shortest_ms = left_ms;
        }
    }
    return shortest_ms;
}

static void client_send(struct http *http, struct arena *arena, struct http_response *responses,
                        const struct http_request *requests, size_t count) {
    struct client *client = (struct client *)http;
    recall_finisher(client);
    for (size_t i = 0; i < count; i++) start_transfer(client, arena, &responses[i], &requests[i]);
    for (struct moments moments = {0};;) {
        advance(client);
        int64_t now_ms = clock_steady_ms();
        if (!moments.stop_ms && stop_requested(client->stop)) moments.stop_ms = now_ms;
        for (size_t i = 0; i < count && !moments.first_success_ms; i++)
            if (responses[i].status == 200) moments.first_success_ms = now_ms;
        int64_t wait_ms = review_waits(client, moments, now_ms);
        if (!wait_ms) break;
        struct curl_waitfd stop = {stop_descriptor(client->stop), CURL_WAIT_POLLIN, 0};
        curl_multi_poll(client->multi, &stop, !moments.stop_ms, (int)wait_ms, NULL);
    }
    if (client->transfers)
        client->has_finisher = !pthread_create(&client->finisher, NULL, finish_transfers, client);
}

static void client_destroy(struct http *http) {
    struct client *client = (struct client *)http;
    recall_finisher(client);
    while (client->transfers) end_transfer(client, client->transfers->easy, CURLE_OK);
    curl_multi_cleanup(client->multi);
    free(client);
}

struct http *http_create(const struct stop *stop, const char *ca_file) {
    struct client *client = malloc(sizeof *client);
    INVARIANT(client);
    *client = (struct client){{client_send, client_destroy},
                              .stop = stop,
                              .ca_file = ca_file,
                              .multi = transport_create_multi()};
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_KEPT_MAX);
    return &client->http;
}

const char *http_ca_file(const struct settings *settings) {
    return settings_environment(settings, "SSL_CERT_FILE");
}

const char *http_header(const struct http_response *response, const char *name) {
    size_t size = strlen(name);
    for (size_t i = 0; i < response->headers.count; i++) {
        const char *line = response->headers.items[i];
        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return line + size + 1 + strspn(line + size + 1, " \t");
    }
    return NULL;
}

int64_t http_date_ms(const struct http_response *response) {
    const char *date = http_header(response, "Date");
    int64_t seconds = date ? curl_getdate(date, NULL) : 0;
    return seconds > 0 ? seconds * MS_PER_SECOND : 0;
}

int64_t http_retry_after_ms(const struct http_response *response) {
    const char *value = http_header(response, "Retry-After");
    if (!value) return 0;
    char *end;
    double seconds = strtod(value, &end);
    if (*end) { /* A date is on the server's clock, which may differ from ours. */
        const char *date = http_header(response, "Date");
        time_t now = date ? curl_getdate(date, NULL) : -1;
        if (now < 0) now = clock_wall_ms() / MS_PER_SECOND;
        seconds = (double)(curl_getdate(value, NULL) - now);
    }
    if (seconds > RETRY_AFTER_S_MAX) seconds = RETRY_AFTER_S_MAX;
    return seconds > 0 ? (int64_t)(seconds * MS_PER_SECOND) : 0;
}
