#include "keeper/job_states.h"

#include "keeper/open_calls.h"

bool job_states_load(struct job_states *states, struct error *err) {
    if (!states->table && job_rows_load(states->state, states->tables, &states->counts, err))
        states->table = states->tables;
    return states->table;
}

void job_states_free(struct job_states *states) {
    for (size_t i = 0; i < COUNT_OF(states->tables); i++) arena_free(&states->tables[i].arena);
}

/* After a kill between the receipts' commit and the states', only the journal tells. */
static bool find_done_jobs(struct job_states *states, struct map *out, const struct round *round,
                           const struct surveyed_pass *pass, struct error *err) {
    struct settlement *settled = round->settled;
    size_t count = round->settled_count;
    int64_t nonce = pass->journal->summary.nonce;
    int64_t unnoted = (int64_t)wei_min(nonce - states->counts.nonce, SENDER_PLACES_MAX);
    if (unnoted > (int64_t)count &&
        !settlements_newest(states->state, round->arena, &settled, &count, unnoted, err))
        return false;
    *out = (struct map){.arena = round->arena};
    for (size_t i = 0; i < count; i++)
        if (settled[i].outcome == OUTCOME_SUCCESS) {
            *map_slot(out, settled[i].job.name) = states;
            *map_slot(out, settled[i].job.id) = states;
        }
    candidates_add_names(&pass->plan->candidates, out);
    states->counts.nonce = nonce;
    return true;
}

/* Gives the first attempt that is open, or NULL. */
static const struct attempt *report_verdicts(struct keeper_report *report,
                                             const struct surveyed_pass *pass) {
    const struct plan *plan = pass->plan;
    size_t count, awaited = sender_awaited(pass->sender);
    struct verdict *verdicts = candidates_verdicts(&plan->candidates, &count, awaited);
    struct verdict *summary = candidates_summary(&plan->candidates);
    report_job_faults(report, verdicts, count, plan->read_fault);
    const struct attempt *open = NULL;
    for (size_t place = awaited; place-- > 0;) {
        const struct attempt *last = journal_last(pass->journal, place);
        if (!last) continue;
        open = last;
        struct verdict verdict = open_call_verdict(plan, pass->pricing, pass->sender, open, place);
        if (!verdict.action) continue;
        struct verdict *shown = &summary[verdict.action - plan->inputs.profile->actions];
        if (!shown->is_chosen) *shown = verdict;
        verdicts[count++] = verdict;
    }
    report->verdicts = summary;
    report->job_verdicts = verdicts;
    report->job_verdict_count = count;
    return open;
}

static const char *find_hindrance(const struct keeper_report *report, const struct pricing *pricing,
                                  const struct attempt *open) {
    if (!pricing->live) return "a dry run sends nothing";
    if (open) return arena_printf(pricing->arena, "it waits behind %s", open->job.name);
    return report->problem.kind ? report->problem.message : "it waits for the next pass";
}

bool job_states_advance(struct job_states *states, struct keeper_report *report,
                        const struct surveyed_pass *pass, struct error *err) {
    struct map done;
    if (!find_done_jobs(states, &done, &report->round, pass, err)) return false;
    const struct attempt *open = report_verdicts(report, pass);
    struct pass_findings findings = {
        .profile = pass->plan->inputs.profile,
        .verdicts = report->job_verdicts,
        .verdict_count = report->job_verdict_count,
        .done = &done,
        .hindrance = find_hindrance(report, pass->pricing, open),
        .block = report->head.number,
        .now_ms = report->round.now_ms,
        .overdue_s = pass->pricing->limits->overdue_s,
        .live = pass->pricing->live,
        .skipped = pass->skipped,
    };
    struct job_table *next = &states->tables[states->table == states->tables];
    job_table_advance(next, states->table, &findings);
    states->table = next;
    report->jobs_are_new = true;
    return true;
}

bool job_states_save(struct job_states *states, int64_t block, int64_t now_ms, struct error *err) {
    states->is_unsaved = !job_rows_save(states->state, states->table, &states->counts,
                                        states->is_unsaved, block, now_ms, err);
    return !states->is_unsaved;
}
