#include "monitor/keeper_page.h"

#include <string.h>

#include "keeper/job_names.h"
#include "monitor/keeper_results.h"

enum { JOBS_SHOWN = 12, EVENTS_SHOWN = 12, TRANSACTIONS_SHOWN = 8, RECEIPTS_PLOTTED = 500 };

static void add_actions(const struct snapshot *snapshot, struct fields *out,
                        const struct job_tally *tally) {
    struct arena *arena = snapshot->health.arena;
    const struct profile *profile = snapshot->setup.profile;
    struct fields actions = {0};
    for (const struct action *action = profile->actions;
         action < profile->actions + profile->action_count; action++) {
        fields_add_object(
            arena, &actions,
            FIELDS(TEXT_FIELD("name", action->name), BOOL_FIELD("isList", action->over_list),
                   BOOL_FIELD("paysToken", action->paid_in_token),
                   OBJECT_FIELD("counts",
                                job_counts_fields(arena, action_job_counts(tally, action->name)))));
    }
    fields_add(arena, out, FIELDS(ARRAY_FIELD("actions", actions)));
}

static bool count_jobs(struct snapshot *snapshot, int64_t *out, const struct job_tally *tally,
                       const struct job_filter *filter, struct error *err) {
    if (filter->search)
        return jobs_count(&snapshot->state, snapshot->health.arena, out, filter, err);
    *out = 0;
    for (size_t i = 0; i < tally->action_count; i++)
        for (enum job_state state = 0; state < JOB_STATE_COUNT; state++)
            if ((!filter->action || strcmp(filter->action, tally->actions[i].action) == 0) &&
                (!filter->state || *filter->state == state))
                *out += tally->actions[i].counts[state];
    return true;
}

static bool add_jobs(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    const struct request *request = snapshot->request;
    struct job_filter filter = {.action = request_text(request, arena, "action"),
                                .search = request_text(request, arena, "search"),
                                .offset = request_number(request, "skip"),
                                .limit = JOBS_SHOWN};
    const char *named = request_text(request, arena, "state");
    enum job_state state = 0;
    while (named && state < JOB_STATE_COUNT && strcmp(named, job_state_name(state)) != 0) state++;
    if (named && state < JOB_STATE_COUNT) filter.state = &state;

    struct job_tally tally;
    struct found_job *jobs = NULL;
    size_t count = 0;
    if (!jobs_tally(&snapshot->state, arena, &tally, err) ||
        !jobs_find(&snapshot->state, arena, &jobs, &count, &filter, err))
        return false;
    /* The last page gives the count, which spares a search its second pass over all jobs. */
    int64_t total = filter.offset + (int64_t)count;
    bool is_past_end = filter.offset && !count;
    if ((count == JOBS_SHOWN || is_past_end) && !count_jobs(snapshot, &total, &tally, &filter, err))
        return false;
    if (is_past_end) {
        filter.offset = total ? (total - 1) / JOBS_SHOWN * JOBS_SHOWN : 0;
        if (!jobs_find(&snapshot->state, arena, &jobs, &count, &filter, err)) return false;
    }
    struct fields items = {0};
    for (size_t i = 0; i < count; i++)
        fields_add_object(arena, &items,
                          found_job_fields(arena, &jobs[i], snapshot->health.now_ms));
    add_actions(snapshot, out, &tally);
    fields_add(arena, out,
               FIELDS(ARRAY_FIELD("jobs", items), INTEGER_FIELD("jobTotal", total),
                      INTEGER_FIELD("jobsSkipped", filter.offset),
                      INTEGER_FIELD("jobsAPage", JOBS_SHOWN)));
    return true;
}

static bool add_timeline(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    struct timeline_question question = {.job = request_text(snapshot->request, arena, "job"),
                                         .at_ms = INT64_MAX,
                                         .before = EVENTS_SHOWN};
    struct timeline timeline;
    if (!question.job) return true;
    if (!timeline_load(&snapshot->state, arena, &timeline, &question, err)) return false;
    struct fields events = {0};
    for (size_t i = timeline.count; i-- > 0;)
        fields_add_object(arena, &events,
                          job_event_fields(arena, &snapshot->setup.profile->manifest->chain,
                                           &timeline.events[i]));
    fields_add(arena, out, FIELDS(ARRAY_FIELD("timeline", events)));
    return true;
}

