#include "monitor/keeper_results.h"

#include <inttypes.h>
#include <string.h>

#include "keeper/job_names.h"
#include "profile/job.h"

static const char *const STATUS_NAMES[] = {
    [KEEPER_FAILED] = "failed",   [KEEPER_IDLE] = "idle",       [KEEPER_WOULD_SEND] = "would_send",
    [KEEPER_SENT] = "sent",       [KEEPER_PENDING] = "pending", [KEEPER_PAUSED] = "paused",
    [KEEPER_STOPPED] = "stopped", [KEEPER_HALTED] = "halted",
};

/* A live keeper looks no further than the job that it sends. */
static bool is_passed_over(const struct keeper_report *report, const struct verdict *verdict) {
    return verdict->state == JOB_DUE && report->status != KEEPER_WOULD_SEND && !verdict->is_chosen;
}

static const char *reason_of(const struct keeper_report *report, const struct verdict *verdict) {
    if (!is_passed_over(report, verdict)) return verdict->reason;
    return report->chosen                     ? "an earlier action was chosen"
           : report->status == KEEPER_PENDING ? "a transaction is open"
                                              : "due, but not sent in this pass";
}

static bool is_eligible(const struct keeper_report *report, const struct verdict *verdict) {
    return verdict->state == JOB_DUE && !is_passed_over(report, verdict);
}

/* A sketch's gas is only a guess. */
static const struct offer *priced_offer(const struct verdict *verdict) {
    return verdict->offer && !verdict->offer->is_sketch ? verdict->offer : NULL;
}

static struct fields verdict_fields(struct arena *arena, const struct chain *chain,
                                    const struct keeper_report *report,
                                    const struct verdict *verdict) {
    const struct offer *offer = priced_offer(verdict);
    return fields_keep(
        arena,
        FIELDS(
            TEXT_FIELD("name", verdict->action->name),
            FIELD_IF(verdict->action->over_list, TEXT_FIELD("job", verdict->job)),
            BOOL_FIELD("eligible", is_eligible(report, verdict)),
            FIELD_IF(report->verdicts, TEXT_FIELD("state", job_state_name(verdict->state))),
            TEXT_FIELD("reason", reason_of(report, verdict)),
            FIELD_IF(verdict->is_skipped, BOOL_FIELD("skipped", true)),
            FIELD_IF(offer, INTEGER_FIELD("gas", offer->prospect.gas.expected)),
            FIELD_IF(offer, AMOUNT_FIELD("cost", chain, offer->terms.cost)),
            FIELD_IF(offer, AMOUNT_FIELD("bounty", chain, offer->prospect.bounty)),
            FIELD_IF(offer && offer->call.value, AMOUNT_FIELD("value", chain, offer->call.value)),
            FIELD_IF(verdict->inputs, JSON_FIELD("inputs", verdict->inputs))));
}

const char *verdict_text(struct arena *arena, const struct chain *chain,
                         const struct keeper_report *report, const struct verdict *verdict) {
    const char *key = verdict->job ? job_key_text(arena, verdict->job) : NULL;
    const char *outcome = is_eligible(report, verdict)    ? "eligible"
                          : verdict->state == JOB_FAILING ? "fault: {reason}"
                                                          : "not eligible: {reason}";
    const char *offer = priced_offer(verdict) ? "; gas {gas}, cost {cost}, bounty {bounty}" : "";
    const char *value = *offer && verdict->offer->call.value ? ", value {value}" : "";
    const char *text = fields_word(arena, arena_printf(arena, "%s%s%s", outcome, offer, value),
                                   verdict_fields(arena, chain, report, verdict));
    if (verdict->inputs)
        text = arena_printf(arena, "%s; it uses %s", text, inputs_text(arena, verdict->inputs));
    return key ? arena_printf(arena, "%s: %s", key, text) : text;
}

void report_count_jobs(const struct keeper_report *report, int64_t counts[JOB_STATE_COUNT],
                       const struct action *action) {
    const struct job_table *jobs = report->jobs;
    for (size_t i = 0; i < jobs->count; i++)
        if (strcmp(jobs->items[i].action, action->name) == 0) counts[jobs->items[i].state]++;
}

struct fields decision_fields(struct arena *arena, const struct profile *profile,
                              const struct keeper_report *report) {
    struct fields actions = {0};
    for (size_t i = 0; i < profile->action_count; i++) {
        struct verdict unseen = {&profile->actions[i], .reason = "not looked at; see the problem"};
        struct fields verdict = verdict_fields(arena, &profile->manifest->chain, report,
                                               report->verdicts ? &report->verdicts[i] : &unseen);
        if (report->verdicts && profile->actions[i].over_list) {
            int64_t counts[JOB_STATE_COUNT] = {0};
            report_count_jobs(report, counts, &profile->actions[i]);
            fields_add(arena, &verdict,
                       FIELDS(OBJECT_FIELD("jobs", job_counts_fields(arena, counts))));
        }
        fields_add(arena, &actions, FIELDS(OBJECT_FIELD(NULL, verdict)));
    }
    const struct error *problem = keeper_problem(report);
    return fields_keep(
        arena,
        FIELDS(INTEGER_FIELD("block", report->head.number),
               TEXT_FIELD("action", report->chosen ? report->chosen->action->name : NULL),
               INTEGER_FIELD("calls", (int64_t)report->chosen_count),
               TEXT_FIELD("outcome", STATUS_NAMES[report->chosen ? report->status : KEEPER_IDLE]),
               TEXT_FIELD("status", STATUS_NAMES[report->status]),
               FIELD_IF(problem->kind, TEXT_FIELD("problem", problem->message)),
               ARRAY_FIELD("actions", actions)));
}

