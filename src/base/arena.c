#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#ifndef __clang__ /* gcc 14 takes the poisoning of fresh memory for a read of it. */
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
enum { GAP_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
enum { GAP_BYTES = 0 };
#endif

/* The first chunk is small enough for malloc's quickest path, as many arenas need no second. */
enum { CHUNK_BYTES_MIN = 992, CHUNK_BYTES_KEPT_MAX = 8 << 20 };

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
    alignas(max_align_t) unsigned char data[];
};

static size_t padded(size_t size) {
    INVARIANT(size < SIZE_MAX / 4);
    return (size + GAP_BYTES + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

size_t arena_size(const struct arena *arena) {
    return arena->earlier_bytes + arena->used_bytes;
}

static void add_chunk(struct arena *arena, size_t needed) {
    size_t size = arena->chunk ? 2 * arena->chunk->size : CHUNK_BYTES_MIN;
    if (size > CHUNK_BYTES_KEPT_MAX) size = CHUNK_BYTES_KEPT_MAX;
    if (size < needed) size = needed;
    struct arena_chunk *chunk = malloc(sizeof *chunk + size);
    INVARIANT(chunk && "out of memory");
    chunk->previous = arena->chunk;
    chunk->size = size;
    ASAN_POISON_MEMORY_REGION(chunk->data, size);
    *arena = (struct arena){.chunk = chunk, .earlier_bytes = arena_size(arena)};
}

void *arena_alloc(struct arena *arena, size_t size) {
    size_t needed = padded(size);
    if (!arena->chunk || arena->chunk->size - arena->used_bytes < needed) add_chunk(arena, needed);
    void *memory = arena->chunk->data + arena->used_bytes;
    arena->used_bytes += needed;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size) {
    size_t total;
    INVARIANT(!__builtin_mul_overflow(count, size, &total));
    return memset(arena_alloc(arena, total), 0, total);
}

void *arena_grow(struct arena *arena, void *memory, size_t old_size, size_t new_size) {
    if (!memory) return arena_alloc(arena, new_size);
    size_t extra = padded(new_size) - padded(old_size);
    struct arena_chunk *chunk = arena->chunk;
    bool is_last = (unsigned char *)memory + padded(old_size) == chunk->data + arena->used_bytes;
    if (!is_last || chunk->size - arena->used_bytes < extra)
        return memcpy(arena_alloc(arena, new_size), memory, old_size);
    arena->used_bytes += extra;
    ASAN_UNPOISON_MEMORY_REGION(memory, new_size);
    return memory;
}

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t size) {
    bool full = (count & (count - 1)) == 0; /* The capacity is the next power of two. */
    if (full)
        items =
            arena_grow(arena, count ? items : NULL, count * size, (count ? 2 * count : 1) * size);
    memset((char *)items + count * size, 0, size);
    return items;
}

void *arena_copy(struct arena *arena, const void *data, size_t size) {
    char *copy = arena_alloc(arena, size + 1);
    if (size) memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text));
}

char *arena_strdup_optional(struct arena *arena, const char *text) {
    return text ? arena_strdup(arena, text) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) {
    char *text;
    int size = vasprintf(&text, format, arguments);
    INVARIANT(size >= 0);
    char *copy = arena_copy(arena, text, (size_t)size);
    free(text);
    return copy;
}

static void free_chunks(struct arena_chunk *chunk) {
    while (chunk) {
        struct arena_chunk *previous = chunk->previous;
        free(chunk);
        chunk = previous;
    }
}

void arena_reset(struct arena *arena) {
    struct arena_chunk *newest = arena->chunk;
    if (!newest || newest->size > CHUNK_BYTES_KEPT_MAX) {
        arena_free(arena);
        return;
    }
    free_chunks(newest->previous);
    newest->previous = NULL;
    ASAN_POISON_MEMORY_REGION(newest->data, arena->used_bytes);
    *arena = (struct arena){.chunk = newest};
}

void arena_free(struct arena *arena) {
    free_chunks(arena->chunk);
    *arena = (struct arena){0};
}
