#include "keeper/candidates.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "profile/feed.h"
#include "sender/pending.h"
#include "sender/wallet.h"

/* A job that is open twice, as after a reorg, is known by its first call. */
static void index_call(struct map *calls, const char *key, const struct open_call *call) {
    const struct open_call **slot = (const struct open_call **)map_slot(calls, key);
    if (!*slot || (call->is_newest && !(*slot)->is_newest)) *slot = call;
}

void candidates_begin(struct candidates *candidates, const struct open_call *open, size_t count) {
    const struct profile *profile = candidates->profile;
    const struct next_block *next = reader_next(candidates->scope->evaluator.reader);
    candidates->next = (struct header){.number = next->number, .timestamp = next->timestamp};
    candidates->gate = EVAL_PENDING;
    candidates->actions = ARENA_NEW(candidates->arena, struct action_jobs, profile->action_count);
    candidates->actions_end = candidates->actions + profile->action_count;
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action *action = &profile->actions[i];
        const char *reason =
            action->enabled ? "its list is empty" : "off; name it in ACTIONS to turn it on";
        candidates->actions[i] =
            (struct action_jobs){action, action->enabled ? ACTION_UNLISTED : ACTION_CHECKED,
                                 .whole = {action, .reason = reason}};
    }
    candidates->open_calls.arena = candidates->arena;
    for (size_t i = 0; i < count; i++) {
        index_call(&candidates->open_calls, open[i].attempt.job.name, &open[i]);
        index_call(&candidates->open_calls, open[i].attempt.job.id, &open[i]);
    }
}

void candidates_skip(struct candidates *candidates, size_t action) {
    struct action_jobs *jobs = &candidates->actions[action];
    jobs->stage = ACTION_CHECKED;
    jobs->whole.reason = "not looked at in this pass, for check_every or MAX_CALLS_PER_DAY";
    jobs->whole.is_skipped = true;
}

static void set_failing(struct verdict *verdict, enum eval outcome, const char *reason) {
    verdict->awaits_api = outcome == EVAL_AWAITED;
    verdict->state = verdict->awaits_api ? JOB_WAITING : JOB_FAILING;
    verdict->reason = reason;
    verdict->is_unanswered = outcome == EVAL_UNANSWERED;
}

void candidate_fail(struct candidate *candidate, enum eval outcome, const char *reason) {
    candidate->stage = CANDIDATE_JUDGED;
    set_failing(&candidate->verdict, outcome, reason);
}

static void fail_whole(struct candidates *candidates, struct action_jobs *jobs, enum eval outcome,
                       const struct error *err) {
    jobs->whole.job = jobs->action->name;
    jobs->whole.hides_jobs = true;
    set_failing(&jobs->whole, outcome, arena_strdup(candidates->arena, err->message));
    jobs->stage = ACTION_CHECKED;
}

/* Another wallet's call is a run if it has a receipt, and may yet become one while it is young. */
static enum eval add_unsettled(struct candidates *candidates, struct last_run *last,
                               const char **why_not) {
    struct reader *reader = candidates->scope->evaluator.reader;
    const struct rpc_call *call =
        wallet_ask_receipt(reader, candidates->arena, &last->unsettled_hash);
    struct receipt *receipt = NULL;
    struct header block;
    struct error unknown;
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    if (!read_receipt(candidates->arena, &receipt, call, &unknown) || !receipt) {
        if (candidates->block->number - last->unsettled_block < PENDING_PATIENCE_BLOCKS)
            *why_not = "another wallet has a call open for it";
        return EVAL_DONE;
    }
    call = reader_header(reader, receipt->block_number);
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    if (receipt->succeeded && receipt->block_number > last->block &&
        read_header(&block, call, &unknown))
        *last = (struct last_run){true, block.number, .block_time = block.timestamp};
    return EVAL_DONE;
}

/* Gives the verdict a reason unless the interval has passed. Without `call`, not all old runs are
 * found yet. */
