/* What a service shows at METRICS_ADDR: /healthz, /metrics and the status page. The service changes
 * a draft of its facts and publishes copies of it. The server's thread answers each request from
 * the newest copy, and reads the store through a connection of its own. */
#pragma once

#include <pthread.h>

#include "keeper/conditions.h"
#include "monitor/health.h"
#include "monitor/server.h"
#include "monitor/status.h"

struct monitor_options {
    const char *address; /* NULL to serve nothing. */
    int64_t block_age_max_ms;
    int64_t post_wait_max_ms;
};

struct monitor_facts {
    struct service_facts service;
    const struct state *leader; /* NULL unless it leads. Use the published one under the mutex. */
    void *own;                  /* The keeper's or the relay's: plain data, copied byte for byte. */
    size_t own_size;
    const char *latest;                 /* The page's JSON on the latest pass, or NULL. */
    const struct condition *conditions; /* A keeper's. */
    size_t condition_count;
    bool knows_conditions;
};

/* One request's view of a service. */
struct snapshot {
    const struct monitor_options *options;
    struct health health;
    struct monitor_facts facts;
    struct setup setup; /* Without a node. It has a store after snapshot_open_store. */
    struct state state;
    const struct request *request; /* For the page, whose query says what is in view. */
};

/* The first two are called only while the service leads. */
struct monitor_kind {
    /* Adds the service's own metrics and problems. */
    bool (*examine)(struct snapshot *snapshot, struct error *err);
    /* Adds what the page plots and lists. The store is open. */
    bool (*add_to_page)(struct snapshot *snapshot, struct fields *out, struct error *err);
    /* Moves the service's own facts into a reloaded setup, with no pointer into the old one. */
    void (*carry_over)(struct monitor_facts *facts, const struct setup *old,
                       const struct setup *fresh);
};

struct monitor {
    const struct monitor_kind *kind;
    const struct setup *setup;
    struct monitor_facts draft;
    struct arena scratch; /* For draft.latest. */
    struct server server; /* Without a URL if nothing is served. */
    bool is_watched;      /* By an alerter. */

    struct monitor_options options;
    struct state_key key;
    int64_t started_ms;
    pthread_mutex_t setup_mutex; /* Taken before the other. */
    pthread_mutex_t mutex;       /* Guards the rest. */
    struct arena copies;
    struct monitor_facts published;
};

MUST_USE bool monitor_options_read(struct monitor_options *out, struct settings *settings,
                                   struct error *err);
/* The setup must have its node. The kind's own facts start zeroed. */
void monitor_init(struct monitor *monitor, const struct monitor_kind *kind,
                  const struct setup *setup, size_t own_size);
MUST_USE bool monitor_start(struct monitor *monitor, const struct state_key *key,
                            const struct monitor_options *options, struct error *err);
void monitor_stop(struct monitor *monitor);

int64_t monitor_now_ms(const struct monitor *monitor);
void monitor_publish(struct monitor *monitor);
/* These two publish. `state` is NULL before it resigns, and `fault` when all is well. */
void monitor_lead(struct monitor *monitor, const struct state *state);
void monitor_fault(struct monitor *monitor, const struct error *fault);

/* Any thread but the service's holds the setup while it uses that, the options or the facts. A
 * reload holds it while it calls monitor_adopt and replaces the setup. */
void monitor_hold_setup(struct monitor *monitor);
void monitor_release_setup(struct monitor *monitor);
void monitor_adopt(struct monitor *monitor, const struct setup *fresh,
                   const struct monitor_options *options);

/* With the setup held. `store` is a connection of the caller's, or NULL; close out->setup. */
void monitor_examine(struct monitor *monitor, struct snapshot *out, struct arena *arena,
                     struct store *store);
MUST_USE bool snapshot_open_store(struct snapshot *snapshot, struct error *err);
