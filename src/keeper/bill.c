#include "keeper/bill.h"

#include <inttypes.h>
#include <sys/param.h>

#include "chain/heads.h"
#include "keeper/attention.h"
#include "keeper/conditions.h"
#include "keeper/plan.h"

enum {
    SAMPLED_BLOCKS = 1000,
    CHECK_CALLS_PER_DAY = 2 * 24 * 60, /* An endpoint's chain id and head, every minute. */
};

struct estimate {
    const struct preview_options *options;
    struct header head;
    enum l1_fee l1_fee;
};

static enum eval ask_as_idle_pass(void *context, struct error *err) {
    struct plan *plan = context;
    plan_ask_ahead(plan, err);
    return candidates_explain(&plan->candidates) ? EVAL_DONE : EVAL_PENDING;
}

/* A pass that looks at the actions whose `check_every` is at most that long. */
static bool count_pass(const struct estimate *estimate, int64_t *out, int64_t check_every_s,
                       struct error *err) {
    const struct preview_options *options = estimate->options;
    const struct profile *profile = options->profile;
    struct arena arena = {0};
    struct schedule schedule = {0};
    struct reader *reader = reader_create(&arena, options->rpc, &estimate->head);
    struct lineup_memory memory = {profile->actions,
                                   .gas_limits = ARENA_NEW(&arena, int64_t, profile->action_count)};
    struct pricing pricing = {
        .arena = &arena,
        .reader = reader,
        .limits = &options->limits,
        .chain_id = profile->manifest->chain_id,
        .l1_fee = estimate->l1_fee,
        .wallet = &options->wallet,
        .live = true,
        .quote = market_quote(options->limits.chain, &estimate->head, 0),
        .memory = &memory,
    };
    reader_set_price(reader, pricing.quote.price);
    struct scope *scope =
        scope_create(&arena, profile, options->identity, reader, &options->wallet);
    struct plan *plan = plan_create(&(struct plan_inputs){
        profile, scope, pricing, &schedule, &(struct job_table){0}, .room = &(struct room){0}});
    for (size_t i = 0; i < profile->action_count; i++)
        if (profile->actions[i].check_every_s > check_every_s)
            candidates_skip(&plan->candidates, i);
    int64_t before = rpc_call_count(options->rpc);
    identity_confirm(scope, &(struct error){0});
    bool ok = schedule_settle(&schedule, options->store, reader, ask_as_idle_pass, plan, err) &&
              reader_fetch(reader, err);
    /* The profile's alerts share no answers with the pass. */
    reader = reader_create(&arena, options->rpc, &estimate->head);
    scope = scope_create(&arena, profile, options->identity, reader, &options->wallet);
    ok = ok && conditions_rehearse(profile, scope, reader, err);
    *out = rpc_call_count(options->rpc) - before;
    schedule_clear(&schedule);
    arena_free(&arena);
    return ok;
}

/* The shortest `check_every` above that one; -1 if there is none. */
static int64_t next_check_every_s(const struct profile *profile, int64_t above_s) {
    int64_t next_s = -1;
    for (size_t i = 0; i < profile->action_count; i++) {
        int64_t every_s = profile->actions[i].check_every_s;
        if (profile->actions[i].enabled && every_s > above_s && (next_s < 0 || every_s < next_s))
            next_s = every_s;
    }
    return next_s;
}

/* Without blocks, the clock brings passes too. */
static int64_t find_block_gap_ms(const struct estimate *estimate) {
    const struct header *head = &estimate->head;
    int64_t gap_ms = estimate->options->limits.chain->slot_ms;
    struct header old;
    struct error missing;
    if (gap_ms) return gap_ms;
    if (!header_fetch_at(estimate->options->rpc, &old, MAX(head->number - SAMPLED_BLOCKS, 1),
                         &missing) ||
        old.number >= head->number || old.timestamp >= head->timestamp)
        return LOOK_GAP_MS_MAX;
    gap_ms = (head->timestamp - old.timestamp) * MS_PER_SECOND / (head->number - old.number);
    return MIN(MAX(gap_ms, 1), LOOK_GAP_MS_MAX);
}

bool bill_estimate(struct arena *arena, struct bill *out, const struct preview_options *options,
                   struct settings *settings, struct error *err) {
    const struct profile *profile = options->profile;
    enum l1_fee l1_fee = options->limits.chain->l1_fee;
    struct estimate estimate = {options, .l1_fee = l1_fee == L1_FEE_DETECT ? L1_FEE_NONE : l1_fee};
    struct heads_options heads;
    int64_t bound, calls = 0, pass_calls = 0;
    if (!heads_options_read(&heads, settings, err) ||
        !attention_read_bound(&bound, settings, err) ||
        !header_fetch(options->rpc, &estimate.head, "latest", err))
        return false;
    int64_t head_gap_ms = MAX(find_block_gap_ms(&estimate), heads.stream_url ? 1 : heads.poll_ms);
    int64_t shortest_ms = MAX(next_check_every_s(profile, -1), 0) * MS_PER_SECOND;
    int64_t pass_gap_ms = MAX(head_gap_ms, MIN(shortest_ms, PASS_GAP_MS_MAX));
    INVARIANT(pass_gap_ms > 0);
    /* The first round looks at no action with a `check_every`: it is what every pass asks. */
    for (int64_t every_s = 0; every_s >= 0; every_s = next_check_every_s(profile, every_s)) {
        int64_t fewer = pass_calls;
        if (!count_pass(&estimate, &pass_calls, every_s, err)) return false;
        int64_t gap_ms = every_s * MS_PER_SECOND;
        calls += MAX(pass_calls - fewer, 0) * MS_PER_DAY / MAX(pass_gap_ms, gap_ms);
    }
    int64_t poll_gap_ms = shortest_ms > 0 ? pass_gap_ms : heads.stream_url ? 0 : heads.poll_ms;
    int64_t polls = poll_gap_ms ? MS_PER_DAY / poll_gap_ms : 0;
    out->calls_per_day = calls + polls + CHECK_CALLS_PER_DAY;
    out->text = arena_printf(
        arena,
        "about %" PRId64 " a day while nothing is due: %" PRId64 " in %" PRId64
        " passes, and %" PRId64 " to follow the chain%s",
        out->calls_per_day, calls, MS_PER_DAY / pass_gap_ms, polls + CHECK_CALLS_PER_DAY,
        bound && bound < out->calls_per_day
            ? arena_printf(arena, "; MAX_CALLS_PER_DAY allows %" PRId64 ", so jobs will be late",
                           bound)
            : "");
    return true;
}
