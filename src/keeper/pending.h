/* What to do about the open nonce while it is not mined. No I/O. */
#pragma once

#include "keeper/entries.h"
#include "keeper/limits.h"

/* What a fresh simulation says of the pending call. */
enum validity {
    CALL_VALID,
    CALL_CHANGED,   /* Its job is due, but now needs other calldata or another gas limit. */
    CALL_STALE,     /* Its job is done, it would revert, or its bounty fell below the floors. */
    CALL_UNTRUSTED, /* The deployment is no longer the accepted one. */
};

struct pending_facts {
    const struct attempt *last;
    int64_t block;
    bool sent_privately;
    bool passed_on;   /* At an earlier block. The private endpoint may have dropped it for good. */
    bool underpriced; /* No node has taken it, and one said that it offers too little. */
    bool later_nonces_open; /* After a reorg. Their calls may be the job's new one. */
    enum validity validity;
    struct quote quote;
    wei cap_max; /* For the job's call now; 0 where the limits rule it out. */
};

enum move_kind {
    MOVE_WAIT,
    MOVE_RESEND,  /* The same bytes, in case they were dropped. */
    MOVE_REPLACE, /* With the job's call, at the given fees. */
    MOVE_CANCEL,
    MOVE_PASS_ON, /* A private call never reached a pool: the next action may have its nonce. */
};

struct move {
    enum move_kind kind;
    struct tx_fees fees;
};

struct move pending_move(const struct limits *limits, const struct pending_facts *facts);
