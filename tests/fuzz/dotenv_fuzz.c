/* A .env file. Each entry can be found, and has either a value or a reason why not. */
#include "base/dotenv.h"
#include "fuzz.h"

static void fuzz(struct arena *arena, struct bytes input) {
    struct dotenv file;
    struct error err;
    struct map environment = {.arena = arena};
    *map_slot(&environment, "HOME") = "/home/op";
    if (!dotenv_parse(arena, &file, (const char *)input.data, &environment, &err)) return;
    for (size_t i = 0; i < file.count; i++) {
        const struct dotenv_entry *entry = &file.entries[i];
        INVARIANT(entry->value || entry->problem);
        INVARIANT(i == 0 || entry->line > entry[-1].line);
        INVARIANT(dotenv_find(&file, entry->name) >= entry);
    }
}
