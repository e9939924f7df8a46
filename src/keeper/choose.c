#include "keeper/choose.h"

#include <stdlib.h>
#include <string.h>

struct candidate {
    const struct job *job;
    int64_t turn;
};

/* An action's best offer so far, and its faults. */
struct tally {
    struct offer best;
    int64_t faults;
    struct verdict first_fault;
};

static void count_offer(struct tally *tally, const struct offer *offer) {
    if (offer->verdict.standing == STANDING_FAULTY && tally->faults++ == 0)
        tally->first_fault = offer->verdict;
    if (!tally->best.verdict.job || offer->verdict.standing > tally->best.verdict.standing)
        tally->best = *offer;
}

static int compare_turns(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->turn != b->turn) return a->turn < b->turn ? -1 : 1;
    return (a->job > b->job) - (a->job < b->job);
}

/* *objection is NULL if neither its interval nor a back-off holds the job up. */
static bool check_schedule(struct keeper *keeper, struct last_run *last, const char **objection,
                           const struct job *job, struct error *err) {
    if (!schedule_find(&keeper->schedule, keeper->options.state, last, job->key, err)) return false;
    *objection = schedule_objection(&keeper->arena, job->action, last, &keeper->report.head);
    return true;
}

/* Gives the jobs that are due, the one that has waited longest first. */
static enum eval find_due(struct keeper *keeper, struct tally *tally, struct candidate *due,
                          size_t *due_count, const struct job *jobs, size_t count,
                          struct error *err) {
    enum eval progress = EVAL_DONE;
    for (const struct job *job = jobs; job < jobs + count; job++) {
        struct offer offer = offer_none(job->action, job->key, STANDING_NOT_DUE, NULL);
        struct last_run last;
        if (!check_schedule(keeper, &last, &offer.verdict.reason, job, err)) return EVAL_UNANSWERED;
        enum eval result =
            offer.verdict.reason ? EVAL_DONE : offer_check_due(keeper, &offer, job, err);
        if (result == EVAL_UNANSWERED) return result;
        if (result == EVAL_PENDING)
            progress = result;
        else if (offer.verdict.reason)
            count_offer(tally, &offer);
        else
            due[(*due_count)++] = (struct candidate){job, last.nonce};
    }
    qsort(due, *due_count, sizeof *due, compare_turns);
    return progress;
}

/* Stops at the first eligible job. Each round simulates as many more as have failed so far. */
static enum eval price_in_turn(struct keeper *keeper, struct tally *tally,
                               const struct candidate *due, size_t count, struct error *err) {
    size_t asked = 0;
    for (size_t i = 0; i < count && 2 * asked <= i; i++) {
        struct offer offer;
        enum eval result = offer_price(keeper, &offer, due[i].job, err);
        if (result == EVAL_UNANSWERED) return result;
        if (result == EVAL_PENDING) {
            asked++;
            continue;
        }
        count_offer(tally, &offer);
        if (offer.verdict.standing == STANDING_ELIGIBLE) break;
    }
    return asked ? EVAL_PENDING : EVAL_DONE;
}

static enum eval appraise(struct keeper *keeper, struct tally *tally, const struct action *action,
                          struct error *err) {
    const struct job *jobs;
    size_t count, due_count = 0;
    enum eval result = jobs_of_action(keeper->scope, &jobs, &count, action, err);
    if (result == EVAL_FAILED) {
        struct offer faulty = offer_none(action, action->name, STANDING_FAULTY,
                                         arena_strdup(&keeper->arena, err->message));
        count_offer(tally, &faulty);
        return EVAL_DONE;
    }
    if (result != EVAL_DONE) return result;
    struct candidate *due = ARENA_NEW(&keeper->arena, struct candidate, count);
    result = find_due(keeper, tally, due, &due_count, jobs, count, err);
    return result == EVAL_DONE ? price_in_turn(keeper, tally, due, due_count, err) : result;
}

/* The reads must all succeed, unless the protocol is not ready to be read. */
static enum eval read_state(struct keeper *keeper, bool *ready, struct error *err) {
    enum eval result = scope_ready(keeper->scope, ready, err);
    return result == EVAL_DONE && *ready ? scope_reads(keeper->scope, err) : result;
}

/* Why an action is not even looked at, or NULL. */
static const char *reason_to_skip(const struct keeper *keeper, const struct action *action,
                                  bool ready) {
    if (!action->enabled) return "off; name it in ACTIONS to turn it on";
    if (!ready) return "the protocol is not ready yet";
    /* A dry run goes on, to report on every action. */
    if (keeper->report.chosen && keeper->options.signer) return "an earlier action was chosen";
    return NULL;
}

struct choice {
    struct offer *offer;
    struct verdict first_fault;
};

