#include "keeper/limits.h"

#include <inttypes.h>

enum { BUMP_AFTER_BLOCKS_MAX = 1000000, OVERDUE_S_MAX = 1000000000 };

bool limits_read(struct limits *out, struct settings *settings, const struct chain *chain,
                 struct error *err) {
    out->chain = chain;
    return settings_integer(settings, &out->gas_max, "MAX_GAS", TX_TRANSFER_GAS, TX_GAS_MAX, err) &&
           settings_amount(settings, &out->fee_max, "MAX_FEE_GWEI", UNIT_GWEI, 0, err) &&
           settings_amount(settings, &out->bounty_min, "MIN_BOUNTY_ETH", UNIT_ETHER, 0, err) &&
           settings_amount(settings, &out->profit_min, "MIN_PROFIT_ETH", UNIT_ETHER, -WEI_MAX,
                           err) &&
           settings_amount(settings, &out->unpaid_fee_max, "MAX_UNPAID_FEE_GWEI", UNIT_GWEI, 0,
                           err) &&
           settings_amount(settings, &out->daily_spend_max, "MAX_DAILY_SPEND_ETH", UNIT_ETHER, 0,
                           err) &&
           settings_amount(settings, &out->value_max, "MAX_VALUE_ETH", UNIT_ETHER, 0, err) &&
           settings_integer(settings, &out->bump_after_blocks, "BUMP_AFTER_BLOCKS", 1,
                            BUMP_AFTER_BLOCKS_MAX, err) &&
           settings_integer(settings, &out->overdue_s, "OVERDUE_S", 1, OVERDUE_S_MAX, err);
}

wei limits_ceiling(const struct limits *limits, wei action_fee_max, bool pays_nothing) {
    if (action_fee_max) return action_fee_max;
    return pays_nothing ? limits->unpaid_fee_max : WEI_MAX;
}

/* The highest price at which `gas` costs no more than `funds`; -1 if there is none. */
static wei price_within(wei funds, int64_t gas, const struct prospect *prospect) {
    funds -= prospect->extra_fee + prospect->value;
    return funds < 0 ? -1 : funds / gas;
}

static const char *ether(struct arena *arena, wei amount) {
    return wei_text(arena, amount, UNIT_ETHER);
}

static const char *gwei(struct arena *arena, wei amount) {
    return wei_text(arena, amount, UNIT_GWEI);
}

/* The limits that no lower price could meet. */
static const char *object_to_call(const struct limits *limits, struct arena *arena,
                                  const struct prospect *prospect, wei ceiling) {
    if (prospect->value > limits->value_max)
        return arena_printf(arena, "it would carry %s, over MAX_VALUE_ETH (%s)",
                            chain_amount(arena, limits->chain, prospect->value),
                            ether(arena, limits->value_max));
    if (prospect->gas.does_less)
        return arena_printf(arena,
                            "within MAX_GAS (%" PRId64 ") it succeeds without doing all its work, "
                            "which uses %" PRId64 " gas; raise MAX_GAS or, if a part is enough, "
                            "give the action a `gas`",
                            limits->gas_max, prospect->gas.expected);
    if (prospect->gas.least > limits->gas_max)
        return arena_printf(arena, "it needs %" PRId64 " gas, over MAX_GAS (%" PRId64 ")",
                            prospect->gas.least, limits->gas_max);
    if (prospect->paid && prospect->bounty < limits->bounty_min)
        return arena_printf(arena, "the bounty of %s is under MIN_BOUNTY_ETH (%s)",
                            chain_amount(arena, limits->chain, prospect->bounty),
                            ether(arena, limits->bounty_min));
    if (prospect->quote.least <= ceiling) return NULL;
    return arena_printf(
        arena, "%sgas costs at least %s gwei, over %s (%s)",
        prospect->fee_max ? "" : "it pays nothing, and ", gwei(arena, prospect->quote.least),
        prospect->fee_max ? "the action's max_fee" : "MAX_UNPAID_FEE_GWEI", gwei(arena, ceiling));
}

struct terms limits_apply(const struct limits *limits, struct arena *arena,
                          const struct prospect *prospect) {
    const struct chain *chain = limits->chain;
    wei ceiling = limits_ceiling(limits, prospect->fee_max, prospect->bounty == 0);
    wei price = wei_min(prospect->quote.price, wei_max(ceiling, prospect->quote.least));
    wei budget = limits->daily_spend_max - prospect->spent;
    struct terms terms = {
        .gas_limit = prospect->gas.is_unproven
                         ? limits->gas_max
                         : (int64_t)wei_min(prospect->gas.limit, limits->gas_max),
        .objection = object_to_call(limits, arena, prospect, ceiling),
    };
    terms.gas_billed =
        chain->billing == BILLING_GAS_LIMIT ? terms.gas_limit : prospect->gas.expected;
    terms.cost = wei_times(price, terms.gas_billed) + prospect->extra_fee;

    wei by_fee_max = fees_cancellable_cap(limits->fee_max);
    wei by_profit = prospect->paid ? price_within(prospect->bounty - limits->profit_min,
                                                  terms.gas_billed, prospect)
                                   : WEI_MAX;
    wei by_budget = price_within(budget, terms.gas_limit, prospect);
    wei by_balance = price_within(prospect->balance, terms.gas_limit, prospect);
    terms.is_unprofitable = prospect->paid && price <= by_balance && !prospect->ran_unpriced &&
                            (price > by_profit || prospect->bounty < limits->bounty_min);
    if (terms.objection) return terms;

    wei needed = wei_times(price, terms.gas_limit) + prospect->extra_fee + prospect->value;
    const char *or_else = prospect->gas.is_unproven
                              ? ". This node cannot prove a lower gas limit than MAX_GAS, but the "
                                "action's `gas` can give one"
                              : "";
    if (price > by_fee_max) {
        terms.objection = arena_printf(
            arena, "the fee of %s gwei, with room for a cancel, is over MAX_FEE_GWEI (%s)",
            gwei(arena, price), gwei(arena, limits->fee_max));
    } else if (price > by_profit) {
        terms.objection = arena_printf(
            arena, "the profit of %s is under MIN_PROFIT_ETH (%s)",
            chain_amount(arena, chain, prospect->bounty - terms.cost - prospect->value),
            ether(arena, limits->profit_min));
    } else if (price > by_budget) {
        terms.objection = arena_printf(arena, "it may cost %s, and MAX_DAILY_SPEND_ETH leaves %s%s",
                                       chain_amount(arena, chain, needed),
                                       ether(arena, wei_max(budget, 0)), or_else);
    } else if (price > by_balance) {
        terms.lacks_funds = true;
        terms.objection = arena_printf(
            arena, "it may cost %s, and the wallet's balance is %s; fund it%s",
            chain_amount(arena, chain, needed), ether(arena, prospect->balance), or_else);
    } else {
        terms.cap_max = wei_min(wei_min(wei_min(by_fee_max, ceiling), by_profit),
                                wei_min(by_budget, by_balance));
    }
    return terms;
}
