/* Questions about one block. Asking does no I/O: it gives a call that is RPC_PENDING until the next
 * reader_fetch, which sends all that is pending as one batch. Asking again gives the same call, so
 * a decision can simply be run again until it lacks nothing. */
#pragma once

#include "chain/objects.h"

struct reader;

/* The reader and its calls live in the arena. */
struct reader *reader_create(struct arena *arena, struct rpc *rpc, const struct header *block);
const struct header *reader_block(const struct reader *reader);

/* `params` is a whole JSON array. */
const struct rpc_call *reader_ask(struct reader *reader, const char *method, const char *params);
/* `arguments` is the JSON before the block parameter, without brackets. The block goes by its hash
 * where the endpoint takes that, else by its number. */
const struct rpc_call *reader_ask_at_block(struct reader *reader, const char *method,
                                           const char *arguments);

/* eth_call. `from` may be NULL, and `gas` 0. */
const struct rpc_call *reader_call(struct reader *reader, const struct address *from,
                                   const struct evm_call *call, int64_t gas);
const struct rpc_call *reader_estimate(struct reader *reader, const struct address *from,
                                       const struct evm_call *call);
/* eth_getCode, eth_getBalance or eth_getTransactionCount. */
const struct rpc_call *reader_account(struct reader *reader, const char *method,
                                      const struct address *address);
/* The transaction object of a call, as JSON. */
char *reader_call_json(struct arena *arena, const struct address *from, const struct evm_call *call,
                       int64_t gas);

bool reader_has_pending(const struct reader *reader);
/* Fails as rpc_batch does. Afterwards nothing is pending, either way. */
MUST_USE bool reader_fetch(struct reader *reader, struct error *err);
