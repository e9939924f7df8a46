#include "keeper/keeper.h"

#include <inttypes.h>
#include <stdlib.h>

#include "deployment/deployment.h"
#include "keeper/plan.h"
#include "sender/wallet.h"

/* What the node has said of its chain and itself. All of it is asked again from time to time. */
struct market {
    enum l1_fee l1_fee;
    wei tip;
    bool forgoes_overrides;
    bool has_balance; /* For a dry run, which has no other cause to look. */
    wei balance;
};

struct keeper {
    struct keeper_options options;
    struct deployment deployment;
    struct sender *sender;
    struct schedule schedule;
    struct market market;
    int64_t checked_ms; /* Deployment and market; 0 before the first time. */
    wei action_cost;

    struct job_table tables[2];
    struct job_table *jobs; /* The newer of the two; NULL until it is loaded. */
    struct job_counts job_counts;
    bool jobs_are_unsaved;

    /* These last until the next pass. */
    struct arena arena;
    struct scope *scope;
    struct pricing pricing;
    struct plan *plan;
    struct keeper_report report;
};

const struct error *keeper_problem(const struct keeper_report *report) {
    return report->problem.kind ? &report->problem : &report->job_fault;
}

static struct yield read_yield(void *context, const struct attempt *attempt,
                               const struct receipt *receipt) {
    struct keeper *keeper = context;
    const struct action *action = profile_action(keeper->options.profile, attempt->job.action);
    if (!action) return (struct yield){.had_effect = true};
    struct job_receipt shown =
        job_read_receipt(keeper->scope, action, &attempt->tx.call.to, receipt);
    struct yield yield = {shown.had_effect, shown.bounty, PAID_AS_LOGGED};
    if (!shown.names_bounty)
        yield =
            (struct yield){shown.had_effect, shown.had_effect ? attempt->bounty : 0, PAID_UNSEEN};
    if (!action->paid || action->paid_in_token) yield.payment = PAID_NOT_IN_COIN;
    return yield;
}

struct keeper *keeper_create(const struct keeper_options *options) {
    struct keeper *keeper = malloc(sizeof *keeper);
    INVARIANT(keeper);
    const struct limits *limits = &options->limits;
    *keeper = (struct keeper){
        .options = *options,
        .deployment = {options->profile, options->state->store,
                       .signing_wallet = options->signer ? &keeper->options.wallet : NULL},
        .sender = sender_create(&(struct sender_options){
            {options->rpc, limits->chain, options->wallet, options->finality, read_yield, keeper},
            options->state,
            options->signer,
            options->profile->manifest->chain_id,
            limits->gas_max,
            limits->fee_max,
            limits->bump_after_blocks}),
    };
    return keeper;
}

void keeper_destroy(struct keeper *keeper) {
    sender_destroy(keeper->sender);
    schedule_clear(&keeper->schedule);
    deployment_close(&keeper->deployment);
    for (size_t i = 0; i < COUNT_OF(keeper->tables); i++) arena_free(&keeper->tables[i].arena);
    arena_free(&keeper->arena);
    free(keeper);
}

const struct journal *keeper_journal(struct keeper *keeper, struct error *err) {
    return sender_journal(keeper->sender, err);
}

static enum eval market_step(void *context, struct error *err) {
    struct keeper *keeper = context;
    struct reader *reader = keeper->report.round.reader;
    struct market *market = &keeper->market;
    struct error unknown; /* A missing tip fails only the jobs that come to need it. */
    enum eval tip = market_tip(reader, &market->tip, &unknown);
    enum eval outcome =
        market_find_l1_fee(reader, &market->l1_fee, keeper->options.limits.chain, err);
    if (!keeper->options.signer && keeper->options.owns_wallet) {
        const struct rpc_call *call =
            reader_account(reader, "eth_getBalance", &keeper->options.wallet);
        if (call->status == RPC_PENDING) return EVAL_PENDING;
        market->has_balance |= read_wei(&market->balance, call, &unknown);
    }
    return tip == EVAL_PENDING ? tip : outcome;
}

