/* What people type to `why`. A time is never in the future, and a job is found by the key that is
 * shown for it. */
#include <string.h>

#include "cli/when.h"
#include "fuzz.h"
#include "keeper/job_names.h"

static void fuzz(struct arena *arena, struct bytes input) {
    const char *text = (const char *)input.data;
    const int64_t now_ms = INT64_C(1800000000999);
    int64_t at_ms;
    struct error err;
    if (when_parse(&at_ms, text, now_ms, &err)) INVARIANT(at_ms <= now_ms);

    const char *name = arena_printf(arena, "work[%s]", text);
    struct text_list names = {&name, 1};
    INVARIANT(job_names_meant(arena, names, job_key_text(arena, name)).count == 1);
    INVARIANT(strlen(job_label(arena, name)) > strlen("work"));
}
