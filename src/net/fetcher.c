#include "net/fetcher.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/map.h"

enum {
    WORKERS_MAX = 8, /* For each service. */
    HELD_BYTES_MAX = 64 << 20,
    RETRY_MS_MIN = 1000,
    RETRY_MS_MAX = 30000,
    PAUSE_MS_MAX = 5 * MS_PER_MINUTE,
    NEWS_PATIENCE_MS = 500,
    HTTP_SUCCESS_CLASS = 2,
    HTTP_TOO_MANY_REQUESTS = 429,
};

struct reply {
    char *text; /* The body, or else the problem. From malloc; NULL if there is no reply. */
    size_t size;
    bool has_failed;
    int64_t at_ms;
};

struct entry {
    struct entry *next;
    struct lane *lane;
    char *key, *url, *body;
    struct reply reply;
    struct fetcher_reply shown;
    int64_t failures;
    bool is_wanted;
    bool is_forgotten;

    /* Under the mutex. */
    enum { IDLE, QUEUED, UNDER_WAY, ARRIVED } stage;
    struct reply arrival;
    struct entry *next_queued;
};

/* One service. All but `terms` is under the mutex. */
struct lane {
    struct lane *next;
    struct fetcher *fetcher;
    const struct fetch_terms *terms;
    struct entry *queue, **queue_end;
    size_t unfinished;
    size_t held_bytes;
    int64_t next_start_ms;
    int64_t news_ms; /* The first arrival that has not been taken in, or 0. */
    pthread_t workers[WORKERS_MAX];
    size_t worker_count;
};

struct fetcher {
    struct entry *entries;
    struct lane *lanes;
    struct arena arena; /* For the map, which each turn makes anew. */
    struct map by_key;
    int64_t now_ms;
    struct stop stop;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
};

static void *allocated(void *memory) {
    INVARIANT(memory);
    return memory;
}

static void await_change(struct fetcher *fetcher, int64_t until_ms) {
    clock_cond_wait(&fetcher->changed, &fetcher->mutex, until_ms);
}

static void arrive(struct lane *lane, struct entry *entry, const struct http_response *response,
                   struct arena *arena) {
    const char *problem = response->outcome == HTTP_ANSWERED ? NULL : response->problem;
    int64_t now_ms = clock_steady_ms();
    if (!problem && response->status / 100 != HTTP_SUCCESS_CLASS) {
        int64_t pause_ms = MIN(http_retry_after_ms(response), PAUSE_MS_MAX);
        if (response->status == HTTP_TOO_MANY_REQUESTS) pause_ms = MAX(pause_ms, RETRY_MS_MIN);
        lane->next_start_ms = MAX(lane->next_start_ms, now_ms + pause_ms);
        problem = arena_printf(arena, "the service answered with HTTP %d", response->status);
    }
    if (!problem && lane->held_bytes + response->body_size > HELD_BYTES_MAX)
        problem = "the service's answers take over 64 MiB together; lower its max_age";
    size_t size = problem ? strlen(problem) : response->body_size;
    char *text = memcpy(allocated(malloc(size + 1)), problem ? problem : response->body, size + 1);
    entry->arrival = (struct reply){text, size, problem != NULL, now_ms};
    entry->stage = ARRIVED;
    lane->held_bytes += size;
    lane->unfinished--;
    if (!lane->news_ms) lane->news_ms = now_ms;
}

/* Gives up the mutex meanwhile. */
static void send_next(struct lane *lane, struct http *http) {
    struct entry *entry = lane->queue;
    lane->queue = entry->next_queued;
    if (!lane->queue) lane->queue_end = &lane->queue;
    entry->stage = UNDER_WAY;
    lane->next_start_ms = clock_steady_ms() + lane->terms->gap_ms;
    pthread_mutex_unlock(&lane->fetcher->mutex);
    struct arena arena = {0};
    struct http_response response;
    struct http_request request = {
        .method = entry->body ? "POST" : "GET",
        .url = entry->url,
        .headers = lane->terms->headers,
        .body = bytes_of_text(entry->body ? entry->body : ""),
        .timeout_ms = lane->terms->timeout_ms,
        .reply_bytes_max = FETCH_REPLY_BYTES_MAX,
        .safe_to_repeat = true,
        .ends_on_stop = true,
    };
    http->send(http, &arena, &response, &request, 1);
    pthread_mutex_lock(&lane->fetcher->mutex);
    arrive(lane, entry, &response, &arena);
    pthread_cond_broadcast(&lane->fetcher->changed);
    arena_free(&arena);
}

