#include "cli/keeper_status.h"

#include <inttypes.h>

#include "cli/keeper_output.h"
#include "cli/output.h"
#include "sender/wallet.h"

enum { RECEIPTS_SHOWN = 10 };

struct keeper_status_facts {
    struct journal journal;
    struct settlement *receipts;
    size_t receipt_count;
    const struct chain *chain;
    struct job_table jobs;
    struct job_counts job_counts;
    const char *last_missed;
    struct wallet_facts wallet;
    struct error *node_problem; /* Why `wallet` is unknown, or ERROR_NONE. */
};

static void ask_node(struct keeper_status_facts *facts, struct rpc *rpc, struct arena *arena) {
    struct address address;
    struct reader *reader;
    struct error problem = {ERROR_FAULT, "RPC_URL is not set"};
    if (!rpc || !address_parse(&address, facts->journal.state->key.wallet, &problem) ||
        !wallet_fetch_latest(rpc, arena, &reader, &facts->wallet, &address, &problem))
        *facts->node_problem = problem;
}

static const char *finality_name(const struct journal *journal, const struct settlement *receipt) {
    return receipt->block <= journal->summary.final_block ? "final" : "mined";
}

static void put_nonce(struct buffer *out, const char *key, int64_t nonce) {
    if (nonce == NONCE_UNKNOWN)
        json_put_raw(out, key, "null");
    else
        json_put_integer(out, key, nonce);
}

static void open_line(struct buffer *out, const char *type, const struct journal *journal) {
    output_open_line(out, type);
    json_put_text(out, "wallet", journal->state->key.wallet);
}

static void put_job_lines(struct buffer *out, const struct keeper_status_facts *facts) {
    int64_t now_ms = clock_wall_ms();
    struct job_summary summary = job_table_summary(&facts->jobs, now_ms);
    open_line(out, "jobs", &facts->journal);
    json_open(out, "states", '{');
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++)
        json_put_integer(out, job_state_name(state), summary.counts[state]);
    json_close(out, '}');
    json_put_integer(out, "overdue", summary.overdue);
    json_put_integer(out, "missed", facts->job_counts.missed);
    json_put_text(out, "lastMissed", facts->last_missed);
    output_close_line(out);
    for (size_t i = 0; i < summary.urgent_count; i++) {
        open_line(out, "job", &facts->journal);
        keeper_put_job(out, summary.urgent[i]);
        json_put_bool(out, "overdue", job_deadline_ms(summary.urgent[i]) <= now_ms);
        output_close_line(out);
    }
}

static void describe_jobs(struct buffer *out, const struct keeper_status_facts *facts) {
    struct arena *arena = out->arena;
    int64_t now_ms = clock_wall_ms();
    struct job_summary summary = job_table_summary(&facts->jobs, now_ms);
    struct text_list counts = {0};
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++)
        if (summary.counts[state])
            text_list_add(arena, &counts,
                          arena_printf(arena, "%" PRId64 " %s", summary.counts[state],
                                       job_state_name(state)));
    output_field(out, "  Jobs",
                 arena_printf(arena, "%s; %" PRId64 " overdue",
                              counts.count ? text_join(arena, counts, ", ") : "none",
                              summary.overdue));
    for (size_t i = 0; i < summary.urgent_count; i++) {
        const struct job_status *job = summary.urgent[i];
        if (job_deadline_ms(job) <= now_ms)
            output_field(out, "  OVERDUE", job_overdue_text(arena, job));
        else
            output_field(out, "  Job",
                         arena_printf(arena, "%s is %s since %s: %s", job->job,
                                      job_state_name(job->state), clock_text(arena, job->since_ms),
                                      job->reason));
    }
    if (facts->last_missed)
        output_field(out, "  Missed runs",
                     arena_printf(arena, "%" PRId64 "; the last %s", facts->job_counts.missed,
                                  facts->last_missed));
}

