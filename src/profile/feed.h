/* A feed is whatever the keeper keeps from logs: a set, a kind of children, or the logs that an
 * action with `on` has yet to serve. This module says which logs a feed needs, what each of them
 * means to it, and how its items become jobs. No I/O. */
#pragma once

#include "profile/announce.h"
#include "profile/rules.h"

/* What a log does to the item with this key. Under `on`, each log adds an item. */
struct feed_note {
    enum set_change change;
    const char *key;
    const char *cells; /* As in expr/packed.h. */
    int64_t block;
};

struct feed_notes {
    struct arena *arena;
    struct feed_note *items;
    size_t count;
};

/* Whether the action is on, and its jobs come from logs; and whether that holds for any. */
bool feed_is_used(const struct action *action);
bool feed_is_any_used(const struct profile *profile);
bool feed_serves_any_logs(const struct profile *profile);
/* Whether it must know the children, and whether it needs the logs of this one. */
bool feed_follows_children(const struct feed_rules *feed);
bool feed_hears(const struct profile *profile, const struct feed_rules *feed,
                const struct child *child);
/* Of what decides the items of a set or a kind of children. */
const char *feed_digest(struct arena *arena, const struct profile *profile,
                        const struct feed_rules *feed);
/* Without the children's addresses. It may repeat an address. */
struct log_filter feed_filter(struct arena *arena, const struct profile *profile,
                              const struct feed_rules *feed, const struct identity *identity);

struct feed_log {
    const struct evm_log *log;
    const struct child *emitter; /* The child at its address, or NULL. */
    int64_t fingerprint;         /* The same after a reorg has moved it. */
};

/* Adds the log's notes, unless the result is EVAL_PENDING. Temporaries go to `scratch`. */
enum eval feed_note_log(struct scope *scope, struct arena *scratch, struct feed_notes *out,
                        const struct feed_rules *feed, struct feed_log seen, struct error *err);

/* One log that awaits its call. */
struct trigger {
    const char *key;
    const char *action_id;    /* Where a keeper has given one: it starts the job's id. */
    int64_t ripe_block;       /* The first head at which it has its confirmations. */
    const struct value *item; /* NULL without for_each. */
    struct value log;         /* Of trigger_log_type. */
    struct value arguments;
    const char *fault; /* Why it has no arguments, or NULL. */
};

enum trigger_field {
    TRIGGER_ADDRESS,
    TRIGGER_INDEX,
    TRIGGER_TOPICS,
    TRIGGER_DATA,
    TRIGGER_BLOCK,
    TRIGGER_BLOCK_HASH,
    TRIGGER_TIMESTAMP,
    TRIGGER_TX_HASH,
    TRIGGER_WATCH,
    TRIGGER_FIELD_COUNT,
};

const struct type *trigger_log_type(struct arena *arena);
/* From a note's key and cells. NULL if the action no longer watches for such a log. */
struct trigger *trigger_unpack(struct arena *arena, const struct feed_rules *feed, const char *key,
                               const char *cells);

enum supply_state {
    SUPPLY_CURRENT,
    SUPPLY_ELSEWHERE, /* Another wallet's keeper serves these logs. */
    SUPPLY_BEHIND,
    SUPPLY_FAILED,
};

/* What a feed holds at one block. A scope has one for each feed. */
struct supply {
    enum supply_state state;
    const char *reason; /* Unless it is current. */
    struct value list;
    const struct trigger **triggers;
    size_t trigger_count;
};