static enum eval check_interval(struct candidates *candidates, struct verdict *verdict,
                                const struct job *job, const struct evm_call *call) {
    const char **why_not = &verdict->reason;
    const struct last_run *own = schedule_ask(candidates->schedule, job->id), *stored = own;
    if (own && !own->has_run)
        stored = schedule_ask_old(candidates->schedule, candidates->arena, job->item_name, call);
    if (!stored) return EVAL_PENDING;
    struct last_run last = *stored;
    last.unsettled_block = own->unsettled_block;
    last.unsettled_hash = own->unsettled_hash;
    if (last.unsettled_block && add_unsettled(candidates, &last, why_not) == EVAL_PENDING)
        return EVAL_PENDING;
    verdict->last_run = (struct moment){last.block, last.block_time};
    if (*why_not) return EVAL_DONE;
    if (!last.has_run && job->action->cron &&
        !schedule_ask_start(candidates->schedule, candidates->arena, &last, job->action,
                            candidates->block))
        return EVAL_PENDING;
    *why_not = schedule_interval(candidates->arena, job->action, &last, &candidates->next);
    const struct interval *every = &job->action->every;
    if (*why_not && every->blocks) verdict->next_run.block = last.block + every->blocks;
    if (*why_not) verdict->next_run.time = schedule_next_time(job->action, &last);
    return EVAL_DONE;
}

static enum eval name_job(struct candidates *candidates, struct candidate *candidate,
                          struct error *err) {
    const struct job *job = &candidate->job;
    enum eval outcome = job_name(&candidate->job, err);
    candidate->verdict.job = job->name;
    candidate->verdict.job_id = job->id;
    const char *keys[] = {job->name, job->item_name, job->id};
    for (size_t i = 0; i < COUNT_OF(keys) && !candidate->open; i++)
        candidate->open = map_get(&candidates->open_calls, keys[i]);
    const char *inputs =
        candidate->open && candidate->open->is_newest ? candidate->open->attempt.job.inputs : NULL;
    if (inputs && !job->pinned)
        candidate->job.pinned = json_parse(candidates->arena, inputs, strlen(inputs));
    return outcome;
}

/* A log gets one mined call, even one that reverts. Another wallet's call may be mined at any time
 * until that wallet's keeper has closed its nonce. */
static enum eval check_log(struct candidates *candidates, struct candidate *candidate,
                           struct error *err) {
    const struct last_run *stored = schedule_ask(candidates->schedule, candidate->job.id);
    if (!stored) return EVAL_PENDING;
    struct last_run last = *stored;
    const char **reason = &candidate->verdict.reason;
    int64_t lacking = candidate->job.trigger->ripe_block - candidates->block->number;
    if (last.unsettled_block && add_unsettled(candidates, &last, reason) == EVAL_PENDING)
        return EVAL_PENDING;
    if (last.has_run || last.failures) {
        candidate->mined_block = last.has_run ? last.block : last.tried_block;
        *reason =
            last.has_run ? "its call is mined" : "its call reverted, and a log gets no second";
    } else if (last.unsettled_block && !*reason) {
        return eval_failure(err, "another wallet has a call open for it; settle that with "
                                 "`keepwatch keeper once` under that wallet's key");
    } else if (lacking > 0 && !*reason) {
        *reason = arena_printf(candidates->arena, "its log is confirmed at block %" PRId64,
                               candidate->job.trigger->ripe_block);
    }
    return EVAL_DONE;
}

/* An interval comes before the condition, which spares the node its views. It counts for an open
 * job too: after a reorg, that may just have run at an earlier nonce. */
static enum eval find_objection(struct candidates *candidates, struct candidate *candidate,
                                bool *is_due, struct error *err) {
    struct job *job = &candidate->job;
    const char **reason = &candidate->verdict.reason;
    bool is_timed = action_has_interval(job->action);
    bool needs_name = is_timed || job->trigger || job->action->asks_apis;
    enum eval outcome = needs_name ? name_job(candidates, candidate, err) : EVAL_DONE;
    if (outcome == EVAL_DONE && job->trigger) outcome = check_log(candidates, candidate, err);
    if (outcome == EVAL_DONE && is_timed)
        outcome = check_interval(candidates, &candidate->verdict, job, NULL);
    if (outcome == EVAL_DONE && !*reason) outcome = job_due(job, is_due, err);
    candidate->is_declined = outcome == EVAL_DONE && !*reason && !*is_due;
    if (outcome != EVAL_DONE || !*is_due) return outcome;
    outcome = name_job(candidates, candidate, err);
    if (outcome == EVAL_DONE) outcome = job_gather(job, err);
    candidate->verdict.is_due = outcome == EVAL_AWAITED;
    if (outcome != EVAL_DONE || !is_timed) return outcome;
    struct evm_call call;
    outcome = job_call(job, &call, err);
    if (outcome == EVAL_DONE) outcome = check_interval(candidates, &candidate->verdict, job, &call);
    *is_due = !*reason;
    return outcome;
}

