#include "keeper/jobs.h"

#include <string.h>

const char *job_state_name(enum job_state state) {
    static const char *const NAMES[JOB_STATE_COUNT] = {
        [JOB_WAITING] = "waiting",     [JOB_RESTING] = "resting", [JOB_FAILING] = "failing",
        [JOB_HELD_BACK] = "held back", [JOB_DUE] = "due",         [JOB_OPEN] = "open",
    };
    return NAMES[state];
}

int64_t job_deadline_ms(const struct job_status *status) {
    if (!status->undone_ms || status->overdue_after_ms < 0) return INT64_MAX;
    return status->undone_ms + status->overdue_after_ms;
}

void job_table_reset(struct job_table *table, size_t capacity) {
    arena_reset(&table->arena);
    *table = (struct job_table){.arena = table->arena, .by_name.arena = &table->arena};
    table->items = arena_alloc(&table->arena, capacity * sizeof *table->items);
}

static const char *share_or_copy(struct arena *arena, const char *text, const char *kept) {
    return kept && strcmp(text, kept) == 0 ? kept : arena_strdup(arena, text);
}

/* Neighbours mostly have one action and one reason. */
static struct job_status copy_status(struct job_table *table, struct job_status status) {
    struct job_status before =
        table->count ? table->items[table->count - 1] : (struct job_status){0};
    status.action = share_or_copy(&table->arena, status.action, before.action);
    status.job = arena_strdup(&table->arena, status.job);
    status.reason = share_or_copy(&table->arena, status.reason, before.reason);
    return status;
}

struct job_status *job_table_add(struct job_table *table, const struct job_status *status) {
    struct job_status copy = copy_status(table, *status);
    struct job_status *added = &table->items[table->count++];
    *added = copy;
    *map_slot(&table->by_name, added->job) = added;
    return added;
}

struct job_summary job_table_summary(const struct job_table *table, int64_t now_ms) {
    struct job_summary summary = {0};
    for (const struct job_status *status = table->items; status < table->items + table->count;
         status++) {
        int64_t deadline_ms = job_deadline_ms(status);
        summary.counts[status->state]++;
        summary.overdue += deadline_ms <= now_ms;
        if (status->state == JOB_WAITING && deadline_ms > now_ms) continue;
        size_t at = summary.urgent_count;
        if (at < URGENT_JOBS_MAX) summary.urgent_count++;
        for (; at > 0 && job_deadline_ms(summary.urgent[at - 1]) > deadline_ms; at--)
            if (at < URGENT_JOBS_MAX) summary.urgent[at] = summary.urgent[at - 1];
        if (at < URGENT_JOBS_MAX) summary.urgent[at] = status;
    }
    return summary;
}

const char *job_overdue_text(struct arena *arena, const struct job_status *status) {
    return arena_printf(arena, "%s is overdue: undone since %s, and now %s: %s", status->job,
                        clock_text(arena, status->undone_ms), job_state_name(status->state),
                        status->reason);
}

/* The job stays as it was, but its clock runs: an answer that never comes must not hide it. */
static struct job_status status_awaiting(struct job_status status, const struct job_status *old,
                                         const struct pass_findings *findings) {
    bool stays = old && old->state != JOB_OPEN && !old->next_run.time && !old->next_run.block &&
                 (old->state != JOB_WAITING || !old->undone_ms);
    if (stays) {
        status.state = old->state;
        status.reason = old->reason;
    }
    status.was_due = stays && old->was_due;
    status.since_ms = findings->now_ms;
    status.undone_ms = findings->live ? findings->now_ms : 0;
    return status;
}

