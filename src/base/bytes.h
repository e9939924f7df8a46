/* Byte strings and Ethereum's 0x hex. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

#define BYTES_OF(array) ((struct bytes){(array), sizeof(array)})

bool bytes_equal(struct bytes a, struct bytes b);
struct bytes bytes_of_text(const char *text);
struct bytes bytes_of_buffer(const struct buffer *buffer);

/* Lower case, with 0x. */
void hex_append(struct buffer *out, struct bytes bytes);
char *hex_text(struct arena *arena, struct bytes bytes);

/* These need the 0x and take either case. NULL, like any other text, gives false. */
MUST_USE bool hex_parse(struct arena *arena, struct bytes *out, const char *text);
MUST_USE bool hex_parse_exact(uint8_t *out, size_t size, const char *text);
/* A JSON-RPC quantity such as 0x1b4, up to INT64_MAX. */
MUST_USE bool hex_parse_quantity(int64_t *out, const char *text);

char *base64_text(struct arena *arena, struct bytes bytes);