/* Contracts are resolved without a price, as `accept` and the relay resolve them. */
static bool check_surroundings(struct keeper *keeper, int64_t now_ms, struct error *err) {
    struct reader *reader = keeper->report.round.reader;
    reader_set_price(reader, 0);
    market_step(keeper, err); /* It travels with the first reads. */
    if (!deployment_resolve(&keeper->deployment, reader, err) ||
        reader_settle(reader, market_step, keeper, err) != EVAL_DONE)
        return false;
    keeper->market.forgoes_overrides = false;
    keeper->checked_ms = now_ms;
    return true;
}

/* Starts the pass's plan anew, at the last known tip. */
static bool open_plan(struct keeper *keeper, struct error *err) {
    const struct keeper_options *options = &keeper->options;
    struct round *round = &keeper->report.round;
    const struct journal *journal = sender_journal(keeper->sender, err);
    if (!journal) return false;
    wei tip = wei_max(keeper->market.tip, sender_tip_floor(keeper->sender, round->now_ms));
    keeper->pricing = (struct pricing){
        .arena = &keeper->arena,
        .reader = round->reader,
        .limits = &options->limits,
        .chain_id = options->profile->manifest->chain_id,
        .l1_fee = keeper->market.l1_fee,
        .wallet = &options->wallet,
        .live = options->signer,
        .quote = market_quote(options->limits.chain, &keeper->report.head, tip),
        .spent = journal_spent(journal, round->now_ms),
    };
    reader_set_price(round->reader, keeper->pricing.quote.price);
    round->revision = arena_strdup(&keeper->arena, keeper->deployment.identity->revision);
    keeper->scope = scope_create(&keeper->arena, options->profile, keeper->deployment.identity,
                                 round->reader, &options->wallet);
    const struct attempt *awaited = sender_awaited(keeper->sender);
    struct job_ref *open = NULL;
    if (awaited && awaited->kind == ATTEMPT_CALL) {
        open = ARENA_NEW(&keeper->arena, struct job_ref, 1);
        *open = job_ref_copy(&keeper->arena, awaited->job);
    }
    keeper->plan = plan_create(&(struct plan_inputs){
        options->profile, keeper->scope, keeper->pricing, &keeper->schedule, keeper->jobs, open});
    return true;
}

static bool complete(struct keeper *keeper, eval_step *step, struct error *err) {
    struct reader *reader = keeper->report.round.reader;
    if (!schedule_settle(&keeper->schedule, keeper->options.state->store, reader, step,
                         keeper->plan, err))
        return false;
    /* That is no job's own failure. */
    const struct rpc_call *lagging = reader_find(reader, RPC_LAGGING);
    return !lagging || rpc_succeeded(lagging, err);
}

/* The tip arrives with the simulations, which therefore ran at the last one. They stand if the two
 * are close, and the lower is then signed. Else the step runs again at the new tip. */
static bool decide(struct keeper *keeper, eval_step *step, const struct candidate **out,
                   struct error *err) {
    const struct candidate *(*result)(const struct plan *) =
        step == plan_review ? plan_reviewed : plan_chosen;
    if (!complete(keeper, step, err)) return false;
    *out = result(keeper->plan);
    struct quote *used = &keeper->pricing.quote;
    struct error unknown;
    if (!plan_has_priced(keeper->plan) ||
        market_tip(keeper->report.round.reader, &keeper->market.tip, &unknown) != EVAL_DONE)
        return true;
    wei floor = sender_tip_floor(keeper->sender, keeper->report.round.now_ms);
    struct quote fresh = market_quote(keeper->options.limits.chain, &keeper->report.head,
                                      wei_max(keeper->market.tip, floor));
    wei rise = fresh.fees.tip - used->fees.tip, slack = used->fees.tip / 8;
    if (rise >= -slack && rise <= (keeper->report.head.has_base_fee ? slack : 0)) {
        if (rise < 0) *used = fresh;
        return true;
    }
    if (!open_plan(keeper, err) || !complete(keeper, step, err)) return false;
    *out = result(keeper->plan);
    return true;
}

struct trial {
    const struct pricing *pricing;
    const struct job *job;
    wei price;
    struct offer offer;
};

