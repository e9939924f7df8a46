/* Every built-in setting, with its default. */
#pragma once

#include <stddef.h>

enum setting_kind {
    SETTING_PLAIN,
    SETTING_SECRET, /* May come as NAME_FILE; scrubbed from all output. */
    SETTING_MIXED,  /* May come as NAME_FILE; its reader registers the parts that are secret. */
    SETTING_KEY,    /* May come as NAME_FILE; wiped once used. */
};

struct setting {
    const char *name;
    enum setting_kind kind;
    const char *fallback; /* NULL for none. */
};

/* Ends with a NULL name. */
extern const struct setting setting_table[];

/* What PUBLISH_TO and an announcement's `to` may name. */
extern const char PUBLISH_DESTINATIONS[];

/* NULL if no built-in setting has that name. */
const struct setting *setting_find(const char *name);
