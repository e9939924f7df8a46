#include "store/mark_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/wei.h"

struct marks {
    int64_t *items;
    size_t count;
};

static bool has_folder(const struct store_place *place) {
    return place->folder && !sqlite_in_memory(place);
}

static const char *name_prefix(struct arena *arena, const struct store_place *place) {
    return arena_printf(arena, "%s.sent-", place->deployment);
}

static const char *path_of(struct arena *arena, const struct store_place *place, int64_t mark) {
    return arena_printf(arena, "%s/%s%" PRId64, place->folder, name_prefix(arena, place), mark);
}

static struct marks list_marks(struct arena *arena, const struct store_place *place) {
    struct marks marks = {0};
    DIR *folder = has_folder(place) ? opendir(place->folder) : NULL;
    if (!folder) return marks;
    const char *prefix = name_prefix(arena, place);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        wei mark;
        if (text_starts_with(entry->d_name, prefix) &&
            wei_parse(&mark, entry->d_name + strlen(prefix), UNIT_WEI) && mark < INT64_MAX / 2)
            *ARENA_PUSH(arena, marks.items, marks.count) = (int64_t)mark;
    }
    closedir(folder);
    return marks;
}

/* An inode number is second best, because a new file often gets that of one just removed. */
static const char *birth_of(struct arena *arena, const char *path) {
#ifdef STATX_BTIME
    struct statx facts;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &facts) == 0 && facts.stx_mask & STATX_BTIME)
        return arena_printf(arena, "born %jd.%09u", (intmax_t)facts.stx_btime.tv_sec,
                            facts.stx_btime.tv_nsec);
#endif
    struct stat file;
    return stat(path, &file) == 0 ? arena_printf(arena, "inode %ju", (uintmax_t)file.st_ino) : "";
}

struct mark_file mark_file_find(struct arena *arena, const struct store_place *place) {
    struct marks marks = list_marks(arena, place);
    int64_t mark = 0;
    for (size_t i = 0; i < marks.count; i++)
        if (marks.items[i] > mark) mark = marks.items[i];
    return (struct mark_file){mark,
                              marks.count ? birth_of(arena, path_of(arena, place, mark)) : ""};
}

static bool create(struct arena *arena, const struct store_place *place, struct error *err) {
    const char *path = path_of(arena, place, 0);
    return folder_create(arena, place->folder, err) && file_create_private(path, err) &&
           (folder_sync(place->folder) || sqlite_file_failure(path, err));
}

bool mark_file_establish(struct arena *arena, struct mark_file *out,
                         const struct store_place *place, struct error *err) {
    struct marks marks = list_marks(arena, place);
    bool ok = marks.count > 0 || !has_folder(place) || create(arena, place, err);
    *out = mark_file_find(arena, place);
    for (size_t i = 0; i < marks.count; i++)
        if (marks.items[i] < out->mark) unlink(path_of(arena, place, marks.items[i]));
    return ok;
}

bool mark_file_advance(struct arena *arena, const struct store_place *place, int64_t from_mark,
                       int64_t mark, struct error *err) {
    if (!has_folder(place)) return true;
    const char *path = path_of(arena, place, mark);
    if (rename(path_of(arena, place, from_mark), path) == 0) return true;
    if (errno != ENOENT) return sqlite_file_failure(path, err);
    /* Another process has moved it. */
    struct mark_file found = mark_file_find(arena, place);
    return found.mark >= mark || rename(path_of(arena, place, found.mark), path) == 0 ||
           sqlite_file_failure(path, err);
}