static void *work(void *context) {
    struct lane *lane = context;
    struct fetcher *fetcher = lane->fetcher;
    struct http *http = http_create(&fetcher->stop, lane->terms->ca_file);
    pthread_mutex_lock(&fetcher->mutex);
    while (!stop_requested(&fetcher->stop)) {
        if (!lane->queue)
            pthread_cond_wait(&fetcher->changed, &fetcher->mutex);
        else if (clock_steady_ms() < lane->next_start_ms)
            await_change(fetcher, lane->next_start_ms);
        else
            send_next(lane, http);
    }
    pthread_mutex_unlock(&fetcher->mutex);
    http->destroy(http);
    return NULL;
}

struct fetcher *fetcher_create(void) {
    struct fetcher *fetcher = allocated(calloc(1, sizeof *fetcher));
    fetcher->by_key.arena = &fetcher->arena;
    stop_open(&fetcher->stop);
    pthread_mutex_init(&fetcher->mutex, NULL);
    clock_cond_init(&fetcher->changed);
    return fetcher;
}

static void drop_reply(struct lane *lane, struct reply *reply) {
    lane->held_bytes -= reply->size;
    free(reply->text);
    *reply = (struct reply){0};
}

static void remove_entry(struct entry **link) {
    struct entry *entry = *link;
    *link = entry->next;
    drop_reply(entry->lane, &entry->reply);
    drop_reply(entry->lane, &entry->arrival);
    free(entry->key);
    free(entry->url);
    free(entry->body);
    free(entry);
}

void fetcher_destroy(struct fetcher *fetcher) {
    if (!fetcher) return;
    pthread_mutex_lock(&fetcher->mutex);
    stop_request(&fetcher->stop);
    pthread_cond_broadcast(&fetcher->changed);
    pthread_mutex_unlock(&fetcher->mutex);
    for (struct lane *lane = fetcher->lanes; lane; lane = lane->next)
        for (size_t i = 0; i < lane->worker_count; i++) pthread_join(lane->workers[i], NULL);
    while (fetcher->entries) remove_entry(&fetcher->entries);
    for (struct lane *lane; (lane = fetcher->lanes); free(lane)) fetcher->lanes = lane->next;
    close(stop_descriptor(&fetcher->stop));
    pthread_cond_destroy(&fetcher->changed);
    pthread_mutex_destroy(&fetcher->mutex);
    arena_free(&fetcher->arena);
    free(fetcher);
}

static void enqueue(struct fetcher *fetcher, struct entry *entry) {
    struct lane *lane = entry->lane;
    pthread_mutex_lock(&fetcher->mutex);
    if (entry->stage == IDLE) {
        entry->stage = QUEUED;
        entry->next_queued = NULL;
        *lane->queue_end = entry;
        lane->queue_end = &entry->next_queued;
        if (++lane->unfinished > lane->worker_count && lane->worker_count < WORKERS_MAX)
            INVARIANT(pthread_create(&lane->workers[lane->worker_count++], NULL, work, lane) == 0);
        pthread_cond_broadcast(&fetcher->changed);
    }
    pthread_mutex_unlock(&fetcher->mutex);
}

static bool is_outdated(const struct fetcher *fetcher, const struct entry *entry) {
    return fetcher->now_ms - entry->reply.at_ms >=
           (entry->failures ? backoff_after(entry->failures, RETRY_MS_MIN, RETRY_MS_MAX)
                            : entry->lane->terms->max_age_ms);
}

const struct fetcher_reply *fetcher_find(struct fetcher *fetcher, const char *key) {
    struct entry *entry = map_get(&fetcher->by_key, key);
    if (!entry) return NULL;
    entry->is_wanted = true;
    if (entry->failures && is_outdated(fetcher, entry)) enqueue(fetcher, entry);
    return entry->reply.text ? &entry->shown : NULL;
}

void fetcher_ask(struct fetcher *fetcher, const struct fetch_terms *terms, const char *key,
                 const char *url, const char *body) {
    if (map_get(&fetcher->by_key, key)) return;
    struct lane *lane = fetcher->lanes;
    while (lane && lane->terms != terms) lane = lane->next;
    if (!lane) {
        lane = allocated(malloc(sizeof *lane));
        *lane = (struct lane){fetcher->lanes, fetcher, terms, .queue_end = &lane->queue};
        fetcher->lanes = lane;
    }
    struct entry *entry = allocated(malloc(sizeof *entry));
    *entry = (struct entry){fetcher->entries,
                            lane,
                            allocated(strdup(key)),
                            allocated(strdup(url)),
                            body ? allocated(strdup(body)) : NULL,
                            .is_wanted = true};
    fetcher->entries = entry;
    *map_slot(&fetcher->by_key, entry->key) = entry;
    enqueue(fetcher, entry);
}

