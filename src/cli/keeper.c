/* `keeper once` and `keeper run`: the loops that feed heads and time to the keeper. */
#include "base/log.h"
#include "chain/heads.h"
#include "cli/keeper_monitor.h"
#include "cli/keeper_output.h"
#include "cli/service.h"

enum {
    WAKE_MS = 250, /* How soon a lost lead is noticed between blocks. */
    RETRY_MS_MIN = 250,
    RETRY_MS_MAX = 8000,
    QUIET_CHAIN_MS = 15000,     /* Longer than a slot on Ethereum. */
    ONCE_FAULTY_MS_MAX = 10000, /* On end, while `once` awaits its receipt. */
    DAY_SECONDS = MS_PER_DAY / MS_PER_SECOND,
};

struct keeper_command {
    struct service service;
    struct keeper_options options;
    int64_t receipt_timeout_s;
    struct keeper_printer printer;

    /* While it leads: */
    struct keeper *keeper;
    struct heads *heads;
    struct header head;
    int64_t retry_at_ms;    /* When to pass the same head again, or 0. */
    int64_t retry_delay_ms; /* 0 unless the last pass had a problem. */
};

/* What went wrong may be put right without a new block: by the node, or by an operator. And a chain
 * that makes blocks on demand makes none for a transaction that was dropped. */
static void plan_retry(struct keeper_command *command, bool went_wrong, bool awaits_receipt) {
    int64_t delay_ms = command->retry_delay_ms ? 2 * command->retry_delay_ms : RETRY_MS_MIN;
    if (delay_ms > RETRY_MS_MAX) delay_ms = RETRY_MS_MAX;
    if (!went_wrong) delay_ms = 0;
    command->retry_delay_ms = delay_ms;
    if (!went_wrong && awaits_receipt) delay_ms = QUIET_CHAIN_MS;
    command->retry_at_ms = delay_ms ? clock_steady_ms() + delay_ms : 0;
}

static const struct keeper_report *pass(struct keeper_command *command, bool may_start) {
    const struct keeper_report *report =
        keeper_pass(command->keeper, &command->head, clock_wall_ms(), may_start);
    keeper_monitor_pass(&command->service.monitor, command->service.setup, report);
    keeper_print(&command->printer, report);
    if (report->round.sent_count) heads_hurry(command->heads);
    plan_retry(command, report->is_worth_repeating, report->open_nonces);
    if (report->identity)
        service_record_start(&command->service, command->options.state, report->identity->revision);
    return report;
}

static enum heads_result await_turn(struct keeper_command *command, struct error *err) {
    struct header head;
    enum heads_result result = heads_next(command->heads, &head, WAKE_MS, err);
    if (result == HEADS_NEW) command->head = head;
    bool retry_due = command->retry_at_ms && clock_steady_ms() >= command->retry_at_ms;
    return result == HEADS_NONE && retry_due && !stop_requested() ? HEADS_NEW : result;
}

static void log_resumption(struct keeper_command *command, const struct journal *journal) {
    const struct attempt *open = journal_current(journal);
    if (open && !journal->halt)
        service_note_resumption(&command->service,
                                keeper_attempt_text(&command->printer.arena, open));
}

static bool work_forever(struct service *service, struct keeper_command *command,
                         struct error *err) {
    log_info("the keeper has started, %s", service->key.live ? "live" : "as a dry run");
    const struct journal *journal = keeper_journal(command->keeper, err);
    if (journal) log_resumption(command, journal); /* Else the first pass reports why not. */
    while (!stop_requested() && state_still_leads(command->options.state)) {
        enum heads_result turn = await_turn(command, err);
        if (turn == HEADS_NONE) continue;
        bool ok = turn == HEADS_NEW;
        if (ok) {
            const struct keeper_report *report = pass(command, true);
            const struct error *problem = keeper_problem(report);
            ok = keeper_tidy(command->keeper, clock_wall_ms(), err) && !problem->kind;
            if (problem->kind) *err = *problem;
        }
        /* Wrong settings end a start; the same trouble later is drift, which may pass. */
        if (!ok && err->kind == ERROR_USAGE && !service->start_recorded) return false;
        if (!ok && err->kind == ERROR_LOCKED) return false;
        service_note_fault(service, ok ? NULL : err);
    }
    return true;
}

static bool is_awaited(const struct keeper_report *report) {
    return report->open_nonces && report->status != KEEPER_HALTED &&
           (report->status != KEEPER_FAILED || report->problem.kind == ERROR_FAULT);
}

static bool await_receipt(struct keeper_command *command, const struct keeper_report **report,
                          struct error *err) {
    int64_t deadline_ms = clock_steady_ms() + command->receipt_timeout_s * MS_PER_SECOND;
    struct error cause = (*report)->problem;
    for (int64_t faulty_ms = 0; is_awaited(*report);) {
        int64_t now_ms = clock_steady_ms();
        bool faulty = cause.kind == ERROR_FAULT && (*report)->status != KEEPER_PAUSED;
        faulty_ms = !faulty ? 0 : faulty_ms ? faulty_ms : now_ms;
        if (stop_requested() || now_ms >= deadline_ms ||
            (faulty && now_ms - faulty_ms >= ONCE_FAULTY_MS_MAX))
            return failure(err, cause.kind ? cause.kind : ERROR_FAULT,
                           "no receipt yet; the transaction stays in the journal, "
                           "and the next start resumes it%s%s",
                           cause.kind ? ". Last problem: " : "", cause.kind ? cause.message : "");
        enum heads_result turn = await_turn(command, &cause);
        if (turn == HEADS_NEW) {
            *report = pass(command, false);
            cause = (*report)->problem;
        }
        /* Else only a new block would show that the node is back. */
        if (turn == HEADS_FAILED && !command->retry_delay_ms) plan_retry(command, true, true);
    }
    return true;
}

