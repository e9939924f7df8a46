#include "keeper/preview.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "chain/fee_history.h"
#include "keeper/feeds.h"

/* Every job at the latest block, short of its simulation. */
struct survey {
    struct header head;
    struct reader *reader;
    struct candidates candidates;
    struct state *scratch; /* Where the sets are read to; NULL to leave them empty. */
    struct feeds *feeds;
};

static bool read_sets(struct arena *arena, struct survey *survey,
                      const struct preview_options *options, struct error *err) {
    survey->feeds = feeds_create(options->profile, survey->scratch, options->rpc, FEEDS_ONCE);
    feeds_ask_ahead(survey->feeds, arena, survey->reader, 0);
    feeds_follow(survey->feeds, &(struct deployment){.identity = options->identity}, survey->reader,
                 arena);
    const struct supply *supplies = feeds_supplies(survey->feeds, arena);
    survey->candidates.scope->supplies = supplies;
    for (size_t i = 0; i < options->profile->rules->feed_count; i++)
        if (supplies[i].state != SUPPLY_CURRENT)
            return failure(err, ERROR_FAULT, "%s", supplies[i].reason);
    return true;
}

static enum eval explain_all(void *context, struct error *err) {
    (void)err;
    return candidates_explain(context) ? EVAL_DONE : EVAL_PENDING;
}

static bool survey_jobs(struct arena *arena, struct survey *out,
                        const struct preview_options *options, struct error *err) {
    if (!header_fetch(options->rpc, &out->head, "latest", err)) return false;
    out->reader = reader_create(arena, options->rpc, &out->head);
    wei tip;
    if (!market_fetch_tip(out->reader, &tip, err)) tip = 0;
    reader_set_price(out->reader, market_quote(options->limits.chain, &out->head, tip).price);
    struct schedule schedule = {0};
    out->candidates = (struct candidates){
        arena, options->profile,
        scope_create(arena, options->profile, options->identity, out->reader, &options->wallet),
        &schedule, .block = &out->head};
    if (out->scratch && !read_sets(arena, out, options, err)) return false;
    candidates_begin(&out->candidates, NULL, 0);
    bool ok =
        schedule_settle(&schedule, options->store, out->reader, explain_all, &out->candidates, err);
    schedule_clear(&schedule);
    return ok;
}

/* The block is 0 where only a time is given, and the time where only a count of blocks is. */
static bool read_moment(struct given_run *out, const struct preview_options *options,
                        const struct header *head, const char *text, struct error *err) {
    struct arena arena = {0};
    struct interval ago = {0};
    const char *suffix = strstr(text, " ago");
    int64_t at_ms;
    bool is_time = strchr(text, 'Z') && clock_parse(&at_ms, text); /* No zone is guessed. */
    bool is_now = strcasecmp(text, "now") == 0,
         is_block = *text && !text[strspn(text, "0123456789")];
    bool is_span =
        interval_parse(&ago, suffix ? arena_copy(&arena, text, (size_t)(suffix - text)) : text);
    *out = (struct given_run){0};
    if (is_now || ago.seconds) out->block_time = head->timestamp - ago.seconds;
    if (is_now || ago.blocks) out->block = head->number - ago.blocks;
    if (is_time) out->block_time = at_ms / MS_PER_SECOND;
    if (is_block) out->block = strtoll(text, NULL, 10);

    int64_t now_s = clock_wall_ms() / MS_PER_SECOND;
    struct header block;
    bool ok = false;
    if (!is_now && !is_block && !is_span && !is_time)
        error_set(err, ERROR_USAGE,
                  "expected such as 2026-09-22T21:44:59Z, 3h (ago), a block's number or now");
    else if (out->block > head->number ||
             (out->block_time > head->timestamp && out->block_time > now_s))
        error_set(err, ERROR_USAGE, "that lies in the future");
    else if (out->block <= 0 || out->block_time)
        ok = true;
    else if ((ok = header_fetch(options->rpc, &block, wei_quantity(&arena, out->block), err)))
        out->block_time = block.timestamp;
    arena_free(&arena);
    return ok;
}

static bool read_statement(struct arena *arena, struct given_runs *out,
                           const struct preview_options *options, const struct survey *survey,
                           const char *statement, struct error *err) {
    const char *sign = strrchr(statement, '=');
    if (!sign) return failure(err, ERROR_USAGE, "expected ACTION=WHEN, such as harvest=3h");
    const char *name = text_trim(arena, statement, (size_t)(sign - statement));
    struct given_run run;
    if (!read_moment(&run, options, &survey->head, text_trim(arena, sign + 1, strlen(sign + 1)),
                     err))
        return false;
    size_t before = out->count;
    struct text_list names = {0};
    const struct candidates *all = &survey->candidates;
    for (const struct action_jobs *jobs = all->actions; jobs < all->actions_end; jobs++) {
        const struct action *action = jobs->action;
        if (!action_has_interval(action)) continue;
        text_list_add(arena, &names, action->name);
        for (size_t i = 0; i < jobs->count; i++) {
            const struct job *job = &jobs->jobs[i].job;
            if (strcasecmp(name, action->name) != 0 && strcasecmp(name, job->name) != 0) continue;
            if (action->every.blocks && !run.block)
                return failure(err, ERROR_USAGE, "%s counts blocks, so give a block's number",
                               name);
            run.job_id = job->id;
            run.text = action->every.blocks
                           ? arena_printf(arena, "%s in block %" PRId64, job->name, run.block)
                           : arena_printf(arena, "%s at %s", job->name,
                                          clock_text(arena, run.block_time * MS_PER_SECOND));
            *ARENA_PUSH(arena, out->items, out->count) = run;
        }
    }
    return out->count > before ||
           failure(err, ERROR_USAGE, "no job with `every` or `cron` is named %s%s", name,
                   text_suggest(arena, name, names));
}

