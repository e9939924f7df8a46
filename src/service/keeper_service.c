#include "service/keeper_service.h"

#include <sys/param.h>

#include "base/log.h"
#include "deployment/halt.h"
#include "deployment/reload.h"
#include "monitor/keeper_monitor.h"
#include "monitor/keeper_results.h"
#include "scan/receipts.h"

enum {
    QUIET_CHAIN_MS = 15000,     /* Longer than a slot on Ethereum. */
    ONCE_FAULTY_MS_MAX = 10000, /* On end, while `once` awaits its receipt. */
    API_LOOK_MS = 10,
    DAY_SECONDS = MS_PER_DAY / MS_PER_SECOND,
};

struct keeper_service {
    struct service service;
    struct keeper_service_options options;
    struct keeper_service_options reloaded; /* Until they are taken or dropped. */
    struct keeper *keeper;                  /* While it leads. */
    const struct keeper_report *report;     /* Of the last pass; NULL before the first. */
    struct wake wake;                       /* For the next pass. */
    struct timing timing;
    struct conditions conditions;
    struct error fault; /* Of the last pass or poll, for the turns without a pass. */

    /* Under `once`: */
    struct error undone; /* A job that the first pass could not do. */
    struct error cause;  /* The latest trouble while it awaits the receipt. */
    int64_t faulty_since_ms;
    int64_t deadline_ms;
};

/* What went wrong may be put right without a new block: by the node, or by an operator. And a chain
 * that makes blocks on demand makes none for a transaction that was dropped. */
static void plan_next_pass(struct keeper_service *self, bool went_wrong, bool awaits_receipt) {
    int64_t now_ms = service_now_ms(&self->service);
    if (went_wrong) {
        self->wake.at_ms = now_ms + backoff_next_ms(&self->service.retry);
        return;
    }
    backoff_reset(&self->service.retry);
    self->wake.at_ms = awaits_receipt ? now_ms + QUIET_CHAIN_MS : WAKE_NEVER;
}

/* Gives the wake for the next pass. */
static struct wake pass(struct keeper_service *self, const struct header *head, bool may_start) {
    struct service *service = &self->service;
    const struct keeper_report *report =
        keeper_pass(self->keeper, head, service_wall_ms(service), may_start);
    self->report = report;
    timing_note_pass(&self->timing, report);
    keeper_monitor_pass(&service->monitor, report);
    self->options.on_pass(self->options.context, report);
    plan_next_pass(self, report->is_worth_repeating, report->open_nonces);
    if (report->identity) service_record_start(service, report->identity->revision);
    struct wake wake = self->wake;
    wake.is_urgent = report->round.sent_count > 0;
    wake.is_behind = self->timing.aim.chain_is_fast && report->open_nonces &&
                     report->round.now_ms - report->open_since_ms < FRESH_CALL_MS;
    return wake;
}

static void look_at_conditions(struct keeper_service *self) {
    const struct keeper_options *options = &self->options.keeper;
    if (!conditions_exist(options->profile) || !self->report->identity ||
        self->report->status == KEEPER_FAILED)
        return;
    conditions_look(&self->conditions, options, self->report, self->timing.aim.next);
    keeper_monitor_conditions(&self->service.monitor, &self->conditions);
}

static struct wake take_turn(struct service *service, const struct turn *turn, struct error *err) {
    struct keeper_service *self = (struct keeper_service *)service;
    if (turn->cause == WOKEN_BY_NODE_FAULT) {
        *err = self->fault = turn->node_fault;
        return timing_wake(&self->timing, self->wake);
    }
    if (!timing_aim(&self->timing, turn, turn->now_ms >= self->wake.at_ms)) {
        *err = self->fault;
        return timing_wake(&self->timing, self->wake);
    }
    const struct log_filter *racing = keeper_racing_logs(self->keeper);
    bool may_have_logs = racing && header_may_hold(&turn->head, racing);
    self->timing.aim.hints = may_have_logs ? heads_await_logs(service->heads, &turn->head) : NULL;
    struct wake wake = pass(self, &turn->head, timing_may_start(&self->timing, turn->now_ms));
    heads_watch_logs(service->heads, keeper_racing_logs(self->keeper));
    look_at_conditions(self);
    const struct error *problem = keeper_problem(self->report);
    if (keeper_tidy(self->keeper, service_wall_ms(service), err) || problem->kind) *err = *problem;
    struct error unrenewed;
    if (!signer_tidy(self->options.keeper.signer, &unrenewed) && !err->kind) *err = unrenewed;
    self->fault = *err;
    return timing_wake(&self->timing, wake);
}

/* An API's answers bring a pass of their own. Looking for them asks no node. */
static struct wake step_run(struct service *service, const struct turn *turn, struct error *err) {
    struct keeper_service *self = (struct keeper_service *)service;
    struct fetcher *fetcher = keeper_fetcher(self->keeper);
    if (fetcher && fetcher_has_news(fetcher)) self->wake.at_ms = turn->now_ms;
    struct wake wake = take_turn(service, turn, err);
    if (fetcher && fetcher_is_busy(fetcher))
        wake.at_ms = MIN(wake.at_ms, service_now_ms(service) + API_LOOK_MS);
    return wake;
}