static struct job_status status_of(const struct verdict *verdict, const struct job_status *old,
                                   const struct pass_findings *findings) {
    const struct action *action = verdict->action;
    int64_t overdue_s = action->overdue_s ? action->overdue_s : findings->overdue_s;
    struct job_status status = {
        .action = action->name,
        .job = verdict->job,
        .state = verdict->state,
        .reason = verdict->state == JOB_DUE ? findings->hindrance : verdict->reason,
        .overdue_after_ms = overdue_s * MS_PER_SECOND,
        .was_due = findings->live && verdict->is_due,
        .simulated_block = verdict->is_simulated ? findings->block : 0,
        .last_run = verdict->last_run,
        .next_run = verdict->next_run,
    };
    if (verdict->awaits_api) return status_awaiting(status, old, findings);
    /* A countdown would be stale as soon as it is stored. */
    if (status.next_run.block || status.next_run.time) status.reason = "its time has not come";
    const struct offer *offer = verdict->offer;
    if (offer && !offer->is_sketch) {
        status.gas = offer->prospect.gas;
        status.gas_block = findings->block;
    } else if (old) {
        status.gas = old->gas;
        status.gas_block = old->gas_block;
    }
    bool is_held_back = verdict->state == JOB_HELD_BACK;
    bool is_excused = is_held_back && offer && offer->terms.is_unprofitable;
    /* Not every job that seems due is simulated in every block. */
    bool seems_due = verdict->state == JOB_DUE || verdict->state == JOB_RESTING || is_held_back;
    if (seems_due && !verdict->is_simulated && old && old->simulated_block) {
        status.simulated_block = old->simulated_block;
        if (old->state != JOB_DUE && old->state != JOB_RESTING && old->state != JOB_OPEN) {
            status.state = old->state;
            if (!is_held_back || old->state != JOB_HELD_BACK) status.reason = old->reason;
            status.was_due = old->was_due;
            is_excused = !old->undone_ms;
        }
    }
    bool is_undone = findings->live && status.state != JOB_WAITING && !is_excused;
    status.undone_ms = is_undone ? findings->now_ms : 0;
    status.was_due &= status.state != JOB_WAITING;
    status.since_ms = findings->now_ms;
    return status;
}

/* A clock that was set back must not put off the deadline. */
static void keep_earlier(int64_t *stamp_ms, int64_t earlier_ms) {
    if (*stamp_ms && earlier_ms && earlier_ms < *stamp_ms) *stamp_ms = earlier_ms;
}

static void inherit_wait(struct job_status *status, const struct job_status *old) {
    keep_earlier(&status->undone_ms, old->undone_ms);
    status->was_due |= old->was_due && (status->state != JOB_WAITING || status->undone_ms);
}

static void note(struct job_table *table, struct job_change change) {
    if (change.kind == CHANGE_MISSED || change.kind == CHANGE_GONE) {
        struct job_status copy = copy_status(table, *change.status);
        change.status = arena_copy(&table->arena, &copy, sizeof copy);
    }
    *ARENA_PUSH(&table->arena, table->changes, table->change_count) = change;
}

static bool is_missed(const struct job_status *old, const struct job_status *status) {
    /* It only seemed due, and its first simulation says that it is not. */
    bool was_mistaken = (old->state == JOB_DUE || old->state == JOB_HELD_BACK) &&
                        !old->simulated_block && status->simulated_block;
    return old->was_due && status->state == JOB_WAITING && !status->undone_ms && !was_mistaken;
}

static void compare(struct job_table *next, struct job_status *status, const struct job_status *old,
                    bool has_run) {
    if (!has_run) {
        inherit_wait(status, old);
        if (is_missed(old, status)) note(next, (struct job_change){old, CHANGE_MISSED});
    }
    /* Jobs that are due all wait behind whichever has its turn. */
    bool cause_matters = status->state != JOB_DUE;
    bool has_same_times = memcmp(&status->last_run, &old->last_run, sizeof old->last_run) == 0 &&
                          memcmp(&status->next_run, &old->next_run, sizeof old->next_run) == 0;
    if (status->state == old->state) keep_earlier(&status->since_ms, old->since_ms);
    if (status->state != old->state || (cause_matters && strcmp(status->reason, old->reason) != 0 &&
                                        !text_same_but_for_numbers(status->reason, old->reason)))
        note(next, (struct job_change){status, CHANGE_STATE});
    else if (status->undone_ms != old->undone_ms || status->was_due != old->was_due ||
             status->overdue_after_ms != old->overdue_after_ms || !has_same_times ||
             (has_run && status->state == JOB_WAITING))
        note(next, (struct job_change){status, CHANGE_CLOCK});
}

