#include "keeper/plan.h"

#include <stdlib.h>
#include <string.h>

/* Jobs that wait behind another are simulated only to keep their states true. */
enum { SURVEYED_JOBS_MAX = 20, SURVEY_EVERY_BLOCKS = 16 };

struct planned_job {
    struct candidate candidate;
    enum { UNCHECKED, SEEMS_DUE, JUDGED } stage;
    int64_t turn;
    const char *back_off;
    bool is_open;
    bool is_asked; /* Its simulation is under way, or is to be. */
};

struct planned_action {
    const struct action *action;
    enum { UNLISTED, LISTED, CHECKED } stage;
    struct verdict whole; /* For an action without jobs to show. */
    struct planned_job *jobs;
    size_t count;
    struct planned_job **due; /* The one that has waited longest first. */
    size_t due_count;
};

struct plan {
    struct plan_inputs inputs;
    struct arena *arena;
    const struct header *head;
    enum eval gate; /* `ready`, and the reads that have a check. */
    const char *read_fault;
    struct planned_action *actions;
    struct planned_job *reviewed;
    struct planned_job *chosen;
    bool has_priced;
    bool is_surveying;
};

struct plan *plan_create(const struct plan_inputs *inputs) {
    const struct profile *profile = inputs->profile;
    struct arena *arena = inputs->pricing.arena;
    struct plan *plan = ARENA_NEW(arena, struct plan, 1);
    *plan =
        (struct plan){*inputs, arena, reader_block(inputs->pricing.reader), EVAL_PENDING,
                      .actions = ARENA_NEW(arena, struct planned_action, profile->action_count)};
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action *action = &profile->actions[i];
        const char *reason =
            action->enabled ? "its list is empty" : "off; name it in ACTIONS to turn it on";
        plan->actions[i] = (struct planned_action){action, action->enabled ? UNLISTED : CHECKED,
                                                   .whole = {action, .reason = reason}};
    }
    return plan;
}

static struct planned_action *actions_end(const struct plan *plan) {
    return plan->actions + plan->inputs.profile->action_count;
}

/* A job's own failure is its verdict, so that the others go on. */
static void set_failing(struct plan *plan, struct verdict *verdict, enum eval outcome,
                        const struct error *err) {
    verdict->state = JOB_FAILING;
    verdict->reason = arena_strdup(plan->arena, err->message);
    verdict->is_unanswered = outcome == EVAL_UNANSWERED;
}

static void fail_whole(struct plan *plan, struct planned_action *planned, enum eval outcome,
                       const struct error *err) {
    planned->whole.job = planned->action->name;
    planned->whole.hides_jobs = true;
    set_failing(plan, &planned->whole, outcome, err);
    planned->stage = CHECKED;
    planned->count = planned->due_count = 0;
}

/* *why_not is NULL if the interval has passed. Without `call`, not all old runs are found yet. */
static enum eval check_interval(struct plan *plan, const char **why_not, const struct job *job,
                                const struct evm_call *call) {
    struct schedule *schedule = plan->inputs.schedule;
    const struct last_run *last = schedule_ask(schedule, job_id(job));
    if (last && !last->has_run)
        last = schedule_ask_old(schedule, plan->arena, job->item_name, call);
    if (!last) return EVAL_PENDING;
    *why_not = schedule_interval(plan->arena, job->action, last, plan->head);
    return EVAL_DONE;
}

static bool is_open(const struct plan *plan, const struct job *job) {
    const struct job_ref *open = plan->inputs.open;
    return open && (strcmp(open->name, job->name) == 0 || strcmp(open->name, job->item_name) == 0 ||
                    strcmp(open->id, job_id(job)) == 0);
}

/* Everything short of a simulation. Leaves the verdict without a reason if the job seems due. */
static enum eval find_objection(struct plan *plan, struct planned_job *planned, struct error *err) {
    struct job *job = &planned->candidate.job;
    const char **reason = &planned->candidate.verdict.reason;
    enum eval outcome = job_name(job, err);
    if (outcome != EVAL_DONE) return outcome;
    planned->is_open = is_open(plan, job);
    /* Also if it is open: after a reorg, it may just have run at an earlier nonce. */
    bool is_timed = action_has_interval(job->action);
    if (is_timed) outcome = check_interval(plan, reason, job, NULL);
    if (outcome == EVAL_DONE && !*reason) outcome = job_due(job, reason, err);
    if (outcome != EVAL_DONE || *reason || !is_timed) return outcome;
    struct evm_call call;
    outcome = job_call(job, &call, err);
    return outcome == EVAL_DONE ? check_interval(plan, reason, job, &call) : outcome;
}

