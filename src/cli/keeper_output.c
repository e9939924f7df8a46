#include "cli/keeper_output.h"

#include <inttypes.h>

#include "base/log.h"
#include "cli/output.h"

static const char *const STATUS_NAMES[] = {
    [KEEPER_FAILED] = "failed",   [KEEPER_IDLE] = "idle",       [KEEPER_WOULD_SEND] = "would_send",
    [KEEPER_SENT] = "sent",       [KEEPER_PENDING] = "pending", [KEEPER_PAUSED] = "paused",
    [KEEPER_STOPPED] = "stopped", [KEEPER_HALTED] = "halted",
};

static const char *ether(struct arena *arena, wei amount) {
    return wei_text(arena, amount, UNIT_ETHER);
}

static void put_verdict(struct buffer *out, const struct verdict *verdict) {
    json_open(out, NULL, '{');
    json_put_text(out, "name", verdict->action->name);
    if (verdict->action->over_list) json_put_text(out, "job", verdict->job);
    json_put_bool(out, "eligible", verdict->standing == STANDING_ELIGIBLE);
    json_put_text(out, "reason", verdict->reason);
    if (verdict->standing >= STANDING_BLOCKED) {
        json_put_integer(out, "gas", verdict->gas);
        json_put_wei(out, "cost", verdict->cost);
        json_put_wei(out, "bounty", verdict->bounty);
    }
    json_close(out, '}');
}

void keeper_put_decision(struct buffer *out, const struct profile *profile,
                         const struct keeper_report *report) {
    json_put_integer(out, "block", report->head.number);
    json_put_text(out, "action", report->chosen ? report->chosen->action->name : NULL);
    json_put_text(out, "outcome", STATUS_NAMES[report->chosen ? report->status : KEEPER_IDLE]);
    json_put_text(out, "status", STATUS_NAMES[report->status]);
    if (report->problem.kind) json_put_text(out, "problem", report->problem.message);
    json_open(out, "actions", '[');
    const char *held = report->status == KEEPER_PENDING ? "a transaction is open"
                       : report->problem.kind           ? "not looked at; see the problem"
                                                        : "not looked at";
    for (size_t i = 0; i < profile->action_count; i++)
        put_verdict(out, report->verdicts
                             ? &report->verdicts[i]
                             : &(struct verdict){.action = &profile->actions[i], .reason = held});
    json_close(out, ']');
}

void keeper_put_attempt(struct buffer *out, const struct attempt *attempt) {
    json_put_hex(out, "hash", BYTES_OF(attempt->hash.bytes));
    json_put_integer(out, "nonce", attempt->tx.nonce);
    json_put_text(out, "action", attempt->action);
    json_put_text(out, "job", attempt->job);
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
    json_put_text(out, "action", settlement->action);
    json_put_text(out, "job", settlement->job);
    json_put_integer(out, "block", settlement->block);
    json_put_integer(out, "gasUsed", settlement->gas_used);
    json_put_wei(out, "cost", settlement->cost);
    json_put_wei(out, "bounty", settlement->bounty);
}

const char *keeper_attempt_text(struct arena *arena, const struct attempt *attempt) {
    return arena_printf(arena, "%s%s at nonce %" PRId64 ", up to %s gwei: %s",
                        attempt->kind == ATTEMPT_CANCEL ? "a cancel of " : "", attempt->job,
                        attempt->tx.nonce, wei_text(arena, attempt->tx.fees.cap, UNIT_GWEI),
                        hash_text(arena, &attempt->hash));
}

const char *keeper_settlement_text(struct arena *arena, const struct settlement *settlement) {
    return arena_printf(
        arena, "%s at nonce %" PRId64 ", block %" PRId64 ": %s, gas %s ETH, bounty %s ETH: %s",
        settlement->job, settlement->nonce, settlement->block, outcome_name(settlement->outcome),
        ether(arena, settlement->cost), ether(arena, settlement->bounty),
        hash_text(arena, &settlement->hash));
}

static const char *verdict_text(struct arena *arena, const struct verdict *verdict) {
    struct buffer text = {.arena = arena};
    if (verdict->action->over_list && verdict->job) buffer_printf(&text, "%s ", verdict->job);
    if (verdict->standing == STANDING_ELIGIBLE)
        buffer_puts(&text, "eligible");
    else
        buffer_printf(&text, "%s: %s",
                      verdict->standing == STANDING_FAULTY ? "fault" : "not eligible",
                      verdict->reason);
    if (verdict->standing >= STANDING_BLOCKED)
        buffer_printf(&text, "; gas %" PRId64 ", cost %s ETH, bounty %s ETH", verdict->gas,
                      ether(arena, verdict->cost), ether(arena, verdict->bounty));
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
    put_settlement_lines(out, "reorg", report->reorged, report->reorged_count);
    put_settlement_lines(out, "receipt", report->settled, report->settled_count);
    if (report->attempt) {
        output_open_line(out, "attempt");
        keeper_put_attempt(out, report->attempt);
        output_close_line(out);
    }
    /* `once` decides once; its later passes only wait for the receipt. */
    if (printer->once && !report->verdicts) return;
    output_open_line(out, "decision");
    keeper_put_decision(out, printer->options->profile, report);
    output_close_line(out);
}

static void describe_decision(struct buffer *out, const struct profile *profile,
                              const struct keeper_report *report) {
    buffer_char(out, '\n');
    for (size_t i = 0; i < profile->action_count; i++)
        output_field(out, profile->actions[i].name, verdict_text(out->arena, &report->verdicts[i]));
    buffer_char(out, '\n');
    if (report->status == KEEPER_SENT) return;
    output_field(out, "Decision",
                 report->chosen ? arena_printf(out->arena, "would send %s", report->chosen->job)
                                : "idle: nothing to send");
}

static void log_changed_verdicts(struct keeper_printer *printer,
                                 const struct keeper_report *report) {
    for (size_t i = 0; i < printer->options->profile->action_count; i++) {
        const struct verdict *verdict = &report->verdicts[i];
        if (verdict->standing == printer->shown_standings[i]) continue;
        printer->shown_standings[i] = verdict->standing;
        if (verdict->standing == STANDING_BLOCKED ||
            (verdict->standing == STANDING_ELIGIBLE && !printer->options->signer))
            log_info("%s at block %" PRId64 " is %s", verdict->action->name, report->head.number,
                     verdict_text(&printer->arena, verdict));
    }
}

static void describe(struct keeper_printer *printer, struct buffer *out,
                     const struct keeper_report *report) {
    for (size_t i = 0; i < report->reorged_count; i++)
        say(printer, out, "Reorged", keeper_settlement_text(out->arena, &report->reorged[i]));
    for (size_t i = 0; i < report->settled_count; i++)
        say(printer, out, "Receipt", keeper_settlement_text(out->arena, &report->settled[i]));
    if (report->verdicts && printer->once)
        describe_decision(out, printer->options->profile, report);
    if (report->verdicts && !printer->once) log_changed_verdicts(printer, report);
    if (report->attempt)
        say(printer, out, "Sent", keeper_attempt_text(out->arena, report->attempt));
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
}
