/* What the chain says of a wallet's nonces. */
#pragma once

#include "chain/reader.h"

struct wallet_calls {
    const struct rpc_call *confirmed; /* At the reader's block. */
    const struct rpc_call *pending;   /* One node's view of its pool: only a warning sign. */
    const struct rpc_call *balance;
};

struct wallet_facts {
    int64_t confirmed;
    int64_t pending;
    wei balance;
};

struct wallet_calls wallet_ask(struct reader *reader, struct arena *arena,
                               const struct address *wallet);
MUST_USE bool wallet_fetch(struct reader *reader, struct arena *arena, struct wallet_facts *out,
                           const struct address *wallet, struct error *err);
/* For an operator's command: the same at the latest block, with a reader of it. */
MUST_USE bool wallet_fetch_latest(struct rpc *rpc, struct arena *arena, struct reader **reader,
                                  struct wallet_facts *out, const struct address *wallet,
                                  struct error *err);

const struct rpc_call *wallet_ask_receipt(struct reader *reader, struct arena *arena,
                                          const struct hash *hash);

/* How many transactions the wallet had sent by that block. False if the node cannot show it. */
MUST_USE bool wallet_nonce_at(struct reader *reader, struct arena *arena, int64_t *out,
                              const struct address *wallet, int64_t block);

struct nonce_use {
    struct hash hash;
    int64_t block;
};

/* Finds the transaction that had used the nonce by the reader's block. False if the node cannot
 * show it, which proves nothing. */
MUST_USE bool wallet_find_use(struct reader *reader, struct arena *arena, struct nonce_use *out,
                              const struct address *wallet, int64_t nonce);