static bool is_awaited(const struct keeper_report *report) {
    return report->open_nonces && report->status != KEEPER_HALTED &&
           (report->status != KEEPER_FAILED || report->problem.kind == ERROR_FAULT);
}

static struct wake finish_once(struct keeper_service *self, struct error *err) {
    const struct keeper_report *report = self->report;
    int64_t wall_ms = service_wall_ms(&self->service);
    *err = report->problem.kind ? report->problem : self->undone;
    if (!err->kind && keeper_tidy(self->keeper, wall_ms, err)) {
        struct job_summary jobs = job_table_summary(report->jobs, wall_ms);
        err->kind = ERROR_NONE;
        if (jobs.overdue)
            error_set(err, ERROR_FAULT, "%s",
                      job_overdue_text(self->service.setup->arena, jobs.urgent[0]));
    }
    return (struct wake){.is_done = true};
}

/* Brings `wake` forward to the time at which `once` gives up, or gives up if that has come. */
static struct wake await_receipt(struct keeper_service *self, struct wake wake, bool is_stopping,
                                 struct error *err) {
    const struct error *cause = &self->cause;
    int64_t now_ms = service_now_ms(&self->service), give_up_ms = self->deadline_ms;
    if (cause->kind != ERROR_FAULT || self->report->status == KEEPER_PAUSED)
        self->faulty_since_ms = 0;
    else if (!self->faulty_since_ms)
        self->faulty_since_ms = now_ms;
    if (self->faulty_since_ms && self->faulty_since_ms + ONCE_FAULTY_MS_MAX < give_up_ms)
        give_up_ms = self->faulty_since_ms + ONCE_FAULTY_MS_MAX;
    if (give_up_ms < wake.at_ms) wake.at_ms = give_up_ms;
    wake.is_done = is_stopping || now_ms >= give_up_ms;
    if (wake.is_done)
        error_set(err, cause->kind ? cause->kind : ERROR_FAULT,
                  "no receipt yet; the transaction stays in the journal, "
                  "and the next start resumes it%s%s",
                  cause->kind ? ". Last problem: " : "", cause->kind ? cause->message : "");
    return wake;
}

static struct wake first_pass(struct keeper_service *self, const struct header *head) {
    struct wake wake = pass(self, head, !self->service.resumes);
    const struct keeper_report *report = self->report;
    look_at_conditions(self);
    /* A job that fails or cannot be paid for is a fault even if another is mined. */
    self->undone = report->job_fault;
    if (!self->undone.kind && report->unfunded)
        error_set(&self->undone, ERROR_FAULT, "%s: %s", report->unfunded->job,
                  report->unfunded->reason);
    struct error behind;
    if (!timing_check_head_age(&self->timing, &behind)) {
        if (!self->options.keeper.signer)
            log_warning("%s", behind.message);
        else if (!self->undone.kind)
            self->undone = behind;
    }
    self->deadline_ms = service_now_ms(&self->service) + self->options.receipt_timeout_ms;
    return wake;
}

static struct wake step_once(struct service *service, const struct turn *turn, struct error *err) {
    struct keeper_service *self = (struct keeper_service *)service;
    if (!self->report && turn->cause != WOKEN_BY_HEAD) {
        if (turn->cause == WOKEN_BY_NODE_FAULT) *err = turn->node_fault;
        return (struct wake){.is_done = true};
    }
    struct wake wake = self->wake;
    if (turn->cause == WOKEN_BY_NODE_FAULT) {
        self->cause = turn->node_fault;
        /* Else only a new block would show that the node is back. */
        if (!service->retry.failures) plan_next_pass(self, true, true);
        wake = self->wake;
    } else if (turn->cause == WOKEN_BY_HEAD ||
               (turn->cause == WOKEN_BY_TIME && turn->now_ms >= wake.at_ms)) {
        timing_aim(&self->timing, turn, true);
        wake = self->report ? pass(self, &turn->head, false) : first_pass(self, &turn->head);
        self->cause = self->report->problem;
    }
    if (!is_awaited(self->report)) return finish_once(self, err);
    return await_receipt(self, wake, turn->cause == WOKEN_BY_STOP, err);
}

static bool begin(struct service *service, struct error *err) {
    struct keeper_service *self = (struct keeper_service *)service;
    self->options.keeper.state = service->state;
    self->options.keeper.feeds_mode = service->options.once ? FEEDS_ONCE : FEEDS_RUN;
    self->keeper = keeper_create(&self->options.keeper);
    timing_begin(&self->timing, service, &self->options.timing);
    keeper_take_aim(self->keeper, &self->timing.aim);
    self->fault.kind = ERROR_NONE;
    self->report = NULL;
    self->wake = service->kind->first_wake;
    service_log_start(service);
    const struct journal *journal = keeper_journal(self->keeper, err);
    /* Under `run`, each pass reports a journal that is halted or cannot be read. */
    if (!journal || journal->halt) {
        if (journal) halt_describe(journal->halt, err);
        return !service->options.once;
    }
    const struct attempt *open = journal_last(journal, 0);
    struct arena *arena = service->setup->arena;
    if (open && !service->has_reloaded)
        service_note_resumption(service,
                                fields_word(arena, ATTEMPT_WORDING, attempt_fields(arena, open)));
    return true;
}

