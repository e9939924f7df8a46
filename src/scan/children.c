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

/* A few new children must not cost a sort of all. */
static void merge_added(struct followed *items, size_t old_count, size_t added_count) {
    struct arena arena = {0};
    struct followed *added = arena_copy(&arena, items + old_count, added_count * sizeof *items);
    qsort(added, added_count, sizeof *added, followed_compare);
    for (size_t end = old_count + added_count; added_count > 0;) {
        bool is_old =
            old_count > 0 && followed_compare(&items[old_count - 1], &added[added_count - 1]) > 0;
        items[--end] = is_old ? items[--old_count] : added[--added_count];
    }
    arena_free(&arena);
}

void children_sort(struct children *children) {
    if (children->sorted_count == children->count) return;
    struct followed *items = children->items;
    merge_added(items, children->sorted_count, children->count - children->sorted_count);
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
