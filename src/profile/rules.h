/* A loaded profile's insides. An optional expression that the profile leaves out is NULL. */
#pragma once

#include "expr/expr.h"

/* An event, as logged by one contract or kind of child. */
struct event_source {
    const struct contract *contract;
    const struct abi_item *event;
};

struct event_sources {
    struct event_source *items; /* One for each overload. */
    size_t count;
};

struct bounty_event {
    struct event_source source;
    const struct expr *when;
    const struct expr *amount;
};

enum set_change { SET_ADD, SET_UPDATE, SET_REMOVE };

#define NO_ARGUMENT SIZE_MAX

struct set_entry {
    enum set_change change;
    struct event_source source;
    const struct expr *key;
    const struct expr *when;
    size_t *arguments; /* For each field of an item: the argument that gives it, or NO_ARGUMENT. */
};

/* What an action with `on` looks for, for one item of its list. */
struct watch {
    int64_t tag;
    const struct value *item; /* NULL without a list. */
    /* Zeroed where `on` names an event: */
    struct address address;
    struct hash topics[LOG_TOPICS_MAX];
    bool has_topic[LOG_TOPICS_MAX];
};

enum feed_kind { FEED_SET, FEED_CHILDREN, FEED_LOGS };

/* What the keeper keeps from logs: see feed.h. */
struct feed_rules {
    enum feed_kind kind;
    const char *name; /* Of the set, the kind of children or the action. */
    size_t index;
    const struct type *item;
    struct event_sources sources;
    struct set_entry *entries; /* Additions, then updates, then removals. */
    size_t entry_count;
    bool *is_collected; /* For each field of a set's item: whether it lists all its logs' values. */
    const struct child_kind *children;
    struct watch *watches;
    size_t watch_count;
    int64_t confirmations;
};

struct action_rules {
    const struct feed_rules *feed; /* Where its jobs come from logs. */
    const struct expr *for_each;
    const struct expr *key; /* NULL where the whole item is the key. */
    bool states_key;        /* Else the key follows from the call. */
    const struct expr *when;
    const struct expr *reason;
    const struct expr *call; /* Or the three below. */
    const struct expr *to;
    const struct expr *data;
    struct bytes selectors; /* One after the other. */
    const struct expr *value;
    const struct expr *bounty;
    struct bounty_event *bounty_events;
    size_t bounty_event_count;
    struct number wei_per_unit;     /* Of the bounty; times `token_price` if there is one. */
    const struct expr *token_price; /* Where it is live. */
    struct text_list expected;
    struct event_sources effects;
    const char *hint;
};

struct announce_entry {
    struct event_source source;
    const struct expr *when;
    const struct expr *text;
    const struct expr *link;
    const struct expr *plot;
    const char *plot_name;
    const char *to; /* Destinations, each between commas: ",x,slack,". NULL for all. */
};

struct alert_rules {
    const char *name;
    const struct feed_rules *feed; /* Where its list comes from logs. */
    const struct expr *for_each;
    const struct expr *when;
    const struct expr *text;
    int64_t wait_s;
};

struct fact {
    const char *key; /* Its name and a digest of its expression, so that an edit reads it anew. */
    const struct expr *expr; /* An EXPR_LOCAL. */
};

struct child_kind {
    const struct contract *contract;
    bool enabled;
    struct fact *facts;
    size_t fact_count;
    struct context context; /* With the facts' names. */
};

/* One way in which children are found. */
struct child_origin {
    const struct child_kind *kind;
    struct event_source source; /* Zeroed for children that exist from the start. */
    const struct expr *when;
    const struct expr *address; /* Or a list of them. */
};

struct read {
    const char *name;
    const struct expr *value;
    const struct expr *check;
};

struct profile_rules {
    const char *hint;
    struct contract *contracts; /* Then the kinds of children. */
    size_t contract_count;
    struct abi errors; /* Of all contracts, since a revert can come from any. */
    size_t global_count;
    const struct api *apis;
    size_t api_count;
    const struct expr *revision;
    const struct expr *ready;
    struct expr_list checks;
    struct expr_list privileged;
    struct read *reads;
    size_t read_count;
    struct alert_rules *alerts;
    size_t alert_count;
    struct announce_entry *entries;
    size_t entry_count;
    struct child_kind *kinds;
    size_t kind_count;
    struct child_origin *origins;
    size_t origin_count;
    struct feed_rules **feeds;
    size_t feed_count;
};

/* NULL unless the contract is a kind of child. */
static inline const struct child_kind *rules_child_kind(const struct profile_rules *rules,
                                                        const struct contract *contract) {
    for (size_t i = 0; i < rules->kind_count; i++)
        if (rules->kinds[i].contract == contract) return &rules->kinds[i];
    return NULL;
}

static inline bool rules_serve_logs(const struct action_rules *rules) {
    return rules->feed && rules->feed->kind == FEED_LOGS;
}

/* Whether it can never hold anything. */
static inline bool feed_is_empty(const struct feed_rules *feed) {
    return feed->children ? !feed->children->enabled : !feed->entry_count && !feed->watch_count;
}
