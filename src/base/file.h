/* Files that users write. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The whole file without a byte order mark; pipes work too. A file that is missing, larger than
 * the limit or not 8-bit text is a usage error that names it. No copy is left outside the arena. */
MUST_USE bool file_read_text(struct arena *arena, char **out, const char *path, size_t bytes_max,
                             struct error *err);
/* A pipe, for one: it gives its content only once, and opening it again may wait for good. */
bool file_is_stream(const char *path);
