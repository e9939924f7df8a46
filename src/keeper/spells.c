#include "keeper/spells.h"

struct spell {
    const struct action *action;
    const char *job;
    enum job_state state; /* JOB_DUE from its call on. */
    int64_t since_block;
    bool is_over;
};

static bool is_call(const struct verdict *verdict) {
    return verdict->state == JOB_DUE && verdict->offer;
}

bool spell_ends_by_call(const struct verdict *verdict) {
    return is_call(verdict) && action_has_interval(verdict->action);
}

static void count_verdict(struct spell_totals *totals, const struct verdict *verdict) {
    totals->held_back += verdict->state == JOB_HELD_BACK;
    totals->failing += verdict->state == JOB_FAILING;
    if (!is_call(verdict)) return;
    totals->calls++;
    totals->cost += verdict->offer->terms.cost;
    totals->value += verdict->offer->call.value;
    totals->bounty += verdict->offer->prospect.bounty;
}

static void tell(struct spells *spells, const struct spell *spell, const struct verdict *verdict) {
    *ARENA_PUSH(&spells->lists[spells->newer].arena, spells->news, spells->news_count) =
        (struct spell_news){spell->action, spell->job, verdict, spell->since_block};
}

void spells_advance(struct spells *spells, const struct verdict *verdicts, size_t count,
                    int64_t block) {
    const struct spell_list *last = &spells->lists[spells->newer];
    spells->newer = !spells->newer;
    struct spell_list *next = &spells->lists[spells->newer];
    arena_reset(&next->arena);
    next->by_name = (struct map){.arena = &next->arena};
    next->items = arena_alloc(&next->arena, count * sizeof *next->items);
    next->count = spells->news_count = 0;
    spells->news = NULL;
    for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        bool counts =
            is_call(verdict) || verdict->state == JOB_HELD_BACK || verdict->state == JOB_FAILING;
        if (!counts || map_get(&next->by_name, verdict->job)) continue;
        const struct spell *old = map_get(&last->by_name, verdict->job);
        if (old && old->is_over) old = NULL;
        struct spell *spell = &next->items[next->count++];
        *spell = (struct spell){verdict->action, arena_strdup(&next->arena, verdict->job),
                                old && old->state == JOB_DUE ? JOB_DUE : verdict->state,
                                old ? old->since_block : block, spell_ends_by_call(verdict)};
        *map_slot(&next->by_name, spell->job) = spell;
        if (old && old->state == spell->state) continue;
        count_verdict(&spells->totals[verdict->action - spells->profile->actions], verdict);
        tell(spells, spell, verdict);
    }
    for (size_t i = 0; i < last->count; i++)
        if (!last->items[i].is_over && !map_get(&next->by_name, last->items[i].job))
            tell(spells, &last->items[i], NULL);
}

void spells_close(struct spells *spells) {
    for (size_t i = 0; i < COUNT_OF(spells->lists); i++) arena_free(&spells->lists[i].arena);
}
