#include "chain/log_hints.h"

enum { HINTS_MAX = 1000, HINT_BYTES_MAX = 4 << 20 };

void log_hints_add(struct log_hints *hints, struct arena *scratch, const cJSON *json) {
    struct evm_log log;
    if (!log_parse(scratch, &log, json) || log.removed) return;
    if (!hash_equal(&log.block_hash, &hints->block)) {
        arena_free(&hints->arena);
        *hints = (struct log_hints){.block = log.block_hash};
    }
    if (hints->count == HINTS_MAX || arena_size(&hints->arena) > HINT_BYTES_MAX) return;
    log.data.data = arena_copy(&hints->arena, log.data.data, log.data.size);
    *ARENA_PUSH(&hints->arena, hints->items, hints->count) = log;
}

size_t log_hints_count(const struct log_hints *hints, const struct header *block) {
    return hash_equal(&hints->block, &block->hash) ? hints->count : 0;
}