static bool work_once(struct keeper_command *command, struct error *err) {
    const struct journal *journal = keeper_journal(command->keeper, err);
    if (!journal) return false;
    if (journal->halt) {
        halt_describe(journal->halt, err);
        return false;
    }
    bool resumes = journal_current(journal);
    log_resumption(command, journal);
    enum heads_result first;
    while ((first = heads_next(command->heads, &command->head, WAKE_MS, err)) == HEADS_NONE)
        if (stop_requested()) return true;
    if (first == HEADS_FAILED) return false;

    const struct keeper_report *report = pass(command, !resumes);
    /* A job that fails or cannot be paid for is a fault even if another is mined. */
    struct error undone = report->job_fault;
    if (!undone.kind && report->unfunded)
        error_set(&undone, ERROR_FAULT, "%s: %s", report->unfunded->job, report->unfunded->reason);
    if (!await_receipt(command, &report, err)) return false;
    *err = report->problem.kind ? report->problem : undone;
    if (err->kind || !keeper_tidy(command->keeper, clock_wall_ms(), err)) return false;
    struct job_summary jobs = job_table_summary(report->jobs, clock_wall_ms());
    return !jobs.overdue || failure(err, ERROR_FAULT, "%s",
                                    job_overdue_text(&command->printer.arena, jobs.urgent[0]));
}

static bool work(struct service *service, struct state *state, struct error *err) {
    struct keeper_command *command = service->context;
    command->options.state = state;
    command->retry_at_ms = command->retry_delay_ms = 0;
    if (!heads_open(&command->heads, command->options.rpc, service->setup->invocation->settings,
                    err))
        return false;
    command->keeper = keeper_create(&command->options);
    bool ok = service->once ? work_once(command, err) : work_forever(service, command, err);
    keeper_destroy(command->keeper);
    heads_close(command->heads);
    return ok;
}

static bool open_wallet(struct keeper_command *command, struct settings *settings,
                        struct error *err) {
    struct keeper_options *options = &command->options;
    bool dry_run;
    const char *named;
    if (!settings_bool(settings, &dry_run, "DRY_RUN", err) ||
        !settings_text(settings, &named, "KEEPER_ADDRESS", err))
        return false;
    if (!address_parse(&options->wallet, named ? named : STAND_IN_WALLET, err))
        return failure_in(err, "%s", "KEEPER_ADDRESS");
    bool opened = (dry_run && named) || signer_open(&options->signer, settings, err);
    settings_wipe_keys(settings);
    if (!opened) return false;
    if (!dry_run && !options->signer)
        return failure(err, ERROR_USAGE,
                       "DRY_RUN=false needs a key: set KEEPER_PRIVATE_KEY, "
                       "KEEPER_KEYSTORE or KEEPER_SIGNER_URL");
    options->owns_wallet = named || options->signer;
    if (options->signer) options->wallet = *signer_address(options->signer);
    if (dry_run && options->signer) {
        signer_close(options->signer);
        options->signer = NULL;
    }
    return true;
}

static bool configure(struct keeper_command *command, struct setup *setup, struct error *err) {
    struct settings *settings = setup->invocation->settings;
    struct arena *arena = setup->invocation->arena;
    struct keeper_options *options = &command->options;
    int64_t check_every_s;
    if (!limits_read(&options->limits, settings, &setup->profile->manifest->chain, err) ||
        !finality_read(&options->finality, settings, err) ||
        !settings_integer(settings, &command->receipt_timeout_s, "RECEIPT_TIMEOUT_S", 1,
                          DAY_SECONDS, err) ||
        !settings_integer(settings, &check_every_s, "DRIFT_CHECK_S", 1, DAY_SECONDS, err) ||
        !open_wallet(command, settings, err))
        return false;
    options->profile = setup->profile;
    options->rpc = setup->rpc;
    options->check_every_ms = check_every_s * MS_PER_SECOND;
    command->service.key =
        (struct state_key){"keeper", options->signer, address_text(arena, &options->wallet)};
    keeper_monitor_prepare(&command->service.monitor, setup);
    command->printer = (struct keeper_printer){
        .setup = setup,
        .options = options,
        .once = command->service.once,
        .shown_states = ARENA_NEW(arena, enum job_state, setup->profile->action_count),
    };
    return true;
}

static bool run_keeper(const struct invocation *invocation, bool once, struct error *err) {
    struct setup setup;
    struct keeper_command command = {
        .service = {.setup = &setup, .once = once, .context = &command, .work = work}};
    bool ok = setup_open(&setup, invocation, err) && setup_node(&setup, err) &&
              configure(&command, &setup, err) && service_run(&command.service, err);
    if (command.options.signer) signer_close(command.options.signer);
    arena_free(&command.printer.arena);
    setup_close(&setup);
    return ok;
}

bool command_keeper_once(const struct invocation *invocation, struct error *err) {
    return run_keeper(invocation, true, err);
}

bool command_keeper_run(const struct invocation *invocation, struct error *err) {
    return run_keeper(invocation, false, err);
}
