/* `keeper replay`: prints each job as it falls due in past blocks, and then the totals. */
#include "service/replay.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "keeper/job_names.h"
#include "service/keeper_service.h"

enum { PROGRESS_EVERY_MS = 2000 };

struct replay_command {
    struct printer *out;
    const struct chain *chain;
    struct replay_options options;
    int64_t started_ms;
    int64_t shown_ms;
    int64_t blocks;
};

static void print_news(const struct replay_command *command, const struct header *block,
                       const struct period_news *news) {
    struct arena *arena = &command->out->arena;
    const struct verdict *verdict = news->verdict;
    const struct offer *offer = verdict && verdict->state == JOB_DUE ? verdict->offer : NULL;
    const char *wording =
        offer     ? "{time}  {label} is due: gas {gas}, cost {cost}, bounty {bounty}"
        : verdict ? "{time}  {label} is {state}: {reason}"
                  : "{time}  {label} is waiting, for the first time since block {sinceBlock}";
    print_result(
        command->out, "change", arena_printf(arena, "block %" PRId64, block->number), wording,
        FIELDS(INTEGER_FIELD("block", block->number),
               TEXT_FIELD("time", clock_text(arena, block->timestamp * MS_PER_SECOND)),
               TEXT_FIELD("action", news->action->name), TEXT_FIELD("job", news->job),
               WORDS_FIELD("label", job_label(arena, news->job)),
               TEXT_FIELD("state", job_state_name(verdict ? verdict->state : JOB_WAITING)),
               INTEGER_FIELD("sinceBlock", news->since_block),
               FIELD_IF(verdict && !offer, TEXT_FIELD("reason", verdict->reason)),
               FIELD_IF(offer, INTEGER_FIELD("gas", offer->prospect.gas.expected)),
               FIELD_IF(offer, AMOUNT_FIELD("cost", command->chain, offer->terms.cost)),
               FIELD_IF(offer, AMOUNT_FIELD("value", command->chain, offer->call.value)),
               FIELD_IF(offer, AMOUNT_FIELD("bounty", command->chain, offer->prospect.bounty))));
}

static void print_block(void *context, const struct header *block,
                        const struct due_periods *periods) {
    struct replay_command *command = context;
    const struct replay_options *options = &command->options;
    for (size_t i = 0; i < periods->news_count; i++) print_news(command, block, &periods->news[i]);
    command->blocks++;
    int64_t now_ms = clock_steady_ms();
    int64_t left = (options->last - block->number) / options->step;
    if (left && now_ms - command->shown_ms >= PROGRESS_EVERY_MS) {
        command->shown_ms = now_ms;
        log_info("at block %" PRId64 ": %" PRId64 " of %" PRId64 " blocks, about %s to go",
                 block->number, command->blocks, command->blocks + left,
                 clock_duration_text(&command->out->arena,
                                     (now_ms - command->started_ms) * left / command->blocks));
    }
    printer_flush(command->out);
}

static void print_totals(const struct replay_command *command, const char *action,
                         const struct period_totals *totals) {
    struct arena *arena = &command->out->arena;
    const char *wording = arena_printf(
        arena, "{calls} call%s%s%s%s%s", totals->calls == 1 ? "" : "s",
        totals->calls ? ", cost {cost}, bounties {bounty}" : "",
        totals->value ? ", value {value}" : "", totals->held_back ? "; {heldBack} held back" : "",
        totals->failing ? "; {failing} failing" : "");
    print_result(
        command->out, action ? "action" : "total", action ? action : "Total", wording,
        FIELDS(action ? TEXT_FIELD("action", action) : INTEGER_FIELD("blocks", command->blocks),
               INTEGER_FIELD("calls", totals->calls),
               AMOUNT_FIELD("cost", command->chain, totals->cost),
               AMOUNT_FIELD("value", command->chain, totals->value),
               AMOUNT_FIELD("bounty", command->chain, totals->bounty),
               INTEGER_FIELD("heldBack", totals->held_back),
               INTEGER_FIELD("failing", totals->failing)));
}

static bool read_range(const struct invocation *invocation, struct replay_options *out,
                       struct error *err) {
    const char *range = invocation->arguments.items[0], *dots = strstr(range, "..");
    const char *step = invocation->options[OPTION_STEP];
    if (!dots ||
        !block_parse(&out->first, arena_copy(invocation->arena, range, (size_t)(dots - range))) ||
        !block_parse(&out->last, dots + strlen("..")))
        return failure(err, ERROR_USAGE, "expected two block numbers, such as 100..200, not \"%s\"",
                       range);
    if (out->first > out->last)
        return failure(err, ERROR_USAGE, "%s runs backwards; give the older block first", range);
    out->step = 1;
    return !step || (block_parse(&out->step, step) && out->step) ||
           failure(err, ERROR_USAGE, "--step needs a number of blocks, not \"%s\"", step);
}

bool command_replay(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    const struct profile *profile = setup->profile;
    struct replay_command command = {invocation->out,
                                     &profile->manifest->chain,
                                     {.on_block = print_block, .context = &command},
                                     .started_ms = clock_steady_ms(),
                                     .shown_ms = clock_steady_ms()};
    struct keeper_service_options service = {.never_signs = true};
    if (!read_range(invocation, &command.options, err) ||
        !keeper_service_read(&service, setup, true, err))
        return false;
    command.options.keeper = service.keeper;
    struct period_totals *totals =
        ARENA_NEW(setup->arena, struct period_totals, profile->action_count);
    if (!replay_run(setup, totals, &command.options, err)) return false;

    struct period_totals sum = {0};
    print_line(command.out, NULL, "%s", "");
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct period_totals *it = &totals[i];
        if (profile->actions[i].enabled) print_totals(&command, profile->actions[i].name, it);
        sum = (struct period_totals){sum.calls + it->calls,         sum.cost + it->cost,
                                     sum.value + it->value,         sum.bounty + it->bounty,
                                     sum.held_back + it->held_back, sum.failing + it->failing};
    }
    print_totals(&command, NULL, &sum);
    print_line(command.out, NULL,
               "\nA job counts once for as long as it stayed due. Costs take each block's base fee "
               "and today's tip.");
    return true;
}
