/* Runs one function on several items at the same time. */
#pragma once

#include <stddef.h>

enum { PARALLEL_ITEMS_MAX = 8 };

/* Returns when all are done. The first item runs on the caller's thread. */
void parallel_run(void *(*work)(void *item), void *items, size_t count, size_t item_size);
/* Runs it on one shared item, in at least one thread and at most `threads` or one for each core. */
void parallel_share(void *(*work)(void *item), void *item, size_t threads);