void fetcher_forget(struct fetcher *fetcher, const char *key) {
    struct entry *entry = map_get(&fetcher->by_key, key);
    if (!entry) return;
    entry->is_forgotten = true;
    *map_slot(&fetcher->by_key, entry->key) = NULL;
}

static void take_in(struct fetcher *fetcher) {
    for (struct lane *lane = fetcher->lanes; lane; lane = lane->next) lane->news_ms = 0;
    for (struct entry *entry = fetcher->entries; entry; entry = entry->next) {
        if (entry->stage != ARRIVED) continue;
        drop_reply(entry->lane, &entry->reply);
        struct reply reply = entry->reply = entry->arrival;
        entry->arrival = (struct reply){0};
        entry->stage = IDLE;
        entry->failures = reply.has_failed ? entry->failures + 1 : 0;
        entry->shown = (struct fetcher_reply){reply.has_failed ? reply.text : NULL,
                                              {(const uint8_t *)reply.text, reply.size}};
    }
}

static void prune_queue(struct lane *lane) {
    struct entry **link = &lane->queue;
    for (struct entry *entry; (entry = *link);) {
        if (entry->is_wanted && !entry->is_forgotten) {
            link = &entry->next_queued;
            continue;
        }
        *link = entry->next_queued;
        entry->stage = IDLE;
        lane->unfinished--;
    }
    lane->queue_end = link;
}

static bool is_kept(const struct fetcher *fetcher, const struct entry *entry) {
    if (entry->stage != IDLE) return true;
    if (entry->is_forgotten || !entry->reply.text) return false;
    return !is_outdated(fetcher, entry) || (entry->failures && entry->is_wanted);
}

void fetcher_turn(struct fetcher *fetcher) {
    arena_reset(&fetcher->arena);
    fetcher->by_key = (struct map){.arena = &fetcher->arena};
    pthread_mutex_lock(&fetcher->mutex);
    fetcher->now_ms = clock_steady_ms();
    take_in(fetcher);
    for (struct lane *lane = fetcher->lanes; lane; lane = lane->next) prune_queue(lane);
    for (struct entry **link = &fetcher->entries, *entry; (entry = *link);) {
        if (!is_kept(fetcher, entry)) {
            remove_entry(link);
            continue;
        }
        if (!entry->is_forgotten) *map_slot(&fetcher->by_key, entry->key) = entry;
        entry->is_wanted = false;
        link = &entry->next;
    }
    pthread_mutex_unlock(&fetcher->mutex);
}

bool fetcher_is_busy(struct fetcher *fetcher) {
    bool is_busy = false;
    pthread_mutex_lock(&fetcher->mutex);
    for (struct lane *lane = fetcher->lanes; lane; lane = lane->next)
        is_busy |= lane->unfinished || lane->news_ms;
    pthread_mutex_unlock(&fetcher->mutex);
    return is_busy;
}

bool fetcher_has_news(struct fetcher *fetcher) {
    bool has_news = false;
    pthread_mutex_lock(&fetcher->mutex);
    for (struct lane *lane = fetcher->lanes; lane; lane = lane->next)
        has_news |= lane->news_ms &&
                    (!lane->unfinished || clock_steady_ms() - lane->news_ms >= NEWS_PATIENCE_MS);
    pthread_mutex_unlock(&fetcher->mutex);
    return has_news;
}

bool fetcher_wait(struct fetcher *fetcher, int64_t *until_ms) {
    if (!*until_ms) *until_ms = clock_steady_ms() + MS_PER_MINUTE;
    if (!fetcher_is_busy(fetcher) || clock_steady_ms() >= *until_ms) return false;
    pthread_mutex_lock(&fetcher->mutex);
    for (struct lane *lane = fetcher->lanes; lane; lane = lane->next)
        while (lane->unfinished && clock_steady_ms() < *until_ms) await_change(fetcher, *until_ms);
    take_in(fetcher);
    pthread_mutex_unlock(&fetcher->mutex);
    return true;
}
