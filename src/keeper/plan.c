#include "keeper/plan.h"

#include <stdlib.h>

enum {
    RACING_ACTIONS_MAX = 8,
    /* Jobs that wait behind others are simulated only to keep their states true. */
    SURVEYED_JOBS_MAX = 20,
    SURVEY_EVERY_BLOCKS = 16,
};

struct plan *plan_create(const struct plan_inputs *inputs) {
    struct arena *arena = inputs->pricing.arena;
    struct plan *plan = ARENA_NEW(arena, struct plan, 1);
    *plan = (struct plan){
        *inputs,
        {arena, inputs->profile, inputs->scope, inputs->schedule,
         .block = reader_block(inputs->pricing.reader)},
        .reviewed = ARENA_NEW(arena, struct candidate *, inputs->awaited),
    };
    candidates_begin(&plan->candidates, inputs->open, inputs->open_count);
    return plan;
}

static struct lineup_call *call_of(struct plan *plan, struct candidate *candidate, wei reserved) {
    if (!candidate->call)
        candidate->call = ARENA_NEW(plan->candidates.arena, struct lineup_call, 1);
    candidate->call->job = &candidate->job;
    candidate->call->reserved = reserved;
    return candidate->call;
}

/* Makes a verdict of the candidate's simulation. True if nothing speaks against its call. */
static bool conclude(struct plan *plan, struct candidate *candidate) {
    const struct lineup_call *call = candidate->call;
    const struct offer *offer = &call->offer;
    struct verdict *verdict = &candidate->verdict;
    plan->has_priced = true;
    candidate->stage = CANDIDATE_JUDGED;
    verdict->is_simulated = call->outcome != EVAL_UNANSWERED;
    verdict->offer = call->outcome == EVAL_DONE && !offer->refusal ? offer : NULL;
    if (call->outcome != EVAL_DONE) {
        candidate_fail(candidate, call->outcome, call->fault);
    } else if (offer->refusal) {
        verdict->state = JOB_WAITING;
        verdict->reason = arena_printf(plan->candidates.arena, "refused: %s", offer->refusal);
    } else if (offer->terms.objection) {
        verdict->state = JOB_HELD_BACK;
        verdict->reason = offer->terms.objection;
    }
    verdict->is_due |= verdict->offer != NULL;
    return verdict->state == JOB_DUE;
}

enum eval plan_ask_ahead(void *context, struct error *err) {
    struct plan *plan = context;
    struct candidates *all = &plan->candidates;
    candidates_check(all);
    if (plan->inputs.schedule->wanted) return EVAL_PENDING;
    scope_reads(plan->inputs.scope, READS_ALL, err);
    size_t left = plan->inputs.awaited > 1 ? 0 : RACING_ACTIONS_MAX;
    for (struct action_jobs *jobs = all->actions; jobs < all->actions_end && left > 0; jobs++) {
        struct candidate *job = jobs->jobs;
        if (jobs->action->over_list || jobs->count == 0) continue;
        bool may_race = job->stage == CANDIDATE_UNCHECKED && (jobs->action->paid || job->open);
        if (!may_race && (job->stage != CANDIDATE_SEEMS_DUE || job->back_off)) continue;
        job->is_asked = true;
        lineup_try_alone(&plan->inputs.pricing, call_of(plan, job, 0));
        left--;
    }
    return EVAL_PENDING;
}

static bool is_same_call(const struct evm_call *a, const struct evm_call *b) {
    return address_equal(&a->to, &b->to) && bytes_equal(a->data, b->data) && a->value == b->value;
}

/* Where several items share a key, the one that gives the pending call is its job. */
static void match_open_calls(struct plan *plan) {
    for (size_t i = 0; i < plan->candidates.open_count; i++) {
        struct candidate *job = plan->candidates.open[i],
                         **best = &plan->reviewed[job->open->place];
        struct evm_call call;
        struct error unknown;
        if (!*best || (job->stage == CANDIDATE_SEEMS_DUE &&
                       job_call(&job->job, &call, &unknown) == EVAL_DONE &&
                       is_same_call(&call, &job->open->attempt.tx.call)))
            *best = job;
    }
}

