#include "cli/keeper_output.h"

#include <inttypes.h>

#include "base/log.h"
#include "cli/output.h"

static const char *const STATUS_NAMES[] = {
    [KEEPER_FAILED] = "failed",   [KEEPER_IDLE] = "idle",       [KEEPER_WOULD_SEND] = "would_send",
    [KEEPER_SENT] = "sent",       [KEEPER_PENDING] = "pending", [KEEPER_PAUSED] = "paused",
    [KEEPER_STOPPED] = "stopped", [KEEPER_HALTED] = "halted",
};

/* A live keeper looks no further than the job that it sends. */
static bool is_passed_over(const struct keeper_report *report, const struct verdict *verdict) {
    return verdict->state == JOB_DUE && report->status != KEEPER_WOULD_SEND &&
           !(report->chosen && report->chosen->action == verdict->action);
}

static const char *reason_of(const struct keeper_report *report, const struct verdict *verdict) {
    if (!is_passed_over(report, verdict)) return verdict->reason;
    return report->chosen                     ? "an earlier action was chosen"
           : report->status == KEEPER_PENDING ? "a transaction is open"
                                              : "due, but not sent in this pass";
}

static void put_verdict(struct buffer *out, const struct keeper_report *report,
                        const struct verdict *verdict) {
    json_open(out, NULL, '{');
    json_put_text(out, "name", verdict->action->name);
    if (verdict->action->over_list) json_put_text(out, "job", verdict->job);
    json_put_bool(out, "eligible", verdict->state == JOB_DUE && !is_passed_over(report, verdict));
    if (report->verdicts) json_put_text(out, "state", job_state_name(verdict->state));
    json_put_text(out, "reason", reason_of(report, verdict));
    if (verdict->offer) {
        json_put_integer(out, "gas", verdict->offer->prospect.gas.expected);
        json_put_wei(out, "cost", verdict->offer->terms.cost);
        json_put_wei(out, "bounty", verdict->offer->prospect.bounty);
    }
    json_close(out, '}');
}

void keeper_put_decision(struct buffer *out, const struct profile *profile,
                         const struct keeper_report *report) {
    const struct error *problem = keeper_problem(report);
    json_put_integer(out, "block", report->head.number);
    json_put_text(out, "action", report->chosen ? report->chosen->action->name : NULL);
    json_put_text(out, "outcome", STATUS_NAMES[report->chosen ? report->status : KEEPER_IDLE]);
    json_put_text(out, "status", STATUS_NAMES[report->status]);
    if (problem->kind) json_put_text(out, "problem", problem->message);
    json_open(out, "actions", '[');
    for (size_t i = 0; i < profile->action_count; i++) {
        struct verdict unseen = {&profile->actions[i], .reason = "not looked at; see the problem"};
        put_verdict(out, report, report->verdicts ? &report->verdicts[i] : &unseen);
    }
    json_close(out, ']');
}

void keeper_put_attempt(struct buffer *out, const struct attempt *attempt) {
    json_put_hex(out, "hash", BYTES_OF(attempt->hash.bytes));
    json_put_integer(out, "nonce", attempt->tx.nonce);
    json_put_text(out, "action", attempt->job.action);
    json_put_text(out, "job", attempt->job.name);
    json_put_text(out, "kind", attempt_kind_name(attempt->kind));
    json_put_integer(out, "block", attempt->block);
    json_put_integer(out, "gas", attempt->tx.gas);
    json_put_wei(out, "maxFee", attempt->tx.fees.cap);
    json_put_wei(out, "tip", attempt->tx.fees.tip);
}

void keeper_put_settlement(struct buffer *out, const struct settlement *settlement) {
    json_put_hex(out, "hash", BYTES_OF(settlement->hash.bytes));
    json_put_integer(out, "nonce", settlement->nonce);
    json_put_text(out, "outcome", outcome_name(settlement->outcome));
    json_put_text(out, "action", settlement->job.action);
    json_put_text(out, "job", settlement->job.name);
    json_put_integer(out, "block", settlement->block);
    json_put_integer(out, "gasUsed", settlement->gas_used);
    json_put_wei(out, "cost", settlement->cost);
    json_put_wei(out, "bounty", settlement->bounty);
}

