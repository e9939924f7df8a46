#include "keeper/orders.h"

_Static_assert(SENDER_PLACES_MAX - PER_BLOCK_MAX >= 0, "the sender follows every call");

/* What happens at one place. */
struct step {
    struct remedy remedy;
    struct candidate *candidate; /* Whose call replaces what is there. */
    struct lineup_call call;     /* The one that is to be mined there, if it has one. */
    bool has_call;
    bool is_new;
    struct remedy displaced; /* What a new call has taken the place of. */
};

static wei reserved_at(const struct orders *orders, size_t place, size_t count) {
    return journal_reserved(orders->journal, place, place + count, orders->round->now_ms);
}

/* The highest fee cap that the job's call may have at that place. */
static wei cap_max_at(const struct orders *orders, size_t place, const struct candidate *job) {
    const struct offer *offer = job ? job->verdict.offer : NULL;
    wei others = orders->reserved - reserved_at(orders, place, 1);
    return offer ? offer_terms(orders->pricing, offer, others).cap_max : 0;
}

static void place_call(struct orders *orders, size_t place, struct candidate *job,
                       struct tx_fees fees) {
    const struct offer *offer = job->verdict.offer;
    struct step *step = &orders->steps[place];
    wei before = reserved_at(orders, place, 1);
    step->remedy = (struct remedy){REMEDY_REPLACE, .fees = fees};
    step->candidate = job;
    step->call = *job->call;
    step->call.is_signed = true;
    step->call.gas = offer->terms.gas_limit;
    step->call.reserved = orders->reserved - before;
    step->has_call = true;
    wei worst =
        wei_times(fees.cap, offer->terms.gas_limit) + offer->prospect.extra_fee + offer->call.value;
    orders->reserved += wei_max(worst - before, 0);
}

/* The funds for raising the first call may be reserved by later ones, which wait for it. */
static bool is_deadlocked(const struct orders *orders, const struct candidate *job,
                          enum validity validity) {
    if (orders->count < 2 || !job || !job->verdict.offer) return false;
    wei cap_max = offer_terms(orders->pricing, job->verdict.offer, 0).cap_max;
    return sender_remedy(orders->sender, orders->round, 0, validity, &orders->pricing->quote,
                         cap_max)
               .kind == REMEDY_REPLACE;
}

void orders_tend(struct orders *orders, const struct plan *plan) {
    struct arena *arena = orders->pricing->arena;
    size_t count = sender_awaited(orders->sender);
    struct remedy *remedies = ARENA_NEW(arena, struct remedy, count);
    orders->steps = ARENA_NEW(arena, struct step, count);
    orders->count = count;
    orders->reserved = reserved_at(orders, 0, orders->journal->nonce_count);
    for (size_t place = 0; place < count; place++) {
        const struct attempt *last = journal_last(orders->journal, place);
        struct candidate *job = plan ? plan->reviewed[place] : NULL;
        enum validity validity = !plan  ? CALL_UNACCEPTED
                                 : last ? plan_validity(plan, place, last)
                                        : CALL_STALE;
        remedies[place] = sender_remedy(orders->sender, orders->round, place, validity,
                                        &orders->pricing->quote, cap_max_at(orders, place, job));
        if (place == 0 && remedies->kind == REMEDY_RESEND && remedies->yields &&
            is_deadlocked(orders, job, validity))
            *remedies = (struct remedy){REMEDY_CANCEL, .fees = remedies->cancel_fees};
        if (job && remedies[place].kind == REMEDY_REPLACE) {
            place_call(orders, place, job, remedies[place].fees);
        } else if (last && last->kind == ATTEMPT_CALL) {
            orders->steps[place].call =
                (struct lineup_call){.gas = last->tx.gas, .offer.call = last->tx.call};
            orders->steps[place].has_call = true;
        }
    }
    orders->free_from = pending_make_way(remedies, count);
    for (size_t place = 0; place < count; place++) {
        orders->steps[place].remedy = remedies[place];
        orders->steps[place].has_call &= remedies[place].kind != REMEDY_CANCEL;
    }
}