static enum eval check_job(struct candidates *candidates, struct candidate *candidate) {
    struct verdict *verdict = &candidate->verdict;
    const struct action *action = candidate->job.action;
    struct error err, unnamed;
    bool is_due = false;
    enum eval outcome = find_objection(candidates, candidate, &is_due, &err);
    is_due &= outcome == EVAL_DONE;
    /* A single job's last run is loaded ahead of its race. */
    if ((!action->over_list || eval_has_failed(outcome)) &&
        name_job(candidates, candidate, &unnamed) == EVAL_PENDING)
        return EVAL_PENDING;
    const struct last_run *last =
        is_due || !action->over_list ? schedule_ask(candidates->schedule, candidate->job.id) : NULL;
    if (outcome == EVAL_PENDING || (is_due && !last)) return EVAL_PENDING;

    bool is_awaited = candidate->open && candidate->open->is_newest;
    if (is_awaited && (is_due || outcome != EVAL_DONE))
        *ARENA_PUSH(candidates->arena, candidates->open, candidates->open_count) = candidate;
    candidate->stage = is_due            ? CANDIDATE_SEEMS_DUE
                       : verdict->reason ? CANDIDATE_JUDGED
                                         : CANDIDATE_UNEXPLAINED;
    if (outcome != EVAL_DONE)
        candidate_fail(candidate, outcome, arena_strdup(candidates->arena, err.message));
    if (!is_due) return EVAL_DONE;
    candidate->turn = last->tried_block;
    if (!is_awaited)
        candidate->back_off = schedule_back_off(candidates->arena, last, candidates->block);
    verdict->state = candidate->back_off ? JOB_RESTING : JOB_DUE;
    verdict->reason = candidate->back_off ? candidate->back_off : "due";
    verdict->is_due = action->has_condition || action_has_interval(action);
    return EVAL_DONE;
}

static int compare_turns(const void *left, const void *right) {
    const struct candidate *a = *(struct candidate *const *)left;
    const struct candidate *b = *(struct candidate *const *)right;
    if (a->turn != b->turn) return a->turn < b->turn ? -1 : 1;
    return (a > b) - (a < b);
}

/* An action whose logs are not all read turns overdue as a whole, and its open calls stand. */
static void weigh_supply(struct candidates *candidates, struct action_jobs *jobs) {
    static const enum job_state STATES[] = {[SUPPLY_ELSEWHERE] = JOB_WAITING,
                                            [SUPPLY_BEHIND] = JOB_HELD_BACK,
                                            [SUPPLY_FAILED] = JOB_FAILING};
    const struct action_rules *rules = jobs->action->rules;
    const struct supply *supplies = candidates->scope->supplies;
    if (rules_serve_logs(rules)) jobs->whole.reason = "no log awaits a call";
    if (!rules->feed || !supplies || supplies[rules->feed->index].state == SUPPLY_CURRENT) return;
    const struct supply *supply = &supplies[rules->feed->index];
    bool is_hidden = supply->state != SUPPLY_ELSEWHERE && supply->trigger_count == 0;
    jobs->whole = (struct verdict){.action = jobs->action,
                                   .job = jobs->action->name,
                                   .state = STATES[supply->state],
                                   .reason = supply->reason,
                                   .is_unanswered = is_hidden,
                                   .hides_jobs = is_hidden};
}

static void list_jobs(struct candidates *candidates, struct action_jobs *jobs) {
    struct job *listed;
    size_t count;
    struct error err;
    weigh_supply(candidates, jobs);
    enum eval outcome = jobs_of_action(candidates->scope, &listed, &count, jobs->action, &err);
    if (eval_has_failed(outcome)) fail_whole(candidates, jobs, outcome, &err);
    if (outcome != EVAL_DONE) return;
    jobs->stage = ACTION_LISTED;
    jobs->count = count;
    jobs->jobs = arena_alloc(candidates->arena, count * sizeof *jobs->jobs);
    for (size_t i = 0; i < count; i++)
        jobs->jobs[i] = (struct candidate){listed[i], .verdict.action = jobs->action};
}

static void check_action(struct candidates *candidates, struct action_jobs *jobs) {
    if (jobs->stage == ACTION_UNLISTED) list_jobs(candidates, jobs);
    if (jobs->stage != ACTION_LISTED) return;
    bool is_complete = true;
    for (struct candidate *job = jobs->jobs; job < jobs->jobs + jobs->count; job++) {
        if (job->stage != CANDIDATE_UNCHECKED) continue;
        is_complete &= check_job(candidates, job) == EVAL_DONE;
        if (job->stage == CANDIDATE_SEEMS_DUE)
            *ARENA_PUSH(candidates->arena, jobs->due, jobs->due_count) = job;
    }
    if (!is_complete) return;
    jobs->stage = ACTION_CHECKED;
    candidates->due_count += jobs->due_count;
    if (jobs->due) qsort(jobs->due, jobs->due_count, sizeof *jobs->due, compare_turns);
}

