/* Reads lines of a time and a calendar, and prints the next five slots of each, or its error. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "profile/cron.h"

enum { SLOTS = 5, LINE_BYTES_MAX = 1024 };

int main(void) {
    struct arena arena = {0};
    for (char line[LINE_BYTES_MAX], *calendar; fgets(line, sizeof line, stdin);
         arena_reset(&arena)) {
        int64_t time = strtoll(line, &calendar, 10);
        struct cron cron;
        struct error err;
        bool is_valid = cron_parse(&arena, &cron, calendar, &err);
        for (int i = 0; is_valid && i < SLOTS; i++)
            printf("%" PRId64 " ", time = cron_next(&cron, time));
        puts(is_valid ? "" : err.message);
    }
    arena_free(&arena);
    return 0;
}
