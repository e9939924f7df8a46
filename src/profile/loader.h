/* Reading a profile's keys as names, texts, expressions and events: what load.c and the files that
 * load its sections share. */
#pragma once

#include "base/settings.h"
#include "expr/parse.h"
#include "profile/profile.h"
#include "profile/rules.h"

enum { NAMES_MAX = 1000, NAME_BYTES_MAX = 64 };

struct loader {
    struct arena *arena;
    struct settings *settings;
    struct profile *profile;
    struct profile_rules *rules;
    const struct document *root;
    struct context context; /* The names that all entries see. */
    struct error *err;
};

/* Whether keepwatch has a setting of that name, be it with _FILE after it. */
bool load_is_built_in(struct arena *arena, const char *name);
MUST_USE bool load_apis(struct loader *loader);
MUST_USE bool load_actions(struct loader *loader);
/* After the action's call and interval. */
MUST_USE bool load_key(struct context *context, struct action *action, struct action_rules *rules,
                       const struct document *node);
MUST_USE bool load_sets(struct loader *loader);
/* An action's `for_each` and `fields`; then, once `item` is bound, its `on` and `confirmations`. */
MUST_USE bool load_for_each(struct loader *loader, struct context *context,
                            struct action_rules *rules, const struct document *action);
MUST_USE bool load_on(struct loader *loader, struct context *context, struct action_rules *rules,
                      const char *name, const struct document *action);
struct feed_rules *load_new_feed(struct loader *loader, enum feed_kind kind, const char *name);
/* Checks that the event's logs can be found, and lets a child's name stand for their emitter. */
MUST_USE bool load_emitter(struct loader *loader, struct context *context,
                           struct event_source source);
MUST_USE bool load_alerts(struct loader *loader);
MUST_USE bool load_children(struct loader *loader);
MUST_USE bool load_announce(struct loader *loader);

/* A map of names, which may be left out. */
MUST_USE bool load_names(struct context *context, struct document_list *out,
                         const struct document *owner, const char *key);
/* Refuses a name that expressions could not use, or that has another meaning. */
MUST_USE bool load_check_name(struct context *context, const struct document *entry);
/* NULL if the key is left out. One without a value fails: `when:` must not read as "always". */
MUST_USE bool load_entry(struct context *context, const struct document **out,
                         const struct document *owner, const char *key);
/* The owner's `name`, which must be one word. `kind` is such as "an action". */
MUST_USE bool load_word_name(struct loader *loader, const char **out, const struct document *owner,
                             const char *kind);
/* Leaves *out alone if `node` is NULL. */
MUST_USE bool load_count(struct loader *loader, int64_t *out, const struct document *node,
                         int64_t min, int64_t max);
/* These leave *out alone if the key is left out. */
MUST_USE bool load_text(struct context *context, const char **out, const struct document *owner,
                        const char *key);
MUST_USE bool load_expr(struct context *context, const struct expr **out,
                        const struct document *owner, const char *key, enum value_kind kind);
MUST_USE bool load_template(struct context *context, const struct expr **out,
                            const struct document *owner, const char *key);
/* An expression that needs no node, evaluated. */
MUST_USE bool load_value(struct loader *loader, struct value *out, const struct document *node,
                         enum value_kind kind);
MUST_USE bool load_enabled(struct loader *loader, bool *out, const struct document *owner);

/* Binds the entry's key to an expression, or to {call, from} with any of `more_keys`. `kind` is
 * EXPR_GLOBAL or EXPR_LOCAL. */
const struct expr *load_named(struct context *context, const struct document *entry,
                              enum expr_kind kind, size_t slot, const char *more_keys);
/* Binds the names under `key` for one job or log. */
MUST_USE bool load_locals(struct context *context, const struct document *owner, const char *key);

/* Adds what "contract.Event" or "contract.Event(type,...)" names. */
MUST_USE bool load_event(struct context *context, struct event_sources *out,
                         const struct document *node);

struct input_field {
    const char *name;
    enum input input;
    enum value_kind kind;
};

/* A record such as `block`. */
void bind_inputs(struct context *context, const char *name, const struct input_field *inputs,
                 size_t count);
/* The event's arguments by name and as `args`. */
void bind_arguments(struct context *context, const struct abi_item *event);
/* The same, and `tx` and `log`. */
void bind_event(struct context *context, const struct abi_item *event);
/* `item`, for an element of the list. */
void bind_item(struct context *context, const struct expr *list);
void bind_wallet(struct context *context);

/* Of what an acceptance binds. */
const char *digest_profile(struct arena *arena, const struct profile *profile,
                           bool serves_children);
const char *digest_expr(struct arena *arena, const struct expr *expr);
const char *digest_call(struct arena *arena, const struct action_rules *action);
const char *digest_feed(struct arena *arena, const struct profile_rules *rules,
                        const struct feed_rules *feed);