enum eval plan_review(void *context, struct error *err) {
    (void)err;
    struct plan *plan = context;
    if (!candidates_check(&plan->candidates)) return EVAL_PENDING;
    match_open_calls(plan);
    struct lineup_call **calls = NULL;
    size_t count = 0, awaited = plan->inputs.awaited;
    for (size_t place = 0; place < awaited; place++) {
        struct candidate *job = plan->reviewed[place];
        if (job && job->stage == CANDIDATE_SEEMS_DUE)
            *ARENA_PUSH(plan->candidates.arena, calls, count) =
                call_of(plan, job, plan->inputs.reserved_besides[place]);
    }
    if (lineup_try(&plan->inputs.pricing, calls, count) == EVAL_PENDING) return EVAL_PENDING;
    for (struct candidate **job = plan->reviewed; job < plan->reviewed + awaited; job++)
        if (*job && (*job)->stage == CANDIDATE_SEEMS_DUE) conclude(plan, *job);
    return EVAL_DONE;
}

/* A rival may take the bounty and leave dust that the same call would collect. */
static bool has_stopped_paying(const struct limits *limits, const struct attempt *attempt,
                               const struct offer *offer) {
    const struct prospect *prospect = &offer->prospect;
    wei bounty = prospect->bounty, price = wei_min(prospect->quote.price, attempt->tx.fees.cap);
    wei profit =
        bounty - wei_times(price, offer->terms.gas_billed) - prospect->extra_fee - prospect->value;
    return bounty < attempt->bounty && (bounty < limits->bounty_min || profit < limits->profit_min);
}

enum validity plan_validity(const struct plan *plan, size_t place, const struct attempt *attempt) {
    const struct limits *limits = plan->inputs.pricing.limits;
    const struct profile *profile = plan->inputs.profile;
    const struct action *action = profile_action(profile, attempt->job.action);
    /* A reorg can open several runs of one job. Each is judged when those before it are closed. */
    const struct open_call *first = map_get(&plan->candidates.open_calls, attempt->job.id);
    if (first && first->is_newest && first->place < place) return CALL_UNKNOWN;
    const struct verdict *verdict = plan->reviewed[place] ? &plan->reviewed[place]->verdict
                                    : action
                                        ? &plan->candidates.actions[action - profile->actions].whole
                                        : NULL;
    if (verdict && verdict->is_unanswered) return CALL_UNKNOWN;
    const struct offer *offer = verdict ? verdict->offer : NULL;
    if (!offer || has_stopped_paying(limits, attempt, offer)) return CALL_STALE;
    /* Lowering MAX_GAS is the way out when nodes refuse the attempt's gas limit. */
    bool gas_fits = offer->prospect.gas.least <= attempt->tx.gas + ATTEMPT_GAS_VARIANTS &&
                    !offer->prospect.gas.does_less && attempt->tx.gas <= limits->gas_max;
    return is_same_call(&offer->call, &attempt->tx.call) && gas_fits ? CALL_VALID : CALL_CHANGED;
}

/* The jobs that are tried in one round. */
struct picks {
    struct candidate **items;
    size_t count;
    bool is_final; /* Else a job that comes before some of them may yet join. */
};

static struct picks pick(struct plan *plan, const struct action_jobs *first,
                         const struct action_jobs *end, size_t wanted) {
    struct arena *arena = plan->candidates.arena;
    struct picks picks = {.is_final = plan->candidates.gate != EVAL_PENDING};
    struct map ids = {.arena = arena};
    for (const struct action_jobs *jobs = first; jobs < end && picks.count < wanted; jobs++) {
        if (jobs->stage != ACTION_CHECKED) picks.is_final = false;
        if (jobs->stage != ACTION_CHECKED) break;
        for (size_t i = 0; i < jobs->due_count && picks.count < wanted; i++) {
            struct candidate *job = jobs->due[i];
            if (job->verdict.state != JOB_DUE || job->open) continue;
            void **twin = map_slot(&ids, job->job.id);
            if (!*twin) *twin = *ARENA_PUSH(arena, picks.items, picks.count) = job;
        }
    }
    return picks;
}

static enum eval try_picks(struct plan *plan, struct picks picks, const struct room *room) {
    size_t count = room->ahead_count;
    struct lineup_call **calls =
        ARENA_NEW(plan->candidates.arena, struct lineup_call *, count + picks.count);
    for (size_t i = 0; i < count; i++) calls[i] = room->ahead[i];
    for (size_t i = 0; i < picks.count; i++)
        calls[count++] = call_of(plan, picks.items[i], room->reserved);
    return picks.count ? lineup_try(&plan->inputs.pricing, calls, count) : EVAL_DONE;
}

