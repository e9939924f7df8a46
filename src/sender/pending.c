#include "sender/pending.h"

static int64_t age_of(const struct pending_facts *facts) {
    return facts->block - facts->last->block;
}

static bool needs_higher_fees(const struct pending_facts *facts) {
    struct tx_fees fees = facts->last->tx.fees;
    /* One attempt a block, unless no pool has this one and we know what they ask. */
    if (facts->delivery == DELIVERY_UNDERPRICED)
        return age_of(facts) > 0 || (age_of(facts) == 0 && fees.tip < facts->tip_floor);
    return age_of(facts) >= facts->bump_after_blocks && fees_below_quote(fees, &facts->quote);
}

static struct remedy bump_or_resend(const struct pending_facts *facts, enum remedy_kind bump,
                                    wei cap_max) {
    struct tx_fees fees;
    if (needs_higher_fees(facts) &&
        fees_outbid(&fees, facts->last->tx.fees, &facts->quote, cap_max))
        return (struct remedy){bump, .fees = fees};
    /* No pool has an attempt that is under its least tip, so the next need not outbid it. */
    fees = fees_clamp(facts->quote.fees, cap_max);
    if (facts->delivery == DELIVERY_UNDERPRICED && needs_higher_fees(facts) &&
        facts->last->tx.fees.tip < facts->tip_floor && facts->tip_floor <= fees.tip)
        return (struct remedy){bump, .fees = fees};
    return (struct remedy){.kind = REMEDY_RESEND};
}

static struct remedy choose(const struct pending_facts *facts) {
    const struct attempt *last = facts->last;
    int64_t age = age_of(facts);
    struct remedy wait = {.kind = REMEDY_WAIT};
    struct remedy cancel = {REMEDY_CANCEL,
                            .fees = fees_cancel(last->tx.fees, &facts->quote, facts->fee_max)};
    if (last->kind == ATTEMPT_CANCEL) return bump_or_resend(facts, REMEDY_CANCEL, facts->fee_max);
    /* No verdict counts that comes from a block as old as the attempt. */
    if (age <= 0 && facts->validity != CALL_VALID) return wait;

    struct tx_fees fees;
    switch (facts->validity) {
    case CALL_VALID:
        if (!facts->sent_privately || age < PENDING_PATIENCE_BLOCKS)
            return bump_or_resend(facts, REMEDY_REPLACE, facts->cap_max);
        if (!facts->cap_max) return cancel;
        return (struct remedy){REMEDY_REPLACE,
                               .fees = fees_clamp(facts->quote.fees, facts->cap_max)};
    case CALL_CHANGED:
        /* A private endpoint may keep a call beside its replacement. */
        if (facts->sent_privately || facts->job_recurs ||
            !fees_outbid(&fees, last->tx.fees, &facts->quote, facts->cap_max))
            return cancel;
        return (struct remedy){REMEDY_REPLACE, .fees = fees};
    case CALL_UNKNOWN: return wait;
    case CALL_UNACCEPTED:
        return !facts->sent_privately && age < facts->bump_after_blocks ? wait : cancel;
    case CALL_STALE: break;
    }
    return cancel;
}

struct remedy pending_remedy(const struct pending_facts *facts) {
    struct remedy remedy = choose(facts);
    bool stays = remedy.kind == REMEDY_WAIT || remedy.kind == REMEDY_RESEND;
    bool is_stuck = facts->last->tx.fees.cap < facts->quote.base || needs_higher_fees(facts) ||
                    facts->delivery == DELIVERY_REFUSED;
    bool has_had_its_turn = remedy.kind != REMEDY_CANCEL &&
                            facts->block - facts->first_block >= PENDING_PATIENCE_BLOCKS;
    remedy.yields = age_of(facts) > 0 && facts->validity != CALL_UNACCEPTED &&
                    ((stays && is_stuck) || has_had_its_turn);
    if (facts->last->kind == ATTEMPT_CALL)
        remedy.cancel_fees = fees_cancel(facts->last->tx.fees, &facts->quote, facts->fee_max);
    return remedy;
}

size_t pending_make_way(struct remedy *remedies, size_t count) {
    size_t free_from = count;
    while (free_from > 0 && remedies[free_from - 1].yields) free_from--;
    for (struct remedy *remedy = remedies; remedy < remedies + free_from; remedy++)
        if (remedy->yields && remedy->cancel_fees.cap)
            *remedy = (struct remedy){REMEDY_CANCEL, .fees = remedy->cancel_fees};
    return free_from;
}