struct room orders_room(const struct orders *orders, size_t places) {
    struct arena *arena = orders->pricing->arena;
    size_t end = places > orders->count ? places : orders->count;
    struct room room = {.places =
                            end - orders->free_from < places ? end - orders->free_from : places};
    room.reserved = orders->reserved - reserved_at(orders, orders->free_from, room.places);
    for (const struct step *step = orders->steps; step < orders->steps + orders->free_from;
         step++) {
        struct lineup_call stays = {.gas = step->call.job ? step->call.offer.terms.gas_limit
                                                          : step->call.gas,
                                    .offer.call = step->call.offer.call};
        if (step->has_call)
            *ARENA_PUSH(arena, room.ahead, room.ahead_count) =
                arena_copy(arena, &stays, sizeof stays);
    }
    return room;
}

void orders_add_chosen(struct orders *orders, const struct plan *plan) {
    size_t size = sizeof *orders->steps, end = orders->free_from + plan->chosen_count;
    if (end > orders->count)
        orders->steps =
            arena_grow(orders->pricing->arena, orders->steps, orders->count * size, end * size);
    for (size_t place = orders->free_from; place < end; place++) {
        struct candidate *job = plan->chosen[place - orders->free_from];
        wei cap_max = cap_max_at(orders, place, job);
        struct tx_fees fees;
        /* The later calls were simulated after this one, so they wait with it. */
        if (!cap_max ||
            !sender_fees(orders->sender, &fees, place, &orders->pricing->quote, cap_max))
            return;
        struct step *step = &orders->steps[place];
        if (place == orders->count) {
            *step = (struct step){.remedy.kind = REMEDY_WAIT};
            orders->count++;
        }
        step->displaced = step->remedy;
        step->is_new = true;
        place_call(orders, place, job, fees);
    }
}

static bool still_holds(const struct step *step) {
    const struct offer *offer = &step->call.offer;
    return step->call.outcome == EVAL_DONE && !offer->refusal &&
           offer->terms.cap_max >= step->remedy.fees.cap;
}

enum eval orders_confirm(void *context, struct error *err) {
    (void)err;
    struct orders *orders = context;
    struct lineup_call **calls = NULL;
    size_t count = 0;
    bool costs_more = false;
    for (struct step *step = orders->steps; step < orders->steps + orders->count; step++) {
        if (step->has_call) *ARENA_PUSH(orders->pricing->arena, calls, count) = &step->call;
        if (step->remedy.kind != REMEDY_REPLACE) continue;
        wei simulated = step->candidate->verdict.offer->price;
        step->call.price = wei_max(
            market_price(reader_block(orders->round->reader), step->remedy.fees), simulated);
        costs_more |= step->call.price > simulated;
    }
    if (!costs_more) return EVAL_DONE;
    if (lineup_try(orders->pricing, calls, count) == EVAL_PENDING) return EVAL_PENDING;
    bool is_cut = false;
    for (struct step *step = orders->steps; step < orders->steps + orders->count; step++) {
        if (step->remedy.kind != REMEDY_REPLACE || (still_holds(step) && !(is_cut && step->is_new)))
            continue;
        is_cut |= step->is_new;
        bool has_other_remedy = step->is_new && step->displaced.kind != REMEDY_REPLACE;
        step->remedy = has_other_remedy ? step->displaced : (struct remedy){.kind = REMEDY_RESEND};
        step->is_new = false;
    }
    return EVAL_DONE;
}

const struct verdict *orders_list(const struct orders *orders, struct order **out, size_t *count) {
    const struct verdict *first = NULL;
    *out = ARENA_NEW(orders->pricing->arena, struct order, orders->count);
    *count = 0;
    for (size_t place = 0; place < orders->count; place++) {
        const struct step *step = &orders->steps[place];
        if (step->remedy.kind == REMEDY_WAIT) continue;
        struct order *order = &(*out)[(*count)++];
        *order = (struct order){step->remedy.kind == REMEDY_CANCEL ? ORDER_CANCEL : ORDER_RESEND,
                                place, .fees = step->remedy.fees};
        if (step->remedy.kind != REMEDY_REPLACE) continue;
        const struct job *job = &step->candidate->job;
        const struct offer *offer = &step->call.offer;
        *order =
            (struct order){ORDER_CALL,
                           place,
                           order->fees,
                           {job->action->name, job->name, job->id, step->candidate->verdict.inputs},
                           offer->call,
                           offer->terms.gas_limit,
                           offer->prospect.extra_fee,
                           offer->prospect.bounty};
        step->candidate->verdict.is_chosen = step->is_new;
        if (step->is_new && !first) first = &step->candidate->verdict;
    }
    return first;
}
