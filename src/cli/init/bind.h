/* Puts an operator's own ABIs into a copy of a built-in profile. */
#pragma once

#include "base/document.h"
#include "cli/init/source.h"

struct init_binding {
    const char *text;             /* The profile. */
    struct text_list bound;       /* Such as "hook: Hook.json", for each of its contracts. */
    struct text_list differences; /* Each name or type that the profile expects otherwise. */
};

/* `root` is the parsed `text`. Each source serves the contract that it shares most names with, and
 * any other whose names it has all of. */
MUST_USE bool init_bind(struct arena *arena, struct init_binding *out, const char *text,
                        const struct document *root, const struct init_source *sources,
                        size_t source_count, struct error *err);
