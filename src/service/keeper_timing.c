#include "service/keeper_timing.h"

#include <inttypes.h>
#include <sys/param.h>

#include "chain/timing_fetch.h"
#include "monitor/keeper_monitor.h"

bool timing_options_read(struct timing_options *out, struct settings *settings, struct error *err) {
    struct monitor_options monitor;
    if (!attention_read_bound(&out->calls_per_day, settings, err) ||
        !monitor_options_read(&monitor, settings, err))
        return false;
    out->overdue_s = monitor.post_wait_max_ms / MS_PER_SECOND;
    out->block_age_max_ms = monitor.block_age_max_ms;
    return true;
}

/* Health must see progress well within its limit. */
static int64_t gap_for_health_ms(const struct timing *timing, int64_t wanted_ms) {
    return MIN(wanted_ms, MAX(timing->options.block_age_max_ms / 3, MS_PER_SECOND));
}

void timing_begin(struct timing *timing, struct service *service,
                  const struct timing_options *options) {
    const struct profile *profile = service->setup->profile;
    *timing = (struct timing){service, *options, .blocks.chain = &profile->manifest->chain};
    attention_begin(&timing->attention,
                    &(struct attention_options){profile, options->calls_per_day, options->overdue_s,
                                                gap_for_health_ms(timing, PASS_GAP_MS_MAX)},
                    rpc_call_count(service->setup->rpc));
    timing->aim.skipped = timing->attention.skipped;
}

void timing_end(struct timing *timing) {
    attention_end(&timing->attention);
}

bool timing_aim(struct timing *timing, const struct turn *turn, bool repeats) {
    struct block_timing *blocks = &timing->blocks;
    struct rpc *rpc = timing->service->setup->rpc;
    struct next_block *next = &timing->aim.next;
    int64_t last_time = next->timestamp;
    bool has_head = turn->cause == WOKEN_BY_HEAD;
    if (has_head)
        *next = timing_fetch_at_head(blocks, rpc, &turn->head);
    else if (!blocks->heads)
        return false;
    else if (turn->now_ms >= block_timing_wake_ms(blocks, timing->due_time,
                                                  gap_for_health_ms(timing, LOOK_GAP_MS_MAX)))
        *next = timing_fetch_at_clocks(blocks, rpc);
    timing->aim.chain_is_fast = block_timing_is_fast(blocks);
    /* The pending block holds our own open call, whose job would then seem done. */
    next->may_use_pending &= !timing->has_open_call;

    bool is_news = has_head || repeats || next->timestamp > last_time;
    if (is_news) attention_note_news(&timing->attention);
    if (timing->service->options.once) return true; /* It looks at everything. */
    bool has_cause = attention_choose(&timing->attention, turn->now_ms);
    return has_cause || repeats || (is_news && timing->has_open_call);
}

void timing_note_pass(struct timing *timing, const struct keeper_report *report) {
    const struct job_table *jobs = report->jobs_are_new ? report->jobs : NULL;
    attention_note_pass(&timing->attention, jobs, service_now_ms(timing->service));
    timing->has_open_call = report->open_nonces > 0;
    timing->sees_ahead = jobs && !report->open_nonces && reader_looks_ahead(report->round.reader);
    timing->due_time = 0;
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        int64_t time = jobs->items[i].next_run.time;
        if (time > timing->aim.next.timestamp && (!timing->due_time || time < timing->due_time))
            timing->due_time = time;
    }
}

bool timing_may_start(const struct timing *timing, int64_t now_ms) {
    return now_ms >= attention_solvent_ms(&timing->attention);
}

struct wake timing_wake(struct timing *timing, struct wake wake) {
    struct service *service = timing->service;
    struct attention *attention = &timing->attention;
    int64_t now_ms = service_now_ms(service), to_wall_ms = service_wall_ms(service) - now_ms;
    attention_count_calls(attention, rpc_call_count(service->setup->rpc), now_ms);
    if (!timing->has_open_call)
        wake.rests_until_ms = MAX(attention_solvent_ms(attention),
                                  MIN(attention_idle_until_ms(attention), wake.at_ms));
    int64_t look_ms = block_timing_wake_ms(&timing->blocks, timing->due_time,
                                           gap_for_health_ms(timing, LOOK_GAP_MS_MAX));
    wake.at_ms = MIN(wake.at_ms, MIN(look_ms, attention_wake_ms(attention, now_ms)));

    struct neglect neglect = attention_neglect(attention, now_ms);
    struct keeper_wait wait = {
        .quiet_ms = timing->sees_ahead && block_timing_is_quiet(&timing->blocks)
                        ? timing->blocks.time_ms + to_wall_ms
                        : 0,
        .rest_ms = MAX(attention_solvent_ms(attention), now_ms) - now_ms,
        .unseen = neglect.action,
        .unseen_since_ms = neglect.since_ms + to_wall_ms,
        .unseen_deadline_ms = neglect.deadline_ms + to_wall_ms,
    };
    keeper_monitor_wait(&service->monitor, &wait);
    return wake;
}

bool timing_check_head_age(const struct timing *timing, struct error *err) {
    const struct header *head = &timing->blocks.head;
    int64_t age_ms = service_agreed_ms(timing->service) - head->timestamp * MS_PER_SECOND;
    if (!block_timing_is_steady(&timing->blocks) ||
        age_ms <= timing->options.block_age_max_ms + CLOCK_SLACK_MS)
        return true;
    return failure(err, ERROR_FAULT,
                   "the node is behind: its newest block, %" PRId64 ", is %s old, so work that is "
                   "due may be hidden; on a fork of an old block, raise MAX_BLOCK_AGE_S",
                   head->number, clock_duration_text(timing->service->setup->arena, age_ms));
}