void keeper_put_job(struct buffer *out, const struct job_status *status) {
    json_put_text(out, "action", status->action);
    json_put_text(out, "job", status->job);
    json_put_text(out, "state", job_state_name(status->state));
    json_put_text(out, "reason", status->reason);
    json_put_text(out, "since", clock_text(out->arena, status->since_ms));
}

const char *keeper_attempt_text(struct arena *arena, const struct attempt *attempt) {
    return arena_printf(arena, "%s%s at nonce %" PRId64 ", up to %s gwei: %s",
                        attempt->kind == ATTEMPT_CANCEL ? "a cancel of " : "", attempt->job.name,
                        attempt->tx.nonce, wei_text(arena, attempt->tx.fees.cap, UNIT_GWEI),
                        hash_text(arena, &attempt->hash));
}

const char *keeper_settlement_text(struct arena *arena, const struct chain *chain,
                                   const struct settlement *settlement) {
    return arena_printf(
        arena, "%s at nonce %" PRId64 ", block %" PRId64 ": %s, gas %s, bounty %s: %s",
        settlement->job.name, settlement->nonce, settlement->block,
        outcome_name(settlement->outcome), chain_amount(arena, chain, settlement->cost),
        chain_amount(arena, chain, settlement->bounty), hash_text(arena, &settlement->hash));
}

static const char *verdict_text(struct keeper_printer *printer, const struct keeper_report *report,
                                const struct verdict *verdict) {
    const struct chain *chain = printer->options->limits.chain;
    struct arena *arena = &printer->arena;
    struct buffer text = {.arena = arena};
    if (verdict->action->over_list && verdict->job) buffer_printf(&text, "%s ", verdict->job);
    if (verdict->state == JOB_DUE && !is_passed_over(report, verdict))
        buffer_puts(&text, "eligible");
    else
        buffer_printf(&text, "%s: %s", verdict->state == JOB_FAILING ? "fault" : "not eligible",
                      reason_of(report, verdict));
    const struct offer *offer = verdict->offer;
    if (offer)
        buffer_printf(&text, "; gas %" PRId64 ", cost %s, bounty %s", offer->prospect.gas.expected,
                      chain_amount(arena, chain, offer->terms.cost),
                      chain_amount(arena, chain, offer->prospect.bounty));
    return buffer_text(&text);
}

/* A command's result goes to stdout, and a service's events into its log. */
static void say(const struct keeper_printer *printer, struct buffer *out, const char *label,
                const char *text) {
    if (printer->once)
        output_field(out, label, text);
    else
        log_info("%s %s", label, text);
}

static void print_identity_if_new(struct keeper_printer *printer, struct buffer *out,
                                  const struct keeper_report *report) {
    const struct identity *identity = report->identity;
    const char *text = setup_identity_text(out->arena, identity, report->accepted);
    struct hash digest = keccak256(bytes_of_text(text));
    if (hash_equal(&digest, &printer->shown_identity)) return;
    printer->shown_identity = digest;
    bool json = printer->setup->invocation->json;
    if (json || printer->once)
        setup_print_identity(printer->setup, identity, report->head.number, report->accepted);
    if (json) return;
    if (!printer->once) say(printer, out, "Deployment", text);
    const char *wallet = address_text(out->arena, &printer->options->wallet);
    say(printer, out, "Wallet",
        arena_printf(out->arena,
                     printer->options->signer ? "%s, live" : "%s, dry run: nothing is signed",
                     wallet));
}

static void put_settlement_lines(struct buffer *out, const char *type,
                                 const struct settlement *settlements, size_t count) {
    for (size_t i = 0; i < count; i++) {
        output_open_line(out, type);
        keeper_put_settlement(out, &settlements[i]);
        output_close_line(out);
    }
}

