/* Events whose posts were withdrawn, to know them again if a later block brings them back. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

struct orphan {
    int64_t mark; /* What it is looked up by. */
    int64_t first_seq;
};

/* Zeroed, it is empty. */
struct orphans {
    struct orphan *by_fingerprint;
    struct orphan *by_key;
    size_t count;
};

void orphans_add(struct arena *arena, struct orphans *orphans, int64_t fingerprint, const char *key,
                 int64_t first_seq);
/* Call after adding. */
void orphans_sort(struct orphans *orphans);
/* The first_seq of the post that is about to be stored as `seq`; see struct post. */
int64_t orphans_match(const struct orphans *orphans, int64_t fingerprint, const char *key,
                      int64_t seq);
