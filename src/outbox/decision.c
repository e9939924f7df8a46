#include "outbox/decision.h"

#include "base/backoff.h"
#include "base/clock.h"

enum {
    BACKOFF_MS_MIN = 250,
    BACKOFF_MS_MAX = 5 * MS_PER_MINUTE,
    GONE_BACKOFF_MS = MS_PER_HOUR,
    UNCLEAR_TRIES_MAX = 4,
    LIMITED_TRIES_MAX = 10,
};

static enum pending_action follow_policy(const struct pending_facts *facts) {
    if (facts->policy == UNCLEAR_HOLD) return ACTION_HOLD;
    /* A late arrival must not come after the next post. */
    if (!facts->settled) return ACTION_SETTLE;
    return facts->policy == UNCLEAR_RESEND ? ACTION_RELEASE : ACTION_SKIP;
}

enum pending_action pending_decide(const struct pending_facts *facts) {
    if (facts->status == PENDING_UNSENT) return facts->withdrawn ? ACTION_DROP : ACTION_SEND;
    if (facts->status == PENDING_HELD && facts->policy == UNCLEAR_HOLD)
        return ACTION_AWAIT_OPERATOR;
    /* Neither a key nor a lookup reaches the place where it was sent. */
    if (facts->retargeted) return follow_policy(facts);
    if (facts->key_lifetime_ms == KEY_LASTS)
        return facts->withdrawn ? ACTION_SHELVE : ACTION_REPEAT;
    if (!facts->can_look_up) return follow_policy(facts);

    if (facts->finding == FINDING_NONE) return ACTION_LOOK_UP;
    if (facts->finding == FINDING_TOO_EARLY) return facts->settled ? ACTION_LOOK_UP : ACTION_SETTLE;
    /* The text is unique, so a refused repeat proves an earlier send. A refused first send cannot.
     */
    if (facts->status == PENDING_DUPLICATE) return facts->attempts ? ACTION_CREDIT : ACTION_PARK;
    if (facts->contested) return follow_policy(facts);
    if (facts->finding == FINDING_MISSING) return ACTION_RELEASE;
    bool is_key_remembered = facts->age_ms >= 0 && facts->age_ms < facts->key_lifetime_ms;
    return is_key_remembered && !facts->withdrawn ? ACTION_REPEAT : follow_policy(facts);
}

enum send_outcome pending_weigh_doubt(enum doubt *doubt, bool is_probe, enum send_outcome outcome) {
    bool others_pass = *doubt == DOUBT_PROBE_PASSED;
    *doubt = is_probe && outcome == SEND_POSTED ? DOUBT_PROBE_PASSED : DOUBT_NONE;
    if (outcome != SEND_DOUBTED) return outcome;
    if (others_pass) return SEND_REFUSED;
    if (!is_probe) *doubt = DOUBT_PROBE_DUE;
    return SEND_FAILED;
}

int64_t pending_backoff_ms(enum send_outcome last_outcome, int failures) {
    if (last_outcome == SEND_GONE) return GONE_BACKOFF_MS;
    return backoff_after(failures, BACKOFF_MS_MIN, BACKOFF_MS_MAX);
}

bool pending_is_failing(enum send_outcome last_outcome, int failures) {
    return last_outcome == SEND_FAILED || last_outcome == SEND_GONE ||
           failures >= (last_outcome == SEND_LIMITED ? LIMITED_TRIES_MAX : UNCLEAR_TRIES_MAX);
}