static enum eval trial_step(void *context, struct error *err) {
    struct trial *trial = context;
    return offer_make(trial->pricing, &trial->offer, trial->job, trial->price, err);
}

/* The order for a job's call at these fees. To outbid another, it may have to pay more than it was
 * simulated at. It is then simulated again, and false if it no longer holds. */
static bool make_order(struct keeper *keeper, struct order *out, const struct candidate *candidate,
                       struct tx_fees fees) {
    const struct job *job = &candidate->job;
    struct trial trial = {&keeper->pricing, job, market_price(&keeper->report.head, fees),
                          *candidate->verdict.offer};
    const struct offer *offer = &trial.offer;
    struct error unfit;
    if (trial.price > offer->price &&
        (reader_settle(keeper->pricing.reader, trial_step, &trial, &unfit) != EVAL_DONE ||
         offer->refusal || offer->terms.cap_max < fees.cap))
        return false;
    *out = (struct order){{job->action->name, job->name, job_id(job)},
                          offer->call,
                          offer->terms.gas_limit,
                          fees,
                          offer->prospect.extra_fee,
                          offer->prospect.bounty};
    return true;
}

static enum keeper_status status_after(enum sender_status status, enum keeper_status if_ready) {
    switch (status) {
    case SENDER_READY: return if_ready;
    case SENDER_PAUSED: return KEEPER_PAUSED;
    case SENDER_HALTED: return KEEPER_HALTED;
    case SENDER_FAILED: break;
    }
    return KEEPER_FAILED;
}

/* KEEPER_IDLE if no job can have the next nonce. */
static enum keeper_status start_job(struct keeper *keeper, struct error *err) {
    struct keeper_report *report = &keeper->report;
    const struct candidate *chosen;
    if (!decide(keeper, plan_choose, &chosen, err)) return KEEPER_FAILED;
    report->has_chosen = !sender_awaited(keeper->sender);
    struct order order;
    struct tx_fees fees;
    if (!chosen ||
        !sender_fees(keeper->sender, &fees, &keeper->pricing.quote,
                     chosen->verdict.offer->terms.cap_max) ||
        !make_order(keeper, &order, chosen, fees))
        return KEEPER_IDLE;
    enum keeper_status status =
        keeper->options.signer
            ? status_after(sender_send(keeper->sender, &report->round, &order, err), KEEPER_SENT)
            : KEEPER_WOULD_SEND;
    if (status == KEEPER_SENT || status == KEEPER_WOULD_SEND) report->chosen = &chosen->verdict;
    return status;
}

static bool refresh_quote(struct keeper *keeper, struct error *err) {
    if (!market_fetch_tip(keeper->report.round.reader, &keeper->market.tip, err)) return false;
    wei floor = sender_tip_floor(keeper->sender, keeper->report.round.now_ms);
    keeper->pricing.quote = market_quote(keeper->options.limits.chain, &keeper->report.head,
                                         wei_max(keeper->market.tip, floor));
    return true;
}

/* KEEPER_IDLE if it has freed the nonce for another job. */
static enum keeper_status tend_open_nonce(struct keeper *keeper, bool accepted, struct error *err) {
    struct sender *sender = keeper->sender;
    struct round *round = &keeper->report.round;
    const struct candidate *own = NULL;
    enum validity validity = accepted ? CALL_STALE : CALL_UNACCEPTED;
    if (accepted && sender_awaited(sender)->kind == ATTEMPT_CALL) {
        if (!decide(keeper, plan_review, &own, err)) return KEEPER_FAILED;
        validity = plan_validity(keeper->plan, sender_awaited(sender));
    }
    const struct offer *offer = own ? own->verdict.offer : NULL;
    if (!offer && !refresh_quote(keeper, err)) return KEEPER_FAILED;
    struct remedy remedy = sender_remedy(sender, round, validity, &keeper->pricing.quote,
                                         offer ? offer->terms.cap_max : 0);
    enum keeper_status other = remedy.yields ? start_job(keeper, err) : KEEPER_IDLE;
    if (other != KEEPER_IDLE) return other;

