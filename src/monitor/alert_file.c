#include "monitor/alert_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "store/sqlite_file.h"

enum { ROOM_BYTES = 16 << 10, FILE_BYTES_MAX = 16 << 20 };

bool alert_file_open(struct alert_file *out, struct arena *arena, char **text,
                     const struct store_place *place, enum state_service service,
                     struct error *err) {
    if (!place->folder || sqlite_in_memory(place))
        return failure(err, ERROR_FAULT, "STATE_DIR names no folder");
    if (!folder_create(arena, place->folder, err)) return false;
    for (int number = 1; !out->path; number++) {
        const char *path = arena_printf(arena, "%s/%s.%s-alerts-%d", place->folder,
                                        place->deployment, service_name(service), number);
        int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (descriptor < 0) return sqlite_file_failure(path, err);
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
            *out = (struct alert_file){path, descriptor, (size_t)lseek(descriptor, 0, SEEK_END)};
            continue;
        }
        bool is_taken = errno == EWOULDBLOCK || sqlite_file_failure(path, err);
        close(descriptor);
        if (!is_taken) return false;
    }
    return file_read_text(arena, text, out->path, FILE_BYTES_MAX, err);
}

bool alert_file_write(struct alert_file *file, struct arena *arena, const char *text,
                      struct error *err) {
    size_t length = strlen(text);
    if (length > file->size) file->size = length + ROOM_BYTES;
    char *padded = memset(arena_alloc(arena, file->size), ' ', file->size);
    memcpy(padded, text, length); // NOLINT(bugprone-not-null-terminated-result)
    errno = ENOSPC;               /* A short write sets none. */
    return (pwrite(file->descriptor, padded, file->size, 0) >= (ssize_t)length &&
            fdatasync(file->descriptor) == 0) ||
           sqlite_file_failure(file->path, err);
}

void alert_file_close(struct alert_file *file) {
    if (file->path) close(file->descriptor);
    *file = (struct alert_file){0};
}