static void put_lines(struct buffer *out, const struct keeper_printer *printer,
                      const struct keeper_report *report) {
    const struct round *round = &report->round;
    put_settlement_lines(out, "reorg", round->reorged, round->reorged_count);
    put_settlement_lines(out, "receipt", round->settled, round->settled_count);
    for (size_t i = 0; i < round->sent_count; i++) {
        output_open_line(out, "attempt");
        keeper_put_attempt(out, &round->sent[i].attempt);
        if (round->sent[i].refusal) json_put_text(out, "refusal", round->sent[i].refusal);
        output_close_line(out);
    }
    for (size_t i = 0; report->jobs_are_new && i < report->jobs->change_count; i++) {
        const struct job_change *change = &report->jobs->changes[i];
        if (change->kind != CHANGE_MISSED) continue;
        output_open_line(out, "missed");
        keeper_put_job(out, change->status);
        output_close_line(out);
    }
    /* `once` decides once; its later passes only wait for the receipt. */
    if (printer->once && !(report->has_chosen && report->verdicts)) return;
    output_open_line(out, "decision");
    keeper_put_decision(out, printer->options->profile, report);
    output_close_line(out);
}

static void describe_decision(struct keeper_printer *printer, struct buffer *out,
                              const struct keeper_report *report) {
    const struct profile *profile = printer->options->profile;
    buffer_char(out, '\n');
    for (size_t i = 0; i < profile->action_count; i++)
        output_field(out, profile->actions[i].name,
                     verdict_text(printer, report, &report->verdicts[i]));
    buffer_char(out, '\n');
    if (report->status != KEEPER_IDLE && report->status != KEEPER_WOULD_SEND) return;
    output_field(out, "Decision",
                 report->chosen ? arena_printf(out->arena, "would send %s", report->chosen->job)
                                : "idle: nothing to send");
}

static void log_changed_verdicts(struct keeper_printer *printer,
                                 const struct keeper_report *report) {
    for (size_t i = 0; i < printer->options->profile->action_count; i++) {
        const struct verdict *verdict = &report->verdicts[i];
        if (verdict->state == printer->shown_states[i]) continue;
        printer->shown_states[i] = verdict->state;
        if (verdict->state == JOB_HELD_BACK || verdict->state == JOB_RESTING ||
            (verdict->state == JOB_DUE && !printer->options->signer))
            log_info("%s at block %" PRId64 " is %s", verdict->action->name, report->head.number,
                     verdict_text(printer, report, verdict));
    }
}

static void describe(struct keeper_printer *printer, struct buffer *out,
                     const struct keeper_report *report) {
    const struct chain *chain = printer->options->limits.chain;
    const struct round *round = &report->round;
    for (size_t i = 0; i < round->reorged_count; i++)
        say(printer, out, "Reorged", keeper_settlement_text(out->arena, chain, &round->reorged[i]));
    for (size_t i = 0; i < round->settled_count; i++)
        say(printer, out, "Receipt", keeper_settlement_text(out->arena, chain, &round->settled[i]));
    if (report->verdicts && printer->once && report->has_chosen)
        describe_decision(printer, out, report);
    if (report->verdicts && !printer->once) log_changed_verdicts(printer, report);
    for (const struct sent *sent = round->sent; sent < round->sent + round->sent_count; sent++) {
        const char *text = keeper_attempt_text(out->arena, &sent->attempt);
        if (sent->refusal)
            say(printer, out, "Not taken",
                arena_printf(out->arena, "%s; the node says: %s", text, sent->refusal));
        else
            say(printer, out, "Sent", text);
    }
}

void keeper_print(struct keeper_printer *printer, const struct keeper_report *report) {
    arena_reset(&printer->arena);
    struct buffer out = {.arena = &printer->arena};
    if (report->identity && report->status != KEEPER_FAILED)
        print_identity_if_new(printer, &out, report);
    if (printer->setup->invocation->json)
        put_lines(&out, printer, report);
    else
        describe(printer, &out, report);
    output_flush(&out);
    const char *missed =
        report->jobs_are_new ? job_rows_missed_text(out.arena, report->jobs) : NULL;
    if (missed) log_warning("%s", missed);
}
