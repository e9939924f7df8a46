/* `jobs` and `why`: what the store says of each job, and of its past. */
#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "cli/when.h"
#include "keeper/job_names.h"
#include "monitor/keeper_results.h"

enum {
    LABEL_CHARS_MAX = 64, /* A longer one moves its own row's columns, and no other's. */
    ROWS_A_WRITE = 256,
    EVENTS_EACH_SIDE = 10,
    NAMES_SUGGESTED = 5,
};

struct keepers {
    const struct state_summary **items;
    size_t count;
};

/* A keeper that has stopped is left out where one that runs, or a live one, says more. */
static bool find_keepers(struct setup *setup, struct keepers *out, struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!setup_store(setup, STORE_EXISTING, err) ||
        !state_list(setup->store, setup->arena, &states, &count, err))
        return false;
    *out = (struct keepers){0};
    for (const struct state_summary *it = states; it < states + count; it++) {
        bool is_outranked = false;
        for (const struct state_summary *other = states; other < states + count; other++)
            is_outranked |= other->state.key.service == SERVICE_KEEPER &&
                            (other->state.key.live != it->state.key.live ? other->state.key.live
                                                                         : other->running);
        if (it->state.key.service == SERVICE_KEEPER && (it->running || !is_outranked))
            *ARENA_PUSH(setup->arena, out->items, out->count) = it;
    }
    return out->count || failure(err, ERROR_USAGE,
                                 "no keeper has run on %s yet; `keepwatch keeper once` looks at "
                                 "every job",
                                 store_place_name(setup->arena, &setup->place));
}

/* The store may also know actions that the profile no longer has. */
static bool find_action(const struct setup *setup, const char **out, struct keepers keepers,
                        const char *typed, struct error *err) {
    struct arena *arena = setup->arena;
    struct text_list names = {0};
    for (size_t i = 0; i < setup->profile->action_count; i++)
        text_list_add(arena, &names, setup->profile->actions[i].name);
    size_t index;
    for (size_t i = 0; i < keepers.count && !text_list_find(&index, names, typed); i++) {
        struct text_list jobs;
        if (!jobs_named(&keepers.items[i]->state, arena, &jobs, typed, err)) return false;
        if (jobs.count) text_list_add(arena, &names, typed);
    }
    if (!names.count || !text_list_find(&index, names, typed))
        return failure(err, ERROR_USAGE, "no action is named \"%s\"%s", typed,
                       text_suggest(arena, typed, names));
    *out = text_list_has(names, typed) ? typed : names.items[index];
    return true;
}

static void print_keeper(struct printer *out, const struct state_summary *keeper) {
    const struct state_key *key = &keeper->state.key;
    print_line(out, "Keeper", "%s, wallet %s, %s %s", mode_text(key), key->wallet,
               keeper->running ? "running since" : "not running; last started",
               clock_text(&out->arena, keeper->started_ms));
}

static void print_json(struct printer *out, const char *type, const struct state *state,
                       struct fields fields) {
    fields_add(&out->arena, &fields,
               FIELDS(TEXT_FIELD("mode", mode_name(&state->key)),
                      TEXT_FIELD("wallet", state->key.wallet)));
    print_result(out, type, NULL, NULL, fields);
}

static const char *relative_text(struct arena *arena, struct moment moment, int64_t now_ms) {
    int64_t ahead_ms = moment.time * MS_PER_SECOND - now_ms;
    if (!moment.time)
        return moment.block ? arena_printf(arena, "block %" PRId64, moment.block) : "-";
    return arena_printf(arena, ahead_ms > 0 ? "in %s" : "%s ago",
                        clock_duration_text(arena, imaxabs(ahead_ms)));
}

static const char *reason_text(struct arena *arena, const struct found_job *job, int64_t now_ms) {
    const struct job_status *status = &job->status;
    bool has_figures = job->block && strpbrk(status->reason, "0123456789");
    return text_printable(
        arena, arena_printf(arena, "%s%s%s", job_deadline_ms(status) <= now_ms ? "OVERDUE: " : "",
                            status->reason,
                            has_figures ? arena_printf(arena, " (at block %" PRId64 ")", job->block)
                                        : ""));
}

static void print_table(struct printer *out, const struct found_job *jobs, size_t count,
                        int64_t now_ms) {
    struct arena *arena = &out->arena;
    int width = (int)strlen("JOB");
    for (size_t i = 0; i < count; i++) {
        int size = (int)strlen(job_label(arena, jobs[i].status.job));
        if (size > width && size <= LABEL_CHARS_MAX) width = size;
        if (i % ROWS_A_WRITE == 0) printer_flush(out);
    }
#define ROW "%-*s  %-9s  %-9s  %-13s  %-14s  %s"
    if (count)
        print_line(out, NULL, "\n" ROW, width, "JOB", "STATE", "FOR", "LAST RUN", "NEXT RUN",
                   "REASON");
    for (size_t i = 0; i < count; i++) {
        const struct job_status *status = &jobs[i].status;
        print_line(out, NULL, ROW, width, text_printable(arena, job_label(arena, status->job)),
                   job_state_name(status->state),
                   clock_duration_text(arena, imaxabs(now_ms - status->since_ms)),
                   relative_text(arena, status->last_run, now_ms),
                   relative_text(arena, status->next_run, now_ms),
                   reason_text(arena, &jobs[i], now_ms));
        if (i % ROWS_A_WRITE == 0) printer_flush(out);
    }
}

