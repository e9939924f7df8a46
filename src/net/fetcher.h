/* HTTP requests that nobody waits for. Each has a key, runs on a thread of its service's own, and
 * leaves a reply that is kept for a while. One thread owns the fetcher. What it sees changes only
 * at fetcher_turn and fetcher_wait, so a decision can be run again and come out the same. */
#pragma once

#include "net/http.h"

enum { FETCH_REPLY_BYTES_MAX = 1 << 20 };

/* One service's limits. They outlive the fetcher, which tells services apart by their address. */
struct fetch_terms {
    const char *ca_file;
    struct text_list headers;
    int64_t timeout_ms;
    int64_t max_age_ms;
    int64_t gap_ms; /* Between the starts of two requests. */
};

struct fetcher_reply {
    const char *problem; /* NULL if the status was 2xx. It holds nothing that the service wrote. */
    struct bytes body;
};

struct fetcher;

struct fetcher *fetcher_create(void);
/* Takes NULL too. */
void fetcher_destroy(struct fetcher *fetcher);

/* NULL while there is no reply. A failure stands until a later try, which this starts, succeeds. */
const struct fetcher_reply *fetcher_find(struct fetcher *fetcher, const char *key);
/* Does nothing if the key is known. Without a body, it is a GET. */
void fetcher_ask(struct fetcher *fetcher, const struct fetch_terms *terms, const char *key,
                 const char *url, const char *body);
/* Drops the reply, and one that is under way. */
void fetcher_forget(struct fetcher *fetcher, const char *key);

/* Takes in what has arrived. Drops old replies, and requests that the last turn did not want. */
void fetcher_turn(struct fetcher *fetcher);
/* Whether anything is queued, under way, or not taken in yet. */
bool fetcher_is_busy(struct fetcher *fetcher);
/* Whether a turn is worth its while: a service has answered all, or has had a reply waiting. */
bool fetcher_has_news(struct fetcher *fetcher);
/* Waits until all has arrived, and takes it in. False if nothing was asked, or if the waits that
 * share `until_ms`, which starts as 0, have lasted a minute together. */
bool fetcher_wait(struct fetcher *fetcher, int64_t *until_ms);
