/* What differs from chain to chain, from the table in chains.json. */
#pragma once

#include "base/error.h"
#include "base/wei.h"

enum billing { BILLING_GAS_USED, BILLING_GAS_LIMIT };

/* What is charged on top of gas. */
enum l1_fee {
    L1_FEE_DETECT, /* The OP stack's, if its oracle has code. */
    L1_FEE_NONE,
    L1_FEE_OP,
    L1_FEE_SCROLL,
    L1_FEE_MANTLE,
};

/* What a contract reads as block.number. */
enum block_number {
    BLOCK_NUMBER_L1, /* The one that the header names, as on Arbitrum; its own if it names none. */
    BLOCK_NUMBER_OWN,
};

/* How a block gets its time. */
enum block_time {
    BLOCK_TIME_DETECT, /* As far as its blocks and its node's pending block show. */
    BLOCK_TIME_SLOTS,  /* Its slot's, and slots can be missed. */
    BLOCK_TIME_STEPS,  /* One slot after its parent's, so it catches up after an outage. */
    BLOCK_TIME_CLOCK,  /* Its maker's clock, which may repeat the parent's. */
    BLOCK_TIME_UNEVEN, /* Nothing is certain but that it is not before its parent's. */
};

struct chain {
    const char *name;
    const char *coin;     /* The symbol that follows an amount. */
    const char *explorer; /* Without a final slash; NULL if there is none. */
    int64_t slot_ms;      /* The usual time between blocks; 0 if there is none. */
    enum block_time block_time;
    enum billing billing;
    enum l1_fee l1_fee;
    wei tip_min; /* Also the least gas price, where there is no base fee. */
    enum block_number block_number;
};

/* The table's entry, or safe guesses for a chain that it lacks. */
struct chain chain_find(struct arena *arena, int64_t id);

/* Such as "0.25 ETH". */
const char *chain_amount(struct arena *arena, const struct chain *chain, wei amount);

/* The facts' names in the table and in manifests, separated by commas. */
extern const char CHAIN_FACTS[];
/* Changes one of CHAIN_FACTS. A wrong value is a usage error, and changes nothing. */
MUST_USE bool chain_set(struct arena *arena, struct chain *chain, const char *fact,
                        const char *text, struct error *err);
