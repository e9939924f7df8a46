#include "keeper/pending.h"

/* Private endpoints give up after this, and ignore bytes that they have seen. */
enum { PRIVATE_LIFE_BLOCKS = 25 };

static struct move bump_or_resend(const struct limits *limits, const struct pending_facts *facts,
                                  enum move_kind bump, wei cap_max) {
    struct tx_fees old = facts->last->tx.fees, fees;
    bool overdue = facts->block - facts->last->block >= limits->bump_after_blocks &&
                   fees_below_quote(old, &facts->quote);
    if ((overdue || facts->underpriced) && fees_outbid(&fees, old, &facts->quote, cap_max))
        return (struct move){bump, fees};
    return (struct move){.kind = MOVE_RESEND};
}

struct move pending_move(const struct limits *limits, const struct pending_facts *facts) {
    const struct attempt *last = facts->last;
    int64_t age = facts->block - last->block;
    bool cancelling = last->kind == ATTEMPT_CANCEL;
    /* One attempt a block, and no verdict from a block older than the attempt. */
    if (age <= 0)
        return (struct move){.kind = cancelling || facts->validity == CALL_VALID ? MOVE_RESEND
                                                                                 : MOVE_WAIT};
    if (facts->sent_privately && (cancelling || facts->passed_on || facts->validity != CALL_VALID ||
                                  age >= PRIVATE_LIFE_BLOCKS))
        return (struct move){.kind = MOVE_PASS_ON};
    if (cancelling) return bump_or_resend(limits, facts, MOVE_CANCEL, limits->fee_max);

    struct tx_fees fees;
    switch (facts->validity) {
    case CALL_VALID: return bump_or_resend(limits, facts, MOVE_REPLACE, facts->cap_max);
    case CALL_CHANGED:
        if (!facts->later_nonces_open &&
            fees_outbid(&fees, last->tx.fees, &facts->quote, facts->cap_max))
            return (struct move){MOVE_REPLACE, fees};
        break;
    case CALL_UNTRUSTED:
        if (age < limits->bump_after_blocks) return (struct move){.kind = MOVE_WAIT};
        break;
    case CALL_STALE: break;
    }
    return (struct move){MOVE_CANCEL, fees_cancel(last->tx.fees, &facts->quote, limits->fee_max)};
}
