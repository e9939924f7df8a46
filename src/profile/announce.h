/* From logs to words. */
#pragma once

#include "profile/scope.h"

/* A contract that a factory created, followed under one of the profile's `children`. */
struct child {
    const char *kind;
    struct address address;
    const char *facts; /* What its texts need to know of it, as JSON to store beside it. */
};

struct child_list {
    struct child *items;
    size_t count;
};

enum wanted_logs { LOGS_ALL, LOGS_OF_ORIGINS /* Only those that tell of new children. */ };

/* The profile's own contracts that announce or create children, and the topics of these and of
 * all kinds of children. Empty if the profile announces nothing. */
struct log_filter announce_filter(struct arena *arena, const struct profile *profile,
                                  const struct identity *identity, enum wanted_logs wanted);
bool announce_has_children(const struct profile *profile);
/* Whether this child's logs may tell of further children. */
bool announce_is_factory(const struct profile *profile, const struct child *child);

enum announce_kind {
    ANNOUNCE_NOTHING, /* Not an announced event, or no entry's `when` holds. */
    ANNOUNCE_POST,
    ANNOUNCE_UNDECODABLE, /* The right topic, but it cannot be decoded or worded; see `text`. */
};

/* Strings from a contract are made harmless and shortened wherever a template prints them: no
 * mention, tag, link, control character or bad UTF-8 survives. */
struct announcement {
    enum announce_kind kind;
    const char *event;
    const char *text;
    const char *brief; /* The text with those strings cut very short; NULL if that is the same. */
    const char *link;  /* NULL for none. */
    const char *to;    /* As in struct post. */
    struct abi_value arguments;
    bool has_value; /* The entry's `plot`, for the status page. */
    double value;
    const char *value_name;
};

/* `emitter` is the child at the log's address, or NULL. Never gives EVAL_FAILED: that becomes
 * ANNOUNCE_UNDECODABLE. Results and temporaries live in the arena. */
enum eval announce_word(struct scope *scope, struct arena *arena, struct announcement *out,
                        const struct evm_log *log, const struct child *emitter, struct error *err);
/* The children that this log creates; `emitter` as above, since a child may be a factory too.
 * EVAL_FAILED means that the log names a child that cannot be followed. */
enum eval announce_find_children(struct scope *scope, struct arena *arena, struct child_list *out,
                                 const struct evm_log *log, const struct child *emitter,
                                 struct error *err);
/* Children that no log announces, such as a factory that the registry was created with. */
enum eval announce_initial_children(struct scope *scope, struct child_list *out, struct error *err);
