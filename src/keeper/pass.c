#include "keeper/pass.h"

enum eval pass_complete(struct keeper *keeper, pass_step *step, void *result, struct error *err) {
    for (;;) {
        enum eval progress = step(keeper, result, err);
        if (progress != EVAL_PENDING) return progress;
        INVARIANT(reader_has_pending(keeper->reader));
        if (!reader_fetch(keeper->reader, err)) return EVAL_UNANSWERED;
    }
}

bool pass_record(struct keeper *keeper, const char *kind, const char *detail, struct error *err) {
    const struct state *state = keeper->options.state;
    struct history_entry entry = {.state_id = state->id,
                                  .at_ms = keeper->now_ms,
                                  .kind = kind,
                                  .detail = detail,
                                  .digest = keeper->options.profile->digest,
                                  .revision = keeper->trust.identity->revision};
    return history_add(state->store, &entry, err);
}
