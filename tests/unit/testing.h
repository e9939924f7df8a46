/* What every unit test needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/arena.h"
#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **cmocka_state)

/* `call` is given &test_error. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if (!(call)) test_abort(__FILE__, __LINE__, test_error.message);                           \
    } while (0)
#define assert_fails(call, part)                                                                   \
    do {                                                                                           \
        assert_false(call);                                                                        \
        assert_contains(test_error.message, part);                                                 \
    } while (0)
#define assert_contains(text, part) test_expect_part(__FILE__, __LINE__, text, part)

/* Both last as long as the test program. */
extern struct arena test_arena;
extern struct error test_error;

_Noreturn void test_abort(const char *file, int line, const char *message);
void test_expect_part(const char *file, int line, const char *text, const char *part);

/* The next number of a sequence that depends only on the seed. */
uint64_t test_random(uint64_t *seed);
/* A new folder, removed when the program ends. */
const char *test_folder(void);
/* The path of a new file with that content. */
const char *test_file(const char *name, const char *content);
