#include "keeper/keeper.h"

#include <stdlib.h>
#include <string.h>

#include "deployment/deployment.h"
#include "keeper/job_states.h"
#include "keeper/open_calls.h"
#include "keeper/orders.h"

/* What the node has said of its chain and itself. All of it is asked again from time to time. */
struct market {
    enum l1_fee l1_fee;
    wei tip;
    wei balance;
    int64_t balance_ms; /* When it was last read; 0 for never. */
};

struct keeper {
    struct keeper_options options;
    struct deployment deployment;
    struct sender *sender;
    struct schedule schedule;
    struct feeds *feeds;
    const struct aim *aim;   /* Or NULL. */
    struct fetcher *fetcher; /* Or NULL. */
    bool *awaits_api;        /* For each action, as of the last pass. */
    struct market market;
    struct lineup_memory lineups;
    int64_t checked_ms; /* Deployment and market; 0 before the first time. */
    wei action_cost;

    struct job_states jobs;
    bool has_saved_starts;

    /* These last until the next pass. */
    struct arena arena;
    struct scope *scope;
    struct pricing pricing;
    struct room room;
    struct plan *plan;
    struct keeper_report report;
};

static struct yield read_yield(void *context, const struct attempt *attempt,
                               const struct receipt *receipt) {
    struct keeper *keeper = context;
    const struct action *action = profile_action(keeper->options.profile, attempt->job.action);
    if (!action) return (struct yield){.had_effect = true};
    struct job_receipt shown =
        job_read_receipt(keeper->scope, action, &attempt->tx.call.to, attempt->job.inputs, receipt);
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
        .lineups = {options->profile->actions,
                    .gas_limits = calloc(options->profile->action_count + 1, sizeof(int64_t))},
        .jobs.state = options->state,
        .schedule.state_id = options->state->id,
        .feeds = feeds_create(options->profile, options->state, options->rpc, options->feeds_mode),
        .deployment = {options->profile, options->state->store,
                       .signing_wallet = options->signer ? &keeper->options.wallet : NULL},
        .sender = sender_create(&(struct sender_options){
            {options->rpc, limits->chain, options->wallet, options->finality, read_yield, keeper,
             .pins_nonce = feed_serves_any_logs(options->profile)},
            options->state,
            options->signer,
            options->profile->manifest->chain_id,
            limits->gas_max,
            limits->fee_max,
            limits->bump_after_blocks}),
    };
    keeper->awaits_api = calloc(options->profile->action_count + 1, sizeof(bool));
    INVARIANT(keeper->lineups.gas_limits && keeper->awaits_api);
    for (size_t i = 0; options->api_use && i < options->profile->action_count; i++)
        if (options->profile->actions[i].asks_apis && !keeper->fetcher)
            keeper->fetcher = fetcher_create();
    return keeper;
}

void keeper_destroy(struct keeper *keeper) {
    feeds_destroy(keeper->feeds);
    fetcher_destroy(keeper->fetcher);
    free(keeper->awaits_api);
    sender_destroy(keeper->sender);
    schedule_clear(&keeper->schedule);
    deployment_close(&keeper->deployment);
    job_states_free(&keeper->jobs);
    arena_free(&keeper->arena);
    free(keeper->lineups.gas_limits);
    free(keeper);
}

const struct log_filter *keeper_racing_logs(const struct keeper *keeper) {
    return feeds_racing_filter(keeper->feeds);
}

struct fetcher *keeper_fetcher(struct keeper *keeper) {
    return keeper->fetcher;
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
        if (read_wei(&market->balance, call, &unknown))
            market->balance_ms = keeper->report.round.now_ms;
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
    keeper->lineups =
        (struct lineup_memory){keeper->lineups.actions, .gas_limits = keeper->lineups.gas_limits};
    keeper->checked_ms = now_ms;
    return true;
}

/* At the last known tip, or at the least that the pool takes. */
static struct quote current_quote(const struct keeper *keeper) {
    wei floor = sender_tip_floor(keeper->sender, keeper->report.round.now_ms);
    return market_quote(keeper->options.limits.chain, &keeper->report.head,
                        wei_max(keeper->market.tip, floor));
}

static size_t count_places(const struct keeper *keeper) {
    return sender_places(keeper->sender, keeper->options.profile->per_block,
                         keeper->report.round.now_ms);
}

