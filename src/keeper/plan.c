#include "keeper/plan.h"

#include <stdlib.h>

enum {
    RACING_ACTIONS_MAX = 8,
    /* Up to so many due jobs are simply simulated. Of more, the doubtful are screened first. */
    UNSCREENED_JOBS_MAX = 8,
    GAS_KEPT_BLOCKS = 256,
    SPOILED_ROUNDS_MAX = 3,
    /* Jobs that wait behind others are simulated only to keep their states true. */
    SURVEYED_JOBS_MAX = 20,
    SURVEYED_SKETCHES_MAX = 200,
    SURVEY_EVERY_BLOCKS = 16,
    FAST_SURVEY_EVERY_BLOCKS = 256, /* There, its round trip costs a block. */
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
    verdict->inputs = verdict->offer ? job_inputs(&candidate->job) : NULL;
    return verdict->state == JOB_DUE;
}

static const struct job_status *known_status(const struct plan *plan, const struct candidate *job) {
    return map_get(&plan->inputs.known->by_name, job->job.name);
}

static bool is_older(const struct plan *plan, int64_t block, int64_t age) {
    return !block || llabs(plan->candidates.block->number - block) >= age;
}

static enum eval sketch(struct plan *plan, struct candidate *job, wei reserved) {
    const struct job_status *known = known_status(plan, job);
    bool knows_gas = known && !is_older(plan, known->gas_block, GAS_KEPT_BLOCKS);
    return lineup_sketch(&plan->inputs.pricing, call_of(plan, job, reserved),
                         knows_gas ? &known->gas : NULL);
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
        if (!job || job->stage != CANDIDATE_SEEMS_DUE) continue;
        struct lineup_call *call = call_of(plan, job, plan->inputs.reserved_besides[place]);
        if (!call->is_signed) call->gas = job->open->attempt.tx.gas;
        call->is_signed = true;
        *ARENA_PUSH(plan->candidates.arena, calls, count) = call;
    }
    if (count && lineup_try(&plan->inputs.pricing, calls, count) == EVAL_PENDING)
        return EVAL_PENDING;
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
    if (verdict && (verdict->is_unanswered || verdict->awaits_api)) return CALL_UNKNOWN;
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

/* A limit that does not depend on the job holds them all back, without a simulation. */
static void apply_bar(struct plan *plan, const struct action_jobs *jobs, wei reserved) {
    if (!jobs->due_count || plan->candidates.due_count <= UNSCREENED_JOBS_MAX) return;
    const char *bar = offer_bar(&plan->inputs.pricing, jobs->action, reserved);
    for (size_t i = 0; bar && i < jobs->due_count; i++) {
        struct candidate *job = jobs->due[i];
        if (job->stage != CANDIDATE_SEEMS_DUE || job->verdict.state != JOB_DUE || job->open)
            continue;
        job->verdict.state = JOB_HELD_BACK;
        job->verdict.reason = bar;
    }
}

/* Whether its call is likely to be refused or held back. */
static bool is_doubtful(const struct plan *plan, const struct candidate *job) {
    if (job->stage != CANDIDATE_SEEMS_DUE || job->is_screened || job->is_asked ||
        plan->candidates.due_count <= UNSCREENED_JOBS_MAX)
        return false;
    const struct job_status *known = known_status(plan, job);
    return plan->rejected_count || !job->verdict.is_due ||
           (known && known->simulated_block && known->state != JOB_DUE && known->state != JOB_OPEN);
}

/* EVAL_DONE if the job is worth a full simulation. */
static enum eval screen(struct plan *plan, struct candidate *job, wei reserved) {
    if (!is_doubtful(plan, job)) return EVAL_DONE;
    if (sketch(plan, job, reserved) == EVAL_PENDING) return EVAL_PENDING;
    const struct lineup_call *call = job->call;
    job->is_screened =
        call->outcome == EVAL_DONE && !call->offer.refusal && !call->offer.terms.objection;
    return job->is_screened || conclude(plan, job) ? EVAL_DONE : EVAL_FAILED;
}

static struct picks pick(struct plan *plan, const struct action_jobs *first,
                         const struct action_jobs *end, const struct room *room) {
    struct arena *arena = plan->candidates.arena;
    struct picks picks = {.is_final = plan->candidates.gate != EVAL_PENDING};
    struct map ids = {.arena = arena};
    size_t wanted = room->places + plan->rejected_count;
    for (const struct action_jobs *jobs = first; jobs < end && picks.count < wanted; jobs++) {
        picks.is_final &= jobs->stage == ACTION_CHECKED;
        if (jobs->stage != ACTION_CHECKED) break;
        apply_bar(plan, jobs, room->reserved);
        for (size_t i = 0; i < jobs->due_count && picks.count < wanted; i++) {
            struct candidate *job = jobs->due[i];
            if (job->verdict.state != JOB_DUE || job->open || map_get(&ids, job->job.id)) continue;
            enum eval screened = screen(plan, job, room->reserved);
            picks.is_final &= screened != EVAL_PENDING;
            if (screened == EVAL_DONE)
                *map_slot(&ids, job->job.id) = *ARENA_PUSH(arena, picks.items, picks.count) = job;
        }
    }
    return picks;
}

