/* The .env format as dotenv's users write it: `export`, three kinds of quotes, comments,
 * ${NAME} and ~/. */
#pragma once

#include "base/error.h"
#include "base/map.h"

struct dotenv_entry {
    const char *name;
    char *value; /* May be NULL if there is a problem. */
    /* Why the value cannot be trusted, or NULL. It matters only if the setting is read, because
     * the file may serve other programs too. */
    const char *problem;
    int line;
    const char *path; /* Left to the caller. */
};

struct dotenv {
    struct dotenv_entry *entries;
    size_t count;
};

/* An error starts with the line's number and never quotes the line, which may hold a secret. */
MUST_USE bool dotenv_parse(struct arena *arena, struct dotenv *out, const char *text,
                           const struct map *environment, struct error *err);
/* The last entry of that name, else the last in another letter case, else NULL. */
struct dotenv_entry *dotenv_find(const struct dotenv *file, const char *name);