static bool print_jobs(const struct invocation *invocation, const struct state_summary *keeper,
                       const char *action, struct error *err) {
    struct printer *out = invocation->out;
    struct found_job *jobs;
    size_t count;
    if (!jobs_find(&keeper->state, invocation->arena, &jobs, &count,
                   &(struct job_filter){.action = action}, err))
        return false;
    int64_t counts[JOB_STATE_COUNT] = {0}, now_ms = clock_wall_ms();
    for (size_t i = 0; i < count; i++) counts[jobs[i].status.state]++;
    print_keeper(out, keeper);
    print_line(out, "Jobs", "%s", job_counts_text(&out->arena, counts));
    if (out->form != FORM_JSON) print_table(out, jobs, count, now_ms);
    for (size_t i = 0; i < count && out->form == FORM_JSON; i++) {
        print_json(out, "job", &keeper->state, found_job_fields(&out->arena, &jobs[i], now_ms));
        if (i % ROWS_A_WRITE == 0) printer_flush(out);
    }
    return true;
}

bool command_jobs(const struct invocation *invocation, struct error *err) {
    struct keepers keepers;
    const char *action = NULL;
    if (!find_keepers(invocation->setup, &keepers, err) ||
        (invocation->arguments.count &&
         !find_action(invocation->setup, &action, keepers, invocation->arguments.items[0], err)))
        return false;
    for (size_t i = 0; i < keepers.count; i++) {
        if (i) print_line(invocation->out, NULL, "%s", "");
        if (!print_jobs(invocation, keepers.items[i], action, err)) return false;
    }
    return true;
}

/* Some keys that hold what was typed, or else any. */
static const char *suggest_keys(struct arena *arena, struct text_list names, const char *typed) {
    struct text_list near = {0}, any = {0};
    for (size_t i = 0; i < names.count && near.count < NAMES_SUGGESTED; i++) {
        const char *key = job_key_text(arena, names.items[i]);
        if (key && strcasestr(key, typed)) text_list_add(arena, &near, key);
        if (key && any.count < NAMES_SUGGESTED) text_list_add(arena, &any, key);
    }
    if (near.count)
        return arena_printf(arena, "; did you mean %s?", text_join(arena, near, " or "));
    return any.count ? arena_printf(arena, "; its keys are such as %s", text_join(arena, any, ", "))
                     : "; it is a single job, so leave the key out";
}

/* *out is NULL, and err says why, if this keeper does not know the job. */
static bool find_job(const struct state *state, struct arena *arena, const char **out,
                     const char *action, const char *typed, struct error *err) {
    /* A key as it is stored needs no look at the others. */
    *out = text_starts_with(typed, action) && typed[strlen(action)] == '['
               ? typed
               : arena_printf(arena, "%s[%s]", action, typed);
    int64_t count;
    if (!jobs_count(state, arena, &count, &(struct job_filter){.job = *out}, err)) return false;
    if (count) return true;
    struct text_list names;
    if (!jobs_named(state, arena, &names, action, err)) return false;
    struct text_list meant = job_names_meant(arena, names, typed);
    *out = meant.count ? meant.items[0] : NULL;
    if (!meant.count)
        error_set(err, ERROR_USAGE, "%s has no job \"%s\"%s", action, typed,
                  names.count ? suggest_keys(arena, names, typed) : "");
    return meant.count <= 1 ||
           failure(err, ERROR_USAGE, "\"%s\" may mean %s", typed, text_join(arena, meant, " or "));
}

static void print_run(struct printer *out, const char *label, struct moment run, int64_t now_ms) {
    struct arena *arena = &out->arena;
    if (run.time)
        print_line(out, label, "%s, %s", clock_text(arena, run.time * MS_PER_SECOND),
                   relative_text(arena, run, now_ms));
    else if (run.block)
        print_line(out, label, "%s", relative_text(arena, run, now_ms));
}

