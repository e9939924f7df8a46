/* A calendar that is taken has slots: whole minutes, each later than the last, and none skipped. */
#include "fuzz.h"
#include "profile/cron.h"

static void fuzz(struct arena *arena, struct bytes input) {
    struct cron cron;
    struct error err;
    if (!cron_parse(arena, &cron, (const char *)input.data, &err)) return;
    int64_t time = 1800000000 + (int64_t)input.size * 99991, next = cron_next(&cron, time);
    INVARIANT(next > time && next < CRON_NEVER && next % 60 == 0);
    INVARIANT(cron_next(&cron, (time + next) / 2) == next && cron_next(&cron, next - 1) == next);
}
