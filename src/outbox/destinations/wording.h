/* Fits a post to a service's rules for length and markup. No I/O. */
#pragma once

#include "outbox/post.h"

struct wording_rules {
    size_t length_max; /* 0 for no limit. */
    /* Never less than the service's own count. */
    size_t (*length)(struct arena *arena, const char *text);
    /* NULL where the service reads no markup. */
    void (*escape)(struct buffer *out, const char *text);
    bool linked; /* The link follows the text, if there is room. */
    bool marked; /* The text ends with the post's marker. */
};

struct wording {
    const char *text;
    const char *link; /* NULL unless the text holds it, */
    size_t link_at;   /* from this byte on. */
    bool fits;
};

/* The first that fits of: text and link, text alone, brief. Nothing is ever cut, so no figure is
 * lost; where none fits, this gives the shortest. */
struct wording wording_fit(struct arena *arena, const struct wording_rules *rules,
                           const struct post *post);

/* In UTF-16 units, which are never fewer than code points or graphemes. */
size_t wording_utf16_length(struct arena *arena, const char *text);

/* What services know a post by: its key, made distinct where a reorg may have passed that key from
 * one event to another. */
const char *wording_token(struct arena *arena, const struct post *post);
/* The first hex digits of the text's SHA-256. */
const char *wording_digest(struct arena *arena, const char *text, size_t digits);
/* The part of a marked text that a lookup searches for. */
const char *wording_marker(struct arena *arena, const char *token);