    struct order order;
    enum sender_status status = SENDER_READY;
    if (remedy.kind == REMEDY_CANCEL)
        status = sender_cancel(sender, round, remedy.fees, err);
    else if (remedy.kind == REMEDY_REPLACE && own && make_order(keeper, &order, own, remedy.fees))
        status = sender_send(sender, round, &order, err);
    else if (remedy.kind != REMEDY_WAIT)
        status = sender_resend(sender, round, err);
    if (status != SENDER_READY || sender_awaited(sender))
        return status_after(status, KEEPER_PENDING);
    return open_plan(keeper, err) ? KEEPER_IDLE : KEEPER_FAILED;
}

static enum keeper_status act(struct keeper *keeper, bool accepted, bool may_start,
                              struct error *err) {
    struct sender *sender = keeper->sender;
    if (sender_has_gap(sender)) {
        if (!refresh_quote(keeper, err)) return KEEPER_FAILED;
        struct tx_fees fees =
            fees_clamp(keeper->pricing.quote.fees, keeper->options.limits.fee_max);
        return status_after(sender_cancel(sender, &keeper->report.round, fees, err),
                            KEEPER_PENDING);
    }
    bool resumes = sender_awaited(sender);
    enum keeper_status status = resumes ? tend_open_nonce(keeper, accepted, err) : KEEPER_IDLE;
    if (status != KEEPER_IDLE) return status;
    if (!accepted) return KEEPER_STOPPED;
    return may_start || resumes ? start_job(keeper, err) : KEEPER_IDLE;
}

/* A kill can come between a receipt's commit and the states', so the journal's newest counts too.
 */
static struct map find_done_jobs(struct keeper *keeper, const struct journal *journal) {
    const struct round *round = &keeper->report.round;
    struct map done = {.arena = &keeper->arena};
    for (size_t i = 0; i < round->settled_count; i++)
        if (round->settled[i].outcome == OUTCOME_SUCCESS)
            *map_slot(&done, round->settled[i].job.name) = keeper;
    const struct settlement *newest = journal->newest;
    const struct job_status *known =
        newest ? map_get(&keeper->jobs->by_name, newest->job.name) : NULL;
    /* One that a wrong clock has dated in the future would else end the wait at every pass. */
    if (known && newest->outcome == OUTCOME_SUCCESS && newest->at_ms > known->since_ms &&
        newest->at_ms > known->undone_ms && newest->at_ms <= round->now_ms)
        *map_slot(&done, known->job) = keeper;
    return done;
}

static struct verdict verdict_on_open(struct keeper *keeper, const struct attempt *open) {
    const char *refusal = sender_refusal(keeper->sender);
    struct arena *arena = &keeper->arena;
    return (struct verdict){
        .action = profile_action(keeper->options.profile, open->job.action),
        .job = arena_strdup(arena, open->job.name),
        .state = JOB_OPEN,
        .reason = arena_printf(arena,
                               "a transaction is open: its %s at nonce %" PRId64
                               " offers up to %s gwei, and gas costs %s%s%s",
                               attempt_kind_name(open->kind), open->tx.nonce,
                               wei_text(arena, open->tx.fees.cap, UNIT_GWEI),
                               wei_text(arena, keeper->pricing.quote.price, UNIT_GWEI),
                               refusal ? "; the node refuses it: " : "", refusal ? refusal : ""),
        .is_due = true,
    };
}

static const char *find_hindrance(struct keeper *keeper, const struct attempt *open) {
    const struct keeper_report *report = &keeper->report;
    if (!keeper->options.signer) return "a dry run sends nothing";
    if (open) return arena_printf(&keeper->arena, "it waits behind %s", open->job.name);
    return report->problem.kind ? report->problem.message : "it waits for the next pass";
}

static void report_faults(struct keeper *keeper, const struct verdict *verdicts, size_t count) {
    struct keeper_report *report = &keeper->report;
    for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        if (verdict->offer && verdict->offer->terms.lacks_funds && !report->unfunded)
            report->unfunded = verdict;
        if (verdict->state != JOB_FAILING) continue;
        /* A view that ran too long would do so again. */
        report->is_worth_repeating |=
            verdict->is_unanswered && !reader_find(report->round.reader, RPC_TIMED_OUT);
        if (report->failing_jobs++ == 0)
            error_set(&report->job_fault, ERROR_FAULT, "%s: %s", verdict->job, verdict->reason);
    }
    const char *read_fault = plan_read_fault(keeper->plan);
    if (read_fault && !report->failing_jobs)
        error_set(&report->job_fault, ERROR_FAULT, "%s", read_fault);
}

