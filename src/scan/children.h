/* The contracts that factories have created, as a list that is sorted by address. No I/O. */
#pragma once

#include "profile/announce.h"
#include "scan/logs.h"

struct followed {
    struct address address; /* First, for address_compare. */
    struct child child;
    /* Its creating transaction. Block -1 is for a child that no log announces. */
    int64_t block;
    int64_t tx_index;
};

/* Zeroed, it is empty. */
struct children {
    struct followed *items; /* Grown with ARENA_PUSH. */
    size_t count;
    size_t sorted_count; /* Those that children_find sees. */
};

void children_add(struct arena *arena, struct children *children, const struct child *child,
                  int64_t block, int64_t tx_index);
/* Makes what was added findable. Of an address that was added twice, the earlier creation stays. */
void children_sort(struct children *children);
/* NULL if there is none. */
const struct followed *children_find(const struct children *children,
                                     const struct address *address);
