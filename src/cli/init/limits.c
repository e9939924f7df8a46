#include "cli/init/limits.h"

#include "base/setting_table.h"

enum { HEADROOM = 2, TWO_DIGITS_MAX = 99 };

struct draft {
    struct init_limits limits;
    struct buffer lines;
};

static wei default_of(const char *name, enum wei_unit unit) {
    wei amount;
    INVARIANT(wei_parse(&amount, setting_find(name)->fallback, unit));
    return amount;
}

/* To two significant digits. */
static wei round_up(wei amount) {
    wei step = 1;
    while (amount / step > TWO_DIGITS_MAX) step *= 10;
    return (amount + step - 1) / step * step;
}

/* A default is only ever raised. */
static void raise_to(struct draft *draft, const char *name, enum wei_unit unit, wei amount,
                     const char *comment) {
    if (amount <= default_of(name, unit)) return;
    struct arena *arena = draft->lines.arena;
    const char *setting = arena_printf(arena, "%s=%s", name, wei_text(arena, amount, unit));
    text_list_add(arena, &draft->limits.settings, setting);
    buffer_printf(&draft->lines, "# %s\n%s\n", comment, setting);
}

struct init_limits init_limits_fit(struct arena *arena, const struct fee_history *fees,
                                   const struct chain *chain) {
    wei tip = wei_max(fees->tip, chain->tip_min);
    wei usual = fees->base_median + tip, high = fees->base_high + tip;
    wei unpaid_max = round_up(wei_times(usual, HEADROOM));
    struct draft draft = {.limits.text = "", .lines.arena = arena};
    raise_to(&draft, "MAX_UNPAID_FEE_GWEI", UNIT_GWEI, unpaid_max,
             "A call that pays nothing waits while gas costs over twice the usual price.");
    if (!draft.limits.settings.count) return draft.limits;

    raise_to(&draft, "MAX_FEE_GWEI", UNIT_GWEI,
             round_up(wei_times(wei_max(unpaid_max, high), HEADROOM)),
             "No call pays more than this, which leaves room for a replacement or a cancel.");
    int64_t gas_max = (int64_t)default_of("MAX_GAS", UNIT_WEI);
    raise_to(
        &draft, "MAX_DAILY_SPEND_ETH", UNIT_ETHER, round_up(wei_times(unpaid_max, gas_max)),
        arena_printf(arena,
                     "In %s. It buys one call of MAX_GAS at twice the usual price; raise it if "
                     "your jobs need more in a day.",
                     chain->coin));
    draft.limits.text = arena_printf(
        arena,
        "\n# When this file was made, gas here usually cost %s gwei and at most %s, tip included.\n"
        "# The default limits would hold calls back.\n%s",
        wei_text(arena, round_up(usual), UNIT_GWEI), wei_text(arena, round_up(high), UNIT_GWEI),
        buffer_text(&draft.lines));
    return draft.limits;
}