/* Memory holds the truth, so that a job turns overdue also while the store cannot be written. */
static bool note_job_states(struct keeper *keeper, struct error *err) {
    struct keeper_report *report = &keeper->report;
    const struct journal *journal = sender_journal(keeper->sender, err);
    if (!journal || !complete(keeper, plan_survey, err)) return false;
    const struct profile *profile = keeper->options.profile;
    struct map done = find_done_jobs(keeper, journal);
    size_t count;
    struct verdict *verdicts = plan_verdicts(keeper->plan, &count);
    struct verdict *summary = plan_summary(keeper->plan);
    report->verdicts = summary;
    report_faults(keeper, verdicts, count);
    const struct attempt *open = sender_awaited(keeper->sender);
    if (open) verdicts[count] = verdict_on_open(keeper, open);
    if (open && verdicts[count].action) {
        if (!report->chosen) summary[verdicts[count].action - profile->actions] = verdicts[count];
        count++;
    }

    struct job_table *next = &keeper->tables[keeper->jobs == keeper->tables];
    job_table_advance(
        next, keeper->jobs,
        &(struct pass_findings){profile, verdicts, count, &done, find_hindrance(keeper, open),
                                report->head.number, report->round.now_ms,
                                keeper->options.limits.overdue_s, keeper->options.signer});
    keeper->jobs = next;
    report->jobs_are_new = true;
    keeper->jobs_are_unsaved =
        !job_rows_save(keeper->options.state, next, &keeper->job_counts, keeper->jobs_are_unsaved,
                       report->head.number, report->round.now_ms, err);
    return !keeper->jobs_are_unsaved;
}

/* One request asks for all that the sender, the deployment and the plan are likely to need. */
static enum sender_status read_block(struct keeper *keeper, struct error *err) {
    struct round *round = &keeper->report.round;
    bool live = keeper->options.signer;
    if (!open_plan(keeper, err)) return SENDER_FAILED;
    deployment_ask_ahead(&keeper->deployment, keeper->scope);
    if (schedule_run(&keeper->schedule, keeper->options.state->store, plan_ask_ahead, keeper->plan,
                     err) == EVAL_UNANSWERED)
        return SENDER_FAILED;
    if (live) sender_ask_ahead(keeper->sender, round);
    if (!reader_fetch(round->reader, err)) return SENDER_FAILED;
    enum sender_status status = live ? sender_follow(keeper->sender, round, err) : SENDER_READY;
    /* A commit that fails may have happened all the same. */
    if (status == SENDER_FAILED) schedule_clear(&keeper->schedule);
    for (size_t i = 0; i < round->settled_count; i++)
        schedule_forget(&keeper->schedule, round->settled[i].job.id);
    for (size_t i = 0; i < round->reorged_count; i++)
        schedule_forget(&keeper->schedule, round->reorged[i].job.id);
    return status;
}

static enum sender_status prepare(struct keeper *keeper, struct error *err) {
    int64_t now_ms = keeper->report.round.now_ms;
    enum sender_status status = sender_resume(keeper->sender, now_ms, err);
    if (status == SENDER_HALTED) schedule_clear(&keeper->schedule);
    if (status != SENDER_READY) return status;
    if (!keeper->jobs &&
        job_rows_load(keeper->options.state, keeper->tables, &keeper->job_counts, err))
        keeper->jobs = keeper->tables;
    if (!keeper->jobs || (!keeper->checked_ms && !check_surroundings(keeper, now_ms, err)))
        return SENDER_FAILED;
    if (keeper->market.forgoes_overrides) reader_forgo_overrides(keeper->report.round.reader);
    return read_block(keeper, err);
}

