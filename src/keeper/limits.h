/* The operator's limits, and what they allow one call. No I/O. */
#pragma once

#include "sender/fees.h"

enum { TYPICAL_CALL_GAS = 200000 }; /* Stands in where no call has been priced. */

struct limits {
    const struct chain *chain;
    int64_t gas_max;
    wei fee_max;
    wei bounty_min;
    wei profit_min;
    wei unpaid_fee_max;
    wei daily_spend_max;
    wei value_max;
    int64_t bump_after_blocks;
    int64_t overdue_s;
};

MUST_USE bool limits_read(struct limits *out, struct settings *settings, const struct chain *chain,
                          struct error *err);

struct gas_need {
    int64_t expected;
    int64_t least;    /* A lower limit may change what the call does. */
    int64_t limit;    /* With a margin. */
    bool is_unproven; /* Nothing shows that this limit does all the work, so it gets MAX_GAS. */
    bool does_less;   /* It succeeds within MAX_GAS, but does not do the same. */
};

struct prospect {
    bool paid;
    wei bounty;
    wei fee_max; /* The action's own; 0 for none. */
    struct gas_need gas;
    wei extra_fee; /* Charged on top of gas. */
    wei value;
    struct quote quote;
    wei spent; /* Of the daily ceiling, with what other open nonces reserve. */
    wei balance;
    bool ran_unpriced; /* For lack of funds, so its bounty may be higher than it seems. */
};

struct terms {
    int64_t gas_limit;
    int64_t gas_billed;
    wei cost;              /* Expected, if it is mined in the next block. */
    wei cap_max;           /* No limit is passed at any price up to this. */
    const char *objection; /* The limit that rules the call out for now, or NULL. */
    bool is_unprofitable;  /* And the wallet could pay for it otherwise. */
    bool lacks_funds;
};

/* The most that a call may pay for a unit of gas, besides MAX_FEE_GWEI. */
wei limits_ceiling(const struct limits *limits, wei action_fee_max, bool pays_nothing);
struct terms limits_apply(const struct limits *limits, struct arena *arena,
                          const struct prospect *prospect);
