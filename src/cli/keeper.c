/* `keeper once` and `keeper run`: prints each pass. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "keeper/job_names.h"
#include "keeper/preview.h"
#include "monitor/keeper_results.h"
#include "service/keeper_service.h"
#include "service/past_keeper.h"

/* Remembers what it has said, so that a service is quiet while nothing changes. */
struct keeper_command {
    struct printer *out;
    const struct setup *setup;
    struct keeper_service_options options;
    struct hash shown_identity;
    bool has_shown_bill;
    enum job_state *shown_states; /* One for each action. */
    int64_t shown_reloads;
};

static void print_identity_if_new(struct keeper_command *command,
                                  const struct keeper_report *report) {
    struct arena *arena = &command->out->arena;
    const struct keeper_options *keeper = &command->options.keeper;
    const char *text = arena_printf(arena, "%d %s %s", report->accepted, report->identity->revision,
                                    identity_modules_text(arena, report->identity));
    struct hash digest = keccak256(bytes_of_text(text));
    if (hash_equal(&digest, &command->shown_identity)) return;
    command->shown_identity = digest;
    print_identity(command->out, command->setup, report->identity, report->head.number,
                   report->accepted);
    print_line(command->out, "Wallet", "%s, %s", address_text(arena, &keeper->wallet),
               keeper->signer ? "live" : "dry run: nothing is signed");
}

/* The counts, and then one job of each state. */
static void report_list(struct printer *out, const struct chain *chain,
                        const struct keeper_report *report, const struct verdict *summary) {
    struct arena *arena = &out->arena;
    const struct verdict *examples[JOB_STATE_COUNT] = {0};
    int64_t counts[JOB_STATE_COUNT] = {0}, unsimulated = 0;
    examples[summary->state] = summary;
    report_count_jobs(report, counts, summary->action);
    for (size_t i = 0; i < report->job_verdict_count; i++) {
        const struct verdict *verdict = &report->job_verdicts[i];
        if (verdict->action != summary->action) continue;
        /* A call that has just left is open as well. */
        if (!examples[verdict->state] && strcmp(verdict->job, summary->job) != 0)
            examples[verdict->state] = verdict;
        unsimulated += verdict->state == JOB_DUE && !verdict->is_simulated;
    }
    print_line(out, summary->action->name, "%s%s", job_counts_text(arena, counts),
               unsimulated
                   ? arena_printf(arena, "; of those due, %" PRId64 " not simulated", unsimulated)
                   : "");
    for (int state = JOB_STATE_COUNT - 1; state >= 0; state--)
        if (examples[state] && (counts[state] || examples[state] == summary))
            print_line(out, "", "%s", verdict_text(arena, chain, report, examples[state]));
}

/* `once` reports on every action. */
static void report_verdicts(struct keeper_command *command, const struct keeper_report *report) {
    struct printer *out = command->out;
    const struct profile *profile = command->setup->profile;
    print_line(out, NULL, "%s", "");
    const struct chain *chain = &profile->manifest->chain;
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct verdict *verdict = &report->verdicts[i];
        if (verdict->job && job_key_text(&out->arena, verdict->job))
            report_list(out, chain, report, verdict);
        else
            print_line(out, verdict->action->name, "%s",
                       verdict_text(&out->arena, chain, report, verdict));
    }
    print_line(out, NULL, "%s", "");
    if (report->status != KEEPER_IDLE && report->status != KEEPER_WOULD_SEND) return;
    if (report->chosen_count > 1)
        print_line(out, "Decision", "would send %s and %zu more",
                   job_label(&out->arena, report->chosen->job), report->chosen_count - 1);
    else if (report->chosen)
        print_line(out, "Decision", "would send %s", job_label(&out->arena, report->chosen->job));
    else
        print_line(out, "Decision", "idle: nothing to send");
}

/* `run` logs an action when it becomes one that is due and yet not sent. */
static void log_verdicts(struct keeper_command *command, const struct keeper_report *report) {
    struct printer *out = command->out;
    const struct profile *profile = command->setup->profile;
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct verdict *verdict = &report->verdicts[i];
        if (verdict->is_skipped || verdict->state == command->shown_states[i]) continue;
        command->shown_states[i] = verdict->state;
        if (verdict->state == JOB_HELD_BACK || verdict->state == JOB_RESTING ||
            (verdict->state == JOB_DUE && !command->options.keeper.signer))
            print_line(out, verdict->action->name, "at block %" PRId64 " is %s",
                       report->head.number,
                       verdict_text(&out->arena, &profile->manifest->chain, report, verdict));
    }
}

static void print_sent(struct printer *out, const struct sent *sent) {
    struct fields fields = attempt_fields(&out->arena, &sent->attempt);
    if (!sent->refusal) {
        print_result(out, "attempt", "Sent", ATTEMPT_WORDING, fields);
        return;
    }
    fields_add(&out->arena, &fields, FIELDS(TEXT_FIELD("refusal", sent->refusal)));
    print_result(out, "attempt", "Not taken", ATTEMPT_WORDING "; the node says: {refusal}", fields);
}