/* Each round tries as many more jobs as have been rejected so far. */
static enum eval fill_room(struct plan *plan, struct picks *out, const struct action_jobs *first,
                           const struct action_jobs *end, const struct room *room) {
    for (;;) {
        struct picks picks = pick(plan, first, end, room->places + plan->rejected_count);
        if (try_picks(plan, picks, room) == EVAL_PENDING || !picks.is_final) return EVAL_PENDING;
        *out = (struct picks){.items = picks.items};
        for (size_t i = 0; i < picks.count; i++) {
            if (!conclude(plan, picks.items[i]))
                plan->rejected_count++;
            else if (out->count < room->places)
                out->items[out->count++] = picks.items[i];
        }
        if (out->count || !picks.count) return EVAL_DONE;
    }
}

enum eval plan_choose(void *context, struct error *err) {
    (void)err;
    struct plan *plan = context;
    struct candidates *all = &plan->candidates;
    struct picks chosen = {0};
    candidates_check(all);
    enum eval outcome = fill_room(plan, &chosen, all->actions, all->actions_end, plan->inputs.room);
    plan->chosen = chosen.items;
    plan->chosen_count = chosen.count;
    return outcome;
}

/* Those that have never been simulated come first. */
static void pick_for_survey(struct plan *plan) {
    const struct candidates *all = &plan->candidates;
    size_t left = plan->inputs.pricing.live ? SURVEYED_JOBS_MAX : 0;
    for (int sweep = 0; sweep < 2; sweep++) {
        for (const struct action_jobs *jobs = all->actions; jobs < all->actions_end; jobs++) {
            for (size_t i = 0; i < jobs->due_count && left > 0; i++) {
                struct candidate *job = jobs->due[i];
                if (job->stage != CANDIDATE_SEEMS_DUE || job->is_asked || job->open) continue;
                const struct job_status *known =
                    map_get(&plan->inputs.known->by_name, job->job.name);
                int64_t block = known ? known->simulated_block : 0;
                if (block &&
                    (sweep == 0 || llabs(all->block->number - block) < SURVEY_EVERY_BLOCKS))
                    continue;
                job->is_asked = true;
                left--;
            }
        }
    }
}

static enum eval survey_action(struct plan *plan, const struct action_jobs *jobs) {
    const struct room *room = plan->inputs.room;
    bool waits = false, has_eligible = false;
    for (size_t i = 0; i < jobs->due_count; i++) {
        struct candidate *job = jobs->due[i];
        has_eligible |= job->stage == CANDIDATE_JUDGED && job->verdict.state == JOB_DUE;
        if (job->stage != CANDIDATE_SEEMS_DUE || !job->is_asked) continue;
        if (lineup_try_alone(&plan->inputs.pricing, call_of(plan, job, room->reserved)) ==
            EVAL_PENDING)
            waits = true;
        else
            has_eligible |= conclude(plan, job);
    }
    struct picks eligible;
    if (waits) return EVAL_PENDING;
    if (plan->inputs.pricing.live || has_eligible) return EVAL_DONE;
    return fill_room(plan, &eligible, jobs, jobs + 1, &(struct room){.places = 1});
}

enum eval plan_survey(void *context, struct error *err) {
    struct plan *plan = context;
    struct candidates *all = &plan->candidates;
    bool ready, waits = !candidates_explain(all);
    if (!candidates_check(all)) return EVAL_PENDING;
    if (!plan->is_surveying) pick_for_survey(plan);
    plan->is_surveying = true;
    for (const struct action_jobs *jobs = all->actions; jobs < all->actions_end; jobs++)
        waits |= survey_action(plan, jobs) == EVAL_PENDING;

    enum eval reads = scope_ready(plan->inputs.scope, &ready, err);
    if (ready) reads = scope_reads(plan->inputs.scope, READS_ALL, err);
    if (eval_has_failed(reads)) plan->read_fault = arena_strdup(all->arena, err->message);
    return waits || reads == EVAL_PENDING ? EVAL_PENDING : EVAL_DONE;
}
