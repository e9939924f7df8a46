#include "store/witness.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/sqlite.h"

struct marks {
    int64_t *items;
    size_t count;
};

static bool has_folder(const struct state *state) {
    return state->store->place.folder && !sqlite_in_memory(&state->store->place);
}

static const char *name_prefix(struct arena *arena, const struct state *state) {
    return arena_printf(arena, "%s.sent-", state->store->place.deployment);
}

static const char *path_of(struct arena *arena, const struct state *state, int64_t mark) {
    return arena_printf(arena, "%s/%s%" PRId64, state->store->place.folder,
                        name_prefix(arena, state), mark);
}

static struct marks list_marks(struct arena *arena, const struct state *state) {
    struct marks marks = {0};
    DIR *folder = has_folder(state) ? opendir(state->store->place.folder) : NULL;
    if (!folder) return marks;
    const char *prefix = name_prefix(arena, state);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        wei mark;
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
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

struct witness witness_find(struct arena *arena, const struct state *state) {
    struct marks marks = list_marks(arena, state);
    int64_t mark = 0;
    for (size_t i = 0; i < marks.count; i++)
        if (marks.items[i] > mark) mark = marks.items[i];
    return (struct witness){mark, marks.count ? birth_of(arena, path_of(arena, state, mark)) : ""};
}

static bool create(struct arena *arena, const struct state *state, struct error *err) {
    const char *path = path_of(arena, state, 0);
    return folder_create(arena, state->store->place.folder, err) &&
           file_create_private(path, err) &&
           (folder_sync(state->store->place.folder) || sqlite_file_failure(path, err));
}

bool witness_establish(struct arena *arena, struct witness *out, const struct state *state,
                       struct error *err) {
    struct marks marks = list_marks(arena, state);
    bool ok = marks.count > 0 || !has_folder(state) || create(arena, state, err);
    *out = witness_find(arena, state);
    for (size_t i = 0; i < marks.count; i++)
        if (marks.items[i] < out->mark) unlink(path_of(arena, state, marks.items[i]));
    return ok;
}

bool witness_advance(struct arena *arena, const struct state *state, int64_t from_mark,
                     int64_t mark, struct error *err) {
    if (!has_folder(state)) return true;
    const char *path = path_of(arena, state, mark);
    if (rename(path_of(arena, state, from_mark), path) == 0) return true;
    if (errno != ENOENT) return sqlite_file_failure(path, err);
    /* Another process has moved it. */
    struct witness found = witness_find(arena, state);
    return found.mark >= mark || rename(path_of(arena, state, found.mark), path) == 0 ||
           sqlite_file_failure(path, err);
}
