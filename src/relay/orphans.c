#include "relay/orphans.h"

#include <stdlib.h>

#include "scan/logs.h"

static int orphan_compare(const void *left, const void *right) {
    const struct orphan *a = left, *b = right;
    return (a->mark > b->mark) - (a->mark < b->mark);
}

static const struct orphan *find(const struct orphan *items, size_t count, int64_t mark) {
    return bsearch(&(struct orphan){.mark = mark}, items, count, sizeof *items, orphan_compare);
}

void orphans_add(struct arena *arena, struct orphans *orphans, int64_t fingerprint, const char *key,
                 int64_t first_seq) {
    size_t key_count = orphans->count;
    ARENA_PUSH(arena, orphans->by_key, key_count)->mark = fingerprint_of(bytes_of_text(key));
    *ARENA_PUSH(arena, orphans->by_fingerprint, orphans->count) =
        (struct orphan){fingerprint, first_seq};
}

void orphans_sort(struct orphans *orphans) {
    if (orphans->count == 0) return;
    qsort(orphans->by_fingerprint, orphans->count, sizeof(struct orphan), orphan_compare);
    qsort(orphans->by_key, orphans->count, sizeof(struct orphan), orphan_compare);
}

int64_t orphans_match(const struct orphans *orphans, int64_t fingerprint, const char *key,
                      int64_t seq) {
    if (orphans->count == 0) return 0;
    const struct orphan *same = find(orphans->by_fingerprint, orphans->count, fingerprint);
    if (same) return same->first_seq;
    return find(orphans->by_key, orphans->count, fingerprint_of(bytes_of_text(key))) ? seq : 0;
}