static enum eval check_job(struct plan *plan, struct planned_job *planned) {
    struct verdict *verdict = &planned->candidate.verdict;
    const struct job *job = &planned->candidate.job;
    struct error err;
    enum eval outcome = find_objection(plan, planned, &err);
    verdict->job = job->name;
    /* A single job's last run is loaded ahead of its race. */
    bool seems_due = outcome == EVAL_DONE && !verdict->reason;
    const struct last_run *last = seems_due || !job->action->over_list
                                      ? schedule_ask(plan->inputs.schedule, job_id(job))
                                      : NULL;
    if (outcome == EVAL_PENDING || (seems_due && !last)) return EVAL_PENDING;
    planned->stage = seems_due ? SEEMS_DUE : JUDGED;
    if (outcome != EVAL_DONE) set_failing(plan, verdict, outcome, &err);
    if (!seems_due) return EVAL_DONE;
    planned->turn = last->tried_block;
    if (!planned->is_open) planned->back_off = schedule_back_off(plan->arena, last, plan->head);
    verdict->state = planned->back_off ? JOB_RESTING : JOB_DUE;
    verdict->reason = planned->back_off ? planned->back_off : "due";
    verdict->is_due = job->action->has_condition || action_has_interval(job->action);
    return EVAL_DONE;
}

static int compare_turns(const void *left, const void *right) {
    const struct planned_job *a = *(struct planned_job *const *)left;
    const struct planned_job *b = *(struct planned_job *const *)right;
    if (a->turn != b->turn) return a->turn < b->turn ? -1 : 1;
    return (a > b) - (a < b);
}

static void list_jobs(struct plan *plan, struct planned_action *planned) {
    struct job *jobs;
    size_t count;
    struct error err;
    enum eval outcome = jobs_of_action(plan->inputs.scope, &jobs, &count, planned->action, &err);
    if (eval_has_failed(outcome)) fail_whole(plan, planned, outcome, &err);
    if (outcome != EVAL_DONE) return;
    planned->stage = LISTED;
    planned->count = count;
    planned->jobs = ARENA_NEW(plan->arena, struct planned_job, count);
    for (size_t i = 0; i < count; i++)
        planned->jobs[i].candidate = (struct candidate){jobs[i], {.action = planned->action}};
}

static void check_action(struct plan *plan, struct planned_action *planned) {
    if (planned->stage == UNLISTED) list_jobs(plan, planned);
    if (planned->stage != LISTED) return;
    bool is_complete = true;
    for (struct planned_job *job = planned->jobs; job < planned->jobs + planned->count; job++)
        if (job->stage == UNCHECKED) is_complete &= check_job(plan, job) == EVAL_DONE;
    if (!is_complete) return;
    planned->stage = CHECKED;
    for (struct planned_job *job = planned->jobs; job < planned->jobs + planned->count; job++)
        if (job->stage == SEEMS_DUE)
            *ARENA_PUSH(plan->arena, planned->due, planned->due_count) = job;
    if (planned->due) qsort(planned->due, planned->due_count, sizeof *planned->due, compare_turns);
}

/* Before the protocol is ready, or while a checked read fails, no action is looked at. */
static void check_gate(struct plan *plan) {
    struct error err;
    bool ready;
    plan->gate = scope_ready(plan->inputs.scope, &ready, &err);
    if (ready) plan->gate = scope_reads(plan->inputs.scope, READS_CHECKED, &err);
    if (plan->gate == EVAL_PENDING || (plan->gate == EVAL_DONE && ready)) return;
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++) {
        const struct action *action = planned->action;
        if (!action->enabled) continue;
        *planned = (struct planned_action){
            action, CHECKED,
            .whole = {action, action->name, .reason = "the protocol is not ready yet"}};
        if (plan->gate != EVAL_DONE) fail_whole(plan, planned, plan->gate, &err);
    }
}

/* All actions share their round trips. False until the gate is decided. */
static bool check_all(struct plan *plan) {
    if (plan->gate == EVAL_PENDING) check_gate(plan);
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++)
        check_action(plan, planned);
    return plan->gate != EVAL_PENDING;
}

