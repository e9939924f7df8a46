/* Text or bytes that grow in an arena. Start with `struct buffer out = {.arena = arena};`. */
#pragma once

#include "base/arena.h"

struct buffer {
    struct arena *arena;
    char *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `extra` more bytes and gives where they go; the size stays. */
char *buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_char(struct buffer *buffer, char character);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The content with a NUL after it, valid until the next append. */
char *buffer_text(struct buffer *buffer);
