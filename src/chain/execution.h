/* A call as the node is to run it, and its JSON. No I/O. */
#pragma once

#include "chain/objects.h"

/* Most nodes show a call without a price a base fee of 0, and make one with a price pay for its
 * gas. So the sender of a priced call is lent the money by a state override. Where the node is
 * proven to take no override, the call is run without its price. */
struct execution {
    const struct address *from; /* NULL for nobody in particular. */
    struct evm_call call;
    int64_t gas;       /* 0 for the node's own limit. */
    wei price;         /* For each unit of gas; 0 for none. */
    bool pays_itself;  /* The sender can afford gas and price, so nothing is lent. */
    struct bytes code; /* Put at the sender's address. The call may then be RPC_UNSUPPORTED. */
    /* Only its result or revert is wanted, so it may travel in a bulk call that undoes it. */
    bool may_share;
    bool is_static; /* It promises to write nothing, which makes a bulk call cheaper. */
};

/* The block in which a call that is sent now would land. */
struct next_block {
    int64_t number;
    int64_t timestamp;
    wei base_fee; /* 0 for the head's. */
    /* The chain makes blocks on demand. Where its node takes no block overrides, calls run at the
     * "pending" tag, and see the time that the node would give its next block. */
    bool may_use_pending;
};

enum outlook { OUTLOOK_HEAD, OUTLOOK_OVERRIDES, OUTLOOK_PENDING };

/* Where calls run: on the state of one block, and in that block or the next. */
struct viewpoint {
    struct header block;
    const char *by_hash; /* The block as a parameter. */
    const char *by_number;
    enum outlook outlook;
    struct next_block next; /* What calls see. */
    bool takes_overrides;   /* Of state. */
};

extern const struct address NOBODY;

struct viewpoint viewpoint_of(struct arena *arena, const struct header *block);
/* Returns to the head. */
void viewpoint_look_back(struct viewpoint *viewpoint);
/* Completes the open array in `params` with the block and the JSON `after` it. */
struct rpc_call viewpoint_call(const struct viewpoint *viewpoint, const char *method,
                               struct buffer *params, const char *after);

const struct address *execution_sender(const struct execution *execution);
bool execution_needs_override(const struct execution *execution);
struct rpc_call execution_call(const struct execution *execution, struct arena *arena,
                               const struct viewpoint *viewpoint);
/* The bulk program on this input, for calls with the execution's sender and price. */
struct rpc_call execution_bulk_call(const struct execution *execution, struct arena *arena,
                                    const struct viewpoint *viewpoint, struct bytes input);

/* Nodes differ in how much they let an estimate say. Each form says less than the one before. */
enum estimate_form { ESTIMATE_AHEAD, ESTIMATE_AT_NUMBER, ESTIMATE_BARE };
struct rpc_call execution_estimate(const struct execution *execution, struct arena *arena,
                                   const struct viewpoint *viewpoint, enum estimate_form form);

/* The parts of a request, for an eth_simulateV1. */
void execution_put_transaction(struct buffer *out, const char *key,
                               const struct execution *execution);
/* The state override that lends its sender the money, and puts its code there. */
void execution_put_funding(struct buffer *out, const char *key, const struct execution *execution);
