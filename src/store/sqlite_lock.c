/* Leading under SQLite: kernel locks on .lock files, which name their holder. They are open file
 * description locks, which can be looked at without being taken. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/sqlite.h"

enum { HOLDER_BYTES_MAX = 256 };

struct grip {
    int state_file;
    int wallet_file;
};

static const char *state_lock_path(struct arena *arena, const struct state *state) {
    const struct store_place *place = &state->store->place;
    const struct state_key *key = &state->key;
    return arena_printf(arena, "%s/%s.%s-%s%s%s.lock", place->folder, place->deployment,
                        key->service, key->live ? "live" : "dry-run", *key->wallet ? "-" : "",
                        text_lower(arena, key->wallet));
}

static const char *wallet_lock_path(struct arena *arena, const struct state *state) {
    const struct store_place *place = &state->store->place;
    return arena_printf(arena, "%s/wallet-%" PRId64 "-%s.lock", place->folder, place->chain_id,
                        text_lower(arena, state->key.wallet));
}

/* Success with a *holder means that another process has the lock. */
static bool take_lock(struct store *store, int *file, const char **holder, const char *path,
                      struct error *err) {
    struct arena *arena = &store->scratch;
    *file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*file < 0) return sqlite_file_failure(path, err);
    if (fcntl(*file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        /* Padded, so that one write replaces the last holder's name. */
        const char *line = arena_printf(
            arena, "%-*s\n", HOLDER_BYTES_MAX - 1,
            arena_printf(arena, "%s, deployment %s", process_name(arena), store->place.deployment));
        return write(*file, line, strlen(line)) > 0 || sqlite_file_failure(path, err);
    }
    if (errno != EAGAIN && errno != EACCES) return sqlite_file_failure(path, err);
    char line[HOLDER_BYTES_MAX];
    ssize_t size = read(*file, line, sizeof line);
    *holder = size > 0 ? text_trim(arena, line, (size_t)size) : "just starting";
    return true;
}

static bool take_locks(struct state *state, struct grip *grip, struct error *err) {
    struct store *store = state->store;
    struct arena *arena = &store->scratch;
    const char *holder = NULL;
    if (!take_lock(store, &grip->state_file, &holder, state_lock_path(arena, state), err))
        return false;
    if (holder) {
        state_refuse_held(state, arena_copy(arena, holder, strcspn(holder, ",")), err);
        return false;
    }
    if (!state_needs_wallet(state)) return true;
    if (!take_lock(store, &grip->wallet_file, &holder, wallet_lock_path(arena, state), err))
        return false;
    if (holder) state_refuse_wallet(state, holder, err);
    return !holder;
}

bool sqlite_lead(struct state *state, struct error *err) {
    struct store *store = state->store;
    struct grip *grip = state->lead->grip = malloc(sizeof *grip);
    INVARIANT(grip);
    *grip = (struct grip){-1, -1};
    state->lead->until_ms = INT64_MAX;
    return (sqlite_in_memory(&store->place) || take_locks(state, grip, err)) &&
           store_begin_as(store, NULL, COMMIT_RELAXED, err) &&
           store_end(store, state_claim(state, err), err);
}

void sqlite_resign(struct state *state) {
    struct grip *grip = state->lead->grip;
    if (grip->wallet_file >= 0) close(grip->wallet_file);
    if (grip->state_file >= 0) close(grip->state_file);
    free(grip);
}

bool sqlite_observe(struct arena *arena, struct state_summary *summary, struct error *err) {
    const char *path = state_lock_path(arena, &summary->state);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return errno == ENOENT || sqlite_file_failure(path, err);
    struct flock lock = {.l_type = F_WRLCK};
    bool ok = fcntl(file, F_OFD_GETLK, &lock) == 0 || sqlite_file_failure(path, err);
    close(file);
    summary->running = lock.l_type != F_UNLCK;
    return ok;
}
