#include "scan/reorg.h"

#include <inttypes.h>

enum cursor_check reorg_check(const struct cursor *cursor, struct rpc *rpc, struct hash *found,
                              const struct header *head, struct error *err) {
    struct header header = *head;
    if (!cursor->has_hash) return CURSOR_ON_CHAIN;
    if (head->number == cursor->block + 1 && !hash_is_zero(&head->parent)) {
        header.hash = head->parent;
    } else if (head->number != cursor->block &&
               !header_fetch_at(rpc, &header, cursor->block, err)) {
        error_set(err, err->kind, "cannot verify the checkpoint at block %" PRId64 ": %s",
                  cursor->block, err->message);
        return CURSOR_UNCHECKED;
    }
    *found = header.hash;
    return hash_equal(found, &cursor->hash) ? CURSOR_ON_CHAIN : CURSOR_REPLACED;
}

bool reorg_find_fork(const struct cursor *cursor, struct rpc *rpc, struct checkpoint *out,
                     struct error *err) {
    struct arena arena = {0};
    struct checkpoint *checkpoints;
    size_t low = 0, high = 0;
    bool ok = cursor_load_checkpoints(cursor, &arena, &checkpoints, &high, err);
    *out = (struct checkpoint){.block = high > 0 ? checkpoints[0].block : cursor->block};
    while (ok && low < high) {
        size_t middle = low + (high - low) / 2;
        struct header header;
        ok = header_fetch_at(rpc, &header, checkpoints[middle].block, err);
        if (ok && hash_equal(&checkpoints[middle].hash, &header.hash)) {
            *out = checkpoints[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    arena_free(&arena);
    return ok;
}

enum reorg_kind reorg_judge(const struct cursor *cursor, const struct checkpoint *fork,
                            int64_t deploy_block) {
    if (cursor->final_block > fork->block ||
        (cursor->final_block == fork->block && !fork->has_hash))
        return REORG_OF_FINALIZED_BLOCK;
    /* A scan that started on the way may see the very block that it started from replaced. */
    bool is_at_start = fork->block == cursor->start_block - 1 &&
                       cursor->start_block > deploy_block && fork->block > 0;
    return fork->has_hash || is_at_start ? REORG_ORDINARY : REORG_TOO_DEEP;
}
