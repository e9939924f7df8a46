/* What only the SQLite driver does: files, and disks that fail. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "places.h"

enum { NOBODY = 65534, PAGE_BYTES = 4096 };

static const char *path_of(struct store_place place) {
    return store_place_name(&test_arena, &place);
}

static bool add_history(struct store *store, int count) {
    bool ok = store_begin(store, &test_error);
    for (int i = 0; ok && i < count; i++)
        ok = history_add(store, &(struct history_entry){.kind = "accept"}, &test_error);
    return store_end(store, ok, &test_error);
}

static const char *folder_for(const char *setting, const char *state_home) {
    struct store_place place;
    setenv("HOME", "/home/op", true);
    setenv("XDG_STATE_HOME", state_home, true);
    setenv("STATE_DIR", setting, true);
    unsetenv("DATABASE_URL");
    struct settings *settings = settings_create(&test_arena);
    assert_ok(store_place_read(&test_arena, &place, settings, 10, "0xAbCd", &test_error));
    assert_string_equal(place.deployment, "10-0xabcd");
    return place.folder;
}

TEST(the_folder_follows_the_conventions) {
    assert_string_equal(folder_for("", ""), "/home/op/.local/state/keepwatch");
    assert_string_equal(folder_for("", "relative"), "/home/op/.local/state/keepwatch");
    assert_string_equal(folder_for("", "/state"), "/state/keepwatch");
    assert_string_equal(folder_for("~/bots", "/state"), "/home/op/bots");
}

TEST(files_are_private_and_locks_name_their_holder) {
    struct store_place place = test_sqlite_place();
    struct store *store = test_open(place);
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
    glob_t found;
    glob(place.folder, 0, NULL, &found);
    glob(arena_printf(&test_arena, "%s/*", place.folder), GLOB_APPEND, NULL, &found);
    assert_int_equal(found.gl_pathc, 6); /* Folder; store, -wal, -shm; two locks. */
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat file;
        stat(found.gl_pathv[i], &file);
        assert_int_equal(file.st_mode & (S_IRWXG | S_IRWXO), 0);
        if (!strstr(found.gl_pathv[i], ".lock")) continue;
        char *holder;
        assert_ok(file_read_text(&test_arena, &holder, found.gl_pathv[i], PAGE_BYTES, &test_error));
        assert_contains(holder, arena_printf(&test_arena, "pid %d on ", getpid()));
    }
    globfree(&found);
    state_resign(&state);
    store_close(store);
}

TEST(each_commit_has_the_durability_that_it_asks_for) {
    enum { NORMAL = 1, FULL = 2 };
    struct store *store = test_open(test_sqlite_place());
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_RELAY, &test_error));
    for (int i = 0; i < 4; i++) {
        assert_ok(state_begin(&state, i % 2 ? COMMIT_RELAXED : COMMIT_DURABLE, &test_error));
        assert_int_equal(test_cell(store, "PRAGMA synchronous").integer, i % 2 ? NORMAL : FULL);
        assert_ok(store_end(store, true, &test_error));
    }
    state_resign(&state);
    store_close(store);
}

TEST(a_full_disk_is_named_and_outlived) {
    struct store *store = test_open(test_sqlite_place());
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){PAGE_BYTES, usual.rlim_max});
    bool added = add_history(store, 1);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(added, "the disk is full");
    assert_ok(add_history(store, 1));
    assert_int_equal(test_cell(store, "SELECT COUNT(*) FROM history").integer, 1);
    store_close(store);
}

TEST(a_read_only_store_is_named) {
    struct store_place place = test_sqlite_place();
    place.folder = test_folder();
    store_close(test_open(place));
    chmod(path_of(place), 0444);
    chmod(arena_printf(&test_arena, "%s/..", place.folder), 0701);
    chmod(place.folder, 0555);
    uid_t user = geteuid();
    if (user == 0) assert_int_equal(seteuid(NOBODY), 0);
    struct store *store;
    bool written = store_open(&store, &place, STORE_CREATE, &test_error) && add_history(store, 1);
    assert_int_equal(seteuid(user), 0);
    chmod(place.folder, 0700);
    assert_fails(written, "it is read-only");
    store_close(store);
}

