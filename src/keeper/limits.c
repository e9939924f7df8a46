#include "keeper/limits.h"

#include <inttypes.h>

enum { GAS_MIN = 21000, BUMP_AFTER_BLOCKS_MAX = 1000000 };
#define GAS_MAX INT64_C(1000000000000)

bool limits_read(struct limits *out, struct settings *settings, struct error *err) {
    return settings_integer(settings, &out->gas_max, "MAX_GAS", GAS_MIN, GAS_MAX, err) &&
           settings_amount(settings, &out->fee_max, "MAX_FEE_GWEI", UNIT_GWEI, 0, err) &&
           settings_amount(settings, &out->bounty_min, "MIN_BOUNTY_ETH", UNIT_ETHER, 0, err) &&
           settings_amount(settings, &out->profit_min, "MIN_PROFIT_ETH", UNIT_ETHER, -WEI_MAX,
                           err) &&
           settings_amount(settings, &out->unpaid_fee_max, "MAX_UNPAID_FEE_GWEI", UNIT_GWEI, 0,
                           err) &&
           settings_amount(settings, &out->daily_spend_max, "MAX_DAILY_SPEND_ETH", UNIT_ETHER, 0,
                           err) &&
           settings_integer(settings, &out->bump_after_blocks, "BUMP_AFTER_BLOCKS", 1,
                            BUMP_AFTER_BLOCKS_MAX, err);
}

int64_t limits_gas(const struct limits *limits, int64_t estimate) {
    /* The margin covers state that changes between the estimate and the block. */
    bool margin_fits = estimate <= limits->gas_max - estimate / 4;
    return margin_fits ? estimate + estimate / 4 : limits->gas_max;
}

/* The highest price at which `gas` costs no more than `funds`; -1 if there is none. */
static wei price_within(wei funds, int64_t gas, const struct prospect *prospect) {
    return funds < prospect->extra_fee ? -1 : (funds - prospect->extra_fee) / gas;
}

static const char *ether(struct arena *arena, wei amount) {
    return wei_text(arena, amount, UNIT_ETHER);
}

static const char *gwei(struct arena *arena, wei amount) {
    return wei_text(arena, amount, UNIT_GWEI);
}

/* The limits that no lower price could meet. */
static const char *object_to_call(const struct limits *limits, struct arena *arena,
                                  const struct prospect *prospect) {
    if (prospect->gas_estimate > limits->gas_max)
        return arena_printf(arena, "it needs %" PRId64 " gas, over MAX_GAS (%" PRId64 ")",
                            prospect->gas_estimate, limits->gas_max);
    if (prospect->paid && prospect->bounty < limits->bounty_min)
        return arena_printf(arena, "the bounty of %s ETH is under MIN_BOUNTY_ETH (%s)",
                            ether(arena, prospect->bounty), ether(arena, limits->bounty_min));
    if (prospect->bounty == 0 && prospect->quote.base > limits->unpaid_fee_max)
        return arena_printf(
            arena, "it pays nothing, and the base fee of %s gwei is over MAX_UNPAID_FEE_GWEI (%s)",
            gwei(arena, prospect->quote.base), gwei(arena, limits->unpaid_fee_max));
    return NULL;
}

struct terms limits_apply(const struct limits *limits, struct arena *arena,
                          const struct prospect *prospect) {
    wei price = prospect->quote.price;
    struct terms terms = {
        .gas_limit = limits_gas(limits, prospect->gas_estimate),
        .cost = wei_times(price, prospect->gas_estimate) + prospect->extra_fee,
        .objection = object_to_call(limits, arena, prospect),
    };
    if (terms.objection) return terms;

    wei budget = limits->daily_spend_max - prospect->spent;
    wei by_ceiling = fees_cancellable_cap(limits->fee_max);
    wei by_profit = prospect->paid ? price_within(prospect->bounty - limits->profit_min,
                                                  prospect->gas_estimate, prospect)
                                   : WEI_MAX;
    wei by_budget = price_within(budget, terms.gas_limit, prospect);
    wei by_balance = price_within(prospect->balance, terms.gas_limit, prospect);
    wei needed = wei_times(price, terms.gas_limit) + prospect->extra_fee;
    if (price > by_ceiling)
        terms.objection = arena_printf(
            arena, "the fee of %s gwei, with room for a cancel, is over MAX_FEE_GWEI (%s)",
            gwei(arena, price), gwei(arena, limits->fee_max));
    else if (price > by_profit)
        terms.objection = arena_printf(arena, "the profit of %s ETH is under MIN_PROFIT_ETH (%s)",
                                       ether(arena, prospect->bounty - terms.cost),
                                       ether(arena, limits->profit_min));
    else if (price > by_budget)
        terms.objection =
            arena_printf(arena, "it may cost %s ETH, and MAX_DAILY_SPEND_ETH leaves %s",
                         ether(arena, needed), ether(arena, wei_max(budget, 0)));
    else if (price > by_balance)
        terms.objection =
            arena_printf(arena, "it may cost %s ETH, and the wallet's balance is %s; fund it",
                         ether(arena, needed), ether(arena, prospect->balance));
    else
        terms.cap_max = wei_min(wei_min(by_ceiling, by_profit), wei_min(by_budget, by_balance));
    return terms;
}
