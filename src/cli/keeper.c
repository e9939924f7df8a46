/* `keeper once` and `keeper run`: prints each pass. */
#include <inttypes.h>

#include "base/log.h"
#include "cli/command.h"
#include "monitor/keeper_results.h"
#include "service/keeper_service.h"

/* Remembers what it has said, so that a service is quiet while nothing changes. */
struct keeper_command {
    struct printer *out;
    const struct setup *setup;
    struct keeper_service_options options;
    struct hash shown_identity;
    enum job_state *shown_states; /* One for each action. */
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

/* `once` reports on every action. */
static void report_verdicts(struct keeper_command *command, const struct keeper_report *report) {
    struct printer *out = command->out;
    const struct profile *profile = command->setup->profile;
    print_line(out, NULL, "%s", "");
    for (size_t i = 0; i < profile->action_count; i++)
        print_line(
            out, profile->actions[i].name, "%s",
            verdict_text(&out->arena, &profile->manifest->chain, report, &report->verdicts[i]));
    print_line(out, NULL, "%s", "");
    if (report->status != KEEPER_IDLE && report->status != KEEPER_WOULD_SEND) return;
    if (report->chosen_count > 1)
        print_line(out, "Decision", "would send %s and %zu more", report->chosen->job,
                   report->chosen_count - 1);
    else if (report->chosen)
        print_line(out, "Decision", "would send %s", report->chosen->job);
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

    if (report->identity && report->status != KEEPER_FAILED) print_identity_if_new(command, report);
    for (size_t i = 0; i < round->reorged_count; i++)
        print_result(out, "reorg", "Reorged", SETTLEMENT_WORDING,
                     settlement_fields(arena, chain, &round->reorged[i]));
    for (size_t i = 0; i < round->settled_count; i++)
        print_result(out, "receipt", "Receipt", SETTLEMENT_WORDING,
                     settlement_fields(arena, chain, &round->settled[i]));
    if (shows_decision && report->verdicts)
        (once ? report_verdicts : log_verdicts)(command, report);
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

bool command_keeper(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    struct keeper_command command = {
        .out = invocation->out,
        .setup = setup,
        .options = {.on_pass = print_pass, .context = &command},
        .shown_states = ARENA_NEW(setup->arena, enum job_state, setup->profile->action_count),
    };
    bool ok = keeper_service_read(&command.options, setup, !invocation->is_service, err);
    stop_catch_signals(setup->clock->stop);
    ok = ok && keeper_service_run(setup, &command.options, err);
    if (command.options.keeper.signer) signer_close(command.options.keeper.signer);
    return ok;
}