static void skip_actions(struct keeper *keeper, const struct plan_inputs *inputs) {
    const struct profile *profile = inputs->profile;
    bool *skipped = keeper->aim->skipped;
    for (size_t i = 0; i < inputs->open_count; i++) {
        const struct action *action = profile_action(profile, inputs->open[i].attempt.job.action);
        if (action) skipped[action - profile->actions] = false;
    }
    for (size_t i = 0; i < profile->action_count; i++) {
        skipped[i] &= !keeper->awaits_api[i];
        if (skipped[i]) candidates_skip(&keeper->plan->candidates, i);
    }
}

/* Starts the pass's plan anew, at the last known tip. */
static bool open_plan(struct keeper *keeper, struct error *err) {
    const struct keeper_options *options = &keeper->options;
    struct round *round = &keeper->report.round;
    const struct journal *journal = sender_journal(keeper->sender, err);
    if (!journal) return false;
    keeper->pricing = (struct pricing){
        .arena = &keeper->arena,
        .reader = round->reader,
        .limits = &options->limits,
        .chain_id = options->profile->manifest->chain_id,
        .l1_fee = keeper->market.l1_fee,
        .wallet = &options->wallet,
        .live = options->signer,
        .prices_all = options->prices_all,
        .quote = current_quote(keeper),
        .spent = journal_spent(journal, round->now_ms),
        .memory = &keeper->lineups,
    };
    reader_set_price(round->reader, keeper->pricing.quote.price);
    round->revision = arena_strdup(&keeper->arena, keeper->deployment.identity->revision);
    keeper->scope = scope_create(&keeper->arena, options->profile, keeper->deployment.identity,
                                 round->reader, &options->wallet);
    keeper->scope->supplies = feeds_supplies(keeper->feeds, &keeper->arena);
    keeper->report.supplies = keeper->scope->supplies;
    keeper->scope->evaluator.fetcher = keeper->fetcher;
    struct plan_inputs inputs = {options->profile,  keeper->scope,      keeper->pricing,
                                 &keeper->schedule, keeper->jobs.table, .room = &keeper->room};
    inputs.chain_is_fast = keeper->aim && keeper->aim->chain_is_fast;
    open_calls_list(&inputs, keeper->sender, journal, round->now_ms);
    keeper->plan = plan_create(&inputs);
    if (keeper->aim) skip_actions(keeper, &inputs);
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
static bool decide(struct keeper *keeper, eval_step *step, struct error *err) {
    if (!complete(keeper, step, err)) return false;
    struct quote *used = &keeper->pricing.quote;
    struct error unknown;
    if (!keeper->plan->has_priced ||
        market_tip(keeper->report.round.reader, &keeper->market.tip, &unknown) != EVAL_DONE)
        return true;
    struct quote fresh = current_quote(keeper);
    wei rise = fresh.fees.tip - used->fees.tip, slack = used->fees.tip / 8;
    if (rise >= -slack && rise <= (keeper->report.head.has_base_fee ? slack : 0)) {
        if (rise < 0) *used = fresh;
        return true;
    }
    return open_plan(keeper, err) && complete(keeper, step, err);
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

static bool refresh_quote(struct keeper *keeper, struct error *err) {
    if (!market_fetch_tip(keeper->report.round.reader, &keeper->market.tip, err)) return false;
    keeper->pricing.quote = current_quote(keeper);
    return true;
}

/* Reviews the open nonces, and fills the places after them. */
static bool make_orders(struct keeper *keeper, struct orders *orders, bool accepted, bool may_start,
                        struct error *err) {
    struct keeper_report *report = &keeper->report;
    size_t awaited = sender_awaited(keeper->sender);
    if (awaited && accepted && !decide(keeper, plan_review, err)) return false;
    if (awaited && !keeper->plan->has_priced && !refresh_quote(keeper, err)) return false;
    *orders = (struct orders){keeper->sender, sender_journal(keeper->sender, err), &report->round,
                              .pricing = &keeper->pricing};
    if (!orders->journal) return false;
    orders_tend(orders, accepted ? keeper->plan : NULL);

    size_t places = count_places(keeper);
    if (!may_start && places > awaited) places = awaited;
    keeper->room = orders_room(orders, places);
    if (accepted && keeper->room.places) {
        if (!decide(keeper, plan_choose, err)) return false;
        report->has_chosen = awaited < places;
        orders_add_chosen(orders, keeper->plan);
    }
    return reader_settle(report->round.reader, orders_confirm, orders, err) == EVAL_DONE;
}

static enum keeper_status act(struct keeper *keeper, bool accepted, bool may_start,
                              struct error *err) {
    struct keeper_report *report = &keeper->report;
    struct orders orders;
    struct order *list;
    size_t count, awaited = sender_awaited(keeper->sender);
    if (!make_orders(keeper, &orders, accepted, may_start, err)) return KEEPER_FAILED;
    const struct verdict *chosen = orders_list(&orders, &list, &count);
    if (keeper->options.signer) {
        enum sender_status status = sender_submit(keeper->sender, &report->round, list, count, err);
        if (status != SENDER_READY) return status_after(status, KEEPER_FAILED);
    }
    report->chosen = chosen;
    for (size_t i = 0; chosen && i < keeper->plan->chosen_count; i++)
        report->chosen_count += keeper->plan->chosen[i]->verdict.is_chosen;
    if (chosen) return keeper->options.signer ? KEEPER_SENT : KEEPER_WOULD_SEND;
    if (sender_awaited(keeper->sender)) return KEEPER_PENDING;
    if (!accepted) return KEEPER_STOPPED;
    if (!awaited) return KEEPER_IDLE;
    /* A private cancel has freed the nonce. */
    return open_plan(keeper, err) ? act(keeper, accepted, true, err) : KEEPER_FAILED;
}

static bool note_job_states(struct keeper *keeper, struct error *err) {
    struct keeper_report *report = &keeper->report;
    const struct journal *journal = sender_journal(keeper->sender, err);
    if (!journal || !complete(keeper, plan_survey, err)) return false;
    struct surveyed_pass pass = {keeper->plan, &keeper->pricing, keeper->sender, journal,
                                 .skipped = keeper->aim ? keeper->aim->skipped : NULL};
    if (!job_states_advance(&keeper->jobs, report, &pass, err)) return false;
    feeds_conclude(keeper->feeds, &keeper->plan->candidates);
    const struct profile *profile = keeper->options.profile;
    memset(keeper->awaits_api, 0, profile->action_count * sizeof(bool));
    for (size_t i = 0; i < report->job_verdict_count; i++)
        if (report->job_verdicts[i].awaits_api)
            keeper->awaits_api[report->job_verdicts[i].action - profile->actions] = true;
    return job_states_save(&keeper->jobs, report->head.number, report->round.now_ms, err);
}

/* On a fast chain, heads that were made before a call could arrive are common. Tending the call at
 * those would only keep the keeper from the head that has it. */
static bool has_only_fresh_calls(struct keeper *keeper) {
    int64_t now_ms = keeper->report.round.now_ms;
    size_t places = count_places(keeper);
    return keeper->aim && keeper->aim->chain_is_fast && sender_awaited(keeper->sender) >= places &&
           llabs(now_ms - sender_open_since_ms(keeper->sender)) < FRESH_CALL_MS;
}

/* Asks what choosing will ask if the open calls turn out to be mined, to spare its round trip. */
static void rehearse_choice(struct keeper *keeper) {
    struct plan_inputs inputs = keeper->plan->inputs;
    inputs.room = &(struct room){.places = inputs.awaited};
    struct plan *rehearsal = plan_create(&inputs);
    for (size_t i = 0; i < inputs.profile->action_count; i++)
        if (keeper->aim->skipped[i]) candidates_skip(&rehearsal->candidates, i);
    plan_choose(rehearsal, &(struct error){0});
}

/* One request asks for all that the sender, the deployment and the plan are likely to need. */
static enum sender_status read_block(struct keeper *keeper, struct error *err) {
    struct round *round = &keeper->report.round;
    bool live = keeper->options.signer;
    feeds_ask_ahead(keeper->feeds, &keeper->arena, round->reader, round->now_ms);
    if (keeper->aim && keeper->aim->hints)
        feeds_try_hints(keeper->feeds, keeper->aim->hints, &keeper->deployment, round->reader,
                        &keeper->arena);
    bool has_plan = open_plan(keeper, err);
    feeds_end_hints(keeper->feeds);
    if (!has_plan) return SENDER_FAILED;
    identity_confirm(keeper->scope, &(struct error){0}); /* For deployment_check. */
    if (schedule_run(&keeper->schedule, keeper->options.state->store, plan_ask_ahead, keeper->plan,
                     err) == EVAL_UNANSWERED)
        return SENDER_FAILED;
    feeds_ask_calls(keeper->feeds, &keeper->plan->candidates, &keeper->pricing,
                    count_places(keeper));
    if (has_only_fresh_calls(keeper)) rehearse_choice(keeper);
    if (live) sender_ask_ahead(keeper->sender, round);
    if (!reader_fetch(round->reader, err)) return SENDER_FAILED;
    enum sender_status status = live ? sender_follow(keeper->sender, round, err) : SENDER_READY;
    /* A commit that fails may have happened all the same. */
    if (status == SENDER_FAILED) schedule_clear(&keeper->schedule);
    if (status == SENDER_FAILED || round->reorged_count) feeds_doubt_calls(keeper->feeds);
    for (size_t i = 0; i < round->settled_count; i++) {
        schedule_forget(&keeper->schedule, round->settled[i].job.id);
        answers_forget(keeper->fetcher, &keeper->arena, round->settled[i].job.inputs);
    }
    for (size_t i = 0; i < round->reorged_count; i++)
        schedule_forget(&keeper->schedule, round->reorged[i].job.id);
    return status;
}

static enum sender_status prepare(struct keeper *keeper, struct error *err) {
    int64_t now_ms = keeper->report.round.now_ms;
    if (feeds_have_halted(keeper->feeds)) {
        sender_forget_journal(keeper->sender);
        feeds_close(keeper->feeds);
    }
    enum sender_status status = sender_resume(keeper->sender, now_ms, err);
    if (status == SENDER_HALTED) schedule_clear(&keeper->schedule);
    if (status != SENDER_READY) return status;
    if (!job_states_load(&keeper->jobs, err) ||
        (!keeper->checked_ms && !check_surroundings(keeper, now_ms, err)))
        return SENDER_FAILED;
    return read_block(keeper, err);
}

static enum eval check_jobs(void *context, struct error *err) {
    (void)err;
    return candidates_check(&((struct plan *)context)->candidates) ? EVAL_DONE : EVAL_PENDING;
}

/* One answer can raise the next question. */
static bool await_apis(struct keeper *keeper, struct error *err) {
    if (!keeper->fetcher || keeper->options.api_use != APIS_AWAITED) return true;
    for (int64_t until_ms = 0;;) {
        if (!complete(keeper, check_jobs, err)) return false;
        if (!fetcher_wait(keeper->fetcher, &until_ms)) return true;
        if (!open_plan(keeper, err)) return false;
    }
}

static bool save_starts(struct keeper *keeper, struct error *err) {
    const struct keeper_options *options = &keeper->options;
    keeper->has_saved_starts = keeper->has_saved_starts || !options->signer ||
                               schedule_save_starts(&keeper->schedule, options->state,
                                                    options->profile, &keeper->report.head, err);
    return keeper->has_saved_starts;
}

static enum keeper_status run_pass(struct keeper *keeper, bool may_start) {
    struct keeper_report *report = &keeper->report;
    struct deployment *deployment = &keeper->deployment;
    struct error *problem = &report->problem, err;
    enum sender_status prepared = prepare(keeper, &err);
    if (prepared != SENDER_READY) *problem = err;
    /* Jobs fall due during a pause too, but a block from before their last runs cannot tell. */
    const struct journal *journal =
        prepared == SENDER_PAUSED ? sender_journal(keeper->sender, &err) : NULL;
    bool is_paused = journal && (!journal->newest || journal->newest->block <= report->head.number);
    if (prepared != SENDER_READY && !is_paused) return status_after(prepared, KEEPER_FAILED);
    bool was_accepted = deployment->accepted;
    int64_t resolutions = deployment->changes;
    enum standing standing =
        deployment_check(deployment, report->round.reader, keeper->scope, &err);
    bool may_act = standing == STANDING_ACCEPTED ||
                   (standing == STANDING_UNACCEPTED && !keeper->options.signer);
    if (is_paused && !may_act) return KEEPER_PAUSED;
    if (!may_act) *problem = err;
    if (standing == STANDING_UNKNOWN) return KEEPER_FAILED;
    /* An acceptance may come with last runs. */
    if (deployment->accepted != was_accepted) schedule_clear(&keeper->schedule);
    bool is_outdated = deployment->accepted != was_accepted || deployment->changes != resolutions ||
                       report->round.settled_count || report->round.reorged_count;

    if (may_act)
        is_outdated |=
            feeds_follow(keeper->feeds, deployment, report->round.reader, &keeper->arena);
    if (!is_outdated && !is_paused && may_act && has_only_fresh_calls(keeper))
        return KEEPER_PENDING;
    bool has_opened =
        (!may_act || save_starts(keeper, &err)) && (!is_outdated || open_plan(keeper, &err));
    if (is_paused) {
        if (has_opened) note_job_states(keeper, &err);
        return KEEPER_PAUSED;
    }
    if (has_opened && may_act && may_start) has_opened = await_apis(keeper, &err);
    enum keeper_status status = has_opened ? act(keeper, may_act, may_start, &err) : KEEPER_FAILED;
    bool has_ended = status == KEEPER_FAILED || status == KEEPER_PAUSED || status == KEEPER_HALTED;
    if (has_ended) *problem = err;
    if (!problem->kind) *problem = report->round.trouble;
    /* A job that cannot be signed or journaled is due all the same. */
    bool has_plan = may_act && (!has_ended || report->has_chosen);
    if (has_plan && !note_job_states(keeper, &err) && !problem->kind) *problem = err;
    return status == KEEPER_IDLE && !report->verdicts ? KEEPER_FAILED : status;
}

/* The balance is read for sending and for pricing, and never just to be shown. */
static void note_balance(struct keeper *keeper) {
    const struct keeper_report *report = &keeper->report;
    wei balance;
    bool is_read = sender_balance(keeper->sender, &balance, &report->head);
    for (size_t i = 0; report->verdicts && i < keeper->options.profile->action_count; i++) {
        const struct offer *offer = report->verdicts[i].offer;
        if (is_read || !offer || offer->is_sketch) continue;
        balance = offer->prospect.balance;
        is_read = true;
    }
    if (!is_read) return;
    keeper->market.balance = balance;
    keeper->market.balance_ms = report->round.now_ms;
}

static void finish_report(struct keeper *keeper) {
    struct keeper_report *report = &keeper->report;
    struct error unreadable; /* The next pass meets it again. */
    const struct journal *journal = sender_journal(keeper->sender, &unreadable);
    if (journal) {
        report->open_nonces = (int64_t)sender_awaited(keeper->sender);
        report->open_since_ms = sender_open_since_ms(keeper->sender);
        if (!keeper->action_cost && journal->newest)
            keeper->action_cost = journal->newest->cost + journal->newest->value;
        report->is_worth_repeating |= sender_can_meet_floor(keeper->sender, &report->round);
    }
    for (size_t i = 0; report->verdicts && i < keeper->options.profile->action_count; i++) {
        const struct offer *offer = report->verdicts[i].offer;
        if (offer && !offer->is_sketch) keeper->action_cost = offer->terms.cost + offer->call.value;
    }
    report->is_worth_repeating |=
        report->problem.kind != ERROR_NONE || feeds_are_catching_up(keeper->feeds);
    report->identity = keeper->deployment.identity;
    report->accepted = keeper->deployment.accepted;
    report->jobs = keeper->jobs.table;
    report->missed_runs = keeper->jobs.counts.missed;
    report->action_cost = keeper->action_cost;
    if (keeper->options.signer) note_balance(keeper);
    report->has_balance = keeper->market.balance_ms;
    report->balance = keeper->market.balance;
    report->balance_ms = keeper->market.balance_ms;
}

void keeper_take_aim(struct keeper *keeper, const struct aim *aim) {
    keeper->aim = aim;
}

const struct keeper_report *keeper_pass(struct keeper *keeper, const struct header *head,
                                        int64_t now_ms, bool may_start) {
    struct keeper_report *report = &keeper->report;
    arena_reset(&keeper->arena);
    keeper->room = (struct room){0};
    *report = (struct keeper_report){
        .head = *head,
        .round = {&keeper->arena, reader_create(&keeper->arena, keeper->options.rpc, head), now_ms,
                  .digest = keeper->options.profile->digest},
    };
    if (keeper->aim) reader_look_ahead(report->round.reader, &keeper->aim->next);
    if (keeper->fetcher) fetcher_turn(keeper->fetcher);
    report->status = run_pass(keeper, may_start);
    if (report->status == KEEPER_HALTED) {
        report->supplies = NULL;
        feeds_close(keeper->feeds);
    }
    finish_report(keeper);
    return report;
}

bool keeper_tidy(struct keeper *keeper, int64_t now_ms, struct error *err) {
    if (!keeper->checked_ms || keeper->report.status == KEEPER_FAILED) return true;
    const struct journal *journal = sender_journal(keeper->sender, err);
    if (!journal) return false;
    feeds_tidy(keeper->feeds, &keeper->report.head, journal->summary.final_block);
    bool is_time = llabs(now_ms - keeper->checked_ms) >= keeper->options.check_every_ms;
    if (!sender_tidy(keeper->sender, &keeper->report.round, is_time, err) ||
        !schedule_tidy(&keeper->schedule, keeper->options.state, err) ||
        (keeper->options.signer && !store_flush(keeper->options.state->store, err)))
        return false;
    if (!is_time) return true;
    keeper->checked_ms = now_ms;
    return rpc_check_endpoints(keeper->options.rpc, err) && check_surroundings(keeper, now_ms, err);
}

bool keeper_suppose_run(struct keeper *keeper, const char *job_id, struct moment run,
                        struct error *err) {
    schedule_forget(&keeper->schedule, job_id);
    return schedule_give_run(keeper->options.state->store, job_id, run.block, run.time, err);
}