TEST(a_damaged_store_is_named_and_never_taken_for_a_new_one) {
    static const off_t CUTS[] = {0, 1, 50, PAGE_BYTES, 3 * PAGE_BYTES};
    for (size_t i = 0; i <= COUNT_OF(CUTS); i++) {
        struct store_place place = test_sqlite_place();
        struct store *store = test_open(place);
        store_close(store);
        int file = open(path_of(place), O_WRONLY);
        assert_true(i < COUNT_OF(CUTS) ? ftruncate(file, CUTS[i]) == 0
                                       : write(file, "junk", 4) == 4);
        close(file);
        assert_fails(store_open(&store, &place, STORE_CREATE, &test_error), "the store is damaged");
    }
}

static void write_history(struct store_place place) {
    assert_ok(add_history(test_open(place), 1));
}

TEST(the_log_of_a_removed_store_is_not_played_into_a_new_one) {
    struct store_place place = test_sqlite_place();
    test_kill(test_frozen_child(write_history, place));
    assert_int_equal(unlink(path_of(place)), 0);
    struct store *store = test_open(place);
    assert_int_equal(test_cell(store, "SELECT COUNT(*) FROM history").integer, 0);
    store_close(store);
}

TEST(a_store_in_memory_works_without_files) {
    struct store_place place = test_sqlite_place();
    place.folder = ":memory:";
    struct store *store = test_open(place);
    struct state state;
    assert_ok(state_lead(&state, store, &TEST_KEEPER, &test_error));
    assert_ok(store_end(store, state_begin(&state, COMMIT_DURABLE, &test_error), &test_error));
    assert_int_equal(access(":memory:", F_OK), -1);
    state_resign(&state);
    store_close(store);
}

/* Every connection locks the log's index through these methods. SQLite's file format gives the
 * write lock the place 0, and the checkpoint's the place 1. */
static sqlite3_io_methods spying_methods;
static int (*real_shm_lock)(sqlite3_file *, int, int, int);
static sqlite3 *other_writer;
static int checkpoints, overlaps;

static int try_writing_at_checkpoints(sqlite3_file *file, int place, int count, int flags) {
    if (place == 1 && flags == (SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE)) {
        checkpoints++;
        overlaps +=
            sqlite3_exec(other_writer, "BEGIN IMMEDIATE; ROLLBACK", NULL, NULL, NULL) == SQLITE_OK;
    }
    return real_shm_lock(file, place, count, flags);
}

static int spy_on_connection(sqlite3 *db, char **message, const void *api) {
    (void)message;
    (void)api;
    sqlite3_file *file;
    sqlite3_file_control(db, NULL, SQLITE_FCNTL_FILE_POINTER, &file);
    spying_methods = *file->pMethods;
    real_shm_lock = spying_methods.xShmLock;
    spying_methods.xShmLock = try_writing_at_checkpoints;
    file->pMethods = &spying_methods;
    return SQLITE_OK;
}

TEST(no_connection_can_write_during_a_checkpoint_and_the_log_stays_bounded) {
    enum { COMMITS = 40, LOG_BYTES_MAX = 20 << 20 };
    struct store_place place = test_sqlite_place();
    struct store *reader = test_open(place);
    test_exec(reader, "CREATE TABLE ballast (bytes)");
    assert_int_equal(sqlite3_open(path_of(place), &other_writer), SQLITE_OK);
    sqlite3_auto_extension((void (*)(void))spy_on_connection);
    struct store *store = test_open(place);
    sqlite3_reset_auto_extension();
    for (int i = 0; i < COMMITS; i++)
        test_exec(store, "INSERT INTO ballast VALUES (zeroblob(1000000))");
    assert_true(checkpoints >= 2);
    assert_int_equal(overlaps, 0);
    struct stat log;
    assert_int_equal(stat(arena_printf(&test_arena, "%s-wal", path_of(place)), &log), 0);
    assert_true(log.st_size < LOG_BYTES_MAX);
    assert_int_equal(test_cell(reader, "SELECT COUNT(*) FROM ballast").integer, COMMITS);
    sqlite3_close(other_writer);
    store_close(store);
    store_close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_folder_follows_the_conventions),
        cmocka_unit_test(files_are_private_and_locks_name_their_holder),
        cmocka_unit_test(each_commit_has_the_durability_that_it_asks_for),
        cmocka_unit_test(a_full_disk_is_named_and_outlived),
        cmocka_unit_test(a_read_only_store_is_named),
        cmocka_unit_test(a_damaged_store_is_named_and_never_taken_for_a_new_one),
        cmocka_unit_test(the_log_of_a_removed_store_is_not_played_into_a_new_one),
        cmocka_unit_test(a_store_in_memory_works_without_files),
        cmocka_unit_test(no_connection_can_write_during_a_checkpoint_and_the_log_stays_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