static void put_lines(struct buffer *out, const struct keeper_status_facts *facts) {
    const struct journal *journal = &facts->journal;
    bool known = !facts->node_problem->kind;
    open_line(out, "nonces", journal);
    put_nonce(out, "next", journal->summary.nonce);
    put_nonce(out, "confirmed", known ? facts->wallet.confirmed : NONCE_UNKNOWN);
    put_nonce(out, "pending", known ? facts->wallet.pending : NONCE_UNKNOWN);
    if (known) json_put_wei(out, "balance", facts->wallet.balance);
    json_put_bool(out, "paused", journal->summary.paused_ms);
    output_close_line(out);

    open_line(out, "totals", journal);
    json_put_integer(out, "transactions", journal->summary.receipts);
    json_put_wei(out, "gasPaid", journal->summary.gas_paid);
    json_put_wei(out, "bounties", journal->summary.bounties);
    json_put_wei(out, "spentInDay", journal_spent(journal, clock_wall_ms()));
    output_close_line(out);

    put_job_lines(out, facts);
    for (size_t i = facts->receipt_count; i-- > 0;) {
        open_line(out, "transaction", journal);
        json_put_text(out, "state", finality_name(journal, &facts->receipts[i]));
        keeper_put_settlement(out, &facts->receipts[i]);
        output_close_line(out);
    }
    for (size_t i = 0; i < journal->open_count; i++) {
        open_line(out, "transaction", journal);
        json_put_text(out, "state", "open");
        keeper_put_attempt(out, &journal->open[i]);
        output_close_line(out);
    }
}

static void describe(struct buffer *out, const struct keeper_status_facts *facts) {
    const struct journal *journal = &facts->journal;
    const struct journal_summary *summary = &journal->summary;
    struct arena *arena = out->arena;
    const char *next = summary->nonce == NONCE_UNKNOWN
                           ? "empty"
                           : arena_printf(arena, "at %" PRId64, summary->nonce);
    if (facts->node_problem->kind) {
        output_field(out, "  Nonces",
                     arena_printf(arena, "journal %s; the chain's are unknown: %s", next,
                                  facts->node_problem->message));
    } else {
        output_field(out, "  Nonces",
                     arena_printf(arena, "journal %s, confirmed %" PRId64 ", pending %" PRId64,
                                  next, facts->wallet.confirmed, facts->wallet.pending));
        output_field(out, "  Balance", chain_amount(arena, facts->chain, facts->wallet.balance));
    }
    if (summary->paused_ms && !journal->halt)
        output_field(out, "  Paused",
                     arena_printf(arena, "since %s", clock_text(arena, summary->paused_ms)));
    output_field(out, "  Totals",
                 arena_printf(arena, "%" PRId64 " transaction%s, gas %s, bounties %s",
                              summary->receipts, summary->receipts == 1 ? "" : "s",
                              chain_amount(arena, facts->chain, summary->gas_paid),
                              chain_amount(arena, facts->chain, summary->bounties)));
    output_field(
        out, "  Last 24 h",
        arena_printf(arena, "%s counts against MAX_DAILY_SPEND_ETH",
                     chain_amount(arena, facts->chain, journal_spent(journal, clock_wall_ms()))));
    describe_jobs(out, facts);
    for (size_t i = facts->receipt_count; i-- > 0;)
        output_field(out, arena_printf(arena, "  %s", finality_name(journal, &facts->receipts[i])),
                     keeper_settlement_text(arena, facts->chain, &facts->receipts[i]));
    for (size_t i = 0; i < journal->open_count; i++)
        output_field(out, "  open", keeper_attempt_text(arena, &journal->open[i]));
}

bool keeper_print_status(const struct setup *setup, struct state *state, struct buffer *out,
                         struct error *node_problem, struct error *err) {
    struct keeper_status_facts facts = {.journal = {.state = state},
                                        .chain = &setup->profile->manifest->chain,
                                        .node_problem = node_problem};
    bool ok = journal_refresh(&facts.journal, err) &&
              job_rows_load(state, &facts.jobs, &facts.job_counts, err) &&
              job_rows_last_missed(state, out->arena, &facts.last_missed, err) &&
              settlements_newest(state, out->arena, &facts.receipts, &facts.receipt_count,
                                 RECEIPTS_SHOWN, err);
    if (ok) {
        if (!node_problem->kind) ask_node(&facts, setup->rpc, out->arena);
        (setup->invocation->json ? put_lines : describe)(out, &facts);
    }
    journal_close(&facts.journal);
    arena_free(&facts.jobs.arena);
    return ok;
}
