#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CAPACITY_BYTES_MIN = 128 };

char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (buffer->capacity - buffer->size <= extra) { /* One spare byte for the NUL. */
        size_t capacity = buffer->capacity ? 2 * buffer->capacity : CAPACITY_BYTES_MIN;
        if (capacity <= buffer->size + extra) capacity = buffer->size + extra + 1;
        buffer->data = arena_grow(buffer->arena, buffer->data, buffer->capacity, capacity);
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size) {
    if (size) memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_char(struct buffer *buffer, char character) {
    *buffer_reserve(buffer, 1) = character;
    buffer->size++;
}

void buffer_puts(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t needed = 0;;) {
        char *end = buffer_reserve(buffer, needed);
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int size = vsnprintf(end, room, format, arguments);
        va_end(arguments);
        INVARIANT(size >= 0);
        needed = (size_t)size;
        if (needed < room) {
            buffer->size += needed;
            return;
        }
    }
}

char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}