static enum eval judge(struct plan *plan, struct planned_job *planned) {
    if (planned->stage == JUDGED) return EVAL_DONE;
    struct verdict *verdict = &planned->candidate.verdict;
    struct offer offer;
    struct error err;
    planned->is_asked = true;
    enum eval outcome = offer_make(&plan->inputs.pricing, &offer, &planned->candidate.job, 0, &err);
    if (outcome == EVAL_PENDING) return outcome;
    planned->stage = JUDGED;
    plan->has_priced = true;
    verdict->is_simulated = outcome != EVAL_UNANSWERED;
    if (outcome != EVAL_DONE) {
        set_failing(plan, verdict, outcome, &err);
    } else if (offer.refusal) {
        verdict->state = JOB_WAITING;
        verdict->reason = arena_printf(plan->arena, "refused: %s", offer.refusal);
    } else {
        verdict->is_due = true;
        verdict->offer = arena_copy(plan->arena, &offer, sizeof offer);
        if (offer.terms.objection) {
            verdict->state = JOB_HELD_BACK;
            verdict->reason = offer.terms.objection;
        }
    }
    return EVAL_DONE;
}

enum eval plan_ask_ahead(void *context, struct error *err) {
    struct plan *plan = context;
    check_all(plan);
    if (plan->inputs.schedule->wanted) return EVAL_PENDING;
    scope_reads(plan->inputs.scope, READS_ALL, err);
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++) {
        struct planned_job *job = planned->jobs;
        if (planned->action->over_list || planned->count == 0) continue;
        bool may_race = job->stage == UNCHECKED && (planned->action->paid || job->is_open);
        if (!may_race && (job->stage != SEEMS_DUE || job->back_off)) continue;
        struct offer offer;
        job->is_asked = true;
        offer_make(&plan->inputs.pricing, &offer, &job->candidate.job, 0, err);
    }
    return EVAL_PENDING;
}

enum eval plan_review(void *context, struct error *err) {
    (void)err;
    struct plan *plan = context;
    if (!check_all(plan)) return EVAL_PENDING;
    plan->reviewed = NULL;
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++) {
        if (planned->stage != CHECKED) return EVAL_PENDING;
        for (struct planned_job *job = planned->jobs; job < planned->jobs + planned->count; job++) {
            if (!job->is_open) continue;
            if (judge(plan, job) == EVAL_PENDING) return EVAL_PENDING;
            if (!plan->reviewed ||
                job->candidate.verdict.state > plan->reviewed->candidate.verdict.state)
                plan->reviewed = job;
        }
    }
    return EVAL_DONE;
}

const struct candidate *plan_reviewed(const struct plan *plan) {
    return plan->reviewed ? &plan->reviewed->candidate : NULL;
}

/* A rival may take the bounty and leave dust that the same call would collect. */
static bool has_stopped_paying(const struct limits *limits, const struct attempt *attempt,
                               const struct offer *offer) {
    const struct prospect *prospect = &offer->prospect;
    wei bounty = prospect->bounty, price = wei_min(prospect->quote.price, attempt->tx.fees.cap);
    wei profit = bounty - wei_times(price, offer->terms.gas_billed) - prospect->extra_fee;
    return bounty < attempt->bounty && (bounty < limits->bounty_min || profit < limits->profit_min);
}

enum validity plan_validity(const struct plan *plan, const struct attempt *attempt) {
    const struct limits *limits = plan->inputs.pricing.limits;
    const struct profile *profile = plan->inputs.profile;
    const struct action *action = profile_action(profile, attempt->job.action);
    const struct verdict *verdict = plan->reviewed ? &plan->reviewed->candidate.verdict
                                    : action       ? &plan->actions[action - profile->actions].whole
                                                   : NULL;
    if (verdict && verdict->is_unanswered) return CALL_UNKNOWN;
    const struct offer *offer = verdict ? verdict->offer : NULL;
    if (!offer || has_stopped_paying(limits, attempt, offer)) return CALL_STALE;
    bool same = address_equal(&offer->call.to, &attempt->tx.call.to) &&
                bytes_equal(offer->call.data, attempt->tx.call.data);
    /* Lowering MAX_GAS is the way out when nodes refuse the attempt's gas limit. */
    bool gas_fits = offer->prospect.gas.least <= attempt->tx.gas + ATTEMPT_GAS_VARIANTS &&
                    !offer->prospect.gas.does_less && attempt->tx.gas <= limits->gas_max;
    return same && gas_fits ? CALL_VALID : CALL_CHANGED;
}

/* How a search for an eligible job stands in this round. */
struct search {
    size_t passed_over;
    size_t asked;
};

/* Each round simulates one more job than have been passed over so far. */
static struct planned_job *first_eligible(struct plan *plan, struct planned_action *planned,
                                          struct search *search) {
    for (size_t i = 0; i < planned->due_count && search->asked <= search->passed_over; i++) {
        struct planned_job *job = planned->due[i];
        if (job->back_off || job->is_open) continue;
        if (judge(plan, job) == EVAL_PENDING)
            search->asked++;
        else if (job->candidate.verdict.state == JOB_DUE)
            return job;
        else
            search->passed_over++;
    }
    return NULL;
}