static bool has_timed_set(const struct profile *profile) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (feed_is_used(&profile->actions[i]) && action_has_interval(&profile->actions[i]))
            return true;
    return false;
}

/* The keeper's own copy of a set has one writer, so this reads another into memory. */
bool preview_read_runs(struct arena *arena, struct given_runs *out,
                       const struct preview_options *options, struct text_list statements,
                       struct error *err) {
    struct survey survey = {0};
    struct store *memory = NULL;
    struct state state = {0};
    *out = (struct given_runs){0};
    if (statements.count == 0) return true;
    if (has_timed_set(options->profile)) survey.scratch = &state;
    struct state_key key = {SERVICE_KEEPER, false, address_text(arena, &options->wallet)};
    bool ok = (!survey.scratch || (store_open_in_memory(&memory, options->place, err) &&
                                   state_lead(&state, memory, &key, err))) &&
              survey_jobs(arena, &survey, options, err);
    for (size_t i = 0; ok && i < statements.count; i++)
        ok = read_statement(arena, out, options, &survey, statements.items[i], err) ||
             failure_in(err, "--last-run %s", statements.items[i]);
    if (survey.feeds) feeds_destroy(survey.feeds);
    if (state.lead) state_resign(&state);
    if (memory) store_close(memory);
    return ok;
}

static void find_first_runs(struct arena *arena, struct preview *out,
                            const struct candidates *candidates) {
    size_t count;
    const struct verdict *verdicts = candidates_verdicts(candidates, &count, 0);
    struct first_run *run = NULL;
    for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        if ((verdict->state != JOB_DUE && !verdict->awaits_api) || !verdict->is_due) continue;
        if (!run || run->action != verdict->action)
            run = ARENA_PUSH(arena, out->first_runs, out->first_run_count);
        run->action = verdict->action;
        text_list_add(arena, &run->jobs, verdict->job);
    }
}

static void warn_if_unmet(struct arena *arena, struct preview *out, const char *limit, wei allowed,
                          wei lowest, wei usual) {
    if (allowed >= usual) return;
    const char *warning = arena_printf(
        arena, "%s allows %s gwei, but gas has lately cost %s %s gwei, so calls would %s", limit,
        wei_text(arena, allowed, UNIT_GWEI), allowed < lowest ? "at least" : "about",
        wei_text(arena, allowed < lowest ? lowest : usual, UNIT_GWEI),
        allowed < lowest ? "never be sent; raise it" : "often wait");
    text_list_add(arena, &out->warnings, warning);
}

static void check_fees(struct arena *arena, struct preview *out,
                       const struct preview_options *options, const struct fee_history *fees) {
    const struct limits *limits = &options->limits;
    const struct profile *profile = options->profile;
    wei tip_min = limits->chain->tip_min, tip = wei_max(fees->tip, tip_min);
    wei lowest = fees->base_low + tip_min, usual = fees->base_median + tip_min;
    bool has_unpaid = false;
    for (const struct action *action = profile->actions;
         action < profile->actions + profile->action_count; action++) {
        has_unpaid |= action->enabled && !action->paid && !action->fee_max;
        if (action->enabled && action->fee_max)
            warn_if_unmet(arena, out, arena_printf(arena, "the max_fee of %s", action->name),
                          action->fee_max, lowest, usual);
    }
    if (has_unpaid)
        warn_if_unmet(arena, out, "MAX_UNPAID_FEE_GWEI", limits->unpaid_fee_max, lowest, usual);
    lowest = fees->base_low + tip;
    usual = fees->base_median + tip;
    warn_if_unmet(arena, out, "MAX_FEE_GWEI, with room for a cancel,",
                  fees_cancellable_cap(limits->fee_max), lowest, usual);
    warn_if_unmet(arena, out, "MAX_DAILY_SPEND_ETH, for one call of 200,000 gas,",
                  limits->daily_spend_max / TYPICAL_CALL_GAS, lowest, usual);
}

bool preview_make(struct arena *arena, struct preview *out, const struct preview_options *options,
                  struct error *err) {
    *out = (struct preview){.cancel_max =
                                wei_times(options->limits.fee_max,
                                          TX_TRANSFER_GAS * (int64_t)options->profile->per_block)};
    struct survey survey = {0};
    if (!survey_jobs(arena, &survey, options, err)) return false;
    find_first_runs(arena, out, &survey.candidates);
    for (size_t i = 0; i < options->profile->action_count; i++) {
        const struct action *action = &options->profile->actions[i];
        if (feed_is_used(action) && !rules_serve_logs(action->rules))
            text_list_add(arena, &out->warnings,
                          arena_printf(arena,
                                       "the jobs of %s come from logs and may run at once too; a "
                                       "dry `keepwatch keeper once` shows which",
                                       action->name));
        if (action->enabled && action->carries_value && !options->limits.value_max)
            text_list_add(arena, &out->warnings,
                          arena_printf(arena,
                                       "%s has a value, and MAX_VALUE_ETH is 0, so its calls "
                                       "would be held back; set it",
                                       action->name));
    }
    struct fee_history fees;
    if (fee_history_fetch(options->rpc, arena, &fees, err))
        check_fees(arena, out, options, &fees);
    else
        text_list_add(
            arena, &out->warnings,
            arena_printf(arena, "the limits were not held against recent fees: %s", err->message));
    return true;
}
