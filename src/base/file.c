#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

bool file_read_text(struct arena *arena, char **out, const char *path, size_t bytes_max,
                    struct error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return failure(err, ERROR_USAGE, "cannot read %s: %s", path, strerror(errno));
    char *text = arena_alloc(arena, bytes_max + 2); /* Untouched pages cost nothing. */
    size_t size = 0;
    ssize_t count;
    while ((count = read(file, text + size, bytes_max + 1 - size)) > 0) size += (size_t)count;
    int cause = errno;
    close(file);
    if (count < 0) return failure(err, ERROR_USAGE, "cannot read %s: %s", path, strerror(cause));
    if (size > bytes_max)
        return failure(err, ERROR_USAGE, "%s is over the limit of %zu bytes", path, bytes_max);
    if (memchr(text, '\0', size))
        return failure(err, ERROR_USAGE, "%s is UTF-16 or not text; save it as UTF-8", path);
    text[size] = '\0';
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    *out = strncmp(text, BYTE_ORDER_MARK, mark_size) == 0 ? text + mark_size : text;
    return true;
}
