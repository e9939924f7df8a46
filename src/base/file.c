#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

static bool too_large(const char *path, size_t bytes_max, struct error *err) {
    return failure(err, ERROR_USAGE, "%s is over the limit of %zu bytes", path, bytes_max);
}

/* 0 for a pipe or a file in /proc, which tell no size. */
static size_t stated_size(int file) {
    struct stat status;
    return fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
}

bool file_read_text(struct arena *arena, char **out, const char *path, size_t bytes_max,
                    struct error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return failure(err, ERROR_USAGE, "cannot read %s: %s", path, strerror(errno));
    size_t room = stated_size(file);
    if (room > bytes_max) {
        close(file);
        return too_large(path, bytes_max, err);
    }
    if (!room) room = bytes_max; /* Growing would leave copies of a key behind. */
    char *text = arena_alloc(arena, room + 2);
    size_t size = 0;
    ssize_t count;
    while ((count = read(file, text + size, room + 1 - size)) > 0) size += (size_t)count;
    int cause = errno;
    close(file);
    if (count < 0) return failure(err, ERROR_USAGE, "cannot read %s: %s", path, strerror(cause));
    if (size > bytes_max) return too_large(path, bytes_max, err);
    if (size > room) return failure(err, ERROR_USAGE, "%s grew while it was read", path);
    if (memchr(text, '\0', size))
        return failure(err, ERROR_USAGE, "%s is UTF-16 or not text; save it as UTF-8", path);
    text[size] = '\0';
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    *out = strncmp(text, BYTE_ORDER_MARK, mark_size) == 0 ? text + mark_size : text;
    return true;
}

bool file_is_stream(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}
