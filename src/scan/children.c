#include "scan/children.h"

#include <stdlib.h>

void children_add(struct arena *arena, struct children *children, const struct child *child,
                  int64_t block, int64_t tx_index) {
    struct child copy = {arena_strdup(arena, child->kind), child->address,
                         child->facts ? arena_strdup(arena, child->facts) : NULL};
    *ARENA_PUSH(arena, children->items, children->count) =
        (struct followed){child->address, copy, block, tx_index};
}

static int followed_compare(const void *left, const void *right) {
    const struct followed *a = left, *b = right;
    int result = address_compare(a, b);
    if (result != 0) return result;
    if (a->block != b->block) return a->block < b->block ? -1 : 1;
    return (a->tx_index > b->tx_index) - (a->tx_index < b->tx_index);
}

void children_sort(struct children *children) {
    if (children->sorted_count == children->count) return;
    struct followed *items = children->items;
    qsort(items, children->count, sizeof *items, followed_compare);
    size_t kept = 1;
    for (size_t i = 1; i < children->count; i++)
        if (address_compare(&items[kept - 1], &items[i]) != 0) items[kept++] = items[i];
    children->count = children->sorted_count = kept;
}

const struct followed *children_find(const struct children *children,
                                     const struct address *address) {
    if (children->sorted_count == 0) return NULL;
    return bsearch(address, children->items, children->sorted_count, sizeof *children->items,
                   address_compare);
}
