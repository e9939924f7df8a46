/* A node's answers as checked values. Each reader takes a finished call, and fails with a fault if
 * the call failed or its result is malformed. */
#pragma once

#include "chain/rpc.h"
#include "evm/types.h"

enum { BLOOM_BYTES = 256 };

struct header {
    int64_t number;
    int64_t timestamp;
    struct hash hash;
    struct hash parent; /* Zero for the blocks that Hardhat mines in bulk. */
    wei base_fee;
    bool has_base_fee;
    int64_t gas_used; /* These two are 0 if the node gave none. */
    int64_t gas_limit;
    bool is_empty;
    bool has_bloom; /* Some chains leave it at zero in a block that has logs. */
    uint8_t bloom[BLOOM_BYTES];
    int64_t l1_number; /* What contracts read as block.number on Arbitrum's chains; else 0. */
};

struct receipt {
    struct hash tx_hash;
    int64_t block_number;
    struct hash block_hash;
    bool succeeded;
    int64_t gas_used;
    wei gas_price; /* Effective; 0 if the node gave none. */
    wei extra_fee; /* L1 and operator fees, which come on top of gas. */
    struct evm_log *logs;
    size_t log_count;
};

MUST_USE bool read_quantity(int64_t *out, const struct rpc_call *call, struct error *err);
MUST_USE bool read_wei(wei *out, const struct rpc_call *call, struct error *err);
MUST_USE bool read_bytes(struct arena *arena, struct bytes *out, const struct rpc_call *call,
                         struct error *err);
/* A block or a head as JSON; false if it is malformed. */
MUST_USE bool header_parse(struct header *out, const cJSON *block);
/* The time of the node's pending block; 0 unless that follows the head. Many give their head. */
int64_t header_pending_time(const struct rpc_call *call, const struct header *head);
/* A null result fails too: the node lacks the block. */
MUST_USE bool read_header(struct header *out, const struct rpc_call *call, struct error *err);
/* *out is NULL where the node has none, or none in a block yet. */
MUST_USE bool read_receipt(struct arena *arena, struct receipt **out, const struct rpc_call *call,
                           struct error *err);
/* The logs of a receipt or a simulated call: only address, topics and data. One that is malformed
 * is left out, since it must not keep a nonce from closing. */
void read_call_logs(struct arena *arena, struct receipt *out, const cJSON *call);
/* One log as JSON; false if it is malformed. */
MUST_USE bool log_parse(struct arena *arena, struct evm_log *out, const cJSON *log);
/* A JSON array of logs. */
MUST_USE bool read_logs(struct arena *arena, struct evm_log **out, size_t *count, const cJSON *logs,
                        struct error *err);

/* The params of eth_getLogs: for the block with that hash, or without one for the range. */
const char *logs_params(struct arena *arena, int64_t from, int64_t to, const struct hash *block,
                        const struct log_filter *filter, bool any_address);
/* Those of eth_subscribe. */
const char *logs_subscription_params(struct arena *arena, const struct log_filter *filter);

/* eth_getBlockByNumber, for a number or a tag such as "latest". */
struct rpc_call header_call(struct arena *arena, int64_t number);
MUST_USE bool header_fetch(struct rpc *rpc, struct header *out, const char *tag, struct error *err);
/* Whether the answer says that no block has that height, nor will: Filecoin's null round. */
bool header_is_null_round(const struct rpc_call *call);
/* The newest block at or below a height. */
MUST_USE bool header_fetch_at(struct rpc *rpc, struct header *out, int64_t number,
                              struct error *err);
/* Fails unless the call gave a header, or if that has the known one's height but another hash. */
MUST_USE bool header_check_fork(const struct header *known, const struct rpc_call *call,
                                struct error *err);
/* A block on the chain that leads to `later`. Fails if the endpoint that answers is on another. */
MUST_USE bool header_fetch_below(struct rpc *rpc, struct header *out, int64_t number,
                                 const struct header *later, struct error *err);

struct finality {
    const char *tag; /* "finalized" or "safe"; NULL to count confirmations. */
    int64_t confirmations;
};

MUST_USE bool finality_read(struct finality *out, struct settings *settings, struct error *err);
/* The newest block that counts as final. A node that lacks the tag is a usage error. */
MUST_USE bool finality_fetch(struct rpc *rpc, struct header *out, const struct finality *finality,
                             struct error *err);
