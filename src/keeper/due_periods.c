#include "keeper/due_periods.h"

struct due_period {
    const struct action *action;
    const char *job;
    enum job_state state; /* JOB_DUE from its call on. */
    int64_t since_block;
    bool is_over;
};

static bool is_call(const struct verdict *verdict) {
    return verdict->state == JOB_DUE && verdict->offer;
}

bool period_ends_by_call(const struct verdict *verdict) {
    return is_call(verdict) && action_has_interval(verdict->action);
}

static void count_verdict(struct period_totals *totals, const struct verdict *verdict) {
    totals->held_back += verdict->state == JOB_HELD_BACK;
    totals->failing += verdict->state == JOB_FAILING;
    if (!is_call(verdict)) return;
    totals->calls++;
    totals->cost += verdict->offer->terms.cost;
    totals->value += verdict->offer->call.value;
    totals->bounty += verdict->offer->prospect.bounty;
}

static void tell(struct due_periods *periods, const struct due_period *period,
                 const struct verdict *verdict) {
    *ARENA_PUSH(&periods->lists[periods->newer].arena, periods->news, periods->news_count) =
        (struct period_news){period->action, period->job, verdict, period->since_block};
}

void due_periods_advance(struct due_periods *periods, const struct verdict *verdicts, size_t count,
                         int64_t block) {
    const struct period_list *last = &periods->lists[periods->newer];
    periods->newer = !periods->newer;
    struct period_list *next = &periods->lists[periods->newer];
    arena_reset(&next->arena);
    next->by_name = (struct map){.arena = &next->arena};
    next->items = arena_alloc(&next->arena, count * sizeof *next->items);
    next->count = periods->news_count = 0;
    periods->news = NULL;
    for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        bool counts =
            is_call(verdict) || verdict->state == JOB_HELD_BACK || verdict->state == JOB_FAILING;
        if (!counts || map_get(&next->by_name, verdict->job)) continue;
        const struct due_period *old = map_get(&last->by_name, verdict->job);
        if (old && old->is_over) old = NULL;
        struct due_period *period = &next->items[next->count++];
        *period = (struct due_period){verdict->action, arena_strdup(&next->arena, verdict->job),
                                      old && old->state == JOB_DUE ? JOB_DUE : verdict->state,
                                      old ? old->since_block : block, period_ends_by_call(verdict)};
        *map_slot(&next->by_name, period->job) = period;
        if (old && old->state == period->state) continue;
        count_verdict(&periods->totals[verdict->action - periods->profile->actions], verdict);
        tell(periods, period, verdict);
    }
    for (size_t i = 0; i < last->count; i++)
        if (!last->items[i].is_over && !map_get(&next->by_name, last->items[i].job))
            tell(periods, &last->items[i], NULL);
}

void due_periods_close(struct due_periods *periods) {
    for (size_t i = 0; i < COUNT_OF(periods->lists); i++) arena_free(&periods->lists[i].arena);
}
