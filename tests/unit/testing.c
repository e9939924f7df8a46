#include "testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct arena test_arena;
struct error test_error;

static char root[] = "/tmp/keepwatch-test-XXXXXX";
static int folder_count;

void test_abort(const char *file, int line, const char *message) {
    print_error("%s\n", message);
    _fail(file, line);
    abort();
}

void test_expect_part(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        test_abort(file, line,
                   arena_printf(&test_arena, "\"%s\" lacks \"%s\"", text ? text : "(null)", part));
}

uint64_t test_random(uint64_t *seed) {
    uint64_t mixed = *seed += 0x9E3779B97F4A7C15U; /* SplitMix64 */
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_root(void) {
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *test_folder(void) {
    if (folder_count++ == 0) {
        assert_non_null(mkdtemp(root));
        atexit(remove_root);
    }
    const char *path = arena_printf(&test_arena, "%s/%d", root, folder_count);
    assert_int_equal(mkdir(path, 0700), 0);
    return path;
}

const char *test_file(const char *name, const char *content) {
    const char *path = arena_printf(&test_arena, "%s/%s", test_folder(), name);
    FILE *file = fopen(path, "w");
    INVARIANT(file);
    fputs(content, file);
    fclose(file);
    return path;
}
