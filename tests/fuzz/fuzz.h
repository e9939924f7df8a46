/* libFuzzer's entry point, for a file that defines `fuzz`. Include it once. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* A NUL follows the input, so that it can be read as text. */
static void fuzz(struct arena *arena, struct bytes input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct arena arena;
    fuzz(&arena, (struct bytes){arena_copy(&arena, data, size), size});
    arena_reset(&arena);
    return 0;
}
