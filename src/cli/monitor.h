/* What a service shows at METRICS_ADDR. The service changes a draft and publishes copies of it; the
 * server's thread reads those, and the store through a connection of its own. */
#pragma once

#include <pthread.h>

#include "cli/setup.h"
#include "monitor/server.h"
#include "monitor/vitals.h"

struct monitor_facts {
    struct vitals vitals;
    const struct state *leader; /* NULL unless it leads. Use the published one under the mutex. */
    void *figures;              /* The service's own: plain data, copied byte for byte. */
    size_t figures_size;
    const char *latest; /* The page's JSON on the latest pass, or NULL. */
};

/* One request's view of a leading service. */
struct look {
    struct checkup checkup;
    struct monitor_facts facts;
    struct setup setup; /* For --json, without a node. It has a store after look_open_store. */
    struct state state;
};

struct monitor_kind {
    /* Adds the service's own metrics and findings. */
    bool (*examine)(struct look *look, struct error *err);
    /* Its part of `status --json`. */
    bool (*print_status)(struct look *look, struct buffer *out, struct error *err);
    /* Adds its other members to the page's JSON. */
    bool (*put_page)(struct look *look, struct buffer *out, struct error *err);
};

/* Set `kind` and the draft's figures, and leave the rest zeroed. */
struct monitor {
    const struct monitor_kind *kind;
    struct monitor_facts draft;
    struct arena scratch;  /* For draft.latest. */
    struct server *server; /* NULL if nothing is served. */

    const struct setup *setup;
    struct state_key key;
    int64_t started_ms;
    pthread_mutex_t mutex; /* Guards the rest. */
    struct arena copies;
    struct monitor_facts published;
};

struct monitor_options {
    const char *address; /* NULL to serve nothing. */
    int64_t block_age_max_ms;
};

MUST_USE bool monitor_options_read(struct monitor_options *out, struct settings *settings,
                                   struct error *err);
/* The setup must have its node. */
MUST_USE bool monitor_start(struct monitor *monitor, const struct setup *setup,
                            const struct state_key *key, const struct monitor_options *options,
                            struct error *err);
void monitor_stop(struct monitor *monitor);

void monitor_publish(struct monitor *monitor);
/* These two publish. `state` is NULL before it resigns, and `fault` when all is well. */
void monitor_lead(struct monitor *monitor, const struct state *state);
void monitor_fault(struct monitor *monitor, const struct error *fault);

MUST_USE bool look_open_store(struct look *look, struct error *err);
/* Adds the rows of a query as a JSON array of arrays. Its one parameter is the state's id. */
MUST_USE bool look_put_rows(struct look *look, struct buffer *out, const char *key, const char *sql,
                            size_t column_count, struct error *err);
