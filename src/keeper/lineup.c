#include "keeper/lineup.h"

enum eval lineup_try_alone(const struct pricing *pricing, struct lineup_call *call) {
    if (!call->job) return call->outcome = EVAL_DONE;
    struct error err;
    call->outcome = offer_make(pricing, &call->offer, call->job, call->price, &err);
    if (eval_has_failed(call->outcome))
        call->fault = arena_strdup(pricing->arena, err.message);
    else if (call->outcome == EVAL_DONE && !call->offer.refusal)
        call->offer.terms = offer_terms(pricing, &call->offer, call->reserved);
    return call->outcome;
}

enum eval lineup_try(const struct pricing *pricing, struct lineup_call *const *calls,
                     size_t count) {
    bool waits = false;
    for (size_t i = 0; i < count; i++) waits |= lineup_try_alone(pricing, calls[i]) == EVAL_PENDING;
    return waits ? EVAL_PENDING : EVAL_DONE;
}
