#include "relay/children.h"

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

bool children_load(const struct state *state, struct arena *arena, struct children *out,
                   struct error *err) {
    struct arena scratch = {0};
    struct sql_rows rows;
    *out = (struct children){0};
    bool ok = store_query(
        state->store, &scratch, &rows,
        "SELECT address, kind, facts, block, tx_index FROM relay_child WHERE state_id = $1",
        SQL_VALUES(sql_integer(state->id)), err);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        struct child child = {.kind = row[1].text,
                              .facts = row[2].type == SQL_NULL ? NULL : row[2].text};
        ok = address_parse(&child.address, row[0].text, err);
        if (ok) children_add(arena, out, &child, row[3].integer, row[4].integer);
    }
    children_sort(out);
    arena_free(&scratch);
    return ok;
}

bool children_save(const struct state *state, struct arena *arena, const struct children *children,
                   struct error *err) {
    for (size_t i = 0; i < children->count; i++) {
        const struct followed *item = &children->items[i];
        if (!store_exec(state->store,
                        "INSERT INTO relay_child (state_id, address, block, tx_index, kind, facts) "
                        "VALUES ($1, $2, $3, $4, $5, $6)",
                        SQL_VALUES(sql_integer(state->id),
                                   sql_text(hex_text(arena, BYTES_OF(item->address.bytes))),
                                   sql_integer(item->block), sql_integer(item->tx_index),
                                   sql_text(item->child.kind), sql_text(item->child.facts)),
                        err))
            return false;
    }
    return true;
}
