#include "outbox/destinations/sign_ins.h"

#include <string.h>

#include "base/clock.h"

enum {
    AHEAD_MS_MAX = 6 * MS_PER_HOUR,
    REFUSAL_MS = 4 * MS_PER_HOUR, /* Eight on the first day, and six on later ones. */
};

static int64_t share_ms(const struct sign_ins *sign_ins) {
    return (MS_PER_DAY + AHEAD_MS_MAX) / sign_ins->per_day_max;
}

void sign_ins_restore(struct sign_ins *sign_ins, int64_t spent_ms, const char *refused_credentials,
                      int64_t now_ms) {
    if (!sign_ins->per_day_max) return;
    sign_ins->is_refused = strcmp(refused_credentials, sign_ins->credentials) == 0;
    if (*refused_credentials && !sign_ins->is_refused) spent_ms = 0;
    /* Anything later was written by a clock that ran ahead. */
    int64_t latest_ms = now_ms + AHEAD_MS_MAX + (sign_ins->is_refused ? REFUSAL_MS : 0);
    sign_ins->spent_ms = spent_ms < latest_ms ? spent_ms : latest_ms;
}

const char *sign_ins_refused_credentials(const struct sign_ins *sign_ins) {
    return sign_ins->is_refused ? sign_ins->credentials : "";
}

int64_t sign_ins_next_ms(const struct sign_ins *sign_ins) {
    if (!sign_ins->per_day_max || sign_ins->is_signed_in) return 0;
    return sign_ins->spent_ms + share_ms(sign_ins) - AHEAD_MS_MAX;
}

void sign_ins_count(struct sign_ins *sign_ins, enum sign_in_outcome outcome, int64_t now_ms) {
    if (sign_ins->spent_ms < now_ms) sign_ins->spent_ms = now_ms;
    sign_ins->spent_ms += outcome == SIGN_IN_REFUSED ? REFUSAL_MS : share_ms(sign_ins);
    sign_ins->is_signed_in = outcome == SIGN_IN_PASSED;
    if (outcome != SIGN_IN_FAILED) sign_ins->is_refused = outcome == SIGN_IN_REFUSED;
}
