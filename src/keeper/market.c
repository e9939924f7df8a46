#include "keeper/market.h"

#include <inttypes.h>

static const struct address ORACLE = {{0x42, [ADDRESS_BYTES - 1] = 0x0F}};
static const char GET_L1_FEE[] = "0x49948e0e";       /* getL1Fee(bytes) */
static const char GET_OPERATOR_FEE[] = "0x275aedd2"; /* getOperatorFee(uint256) */

enum eval market_quote(struct reader *reader, struct quote *out, struct error *err) {
    const struct header *head = reader_block(reader);
    const struct rpc_call *call =
        head->has_base_fee ? reader_ask(reader, "eth_maxPriorityFeePerGas", "[]") : NULL;
    /* Nodes that lack the method say so in many ways. */
    bool gives_tip = call && (call->status == RPC_PENDING || cJSON_IsString(call->result));
    if (!gives_tip) call = reader_ask(reader, "eth_gasPrice", "[]");
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    wei suggested;
    if (!read_wei(&suggested, call, err)) return EVAL_UNANSWERED;
    if (head->has_base_fee && !gives_tip) suggested = wei_max(suggested - head->base_fee, 0);
    *out = fees_quote(head, suggested);
    return EVAL_DONE;
}

const struct rpc_call *market_ask_oracle_code(struct reader *reader) {
    return reader_account(reader, "eth_getCode", &ORACLE);
}

static const struct rpc_call *ask_oracle(struct reader *reader, struct arena *arena,
                                         const char *hex) {
    struct evm_call call = {.to = ORACLE};
    INVARIANT(hex_parse(arena, &call.data, hex));
    return reader_call(reader, NULL, &call, 0);
}

static const struct rpc_call *ask_l1_fee(struct reader *reader, struct arena *arena,
                                         const struct tx *tx) {
    struct bytes bytes = tx_encode_unsigned(arena, tx);
    int padding_digits = 2 * (int)(-bytes.size % WORD_BYTES);
    return ask_oracle(reader, arena,
                      arena_printf(arena, "%s%064x%064zx%s%.*d", GET_L1_FEE, (unsigned)WORD_BYTES,
                                   bytes.size, hex_text(arena, bytes) + 2, padding_digits, 0));
}

static const struct rpc_call *ask_operator_fee(struct reader *reader, struct arena *arena,
                                               int64_t gas) {
    return ask_oracle(reader, arena,
                      arena_printf(arena, "%s%064" PRIx64, GET_OPERATOR_FEE, (uint64_t)gas));
}

static bool read_fee(struct arena *arena, wei *out, const struct rpc_call *call,
                     struct error *err) {
    struct bytes word;
    if (!read_bytes(arena, &word, call, err))
        return failure_in(err, "%s", "the OP stack's fee oracle failed, so the cost is unknown");
    *out = wei_from_big_endian(word);
    return word.size == WORD_BYTES ||
           failure(err, ERROR_FAULT,
                   "the OP stack's fee oracle gave no amount, so the cost is unknown");
}

enum eval market_surcharge(struct reader *reader, struct arena *arena, struct surcharge *out,
                           const struct tx *tx, struct error *err) {
    /* The operator fee is linear in gas, so two points serve before the estimate is known. */
    const struct rpc_call *l1 = ask_l1_fee(reader, arena, tx);
    const struct rpc_call *least = ask_operator_fee(reader, arena, 0);
    const struct rpc_call *most = ask_operator_fee(reader, arena, tx->gas);
    if (l1->status == RPC_PENDING || most->status == RPC_PENDING) return EVAL_PENDING;
    *out = (struct surcharge){0};
    if (!read_fee(arena, &out->fixed, l1, err)) return EVAL_UNANSWERED;
    bool predates_operator_fee = most->status == RPC_REVERT && most->revert.size == 0;
    if (predates_operator_fee) return EVAL_DONE;
    wei at_least, at_most;
    if (!read_fee(arena, &at_least, least, err) || !read_fee(arena, &at_most, most, err))
        return EVAL_UNANSWERED;
    out->fixed += at_least;
    out->for_gas_limit = wei_max(at_most - at_least, 0);
    return EVAL_DONE;
}
