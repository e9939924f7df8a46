#include "service/replay.h"

#include "base/parallel.h"
#include "profile/feed.h"

enum { WORKERS_MAX = PARALLEL_ITEMS_MAX, HEADERS_AT_ONCE = 96 };

struct worker {
    struct past_keeper past;
    const struct header *block;
    const struct keeper_report *report; /* NULL if its pass failed, with `err`. */
    struct error err;
};

struct replay {
    const struct replay_options *options;
    struct due_periods periods;
    struct worker workers[WORKERS_MAX];
    size_t worker_count;
    size_t width; /* How many blocks to look at together. It shrinks when that was in vain. */
};

static void *work(void *context) {
    struct worker *worker = context;
    worker->report = past_keeper_pass(&worker->past, worker->block, &worker->err);
    return NULL;
}

static bool suppose_runs(struct replay *replay, bool *any, const struct next_block *block,
                         struct error *err) {
    struct moment run = {block->number, block->timestamp};
    for (size_t i = 0; i < replay->periods.news_count; i++) {
        const struct verdict *verdict = replay->periods.news[i].verdict;
        if (!verdict || !period_ends_by_call(verdict)) continue;
        *any = true;
        for (size_t j = 0; j < replay->worker_count; j++)
            if (!keeper_suppose_run(replay->workers[j].past.keeper, verdict->job_id, run, err))
                return false;
    }
    return true;
}

/* Looks at some of the first blocks, and adds how many are done with. */
static bool advance(struct replay *replay, size_t *done, const struct header *blocks, size_t count,
                    struct error *err) {
    struct worker *workers = replay->workers;
    if (count > replay->width) count = replay->width;
    for (size_t i = 0; i < count; i++) workers[i].block = &blocks[i];
    parallel_run(work, workers, count, sizeof *workers);

    bool has_run = false;
    size_t taken = 0;
    for (; taken < count && !has_run; taken++) {
        const struct keeper_report *report = workers[taken].report;
        if (!report) *err = workers[taken].err;
        if (!report) return false;
        due_periods_advance(&replay->periods, report->job_verdicts, report->job_verdict_count,
                            blocks[taken].number);
        replay->options->on_block(replay->options->context, &blocks[taken], &replay->periods);
        if (!suppose_runs(replay, &has_run, &workers[taken].past.aim.next, err)) return false;
    }
    *done += taken;
    replay->width = has_run ? taken : 2 * replay->width;
    if (replay->width > replay->worker_count) replay->width = replay->worker_count;
    return true;
}

/* One request's worth of headers from `*next` on, which it moves past them. */
static bool fetch_headers(const struct replay_options *options, struct header *out, size_t *count,
                          int64_t *next, struct error *err) {
    struct arena arena = {0};
    struct rpc_call *calls[HEADERS_AT_ONCE];
    size_t asked = 0;
    for (; asked < HEADERS_AT_ONCE && *next <= options->last; *next += options->step) {
        struct rpc_call call = header_call(&arena, *next);
        calls[asked++] = arena_copy(&arena, &call, sizeof call);
    }
    bool ok = rpc_batch(options->keeper.rpc, &arena, calls, asked, err);
    *count = 0;
    for (size_t i = 0; ok && i < asked; i++)
        ok = header_is_null_round(calls[i]) || read_header(&out[(*count)++], calls[i], err);
    arena_free(&arena);
    return ok;
}

bool replay_run(struct setup *setup, struct period_totals *totals,
                const struct replay_options *options, struct error *err) {
    struct header first, last, blocks[HEADERS_AT_ONCE];
    if (!past_block_fetch(setup, &first, options->first, err) ||
        !past_block_fetch(setup, &last, options->last, err))
        return false;
    struct replay replay = {options, .periods = {setup->profile, .totals = totals}, .width = 1};
    struct keeper_options keeper = options->keeper;
    keeper.prices_all = true;
    bool ok = true;
    /* Each worker would read the sets anew, and meet every log. */
    size_t workers = feed_is_any_used(setup->profile) ? 1 : WORKERS_MAX;
    while (ok && replay.worker_count < workers)
        ok = past_keeper_open(&replay.workers[replay.worker_count++].past, setup, &keeper, &first,
                              err);
    for (int64_t next = options->first; ok && next <= options->last;) {
        size_t count;
        ok = fetch_headers(options, blocks, &count, &next, err);
        for (size_t done = 0; ok && done < count;)
            ok = advance(&replay, &done, blocks + done, count - done, err);
    }
    for (size_t i = 0; i < replay.worker_count; i++) past_keeper_close(&replay.workers[i].past);
    due_periods_close(&replay.periods);
    return ok;
}
