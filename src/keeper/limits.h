/* The operator's limits, and what they allow one call. */
#pragma once

#include "keeper/fees.h"

struct limits {
    int64_t gas_max;
    wei fee_max;
    wei bounty_min;
    wei profit_min;
    wei unpaid_fee_max;
    wei daily_spend_max;
    int64_t bump_after_blocks;
};

MUST_USE bool limits_read(struct limits *out, struct settings *settings, struct error *err);

struct prospect {
    bool paid;
    wei bounty;
    int64_t gas_estimate;
    wei extra_fee; /* Charged on top of gas. */
    struct quote quote;
    wei spent; /* Of the daily ceiling, with what other open nonces reserve. */
    wei balance;
};

struct terms {
    int64_t gas_limit;
    wei cost;              /* Expected, if it is mined in the next block. */
    wei cap_max;           /* No limit is passed at any price up to this. */
    const char *objection; /* The limit that rules the call out for now, or NULL. */
};

int64_t limits_gas(const struct limits *limits, int64_t estimate);
struct terms limits_apply(const struct limits *limits, struct arena *arena,
                          const struct prospect *prospect);
