#include "chain/market.h"

#include <string.h>

#include "evm/abi.h"

static const struct address OP_ORACLE = {{0x42, [ADDRESS_BYTES - 1] = 0x0F}};
static const struct address SCROLL_ORACLE = {{0x53, [ADDRESS_BYTES - 1] = 0x02}};

enum { SIGNATURE_BYTES = 68 };

/* A base fee rises by at most an eighth in a block. */
static wei highest_next_base_fee(const struct header *head) {
    return wei_scale_ceil(head->base_fee, 9, 8);
}

struct quote market_quote(const struct chain *chain, const struct header *head, wei tip) {
    tip = wei_max(tip, chain->tip_min);
    return (struct quote){
        .fees = {.cap = 2 * head->base_fee + tip, .tip = tip},
        .base = head->has_base_fee ? head->base_fee : tip,
        .least = head->has_base_fee ? head->base_fee + chain->tip_min : tip,
        .price = highest_next_base_fee(head) + tip,
    };
}

wei market_price(const struct header *head, struct tx_fees fees) {
    return wei_min(fees.cap, highest_next_base_fee(head) + fees.tip);
}

enum eval market_tip(struct reader *reader, wei *out, struct error *err) {
    const struct header *head = reader_block(reader);
    const struct rpc_call *call =
        head->has_base_fee ? reader_ask(reader, "eth_maxPriorityFeePerGas", "[]") : NULL;
    /* Nodes that lack the method say so in many ways. */
    bool gives_tip = call && (call->status == RPC_PENDING || cJSON_IsString(call->result));
    if (!gives_tip) call = reader_ask(reader, "eth_gasPrice", "[]");
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    if (!read_wei(out, call, err)) return EVAL_UNANSWERED;
    if (!gives_tip) *out = wei_max(*out - head->base_fee, 0);
    return EVAL_DONE;
}

static enum eval tip_step(void *reader, struct error *err) {
    wei tip;
    return market_tip(reader, &tip, err);
}

bool market_fetch_tip(struct reader *reader, wei *out, struct error *err) {
    return reader_settle(reader, tip_step, reader, err) == EVAL_DONE &&
           market_tip(reader, out, err) == EVAL_DONE;
}

enum eval market_find_l1_fee(struct reader *reader, enum l1_fee *out, const struct chain *chain,
                             struct error *err) {
    if (chain->l1_fee != L1_FEE_DETECT) {
        *out = chain->l1_fee;
        return EVAL_DONE;
    }
    const struct rpc_call *code = reader_account(reader, "eth_getCode", &OP_ORACLE);
    if (code->status == RPC_PENDING) return EVAL_PENDING;
    struct arena arena = {0};
    struct bytes bytes;
    bool known = read_bytes(&arena, &bytes, code, err);
    if (known) *out = bytes.size ? L1_FEE_OP : L1_FEE_NONE;
    arena_free(&arena);
    return known ? EVAL_DONE : EVAL_UNANSWERED;
}

/* `argument` is NULL for a function that takes none. */
static const struct rpc_call *ask_oracle(struct reader *reader, struct arena *arena,
                                         const struct address *oracle, const char *signature,
                                         const struct bytes *argument) {
    struct abi abi = {0};
    struct error err;
    INVARIANT(abi_add_signature(arena, &abi, signature, &err));
    const struct abi_type *inputs = abi.items->inputs;
    struct abi_value value = {0}, arguments = {inputs, .items = &value, .count = argument != NULL};
    if (argument) value = (struct abi_value){inputs->fields[0].type, .bytes = *argument};
    struct execution execution = {
        .call = {.to = *oracle, .data = abi_encode_call(arena, abi.items, &arguments)},
        .may_share = true};
    return reader_execute(reader, &execution);
}

static const struct rpc_call *ask_l1_fee(struct reader *reader, struct arena *arena,
                                         enum l1_fee kind, const struct tx *tx) {
    struct bytes bytes = tx_encode_unsigned(arena, tx);
    if (kind == L1_FEE_SCROLL) { /* Its oracle adds nothing for the signature. */
        uint8_t *longer = memset(arena_alloc(arena, bytes.size + SIGNATURE_BYTES), 0xFF,
                                 bytes.size + SIGNATURE_BYTES);
        bytes =
            (struct bytes){memcpy(longer, bytes.data, bytes.size), bytes.size + SIGNATURE_BYTES};
    }
    return ask_oracle(reader, arena, kind == L1_FEE_SCROLL ? &SCROLL_ORACLE : &OP_ORACLE,
                      "function getL1Fee(bytes)", &bytes);
}

static const struct rpc_call *ask_operator_fee(struct reader *reader, struct arena *arena,
                                               int64_t gas) {
    uint8_t word[WORD_BYTES];
    wei_to_big_endian(word, sizeof word, gas);
    return ask_oracle(reader, arena, &OP_ORACLE, "function getOperatorFee(uint256)",
                      &BYTES_OF(word));
}

static bool read_amount(struct arena *arena, wei *out, const struct rpc_call *call,
                        struct error *err) {
    struct bytes word;
    if (!read_bytes(arena, &word, call, err))
        return failure_in(err, "%s", "the chain's L1 fee oracle failed, so the cost is unknown");
    *out = wei_from_big_endian(word);
    return word.size == WORD_BYTES ||
           failure(err, ERROR_FAULT,
                   "the chain's L1 fee oracle gave no amount, so the cost is unknown");
}

enum eval market_surcharge(struct reader *reader, struct arena *arena, struct surcharge *out,
                           enum l1_fee kind, const struct tx *tx, struct error *err) {
    *out = (struct surcharge){0};
    if (kind == L1_FEE_NONE) return EVAL_DONE;
    const struct rpc_call *l1 = ask_l1_fee(reader, arena, kind, tx), *least = NULL, *most = NULL;
    /* Mantle's oracle answers in ETH, and its coin is another. */
    const struct rpc_call *ratio =
        kind == L1_FEE_MANTLE ? ask_oracle(reader, arena, &OP_ORACLE, "function tokenRatio()", NULL)
                              : NULL;
    /* The operator fee is linear in gas, so two points serve before the limit is known. */
    if (kind != L1_FEE_SCROLL) {
        least = ask_operator_fee(reader, arena, 0);
        most = ask_operator_fee(reader, arena, tx->gas);
    }
    if (l1->status == RPC_PENDING) return EVAL_PENDING;

    wei factor = 1, at_least = 0, at_most = 0;
    bool has_operator_fee = most && (most->status != RPC_REVERT || most->revert.size);
    if (!read_amount(arena, &out->fixed, l1, err) ||
        (ratio && !read_amount(arena, &factor, ratio, err)) ||
        (has_operator_fee &&
         (!read_amount(arena, &at_least, least, err) || !read_amount(arena, &at_most, most, err))))
        return EVAL_UNANSWERED;
    out->fixed = wei_times(out->fixed, (int64_t)wei_min(factor, INT64_MAX)) + at_least;
    out->for_gas_limit = wei_max(at_most - at_least, 0);
    return EVAL_DONE;
}