static void forget_if_reloaded(struct keeper_command *command) {
    const struct setup *setup = command->setup;
    if (command->shown_states && command->shown_reloads == setup->reloads) return;
    command->shown_reloads = setup->reloads;
    command->shown_identity = (struct hash){0};
    command->shown_states = ARENA_NEW(setup->arena, enum job_state, setup->profile->action_count);
    command->has_shown_bill = false;
}

/* Not for programs, which get it from `accept`: it takes as many calls again as a pass. */
static void print_bill_once(struct keeper_command *command, const struct keeper_report *report) {
    const struct setup *setup = command->setup;
    const struct keeper_options *keeper = &command->options.keeper;
    if (keeper->signer || command->has_shown_bill || command->out->form == FORM_JSON) return;
    command->has_shown_bill = true;
    print_bill(command->out,
               &(struct preview_options){setup->profile, report->identity, setup->rpc, setup->store,
                                         keeper->wallet, keeper->limits, &setup->place},
               setup->settings);
}

static void print_pass(void *context, const struct keeper_report *report) {
    struct keeper_command *command = context;
    struct printer *out = command->out;
    struct arena *arena = &out->arena;
    const struct profile *profile = command->setup->profile;
    const struct chain *chain = &profile->manifest->chain;
    const struct round *round = &report->round;
    bool once = command->options.service.once;
    /* `once` decides once; its later passes only wait for the receipt. */
    bool shows_decision = !once || (report->has_chosen && report->verdicts);

    forget_if_reloaded(command);
    if (report->identity && report->status != KEEPER_FAILED) print_identity_if_new(command, report);
    for (size_t i = 0; i < round->reorged_count; i++)
        print_result(out, "reorg", "Reorged", SETTLEMENT_WORDING,
                     settlement_fields(arena, chain, &round->reorged[i]));
    for (size_t i = 0; i < round->settled_count; i++)
        print_result(out, "receipt", "Receipt", SETTLEMENT_WORDING,
                     settlement_fields(arena, chain, &round->settled[i]));
    if (shows_decision && report->verdicts)
        (once ? report_verdicts : log_verdicts)(command, report);
    if (report->verdicts) print_bill_once(command, report);
    for (size_t i = 0; i < round->sent_count; i++) print_sent(out, &round->sent[i]);
    for (size_t i = 0; report->jobs_are_new && i < report->jobs->change_count; i++)
        if (report->jobs->changes[i].kind == CHANGE_MISSED)
            print_result(out, "missed", NULL, NULL,
                         job_fields(arena, report->jobs->changes[i].status));
    if (shows_decision && out->form == FORM_JSON)
        print_result(out, "decision", NULL, NULL, decision_fields(arena, profile, report));
    printer_flush(out);

    const char *missed = report->jobs_are_new ? job_rows_missed_text(arena, report->jobs) : NULL;
    if (missed) log_warning("%s", missed);
}

static void print_past_pass(struct keeper_command *command, const struct keeper_report *report) {
    struct printer *out = command->out;
    print_line(out, "Block", "%" PRId64 ", of %s", report->head.number,
               clock_text(&out->arena, report->head.timestamp * MS_PER_SECOND));
    print_line(out, "Wallet", "%s, dry run: nothing is signed or stored",
               address_text(&out->arena, &command->options.keeper.wallet));
    print_line(out, "Last runs", "%s",
               command->setup->store ? "those that the store has up to this block"
                                     : "none are known, as the deployment has no store");
    report_verdicts(command, report);
    print_result(out, "decision", NULL, NULL,
                 decision_fields(&out->arena, command->setup->profile, report));
}

static bool run_at_past_block(struct keeper_command *command, struct setup *setup,
                              const char *typed, struct error *err) {
    int64_t number;
    struct header block;
    if (!block_parse(&number, typed))
        return failure(err, ERROR_USAGE, "--block needs a block number, not \"%s\"", typed);
    command->options.never_signs = true;
    if (!keeper_service_read(&command->options, setup, true, err) ||
        !past_block_fetch(setup, &block, number, err))
        return false;
    struct past_keeper past;
    const struct keeper_report *report =
        past_keeper_open(&past, setup, &command->options.keeper, &block, err)
            ? past_keeper_pass(&past, &block, err)
            : NULL;
    if (report) print_past_pass(command, report);
    if (report) *err = report->job_fault;
    past_keeper_close(&past);
    return !err->kind;
}

bool command_keeper(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    struct keeper_command command = {
        .out = invocation->out,
        .setup = setup,
        .options = {.on_pass = print_pass, .context = &command},
    };
    const char *block = invocation->options[OPTION_BLOCK];
    if (block) return run_at_past_block(&command, setup, block, err);
    bool ok = keeper_service_read(&command.options, setup, !invocation->is_service, err);
    stop_catch_signals(setup->clock->stop);
    ok = ok && keeper_service_run(setup, &command.options, err);
    if (command.options.keeper.signer) signer_close(command.options.keeper.signer);
    return ok;
}