static enum eval choose_step(struct keeper *keeper, void *result, struct error *err) {
    struct choice *choice = result;
    const struct profile *profile = keeper->options.profile;
    struct keeper_report *report = &keeper->report;
    bool ready;
    enum eval progress = read_state(keeper, &ready, err);
    report->chosen = NULL;
    report->simulation_errors = 0;
    for (size_t i = 0; i < profile->action_count && progress == EVAL_DONE; i++) {
        const struct action *action = &profile->actions[i];
        const char *skip = reason_to_skip(keeper, action, ready);
        struct tally tally = {
            .best = offer_none(action, NULL, STANDING_NOT_DUE, skip ? skip : "its list is empty")};
        if (!skip) progress = appraise(keeper, &tally, action, err);
        report->verdicts[i] = tally.best.verdict;
        if (report->simulation_errors == 0) choice->first_fault = tally.first_fault;
        report->simulation_errors += tally.faults;
        if (report->chosen || tally.best.verdict.standing != STANDING_ELIGIBLE) continue;
        report->chosen = &report->verdicts[i];
        *choice->offer = tally.best;
    }
    return progress;
}

bool choose_offer(struct keeper *keeper, struct offer *out, struct error *err) {
    struct keeper_report *report = &keeper->report;
    struct choice choice = {.offer = out};
    report->verdicts =
        ARENA_NEW(&keeper->arena, struct verdict, keeper->options.profile->action_count);
    if (pass_complete(keeper, choose_step, &choice, err) != EVAL_DONE) {
        report->verdicts = NULL;
        report->chosen = NULL;
        err->kind = ERROR_FAULT;
        return false;
    }
    if (report->simulation_errors)
        error_set(&report->problem, ERROR_FAULT, "%s: %s", choice.first_fault.job,
                  choice.first_fault.reason);
    return true;
}

const struct action *choose_action_named(const struct profile *profile, const char *name) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (strcmp(profile->actions[i].name, name) == 0) return &profile->actions[i];
    return NULL;
}

struct review {
    const struct attempt *attempt;
    struct offer *offer;
};

static enum eval review_step(struct keeper *keeper, void *result, struct error *err) {
    const struct review *review = result;
    const char *key = review->attempt->job;
    const struct action *action =
        choose_action_named(keeper->options.profile, review->attempt->action);
    *review->offer = offer_none(action, key, STANDING_NOT_DUE, "it is no longer a job");
    if (!action || !action->enabled) return EVAL_DONE;
    bool ready;
    enum eval progress = read_state(keeper, &ready, err);
    if (progress != EVAL_DONE || !ready) return progress;
    const struct job *jobs;
    size_t count;
    progress = jobs_of_action(keeper->scope, &jobs, &count, action, err);
    for (size_t i = 0; progress == EVAL_DONE && i < count; i++) {
        if (strcmp(jobs[i].key, key) != 0) continue;
        progress = offer_check_due(keeper, review->offer, &jobs[i], err);
        if (progress != EVAL_DONE || review->offer->verdict.reason) return progress;
        return offer_price(keeper, review->offer, &jobs[i], err);
    }
    return progress;
}

bool choose_again(struct keeper *keeper, struct offer *out, const struct attempt *attempt,
                  struct error *err) {
    enum eval result = pass_complete(keeper, review_step, &(struct review){attempt, out}, err);
    if (result == EVAL_FAILED) *out = offer_none(NULL, attempt->job, STANDING_FAULTY, NULL);
    return result != EVAL_UNANSWERED;
}

static void ask_for_action(struct keeper *keeper, const struct action *action) {
    struct error ignored; /* The choice meets the same error again, if it matters. */
    const struct job *jobs;
    size_t count;
    if (jobs_of_action(keeper->scope, &jobs, &count, action, &ignored) != EVAL_DONE) return;
    for (const struct job *job = jobs; job < jobs + count; job++) {
        struct last_run last;
        const char *objection;
        if (!check_schedule(keeper, &last, &objection, job, &ignored) || objection) continue;
        struct offer offer;
        bool undecided = offer_check_due(keeper, &offer, job, &ignored) == EVAL_PENDING;
        bool surely_due = !undecided && !offer.verdict.reason;
        if (!action->over_list && (surely_due || (undecided && action->paid)))
            offer_price(keeper, &offer, job, &ignored);
    }
}

void choose_ask_ahead(struct keeper *keeper) {
    const struct profile *profile = keeper->options.profile;
    struct error ignored;
    const char *revision;
    bool ready;
    scope_revision(keeper->scope, &revision, &ignored);
    scope_ready(keeper->scope, &ready, &ignored);
    scope_reads(keeper->scope, &ignored);
    for (size_t i = 0; i < profile->action_count; i++)
        if (profile->actions[i].enabled) ask_for_action(keeper, &profile->actions[i]);
}