struct fields attempt_fields(struct arena *arena, const struct attempt *attempt) {
    return fields_keep(
        arena,
        FIELDS(TEXT_FIELD("hash", hash_text(arena, &attempt->hash)),
               INTEGER_FIELD("nonce", attempt->tx.nonce), TEXT_FIELD("action", attempt->job.action),
               TEXT_FIELD("job", attempt->job.name),
               TEXT_FIELD("kind", attempt_kind_name(attempt->kind)),
               INTEGER_FIELD("block", attempt->block), INTEGER_FIELD("gas", attempt->tx.gas),
               TEXT_FIELD("maxFee", wei_text(arena, attempt->tx.fees.cap, UNIT_WEI)),
               TEXT_FIELD("tip", wei_text(arena, attempt->tx.fees.tip, UNIT_WEI)),
               FIELD_IF(attempt->tx.call.value,
                        TEXT_FIELD("value", wei_text(arena, attempt->tx.call.value, UNIT_WEI))),
               WORDS_FIELD("gwei", wei_text(arena, attempt->tx.fees.cap, UNIT_GWEI)),
               WORDS_FIELD("cancel", attempt->kind == ATTEMPT_CANCEL ? "a cancel of " : "")));
}

struct fields settlement_fields(struct arena *arena, const struct chain *chain,
                                const struct settlement *settlement) {
    return fields_keep(
        arena,
        FIELDS(TEXT_FIELD("hash", hash_text(arena, &settlement->hash)),
               INTEGER_FIELD("nonce", settlement->nonce),
               TEXT_FIELD("outcome", outcome_name(settlement->outcome)),
               TEXT_FIELD("action", settlement->job.action),
               TEXT_FIELD("job", settlement->job.name), INTEGER_FIELD("block", settlement->block),
               INTEGER_FIELD("gasUsed", settlement->gas_used),
               AMOUNT_FIELD("cost", chain, settlement->cost),
               FIELD_IF(settlement->value, AMOUNT_FIELD("value", chain, settlement->value)),
               AMOUNT_FIELD("bounty", chain, settlement->bounty)));
}

struct fields job_fields(struct arena *arena, const struct job_status *status) {
    return fields_keep(arena,
                       FIELDS(TEXT_FIELD("action", status->action), TEXT_FIELD("job", status->job),
                              TEXT_FIELD("state", job_state_name(status->state)),
                              TEXT_FIELD("reason", status->reason),
                              TEXT_FIELD("since", clock_text(arena, status->since_ms))));
}

static struct field block_field(const char *name, int64_t block) {
    return block ? INTEGER_FIELD(name, block) : TEXT_FIELD(name, NULL);
}

static struct field time_field(struct arena *arena, const char *name, int64_t time) {
    return TEXT_FIELD(name, time ? clock_text(arena, time * MS_PER_SECOND) : NULL);
}

struct fields found_job_fields(struct arena *arena, const struct found_job *job, int64_t now_ms) {
    const struct job_status *status = &job->status;
    struct fields fields = job_fields(arena, status);
    fields_add(arena, &fields,
               FIELDS(TEXT_FIELD("key", job_key_text(arena, status->job)),
                      block_field("reasonBlock", job->block),
                      BOOL_FIELD("overdue", job_deadline_ms(status) <= now_ms),
                      time_field(arena, "lastRun", status->last_run.time),
                      block_field("lastRunBlock", status->last_run.block),
                      time_field(arena, "nextRun", status->next_run.time),
                      block_field("nextRunBlock", status->next_run.block)));
    return fields;
}

struct fields job_event_fields(struct arena *arena, const struct chain *chain,
                               const struct job_event *event) {
    bool is_receipt = event->kind == EVENT_RECEIPT;
    const char *what = is_receipt ? "outcome" : event->kind == EVENT_CHANGE ? "state" : "event";
    return fields_keep(arena,
                       FIELDS(TEXT_FIELD("time", clock_text(arena, event->at_ms)),
                              FIELD_IF(event->block, INTEGER_FIELD("block", event->block)),
                              FIELD_IF(*event->job, TEXT_FIELD("job", event->job)),
                              TEXT_FIELD(what, event->what),
                              TEXT_FIELD(is_receipt ? "hash" : "reason", event->detail),
                              FIELD_IF(is_receipt, AMOUNT_FIELD("cost", chain, event->cost))));
}

const int64_t *action_job_counts(const struct job_tally *tally, const char *action) {
    static const int64_t NO_JOBS[JOB_STATE_COUNT];
    const struct action_tally *own = job_tally_of(tally, action);
    return own ? own->counts : NO_JOBS;
}

struct fields job_counts_fields(struct arena *arena, const int64_t counts[JOB_STATE_COUNT]) {
    struct fields fields = {0};
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++)
        fields_add(arena, &fields, FIELDS(INTEGER_FIELD(job_state_name(state), counts[state])));
    return fields;
}

const char *job_counts_text(struct arena *arena, const int64_t counts[JOB_STATE_COUNT]) {
    struct text_list parts = {0};
    for (int64_t urgency = 0; urgency < JOB_STATE_COUNT; urgency++) {
        enum job_state state = job_state_by_urgency(urgency);
        if (!counts[state]) continue;
        text_list_add(arena, &parts,
                      arena_printf(arena, "%" PRId64 " %s", counts[state], job_state_name(state)));
    }
    return parts.count ? text_join(arena, parts, ", ") : "none";
}
