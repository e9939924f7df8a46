#include "keeper/open_calls.h"

#include <inttypes.h>
#include <string.h>

/* With one place, a job's new call can only replace its old one. With more, the old one could be
 * mined besides, so it counts until its nonce is closed. */
void open_calls_list(struct plan_inputs *inputs, const struct sender *sender,
                     const struct journal *journal, int64_t now_ms) {
    struct arena *arena = inputs->pricing.arena;
    size_t awaited = sender_awaited(sender);
    bool has_one_place =
        awaited <= 1 && sender_places(sender, inputs->profile->per_block, now_ms) == 1;
    wei *besides = ARENA_NEW(arena, wei, awaited);
    wei reserved = journal_reserved(journal, 0, journal->nonce_count, now_ms);
    struct open_call *calls = NULL;
    for (size_t place = 0; place < awaited; place++) {
        const struct open_nonce *nonce = &journal->nonces[place];
        besides[place] = reserved - journal_reserved(journal, place, place + 1, now_ms);
        for (size_t i = 0; i < nonce->count; i++) {
            bool is_newest = i + 1 == nonce->count;
            if (nonce->attempts[i].kind == ATTEMPT_CALL && (is_newest || !has_one_place))
                *ARENA_PUSH(arena, calls, inputs->open_count) =
                    (struct open_call){attempt_copy(arena, &nonce->attempts[i]), place, is_newest};
        }
    }
    inputs->open = calls;
    inputs->reserved_besides = besides;
    inputs->awaited = awaited;
}

/* What keeps a transaction that offers too little from being replaced, or NULL. */
static const char *find_replacement_bar(const struct plan *plan, const struct pricing *pricing,
                                        const struct attempt *open) {
    wei fee_max = pricing->limits->fee_max;
    wei cap_max = open->kind == ATTEMPT_CALL ? fees_cancellable_cap(fee_max) : fee_max;
    if (open->tx.fees.cap >= pricing->quote.least) return NULL;
    if (pricing->quote.least > cap_max)
        return arena_printf(pricing->arena, "a replacement would be over MAX_FEE_GWEI (%s)",
                            wei_text(pricing->arena, fee_max, UNIT_GWEI));
    for (size_t place = 0; place < plan->inputs.awaited; place++) {
        const struct candidate *job = plan->reviewed[place];
        if (job && job->verdict.state == JOB_HELD_BACK &&
            job->open->attempt.tx.nonce == open->tx.nonce)
            return arena_printf(pricing->arena, "a replacement is held back: %s",
                                job->verdict.reason);
    }
    return NULL;
}

struct verdict open_call_verdict(const struct plan *plan, const struct pricing *pricing,
                                 const struct sender *sender, const struct attempt *open,
                                 size_t place) {
    /* The job may have had another name when the call was signed. */
    const struct candidate *job = place < plan->inputs.awaited ? plan->reviewed[place] : NULL;
    bool is_known =
        job && job->verdict.job && strcmp(job->open->attempt.job.name, open->job.name) == 0;
    const char *bar = find_replacement_bar(plan, pricing, open);
    const char *refusal = sender_refusal(sender, open);
    struct arena *arena = pricing->arena;
    return (struct verdict){
        .action =
            is_known ? job->verdict.action : profile_action(plan->inputs.profile, open->job.action),
        .job = is_known ? job->verdict.job : arena_strdup(arena, open->job.name),
        .state = JOB_OPEN,
        .reason = arena_printf(arena,
                               "a transaction is open: its %s at nonce %" PRId64
                               " offers up to %s gwei, and gas costs %s%s%s%s%s",
                               attempt_kind_name(open->kind), open->tx.nonce,
                               wei_text(arena, open->tx.fees.cap, UNIT_GWEI),
                               wei_text(arena, pricing->quote.price, UNIT_GWEI), bar ? "; " : "",
                               bar ? bar : "", refusal ? "; the node refuses it: " : "",
                               refusal ? refusal : ""),
        .is_due = true,
    };
}