static enum eval try_picks(struct plan *plan, struct picks picks, const struct room *room) {
    const struct pricing *pricing = &plan->inputs.pricing;
    size_t count = room->ahead_count;
    struct lineup_call **calls =
        ARENA_NEW(plan->candidates.arena, struct lineup_call *, count + picks.count);
    for (size_t i = 0; i < count; i++) calls[i] = room->ahead[i];
    for (size_t i = 0; i < picks.count; i++)
        calls[count++] = call_of(plan, picks.items[i], room->reserved);
    if (picks.count && (room->places > 1 || room->ahead_count))
        return picks.is_final ? lineup_try(pricing, calls, count) : EVAL_PENDING;
    /* Only one of them will go, so none sees another. */
    bool waits = false;
    for (size_t i = room->ahead_count; i < count; i++)
        waits |= lineup_try_alone(pricing, calls[i]) == EVAL_PENDING;
    return waits ? EVAL_PENDING : EVAL_DONE;
}

/* Keeps the picks that can go. A call that succeeded but is held back spoils those after it, which
 * were simulated with its effects. True if that has cost any. */
static bool keep_eligible(struct plan *plan, struct picks *picks, size_t places) {
    size_t count = picks->count;
    bool is_spoiled = false, has_lost = false;
    picks->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct candidate *job = picks->items[i];
        const struct lineup_call *call = job->call;
        bool is_held_back =
            !call->is_deferred && call->outcome == EVAL_DONE && call->offer.terms.objection;
        has_lost |= is_spoiled && !is_held_back && picks->count < places;
        if (call->is_deferred || (is_spoiled && !is_held_back)) continue;
        if (!conclude(plan, job)) {
            plan->rejected_count++;
            is_spoiled |= call->was_seen;
        } else if (picks->count < places) {
            picks->items[picks->count++] = job;
        }
    }
    return has_lost;
}

/* Each round tries as many more jobs as have been rejected so far. */
static enum eval fill_room(struct plan *plan, struct picks *out, const struct action_jobs *first,
                           const struct action_jobs *end, const struct room *room) {
    for (;;) {
        size_t rejected = plan->rejected_count;
        *out = pick(plan, first, end, room);
        if (try_picks(plan, *out, room) == EVAL_PENDING || !out->is_final) return EVAL_PENDING;
        if (keep_eligible(plan, out, room->places) && plan->spoiled_rounds++ < SPOILED_ROUNDS_MAX)
            continue;
        if (out->count || plan->rejected_count == rejected) return EVAL_DONE;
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

/* Those that have never been simulated come first, and those that were refused lately last. */
static int survey_rank(const struct plan *plan, const struct candidate *job) {
    const struct job_status *known = known_status(plan, job);
    if (!known || !known->simulated_block) return 0;
    int64_t age = plan->inputs.chain_is_fast ? FAST_SURVEY_EVERY_BLOCKS : SURVEY_EVERY_BLOCKS;
    if (is_older(plan, known->simulated_block, age)) return 1;
    return known->state == JOB_WAITING ? 2 : -1;
}

static void pick_for_survey(struct plan *plan) {
    const struct candidates *all = &plan->candidates;
    const struct pricing *pricing = &plan->inputs.pricing;
    size_t left =
        reader_takes_overrides(pricing->reader) ? SURVEYED_SKETCHES_MAX : SURVEYED_JOBS_MAX;
    for (int rank = 0; rank <= 2 && pricing->live; rank++) {
        for (const struct action_jobs *jobs = all->actions; jobs < all->actions_end; jobs++) {
            if (rank == 0) apply_bar(plan, jobs, plan->inputs.room->reserved);
            for (size_t i = 0; i < jobs->due_count && left > 0; i++) {
                struct candidate *job = jobs->due[i];
                if (job->stage != CANDIDATE_SEEMS_DUE || job->is_asked || job->open ||
                    survey_rank(plan, job) != rank)
                    continue;
                *ARENA_PUSH(all->arena, plan->surveyed, plan->surveyed_count) = job;
                left--;
            }
        }
    }
}

static bool survey_job(struct plan *plan, struct candidate *job) {
    if (job->stage != CANDIDATE_SEEMS_DUE) return true;
    wei reserved = plan->inputs.room->reserved;
    bool is_thorough = job->is_asked || plan->candidates.due_count <= UNSCREENED_JOBS_MAX;
    enum eval outcome = is_thorough
                            ? lineup_try_alone(&plan->inputs.pricing, call_of(plan, job, reserved))
                            : sketch(plan, job, reserved);
    if (outcome != EVAL_PENDING) conclude(plan, job);
    return outcome != EVAL_PENDING;
}

static enum eval survey_action(struct plan *plan, const struct action_jobs *jobs) {
    bool waits = false, has_eligible = false;
    for (size_t i = 0; i < jobs->due_count; i++) {
        struct candidate *job = jobs->due[i];
        job->is_asked |= plan->inputs.pricing.prices_all;
        if (job->is_asked) waits |= !survey_job(plan, job);
        has_eligible |= job->stage == CANDIDATE_JUDGED && job->verdict.state == JOB_DUE;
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
    for (size_t i = 0; i < plan->surveyed_count; i++) waits |= !survey_job(plan, plan->surveyed[i]);
    for (const struct action_jobs *jobs = all->actions; jobs < all->actions_end; jobs++)
        waits |= survey_action(plan, jobs) == EVAL_PENDING;

    enum eval reads = scope_ready(plan->inputs.scope, &ready, err);
    if (ready) reads = scope_reads(plan->inputs.scope, READS_ALL, err);
    if (eval_has_failed(reads)) plan->read_fault = arena_strdup(all->arena, err->message);
    return waits || reads == EVAL_PENDING ? EVAL_PENDING : EVAL_DONE;
}