enum eval plan_choose(void *context, struct error *err) {
    (void)err;
    struct plan *plan = context;
    bool live = plan->inputs.pricing.live, waits = false;
    struct search search = {0};
    if (!check_all(plan)) return EVAL_PENDING;
    plan->chosen = NULL;
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++) {
        if (live && plan->chosen) break;
        if (planned->stage != CHECKED) return EVAL_PENDING;
        if (!live) search = (struct search){0};
        struct planned_job *eligible = first_eligible(plan, planned, &search);
        if (!plan->chosen) plan->chosen = eligible;
        waits |= search.asked > 0;
    }
    return waits ? EVAL_PENDING : EVAL_DONE;
}

const struct candidate *plan_chosen(const struct plan *plan) {
    return plan->chosen ? &plan->chosen->candidate : NULL;
}

bool plan_has_priced(const struct plan *plan) {
    return plan->has_priced;
}

/* Those that have never been simulated come first. */
static void pick_for_survey(struct plan *plan) {
    size_t left = plan->inputs.pricing.live ? SURVEYED_JOBS_MAX : 0;
    for (int sweep = 0; sweep < 2; sweep++) {
        for (struct planned_action *planned = plan->actions; planned < actions_end(plan);
             planned++) {
            for (size_t i = 0; i < planned->due_count && left > 0; i++) {
                struct planned_job *job = planned->due[i];
                const struct job_status *known =
                    map_get(&plan->inputs.known->by_name, job->candidate.job.name);
                int64_t block = known ? known->simulated_block : 0;
                bool is_stale =
                    sweep > 0 && llabs(plan->head->number - block) >= SURVEY_EVERY_BLOCKS;
                if (job->is_asked || job->is_open || (block && !is_stale)) continue;
                job->is_asked = true;
                left--;
            }
        }
    }
}

enum eval plan_survey(void *context, struct error *err) {
    struct plan *plan = context;
    bool ready, waits = !check_all(plan);
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++)
        waits |= planned->stage != CHECKED;
    if (waits) return EVAL_PENDING;
    if (!plan->is_surveying) pick_for_survey(plan);
    plan->is_surveying = true;
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++)
        for (size_t i = 0; i < planned->due_count; i++)
            if (planned->due[i]->is_asked) waits |= judge(plan, planned->due[i]) == EVAL_PENDING;

    enum eval reads = scope_ready(plan->inputs.scope, &ready, err);
    if (ready) reads = scope_reads(plan->inputs.scope, READS_ALL, err);
    if (eval_has_failed(reads)) plan->read_fault = arena_strdup(plan->arena, err->message);
    return waits || reads == EVAL_PENDING ? EVAL_PENDING : EVAL_DONE;
}

struct verdict *plan_verdicts(const struct plan *plan, size_t *count) {
    size_t room = 1;
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++)
        room += planned->count + 1;
    struct verdict *verdicts = arena_alloc(plan->arena, room * sizeof *verdicts);
    *count = 0;
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++) {
        if (planned->whole.job) verdicts[(*count)++] = planned->whole;
        for (size_t i = 0; i < planned->count; i++)
            verdicts[(*count)++] = planned->jobs[i].candidate.verdict;
    }
    return verdicts;
}

const struct job **plan_jobs(const struct plan *plan, size_t *count) {
    const struct job **jobs = NULL;
    *count = 0;
    for (struct planned_action *planned = plan->actions; planned < actions_end(plan); planned++)
        for (size_t i = 0; i < planned->count; i++)
            *ARENA_PUSH(plan->arena, jobs, *count) = &planned->jobs[i].candidate.job;
    return jobs;
}

/* A job that only seems due says less than one that was simulated to the same state. */
static int weight_of(const struct verdict *verdict) {
    return 2 * (int)verdict->state + verdict->is_simulated;
}

struct verdict *plan_summary(const struct plan *plan) {
    size_t count = plan->inputs.profile->action_count;
    struct verdict *summary = ARENA_NEW(plan->arena, struct verdict, count);
    for (size_t i = 0; i < count; i++) {
        const struct planned_action *planned = &plan->actions[i];
        summary[i] = planned->count ? planned->jobs[0].candidate.verdict : planned->whole;
        for (size_t j = 1; j < planned->count; j++)
            if (weight_of(&planned->jobs[j].candidate.verdict) > weight_of(&summary[i]))
                summary[i] = planned->jobs[j].candidate.verdict;
        if (plan->chosen && plan->chosen->candidate.job.action == planned->action)
            summary[i] = plan->chosen->candidate.verdict;
    }
    return summary;
}

const char *plan_read_fault(const struct plan *plan) {
    return plan->read_fault;
}
