#include "keeper/attention.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SAVED_MS_MAX = 15 * MS_PER_MINUTE,
    TURN_GAP_MS_MAX = 5 * MS_PER_MINUTE,
    TURNS_BEFORE_OVERDUE = 4,
    COUNT_EVERY_MS = 15000, /* Polls cost calls too, also while they find nothing. */
    CALLS_PER_DAY_MAX = 1000000000,
    US_PER_MS = 1000,
};

bool attention_read_bound(int64_t *out, struct settings *settings, struct error *err) {
    return settings_integer(settings, out, "MAX_CALLS_PER_DAY", 0, CALLS_PER_DAY_MAX, err);
}

void attention_begin(struct attention *attention, const struct attention_options *options,
                     int64_t call_count) {
    size_t count = options->profile->action_count + 1;
    *attention = (struct attention){*options, calloc(count, sizeof(struct glance)),
                                    .skipped = calloc(count, sizeof(bool)),
                                    .counted_calls = call_count, .paid_until_us = INT64_MIN / 2};
    INVARIANT(attention->actions && attention->skipped);
}

void attention_end(struct attention *attention) {
    free(attention->actions);
    free(attention->skipped);
}

void attention_note_news(struct attention *attention) {
    attention->pass.has_news = true;
    for (size_t i = 0; i < attention->options.profile->action_count; i++)
        attention->actions[i].has_news = true;
}

int64_t attention_solvent_ms(const struct attention *attention) {
    return attention->paid_until_us / US_PER_MS;
}

static int64_t wanted_ms(const struct action *action, const struct glance *glance) {
    bool waits = glance->looked_ms && !glance->has_work;
    return glance->looked_ms + (waits ? action->check_every_s * MS_PER_SECOND : 0);
}

/* Negative for never. */
static int64_t overdue_ms(const struct attention *attention, const struct action *action) {
    return (action->overdue_s ? action->overdue_s : attention->options.overdue_s) * MS_PER_SECOND;
}

static bool has_race(const struct profile *profile) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (profile->actions[i].enabled && profile->actions[i].paid) return true;
    return false;
}

/* From when the bound lets the action be looked at. */
static int64_t allowed_ms(const struct attention *attention, const struct action *action,
                          const struct glance *glance) {
    int64_t solvent_ms = attention_solvent_ms(attention);
    if (!glance->looked_ms || !attention->options.calls_per_day) return 0;
    if (action->paid || !has_race(attention->options.profile)) return solvent_ms;
    int64_t gap_ms = overdue_ms(attention, action) / TURNS_BEFORE_OVERDUE;
    if (gap_ms < 0 || gap_ms > TURN_GAP_MS_MAX) gap_ms = TURN_GAP_MS_MAX;
    int64_t turn_ms = MAX(solvent_ms, wanted_ms(action, glance) + gap_ms);
    return MIN(solvent_ms + SAVED_MS_MAX / 2, turn_ms);
}

int64_t attention_idle_until_ms(const struct attention *attention) {
    const struct profile *profile = attention->options.profile;
    int64_t until_ms = INT64_MAX;
    for (size_t i = 0; i < profile->action_count; i++)
        if (profile->actions[i].enabled)
            until_ms = MIN(until_ms, wanted_ms(&profile->actions[i], &attention->actions[i]));
    if (until_ms == INT64_MAX) return 0;
    return MIN(until_ms, attention->pass.looked_ms + attention->options.pass_gap_ms_max);
}

bool attention_choose(struct attention *attention, int64_t now_ms) {
    const struct profile *profile = attention->options.profile;
    bool has_cause = attention->pass.has_news && now_ms >= attention_idle_until_ms(attention) &&
                     now_ms >= attention_solvent_ms(attention);
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action *action = &profile->actions[i];
        struct glance *glance = &attention->actions[i];
        bool is_wanted = action->enabled && now_ms >= wanted_ms(action, glance);
        glance->is_withheld = is_wanted && now_ms < allowed_ms(attention, action, glance);
        attention->skipped[i] = action->enabled && (!is_wanted || glance->is_withheld);
        has_cause |= action->enabled && !attention->skipped[i] && glance->has_news;
    }
    return has_cause;
}

void attention_note_pass(struct attention *attention, const struct job_table *jobs,
                         int64_t now_ms) {
    const struct profile *profile = attention->options.profile;
    attention->pass = (struct glance){.looked_ms = now_ms};
    bool has_pauses = false;
    for (size_t i = 0; i < profile->action_count; i++) {
        has_pauses |= profile->actions[i].check_every_s > 0;
        if (attention->skipped[i]) continue;
        attention->actions[i].has_news = false; /* A pass that failed is repeated anyway. */
        if (jobs) attention->actions[i] = (struct glance){.looked_ms = now_ms};
    }
    const struct action *action = NULL;
    for (size_t i = 0; has_pauses && jobs && i < jobs->count; i++) {
        const struct job_status *job = &jobs->items[i];
        /* In a dry run, what is due stays due. */
        if (job->state != JOB_OPEN && (job->state != JOB_DUE || !job->undone_ms)) continue;
        if (!action || strcmp(action->name, job->action) != 0)
            action = profile_action(profile, job->action);
        if (action) attention->actions[action - profile->actions].has_work = true;
    }
}

void attention_count_calls(struct attention *attention, int64_t call_count, int64_t now_ms) {
    int64_t calls = call_count - attention->counted_calls, bound = attention->options.calls_per_day;
    attention->counted_calls = call_count;
    if (!bound) return;
    /* What can be saved up counts too, so that no span of a day has more. */
    int64_t call_us = ((int64_t)(MS_PER_DAY + SAVED_MS_MAX) * US_PER_MS + bound - 1) / bound;
    attention->paid_until_us =
        MAX(attention->paid_until_us, (now_ms - SAVED_MS_MAX) * US_PER_MS) + calls * call_us;
}

int64_t attention_wake_ms(const struct attention *attention, int64_t now_ms) {
    const struct profile *profile = attention->options.profile;
    int64_t wake_ms = attention->options.calls_per_day ? now_ms + COUNT_EVERY_MS : INT64_MAX;
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action *action = &profile->actions[i];
        const struct glance *glance = &attention->actions[i];
        if (action->enabled && glance->has_news)
            wake_ms =
                MIN(wake_ms, MAX(wanted_ms(action, glance), allowed_ms(attention, action, glance)));
    }
    return wake_ms;
}

struct neglect attention_neglect(const struct attention *attention, int64_t now_ms) {
    const struct profile *profile = attention->options.profile;
    struct neglect first = {0};
    bool is_in_debt = now_ms < attention_solvent_ms(attention);
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action *action = &profile->actions[i];
        const struct glance *glance = &attention->actions[i];
        if (!action->enabled || !glance->looked_ms || overdue_ms(attention, action) < 0 ||
            !(is_in_debt || glance->is_withheld))
            continue;
        int64_t deadline_ms = wanted_ms(action, glance) + overdue_ms(attention, action);
        if (!first.action || deadline_ms < first.deadline_ms)
            first = (struct neglect){action, glance->looked_ms, deadline_ms};
    }
    return first;
}