/* Where keys hold figures, the same work comes back under a new name, and its wait goes on there.
 * `cursor` is how far the search for such a job has got. */
static bool pass_on_wait(struct job_table *next, const struct job_table *last, size_t *cursor,
                         const struct job_status *old) {
    while (*cursor < next->count) {
        struct job_status *heir = &next->items[(*cursor)++];
        if (heir->state == JOB_WAITING || strcmp(heir->action, old->action) != 0 ||
            map_get(&last->by_name, heir->job))
            continue;
        inherit_wait(heir, old);
        return true;
    }
    return false;
}

static void settle_vanished(struct job_table *next, const struct job_table *last,
                            const struct pass_findings *findings, const bool *hidden) {
    const struct profile *profile = findings->profile;
    size_t *cursors = ARENA_NEW(&next->arena, size_t, profile->action_count);
    for (const struct job_status *old = last->items; old < last->items + last->count; old++) {
        if (map_get(&next->by_name, old->job)) continue;
        const struct action *action = profile_action(profile, old->action);
        bool is_served = action && action->enabled, has_run = map_get(findings->done, old->job);
        size_t index = is_served ? (size_t)(action - profile->actions) : 0;
        if (is_served && hidden[index] && !has_run) {
            job_table_add(next, old);
            continue;
        }
        bool has_heir = is_served && !has_run && action->keys_may_change &&
                        (old->was_due || old->undone_ms) &&
                        pass_on_wait(next, last, &cursors[index], old);
        if (is_served && old->was_due && !has_run && !has_heir)
            note(next, (struct job_change){old, CHANGE_MISSED});
        note(next, (struct job_change){old, CHANGE_GONE});
    }
}

/* Most jobs keep their places from pass to pass, which spares the search. */
static const struct job_status *find_status(const struct job_table *table, const char *job,
                                            size_t likely_place) {
    bool is_there = likely_place < table->count && strcmp(table->items[likely_place].job, job) == 0;
    return is_there ? &table->items[likely_place] : map_get(&table->by_name, job);
}

void job_table_advance(struct job_table *next, const struct job_table *last,
                       const struct pass_findings *findings) {
    const struct profile *profile = findings->profile;
    job_table_reset(next, findings->verdict_count + last->count);
    bool *hidden = ARENA_NEW(&next->arena, bool, profile->action_count);
    if (findings->skipped)
        memcpy(hidden, findings->skipped, profile->action_count * sizeof *hidden);
    for (size_t i = 0; i < findings->verdict_count; i++) {
        const struct verdict *verdict = &findings->verdicts[i];
        struct job_status status =
            status_of(verdict, find_status(last, verdict->job, next->count), findings);
        struct job_status *twin = map_get(&next->by_name, verdict->job);
        if (verdict->hides_jobs) hidden[verdict->action - profile->actions] = true;
        if (!twin)
            job_table_add(next, &status);
        else if (status.state > twin->state)
            *twin = copy_status(next, status);
    }
    size_t kept = 0;
    for (struct job_status *status = next->items; status < next->items + next->count; status++) {
        const struct job_status *old =
            find_status(last, status->job, (size_t)(status - next->items));
        kept += old != NULL;
        if (old)
            compare(next, status, old, map_get(findings->done, status->job));
        else
            note(next, (struct job_change){status, status->state == JOB_WAITING ? CHANGE_CLOCK
                                                                                : CHANGE_STATE});
    }
    if (kept < last->count) settle_vanished(next, last, findings, hidden);
}
