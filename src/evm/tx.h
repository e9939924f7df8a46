/* Transactions: EIP-1559, and legacy with EIP-155. They carry no access list. */
#pragma once

#include "base/wei.h"
#include "evm/types.h"

enum { TX_TRANSFER_GAS = 21000 };
#define TX_GAS_MAX INT64_C(1000000000000) /* Above any chain's, and safe to multiply. */

struct tx_fees {
    wei cap; /* maxFeePerGas, or a legacy transaction's gasPrice. */
    wei tip; /* maxPriorityFeePerGas; a legacy transaction does not encode it. */
};

struct tx {
    bool legacy;
    int64_t chain_id;
    int64_t nonce;
    int64_t gas;
    struct tx_fees fees;
    struct evm_call call;
};

struct tx_signature {
    uint8_t r[WORD_BYTES];
    uint8_t s[WORD_BYTES];
    uint8_t y_parity;
};

/* The gas that is charged before the call runs, and the least that is charged in all (EIP-7623). */
int64_t tx_intrinsic_gas(struct bytes data);
int64_t tx_floor_gas(struct bytes data);

/* The bytes whose hash is signed. */
struct bytes tx_encode_unsigned(struct arena *arena, const struct tx *tx);
/* The bytes that are sent; their hash is the transaction's. */
struct bytes tx_encode_signed(struct arena *arena, const struct tx *tx,
                              const struct tx_signature *signature);
/* Finds the signature in `raw`. False unless `raw` is exactly `tx` with that signature; whose it
 * is, the caller must check. */
MUST_USE bool tx_read_signature(struct arena *arena, struct tx_signature *out, const struct tx *tx,
                                struct bytes raw);