static void add_open(const struct snapshot *snapshot, struct fields *out,
                     const struct journal *journal) {
    struct arena *arena = snapshot->health.arena;
    struct fields open = {0};
    int64_t count = 0;
    for (size_t place = 0; place < journal->nonce_count; place++) {
        const struct attempt *last = journal_last(journal, place);
        if (!last || count++ >= TRANSACTIONS_SHOWN) continue;
        struct attempt copy = attempt_copy(arena, last); /* The fields outlast the journal. */
        struct fields fields = attempt_fields(arena, &copy);
        fields_add(arena, &fields,
                   FIELDS(TEXT_FIELD("label", job_label(arena, copy.job.name)),
                          INTEGER_FIELD("attempts", last->ordinal + 1),
                          INTEGER_FIELD("sinceMs", journal->nonces[place].attempts[0].at_ms)));
        fields_add_object(arena, &open, fields);
    }
    const struct chain *chain = &snapshot->setup.profile->manifest->chain;
    const struct journal_summary *totals = &journal->summary;
    fields_add(arena, out,
               FIELDS(ARRAY_FIELD("open", open), INTEGER_FIELD("openCount", count),
                      INTEGER_FIELD("transactionTotal", totals->receipts),
                      AMOUNT_FIELD("gasPaid", chain, totals->gas_paid),
                      AMOUNT_FIELD("valuePaid", chain, totals->value_paid),
                      AMOUNT_FIELD("bounties", chain, totals->bounties)));
}

static bool add_transactions(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    const struct chain *chain = &snapshot->setup.profile->manifest->chain;
    int64_t before = request_number(snapshot->request, "before");
    struct settlement *receipts;
    size_t count;
    if (!settlements_before(&snapshot->state, arena, &receipts, &count, before ? before : INT64_MAX,
                            request_number(snapshot->request, "failed"), TRANSACTIONS_SHOWN + 1,
                            err))
        return false;
    struct fields items = {0};
    for (size_t i = 0; i < count && i < TRANSACTIONS_SHOWN; i++) {
        struct fields fields = settlement_fields(arena, chain, &receipts[i]);
        fields_add(arena, &fields,
                   FIELDS(TEXT_FIELD("label", job_label(arena, receipts[i].job.name)),
                          INTEGER_FIELD("time", receipts[i].block_time)));
        fields_add_object(arena, &items, fields);
    }
    fields_add(arena, out,
               FIELDS(ARRAY_FIELD("transactions", items),
                      BOOL_FIELD("hasOlder", count > TRANSACTIONS_SHOWN)));
    return true;
}

static bool add_plot(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    const struct chain *chain = &snapshot->setup.profile->manifest->chain;
    struct settlement *receipts;
    size_t count;
    if (!settlements_newest(&snapshot->state, arena, &receipts, &count, RECEIPTS_PLOTTED, err))
        return false;
    struct fields rows = {0};
    for (size_t i = 0; i < count; i++) {
        struct fields row = FIELDS(INTEGER_FIELD(NULL, receipts[i].block_time),
                                   AMOUNT_FIELD(NULL, chain, receipts[i].cost),
                                   AMOUNT_FIELD(NULL, chain, receipts[i].bounty));
        fields_add(arena, &rows, FIELDS(ARRAY_FIELD(NULL, fields_keep(arena, row))));
    }
    fields_add(arena, out, FIELDS(ARRAY_FIELD("receipts", rows)));
    return true;
}

bool keeper_page_add(struct snapshot *snapshot, struct fields *out, struct error *err) {
    struct arena *arena = snapshot->health.arena;
    struct journal journal = {.state = &snapshot->state};
    struct job_counts counts;
    bool ok = journal_refresh(&journal, err) &&
              job_rows_counts(&snapshot->state, arena, &counts, err) &&
              add_jobs(snapshot, out, err) && add_timeline(snapshot, out, err) &&
              add_transactions(snapshot, out, err) && add_plot(snapshot, out, err);
    if (ok) {
        add_open(snapshot, out, &journal);
        fields_add(arena, out, FIELDS(INTEGER_FIELD("missedRuns", counts.missed)));
    }
    journal_close(&journal);
    return ok;
}
