/* Memory with one lifetime: a service or one pass. A zeroed struct arena is ready for use, by one
 * thread at a time. Running out of memory aborts, so no allocation returns NULL. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/invariant.h"

struct arena {
    struct arena_chunk *chunk;
    size_t used_bytes;    /* Of that chunk. */
    size_t earlier_bytes; /* Used of the chunks before it. */
};

/* Uninitialised. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_zeroed(struct arena *arena, size_t count, size_t size);
/* Like realloc: grows in place where it can. */
void *arena_grow(struct arena *arena, void *memory, size_t old_size, size_t new_size);
/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
/* NULL gives NULL. */
char *arena_strdup_optional(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* All that has been allocated since the last reset, with padding. */
size_t arena_size(const struct arena *arena);

/* Ends every allocation. Reset keeps some memory for reuse; free keeps none. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_zeroed(arena, count, sizeof(type)))

/* Appends a zeroed element to an array that starts as NULL and only ever grows this way, and
 * gives its address. The array may move. */
#define ARENA_PUSH(arena, items, count)                                                            \
    ((items) = arena_make_room(arena, items, count, sizeof *(items)), &(items)[(count)++])
void *arena_make_room(struct arena *arena, void *items, size_t count, size_t size);