static bool print_present(struct printer *out, const struct state *state,
                          const struct timeline_question *question, struct error *err) {
    struct arena *arena = &out->arena;
    if (!question->job) {
        struct job_tally tally;
        if (!jobs_tally(state, arena, &tally, err)) return false;
        print_line(out, "Jobs", "%s; give a key to see one job",
                   job_counts_text(arena, action_job_counts(&tally, question->action)));
        return true;
    }
    struct found_job *job;
    size_t count;
    if (!jobs_find(state, arena, &job, &count, &(struct job_filter){.job = question->job}, err))
        return false;
    print_line(out, "Job", "%s", job_label(arena, question->job));
    if (!count) print_line(out, "Now", "it is not among the keeper's jobs");
    if (!count) return true;
    int64_t now_ms = clock_wall_ms();
    print_json(out, "job", state, found_job_fields(arena, job, now_ms));
    print_line(out, "Now", "%s since %s: %s", job_state_name(job->status.state),
               clock_text(arena, job->status.since_ms), reason_text(arena, job, now_ms));
    print_run(out, "Last run", job->status.last_run, now_ms);
    print_run(out, "Next run", job->status.next_run, now_ms);
    return true;
}

static void print_event(struct printer *out, const struct chain *chain, const struct state *state,
                        const struct job_event *event, bool names_job) {
    static const char *const TYPES[] = {
        [EVENT_KEEPER] = "keeper", [EVENT_RECEIPT] = "receipt", [EVENT_CHANGE] = "change"};
    struct arena *arena = &out->arena;
    print_json(out, TYPES[event->kind], state, job_event_fields(arena, chain, event));
    const char *detail = event->detail;
    if (event->kind == EVENT_RECEIPT)
        detail = arena_printf(arena, "gas %s: %s", chain_amount(arena, chain, event->cost), detail);
    if (names_job && *event->job)
        detail = arena_printf(arena, "%s: %s", job_label(arena, event->job), detail);
    print_line(out, NULL, "%s  %-14s  %-9s  %s", clock_text(arena, event->at_ms),
               event->block ? arena_printf(arena, "block %" PRId64, event->block) : "the keeper",
               event->what, text_printable(arena, detail));
}

static bool print_why(const struct invocation *invocation, const struct state_summary *keeper,
                      const struct timeline_question *question, struct error *err) {
    struct printer *out = invocation->out;
    struct arena *arena = &out->arena;
    const struct state *state = &keeper->state;
    struct timeline timeline;
    print_keeper(out, keeper);
    if (!print_present(out, state, question, err) ||
        !timeline_load(state, arena, &timeline, question, err))
        return false;
    bool has_time = invocation->options[OPTION_AT];
    const char *asked = has_time ? clock_text(arena, question->at_ms) : NULL;
    const struct job_event *then = timeline.in_force;
    if (has_time && question->job)
        print_result(out, "then", "Then",
                     then ? "at {at} it was {state}, since {since}: {reason}"
                          : "no change is stored from before {at}: it had waited from the start, "
                            "was not a job yet, or its changes have made room for newer ones",
                     FIELDS(TEXT_FIELD("at", asked), TEXT_FIELD("state", then ? then->what : NULL),
                            TEXT_FIELD("since", then ? clock_text(arena, then->at_ms) : NULL),
                            TEXT_FIELD("reason", then ? then->detail : NULL)));
    print_line(out, NULL, "%s", timeline.count ? "" : "\nNo change is stored.");
    for (size_t i = 0; i <= timeline.count; i++) {
        if (has_time && timeline.count && i == timeline.before_count)
            print_line(out, NULL, "%s  <-- the time in question", asked);
        if (i < timeline.count)
            print_event(out, &invocation->setup->profile->manifest->chain, state,
                        &timeline.events[i], !question->job);
    }
    return true;
}

bool command_why(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    struct text_list words = invocation->arguments;
    const char *at = invocation->options[OPTION_AT], *first = words.items[0];
    struct timeline_question question = {.at_ms = INT64_MAX, .before = 2 * EVENTS_EACH_SIDE};
    if (at && !when_parse(&question.at_ms, at, clock_wall_ms(), err))
        return failure_in(err, "--at %s", at);
    if (at) question.before = question.after = EVENTS_EACH_SIDE;
    /* A job's whole name, as a log or an alert gives it, will do for both words. */
    size_t size = strcspn(first, "[ ");
    const char *typed = words.count > 1 ? words.items[1] : first[size] ? first + size : NULL;
    if (words.count == 1 && first[size] == '[') typed = first;
    struct keepers keepers;
    if (!find_keepers(setup, &keepers, err) ||
        !find_action(setup, &question.action, keepers, arena_copy(setup->arena, first, size), err))
        return false;
    const struct action *action = profile_action(setup->profile, question.action);
    bool is_known = false;
    for (size_t i = 0; i < keepers.count; i++) {
        /* Without the action, a job of its very name shows that it has no list. */
        int64_t single = action && !action->over_list;
        if (!action && !jobs_count(&keepers.items[i]->state, setup->arena, &single,
                                   &(struct job_filter){.job = question.action}, err))
            return false;
        question.job = single ? question.action : NULL;
        if (typed && !find_job(&keepers.items[i]->state, setup->arena, &question.job,
                               question.action, typed, err))
            return false;
        if (typed && !question.job) continue;
        if (is_known) print_line(invocation->out, NULL, "%s", "");
        if (!print_why(invocation, keepers.items[i], &question, err)) return false;
        is_known = true;
    }
    return is_known;
}
