/* A place where posts go. Each service fills in one `destination_kind`, in a file of its own.
 * A destination needs no store and no queue: open it, compose a body from a post, and send that. */
#pragma once

#include "base/json.h"
#include "outbox/destinations/sign_ins.h"
#include "outbox/destinations/wording.h"

enum send_outcome {
    SEND_POSTED,
    SEND_UNCLEAR,   /* The service may have it, now or a little later. */
    SEND_DUPLICATE, /* The service says that it has this text already. */
    SEND_REFUSED,   /* For its content: it would be refused again, and other posts would not. */
    SEND_DOUBTED,   /* Not taken, in words that fit both its content and the account. */
    SEND_LIMITED,   /* Not taken, for a rate limit. */
    SEND_FAILED,    /* Not taken, for a reason that would stop any post. */
    SEND_GONE,      /* The same, and the service asks not to be tried again. */
};

struct send_result {
    enum send_outcome outcome;
    const char *detail; /* The service's id for the post ("" for none), or the reason. */
};

struct draft {
    const struct destination *destination;
    const struct post *post;
    const char *token;
    struct wording wording;
};

struct message {
    const char *token;
    const char *body;
};

/* The beginning or the end of an alert. */
struct alert_message {
    const char *name;
    bool is_firing;
    bool is_critical;
    bool is_live;
    const char *source;
    const char *incident; /* The same for both. */
    const char *token;    /* The same only for a repeat. */
    const char *title;
    const char *text; /* A few lines, starting with the title; less than 1,000 bytes. */
};

struct search {
    const char *token;
    const char *marker;
    int64_t since_ms;
    const char *newest_id; /* Of an earlier post, or "". */
    const char *cursor;    /* NULL for the first page. */
};

struct lookup {
    enum { LOOKUP_MISSING, LOOKUP_FOUND, LOOKUP_FAILED, LOOKUP_UNREADABLE } outcome;
    const char *detail; /* The service's id, or the problem. Only a failure may pass. */
};

/* What one page of the account or channel has shown. Pages come newest first. */
struct page {
    struct lookup lookup;
    bool is_far_enough; /* It reaches back to the earlier post, or to before since_ms. */
    const char *last_id;
    const char *next; /* The cursor of the next page; NULL on the last. */
};

enum unclear_policy { UNCLEAR_HOLD, UNCLEAR_RESEND, UNCLEAR_SKIP };

/* What the operator should check when a failure holds any of these phrases. */
struct advice {
    const char *phrases; /* Separated by "|". */
    const char *subject; /* One that begins with a capital begins with a setting. */
};

#define KEY_LASTS INT64_MAX

struct destination_source {
    struct settings *settings;
    const char *prefix; /* Before each of a destination's own settings; "" for none. */
    const char *list;   /* The setting that names the destinations, for messages. */
    bool is_for_alerts;
};

struct destination_kind {
    const char *name;
    const char *chosen_by;      /* A setting that selects this kind among those of its name. */
    const char *policy_setting; /* NULL to hold. */
    const char *pause_setting;  /* NULL where the service's headers set the pace. */
    struct advice advice[3];    /* The first that fits is given. */
    /* For how long a repeat under the same token cannot double a post. */
    int64_t key_lifetime_ms;
    struct wording_rules wording;

    /* Reads the settings; no I/O. */
    bool (*configure)(struct destination *destination, struct error *err);
    /* Writes the members of the request's JSON body. NULL where only alerts go. */
    void (*compose)(struct buffer *body, const struct draft *draft);
    /* The request's whole body. NULL where an alert goes as a post. */
    const char *(*compose_alert)(const struct destination *destination, struct arena *arena,
                                 const struct alert_message *alert);
    struct send_result (*send)(struct destination *destination, struct arena *arena,
                               struct message message);
    /* NULL where posts cannot be looked up. */
    struct page (*read_page)(struct destination *destination, struct arena *arena,
                             const struct search *search);
};

/* One thread uses it at a time. */
struct destination {
    const struct destination_kind *kind;
    struct destination_source source;
    struct arena arena; /* Lasts as long as the destination. */
    enum unclear_policy policy;
    const char *ca_file;
    int64_t timeout_ms;
    int64_t pause_ms;        /* From the end of one send to the start of the next. */
    int64_t paused_until_ms; /* By the steady clock. */

    /* Set by `configure`, as far as the service needs them. */
    const char *url;
    const char *authorization; /* The header's value. */
    const char *target;        /* Tells one channel or account from another; may be secret. */
    int64_t posts_per_day_max; /* 0 for no limit. */
    struct sign_ins sign_ins;
    void *own;

    /* Kept by exchange.c. */
    struct http *http;
    int64_t last_used_ms;
    int64_t not_before_ms; /* By the wall clock: the service wants no request until then. */
};

extern const struct destination_kind webhook_kind, x_kind, telegram_kind, discord_bot_kind,
    discord_webhook_kind, slack_kind, bluesky_kind, mastodon_kind, pagerduty_kind, email_kind;

/* Without `publishing`, only the kind is set. Close it whatever the result. */
MUST_USE bool destination_open(struct destination *out, struct destination_source source,
                               const char *name, bool publishing, struct error *err);
void destination_close(struct destination *destination);

/* For `configure`: the full name of one of its settings. The readers below take the short one. */
const char *destination_setting(struct destination *destination, const char *name);
MUST_USE bool destination_read(struct destination *destination, const char **out, const char *name,
                               struct error *err);
/* These two set `url`; the second without a slash at its end. */
MUST_USE bool destination_read_url(struct destination *destination, const char *name,
                                   struct error *err);
MUST_USE bool destination_read_base_url(struct destination *destination, const char *name,
                                        struct error *err);
/* One word of printable ASCII, and so safe in a header. */
MUST_USE bool destination_read_word(struct destination *destination, const char **out,
                                    const char *name, struct error *err);
/* Sets `authorization` to the scheme and the setting's token. */
MUST_USE bool destination_read_token(struct destination *destination, const char *scheme,
                                     const char *name, struct error *err);

/* The request's body. False if even the post's shortest wording is too long for the service. */
bool destination_compose(const struct destination *destination, struct arena *arena,
                         const char **out, const struct post *post, const char *token);
/* Sends, begins the pause that follows, and adds advice to a failure. */
struct send_result destination_send(struct destination *destination, struct arena *arena,
                                    const char *token, const char *body);
struct send_result destination_send_alert(struct destination *destination, struct arena *arena,
                                          const struct alert_message *alert);
/* What is left of its pause, or of a wait that the service has asked for. */
int64_t destination_wait_ms(const struct destination *destination);
/* Begins what is left of the pause after a send that ended this long ago. */
void destination_pause(struct destination *destination, int64_t elapsed_ms);

/* Missing only once everything has been read back to `newest_id` (an earlier post's id, or ""), to
 * well before `sent_ms`, or to the beginning. */
struct lookup destination_look_up(struct destination *destination, struct arena *arena,
                                  const char *token, int64_t sent_ms, const char *newest_id);
