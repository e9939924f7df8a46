/* The logs that a subscription has given for its newest block. They may be incomplete or false, so
 * they only say what is worth asking a node. No I/O. */
#pragma once

#include "chain/objects.h"

/* Zeroed, it is empty. */
struct log_hints {
    struct arena arena;
    struct hash block;
    struct evm_log *items;
    size_t count;
};

/* A log of another block replaces the rest. One that is malformed, or too many, is left out. */
void log_hints_add(struct log_hints *hints, struct arena *scratch, const cJSON *json);
size_t log_hints_count(const struct log_hints *hints, const struct header *block);