static enum keeper_status run_pass(struct keeper *keeper, bool may_start) {
    struct keeper_report *report = &keeper->report;
    struct deployment *deployment = &keeper->deployment;
    struct error *problem = &report->problem, err;
    enum sender_status prepared = prepare(keeper, &err);
    if (prepared != SENDER_READY) {
        *problem = err;
        return status_after(prepared, KEEPER_FAILED);
    }
    bool was_accepted = deployment->accepted;
    int64_t resolutions = deployment->changes;
    enum standing standing =
        deployment_check(deployment, report->round.reader, keeper->scope, &err);
    bool may_act = standing == STANDING_ACCEPTED ||
                   (standing == STANDING_UNACCEPTED && !keeper->options.signer);
    if (!may_act) *problem = err;
    if (standing == STANDING_UNKNOWN) return KEEPER_FAILED;
    /* An acceptance may come with last runs. */
    if (deployment->accepted != was_accepted) schedule_clear(&keeper->schedule);
    bool is_outdated = deployment->accepted != was_accepted || deployment->changes != resolutions ||
                       report->round.settled_count || report->round.reorged_count;

    enum keeper_status status = !is_outdated || open_plan(keeper, &err)
                                    ? act(keeper, may_act, may_start, &err)
                                    : KEEPER_FAILED;
    bool has_ended = status == KEEPER_FAILED || status == KEEPER_PAUSED || status == KEEPER_HALTED;
    if (has_ended) *problem = err;
    if (!problem->kind) *problem = report->round.trouble;
    /* A job that cannot be signed or journaled is due all the same. */
    bool has_plan = may_act && (!has_ended || report->has_chosen);
    if (has_plan && !note_job_states(keeper, &err) && !problem->kind) *problem = err;
    return status == KEEPER_IDLE && !report->verdicts ? KEEPER_FAILED : status;
}

static void finish_report(struct keeper *keeper) {
    struct keeper_report *report = &keeper->report;
    struct error unreadable; /* The next pass meets it again. */
    const struct journal *journal = sender_journal(keeper->sender, &unreadable);
    if (journal) {
        report->open_nonces = sender_open_nonces(keeper->sender, &report->open_since_ms);
        if (!keeper->action_cost && journal->newest) keeper->action_cost = journal->newest->cost;
        report->is_worth_repeating |= sender_can_meet_floor(keeper->sender, &report->round);
    }
    for (size_t i = 0; report->verdicts && i < keeper->options.profile->action_count; i++)
        if (report->verdicts[i].offer) keeper->action_cost = report->verdicts[i].offer->terms.cost;
    report->is_worth_repeating |= report->problem.kind != ERROR_NONE;
    report->identity = keeper->deployment.identity;
    report->accepted = keeper->deployment.accepted;
    report->jobs = keeper->jobs;
    report->missed_runs = keeper->job_counts.missed;
    report->action_cost = keeper->action_cost;
    report->has_balance = keeper->market.has_balance;
    report->balance = keeper->market.balance;
    if (keeper->options.signer)
        report->has_balance = sender_balance(keeper->sender, &report->balance);
}

const struct keeper_report *keeper_pass(struct keeper *keeper, const struct header *head,
                                        int64_t now_ms, bool may_start) {
    struct keeper_report *report = &keeper->report;
    arena_reset(&keeper->arena);
    *report = (struct keeper_report){
        .head = *head,
        .round = {&keeper->arena, reader_create(&keeper->arena, keeper->options.rpc, head), now_ms,
                  .digest = keeper->options.profile->digest},
    };
    report->status = run_pass(keeper, may_start);
    keeper->market.forgoes_overrides = !reader_takes_overrides(report->round.reader);
    finish_report(keeper);
    return report;
}

bool keeper_tidy(struct keeper *keeper, int64_t now_ms, struct error *err) {
    if (!keeper->checked_ms || keeper->report.status == KEEPER_FAILED) return true;
    bool is_time = llabs(now_ms - keeper->checked_ms) >= keeper->options.check_every_ms;
    if (!sender_tidy(keeper->sender, &keeper->report.round, is_time, err) ||
        !schedule_tidy(&keeper->schedule, keeper->options.state, err))
        return false;
    if (!is_time) return true;
    keeper->checked_ms = now_ms;
    return rpc_check_endpoints(keeper->options.rpc, err) && check_surroundings(keeper, now_ms, err);
}
