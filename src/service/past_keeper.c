#include "service/past_keeper.h"

#include <inttypes.h>

#include "base/backoff.h"
#include "keeper/schedule.h"

enum { TRIES_MAX = 4, RETRY_MS_MIN = 250, RETRY_MS_MAX = 2000 };

bool past_block_fetch(struct setup *setup, struct header *out, int64_t number, struct error *err) {
    int64_t deployed = setup->profile->manifest->deploy_block;
    if (!header_fetch(setup->rpc, out, "latest", err)) return false;
    if (number > out->number)
        return failure(err, ERROR_USAGE,
                       "block %" PRId64 " does not exist yet; the newest is %" PRId64, number,
                       out->number);
    if (number < deployed)
        return failure(err, ERROR_USAGE,
                       "block %" PRId64 " is before the manifest's deployBlock, %" PRId64, number,
                       deployed);
    return number == out->number || header_fetch_at(setup->rpc, out, number, err);
}

bool past_keeper_open(struct past_keeper *out, struct setup *setup,
                      const struct keeper_options *options, const struct header *block,
                      struct error *err) {
    INVARIANT(!options->signer);
    *out = (struct past_keeper){0};
    struct state_key key = {SERVICE_KEEPER, false, address_text(setup->arena, &options->wallet)};
    if ((!setup->store && !store_open(&setup->store, &setup->place, STORE_EXISTING, err)) ||
        !store_open_in_memory(&out->store, &setup->place, err) ||
        !state_lead(&out->state, out->store, &key, err) ||
        (setup->store && !schedule_copy_runs(out->store, setup->store, block, err)) ||
        !schedule_save_starts(&(struct schedule){0}, &out->state, setup->profile, block, err))
        return false;
    struct keeper_options own = *options;
    own.feeds_mode = FEEDS_PAST;
    own.api_use = APIS_UNASKED;
    own.state = &out->state;
    own.rpc = out->rpc = rpc_clone(options->rpc);
    out->keeper = keeper_create(&own);
    out->slot_s = setup->profile->manifest->chain.slot_ms / MS_PER_SECOND;
    out->aim.skipped = ARENA_NEW(setup->arena, bool, setup->profile->action_count);
    keeper_take_aim(out->keeper, &out->aim);
    return true;
}

static bool is_answered(const struct keeper_report *report, struct error *err) {
    *err = report->problem;
    for (size_t i = 0; i < report->job_verdict_count && !err->kind; i++) {
        const struct verdict *verdict = &report->job_verdicts[i];
        if (verdict->is_unanswered && report->is_worth_repeating)
            error_set(err, ERROR_FAULT, "%s: %s", verdict->job, verdict->reason);
    }
    return !err->kind;
}

const struct keeper_report *past_keeper_pass(struct past_keeper *past, const struct header *block,
                                             struct error *err) {
    struct clock *clock = rpc_clock(past->rpc);
    struct backoff retry = {.min_ms = RETRY_MS_MIN, .max_ms = RETRY_MS_MAX};
    past->aim.next = (struct next_block){.number = block->number + 1,
                                         .timestamp = block->timestamp + past->slot_s};
    for (int tries = 1;; tries++) {
        const struct keeper_report *report =
            keeper_pass(past->keeper, block, block->timestamp * MS_PER_SECOND, true);
        bool ok = is_answered(report, err);
        if ((!ok || report->failing_jobs) && reader_met_pruned_state(report->round.reader)) {
            error_set(err, ERROR_USAGE,
                      "%s no longer keeps the state of block %" PRId64
                      "; ask for a newer block, or set RPC_URL to an archive node",
                      rpc_endpoint_name(past->rpc), block->number);
            return NULL;
        }
        if (ok) return report;
        if (err->kind != ERROR_FAULT || tries == TRIES_MAX ||
            !clock->sleep_ms(clock, backoff_next_ms(&retry))) {
            (void)failure_in(err, "at block %" PRId64, block->number);
            return NULL;
        }
    }
}

void past_keeper_close(struct past_keeper *past) {
    if (past->keeper) keeper_destroy(past->keeper);
    if (past->rpc) rpc_destroy(past->rpc);
    if (past->state.lead) state_resign(&past->state);
    if (past->store) store_close(past->store);
}