static void end(struct service *service) {
    struct keeper_service *self = (struct keeper_service *)service;
    keeper_destroy(self->keeper);
    timing_end(&self->timing);
    conditions_clear(&self->conditions);
    keeper_monitor_conditions(&service->monitor, &self->conditions);
}

/* All but the wallet. */
static bool read_options(struct keeper_service_options *out, struct setup *setup, bool once,
                         struct error *err) {
    struct settings *settings = setup->settings;
    struct keeper_options *keeper = &out->keeper;
    int64_t receipt_timeout_s, check_every_s;
    if (!setup_node(setup, err) ||
        !limits_read(&keeper->limits, settings, &setup->profile->manifest->chain, err) ||
        !finality_read(&keeper->finality, settings, err) ||
        !settings_integer(settings, &receipt_timeout_s, "RECEIPT_TIMEOUT_S", 1, DAY_SECONDS, err) ||
        !settings_integer(settings, &check_every_s, "DRIFT_CHECK_S", 1, DAY_SECONDS, err) ||
        !timing_options_read(&out->timing, settings, err))
        return false;
    keeper->profile = setup->profile;
    keeper->rpc = setup->rpc;
    keeper->api_use = once ? APIS_AWAITED : APIS_IN_BACKGROUND;
    keeper->check_every_ms = check_every_s * MS_PER_SECOND;
    out->receipt_timeout_ms = receipt_timeout_s * MS_PER_SECOND;
    return service_options_read(&out->service, settings, once, err);
}

static bool prepare_reload(struct service *service, struct setup *fresh, struct error *err) {
    struct keeper_service *self = (struct keeper_service *)service;
    const struct keeper_options *keeper = &self->options.keeper;
    self->reloaded = self->options;
    const char *named;
    if (!reload_check_fixed(fresh, service->setup, signer_settings(keeper->signer), err) ||
        !settings_text(fresh->settings, &named, "KEEPER_ADDRESS", err))
        return false;
    if ((keeper->signer || !named) && signer_key_differs(&keeper->wallet, fresh->settings))
        return failure(err, ERROR_USAGE, "the wallet's key has changed, which needs a restart");
    return read_options(&self->reloaded, fresh, false, err);
}

static void settle_reload(struct service *service, bool takes) {
    struct keeper_service *self = (struct keeper_service *)service;
    if (!takes) return;
    self->options = self->reloaded;
    service->options = self->options.service;
}

bool keeper_service_run(struct setup *setup, const struct keeper_service_options *options,
                        struct error *err) {
    const struct service_kind kind = {
        .begin = begin,
        .first_wake = {.at_ms = WAKE_NEVER, .at_head = true},
        .step = options->service.once ? step_once : step_run,
        .end = end,
        .prepare_reload = prepare_reload,
        .settle_reload = settle_reload,
    };
    struct state_key key = {SERVICE_KEEPER, options->keeper.signer,
                            address_text(setup->arena, &options->keeper.wallet)};
    struct keeper_service self = {
        .service = {.kind = &kind, .setup = setup, .options = options->service, .key = key},
        .options = *options,
    };
    keeper_monitor_init(&self.service.monitor, setup);
    return service_run(&self.service, err);
}

static bool open_wallet(struct keeper_options *options, struct settings *settings, bool never_signs,
                        struct error *err) {
    bool dry_run;
    const char *named;
    if (!settings_bool(settings, &dry_run, "DRY_RUN", err) ||
        !settings_text(settings, &named, "KEEPER_ADDRESS", err))
        return false;
    dry_run |= never_signs;
    if (!address_parse(&options->wallet, named ? named : STAND_IN_WALLET, err))
        return failure_in(err, "%s", "KEEPER_ADDRESS");
    bool opened = (dry_run && named) || signer_open(&options->signer, settings, err);
    settings_wipe_keys(settings);
    if (!opened) return false;
    if (!dry_run && !options->signer)
        return failure(err, ERROR_USAGE,
                       "DRY_RUN=false needs a key: set KEEPER_PRIVATE_KEY, "
                       "KEEPER_KEYSTORE, KEEPER_SIGNER_URL or KEEPER_KMS_KEY");
    options->owns_wallet = named || options->signer;
    if (options->signer) options->wallet = *signer_address(options->signer);
    if (dry_run && options->signer) {
        signer_close(options->signer);
        options->signer = NULL;
    }
    return true;
}

bool keeper_service_read(struct keeper_service_options *out, struct setup *setup, bool once,
                         struct error *err) {
    return read_options(out, setup, once, err) &&
           open_wallet(&out->keeper, setup->settings, out->never_signs, err);
}