/* Before the protocol is ready, or while a checked read fails, no action is looked at. */
static void check_gate(struct candidates *candidates) {
    struct error err;
    bool ready;
    enum eval gate = scope_ready(candidates->scope, &ready, &err);
    if (ready) gate = scope_reads(candidates->scope, READS_CHECKED, &err);
    candidates->gate = gate;
    if (gate == EVAL_PENDING || (gate == EVAL_DONE && ready)) return;
    candidates->open_count = candidates->due_count = 0;
    for (struct action_jobs *jobs = candidates->actions; jobs < candidates->actions_end; jobs++) {
        const struct action *action = jobs->action;
        if (!action->enabled) continue;
        *jobs = (struct action_jobs){
            action, ACTION_CHECKED,
            .whole = {action, action->name, .reason = "the protocol is not ready yet"}};
        if (gate != EVAL_DONE) fail_whole(candidates, jobs, gate, &err);
    }
}

bool candidates_check(struct candidates *candidates) {
    if (candidates->gate == EVAL_PENDING) check_gate(candidates);
    bool is_complete = candidates->gate != EVAL_PENDING;
    for (struct action_jobs *jobs = candidates->actions; jobs < candidates->actions_end; jobs++) {
        check_action(candidates, jobs);
        is_complete &= jobs->stage == ACTION_CHECKED;
    }
    return is_complete;
}

static bool explain(struct candidates *candidates, struct candidate *candidate) {
    struct error err;
    enum eval named = name_job(candidates, candidate, &err);
    if (job_why_not(&candidate->job, &candidate->verdict.reason) == EVAL_PENDING ||
        named == EVAL_PENDING)
        return false;
    candidate->stage = CANDIDATE_JUDGED;
    if (named != EVAL_DONE)
        candidate_fail(candidate, named, arena_strdup(candidates->arena, err.message));
    return true;
}

bool candidates_explain(struct candidates *candidates) {
    bool is_complete = candidates_check(candidates);
    for (struct action_jobs *jobs = candidates->actions; jobs < candidates->actions_end; jobs++)
        for (struct candidate *job = jobs->jobs; job < jobs->jobs + jobs->count; job++)
            if (job->stage == CANDIDATE_UNEXPLAINED) is_complete &= explain(candidates, job);
    return is_complete;
}

struct verdict *candidates_verdicts(const struct candidates *candidates, size_t *count,
                                    size_t more) {
    for (struct action_jobs *jobs = candidates->actions; jobs < candidates->actions_end; jobs++)
        more += jobs->count + 1;
    struct verdict *verdicts = arena_alloc(candidates->arena, more * sizeof *verdicts);
    *count = 0;
    for (struct action_jobs *jobs = candidates->actions; jobs < candidates->actions_end; jobs++) {
        if (jobs->whole.job) verdicts[(*count)++] = jobs->whole;
        for (size_t i = 0; i < jobs->count; i++) verdicts[(*count)++] = jobs->jobs[i].verdict;
    }
    return verdicts;
}

void candidates_add_names(const struct candidates *candidates, struct map *jobs) {
    for (struct action_jobs *it = candidates->actions; jobs->count && it < candidates->actions_end;
         it++) {
        for (size_t i = 0; i < it->count; i++) {
            const struct job *job = &it->jobs[i].job;
            void *known = job->name ? map_get(jobs, job->id) : NULL;
            if (!known && job->item_name != job->name) known = map_get(jobs, job->item_name);
            if (known) *map_slot(jobs, job->name) = known;
        }
    }
}

/* A job that only seems due says less than one that was simulated to the same state. */
static int weight_of(const struct verdict *verdict) {
    return 2 * ((int)verdict->state + JOB_STATE_COUNT * verdict->is_chosen) + verdict->is_simulated;
}

struct verdict *candidates_summary(const struct candidates *candidates) {
    size_t count = candidates->profile->action_count;
    struct verdict *summary = ARENA_NEW(candidates->arena, struct verdict, count);
    for (size_t i = 0; i < count; i++) {
        const struct action_jobs *jobs = &candidates->actions[i];
        summary[i] = jobs->count ? jobs->jobs[0].verdict : jobs->whole;
        for (size_t j = 1; j < jobs->count; j++)
            if (weight_of(&jobs->jobs[j].verdict) > weight_of(&summary[i]))
                summary[i] = jobs->jobs[j].verdict;
    }
    return summary;
}
