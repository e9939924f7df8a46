/* What to do about open nonces while they are not mined. No I/O. */
#pragma once

#include "sender/entries.h"
#include "sender/fees.h"

/* Private endpoints give up after this, and ignore bytes that they have seen. A public call that
 * has waited as long is stuck for a cause that we cannot see. */
enum { PENDING_PATIENCE_BLOCKS = 25 };

/* What a fresh simulation says of the pending call. */
enum validity {
    CALL_VALID,
    CALL_CHANGED,    /* Its job is due, but now needs other calldata or another gas limit. */
    CALL_STALE,      /* Its job is done, it would revert, or its bounty fell below the floors. */
    CALL_UNKNOWN,    /* The node gave no answer on it. */
    CALL_UNACCEPTED, /* The deployment is no longer the accepted one. */
};

/* What nodes have answered to the newest attempt since this process first sent it. */
enum broadcast_state {
    DELIVERY_UNKNOWN,
    DELIVERY_TAKEN,
    DELIVERY_UNDERPRICED,
    DELIVERY_REFUSED,
};

struct pending_facts {
    const struct attempt *last;
    int64_t first_block; /* Since when its job has held this nonce. */
    int64_t block;
    enum broadcast_state delivery;
    bool sent_privately;
    bool job_recurs; /* At a later nonce, after a reorg. That may be the job's new call. */
    enum validity validity;
    struct quote quote;
    wei tip_floor;
    wei cap_max; /* For the job's call now; 0 where the limits rule it out. */
    wei fee_max; /* For a cancel. */
    int64_t bump_after_blocks;
};

enum remedy_kind {
    REMEDY_WAIT,
    REMEDY_RESEND,  /* The same bytes, in case they were dropped. */
    REMEDY_REPLACE, /* With the job's call, at the given fees. */
    REMEDY_CANCEL,
};

struct remedy {
    enum remedy_kind kind;
    struct tx_fees fees;
    bool yields; /* It is stuck, so another job's call should take the nonce if one can. */
    struct tx_fees cancel_fees; /* Zeroed if it is a cancel already. */
};

struct remedy pending_remedy(const struct pending_facts *facts);
/* Takes the remedies of all open nonces, and gives the first place that new calls may take. Those
 * that yield at the end are outbid; one that holds up others is cancelled. */
size_t pending_make_way(struct remedy *remedies, size_t count);
