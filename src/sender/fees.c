#include "sender/fees.h"

enum { QUOTE_MULTIPLE_MAX = 3 };

/* An eighth more is enough for every client's pool to take a replacement. */
static wei plus_an_eighth(wei amount) {
    return wei_scale_ceil(amount, 9, 8);
}

struct tx_fees fees_clamp(struct tx_fees fees, wei cap_max) {
    wei cap = wei_min(fees.cap, cap_max);
    return (struct tx_fees){.cap = cap, .tip = wei_min(fees.tip, cap)};
}

bool fees_below_quote(struct tx_fees fees, const struct quote *quote) {
    return fees.cap < quote->fees.cap || fees.tip < quote->fees.tip;
}

static wei least_above(wei fee) {
    return wei_max(plus_an_eighth(fee), 1);
}

struct tx_fees fees_cancel(struct tx_fees old, const struct quote *quote, wei ceiling) {
    struct tx_fees fees = {.cap = wei_max(quote->fees.cap, least_above(old.cap)),
                           .tip = wei_max(quote->fees.tip, least_above(old.tip))};
    return fees_clamp(fees, ceiling);
}

bool fees_outbid(struct tx_fees *out, struct tx_fees old, const struct quote *quote, wei cap_max) {
    *out = fees_cancel(old, quote, wei_min(cap_max, QUOTE_MULTIPLE_MAX * quote->fees.cap));
    /* A cap under the base fee can only be raised together with the tip, however high that is. */
    bool tip_is_fair = out->tip <= QUOTE_MULTIPLE_MAX * wei_max(quote->fees.tip, 1);
    return out->cap >= least_above(old.cap) && (tip_is_fair || old.cap < quote->base);
}

wei fees_cancellable_cap(wei ceiling) {
    return ceiling * 8 / 9;
}
