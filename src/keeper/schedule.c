#include "keeper/schedule.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

enum {
    REMEMBERED_JOBS_MAX = 8 * JOBS_MAX,
    FAILURES_FORGIVEN = 1, /* Anyone can lose one race. */
    BACK_OFF_DOUBLINGS_MAX = 10,
};

struct remembered {
    const char *job;
    bool known;
    struct last_run run;
};

static int compare_jobs(const void *a, const void *b) {
    return strcmp(((const struct remembered *)a)->job, ((const struct remembered *)b)->job);
}

static struct remembered *recall(struct schedule *schedule, const char *job) {
    struct remembered **found =
        tfind(&(struct remembered){.job = job}, &schedule->tree, compare_jobs);
    return found ? *found : NULL;
}

static bool load(struct remembered *entry, const struct state *state, struct error *err) {
    struct arena arena = {0};
    struct settlement *last;
    entry->known = settlement_of_job(state, &arena, &last, entry->job, err);
    entry->run = (struct last_run){.nonce = -1};
    if (entry->known && last)
        entry->run = (struct last_run){last->nonce, last->outcome, last->failures, last->block,
                                       last->block_time};
    arena_free(&arena);
    return entry->known;
}

bool schedule_find(struct schedule *schedule, const struct state *state, struct last_run *out,
                   const char *job, struct error *err) {
    struct remembered *entry = recall(schedule, job);
    if (!entry) {
        if (schedule->count == REMEMBERED_JOBS_MAX) schedule_clear(schedule);
        entry = ARENA_NEW(&schedule->arena, struct remembered, 1);
        entry->job = arena_strdup(&schedule->arena, job);
        INVARIANT(tsearch(entry, &schedule->tree, compare_jobs));
        schedule->count++;
    }
    if (!entry->known && !load(entry, state, err)) return false;
    *out = entry->run;
    return true;
}

void schedule_forget(struct schedule *schedule, const char *job) {
    struct remembered *entry = recall(schedule, job);
    if (entry) entry->known = false;
}

static void leave_to_arena(void *entry) {
    (void)entry;
}

void schedule_clear(struct schedule *schedule) {
    tdestroy(schedule->tree, leave_to_arena);
    arena_free(&schedule->arena);
    *schedule = (struct schedule){0};
}

static bool failed(enum outcome outcome) {
    return outcome == OUTCOME_REVERTED || outcome == OUTCOME_NO_EFFECT;
}

int64_t schedule_failures_after(const struct last_run *last, enum outcome outcome) {
    return outcome == OUTCOME_SUCCESS ? 0 : last->failures + failed(outcome);
}

const char *schedule_objection(struct arena *arena, const struct action *action,
                               const struct last_run *last, const struct header *head) {
    if (last->nonce < 0) return NULL;
    int64_t blocks_passed = head->number - last->block;
    if (failed(last->outcome) && last->failures > FAILURES_FORGIVEN) {
        int64_t doublings =
            last->failures < BACK_OFF_DOUBLINGS_MAX ? last->failures : BACK_OFF_DOUBLINGS_MAX;
        int64_t wait = INT64_C(1) << doublings;
        if (blocks_passed < wait)
            return arena_printf(arena,
                                "backing off until block %" PRId64 ": its last %" PRId64
                                " calls reverted or had no effect",
                                last->block + wait, last->failures);
    }
    /* An abandoned call may have run. */
    if (last->outcome == OUTCOME_REVERTED || last->outcome == OUTCOME_CANCELLED) return NULL;
    if (blocks_passed < action->every_blocks)
        return arena_printf(arena, "next due at block %" PRId64,
                            last->block + action->every_blocks);
    if (action->every_seconds && head->timestamp - last->block_time < action->every_seconds)
        return arena_printf(
            arena, "next due at %s",
            clock_text(arena, (last->block_time + action->every_seconds) * MS_PER_SECOND));
    return NULL;
}
