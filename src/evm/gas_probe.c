#include "evm/gas_probe.h"

#include <string.h>

#include "base/wei.h"
#include "evm/opcodes.h"
#include "evm/tx.h"

/* Each limit that is tried is the last one plus a quarter, plus this. */
enum { STEP_GAS = 5000 };
/* Unlike a transaction, a CALL pays for carrying value, and hands a part of that to its target. */
enum { VALUE_GAS = 9000, STIPEND_GAS = 2300 };

/* Calldata. The search calls its own address once for each run, with IN_GAS filled in. */
enum { IN_GAS = 0x00, IN_GAS_MAX = 0x20, IN_VALUE = 0x40, IN_TARGET = 0x60, IN_DATA = 0x80 };
/* Memory: the outcome of a run, then the search's output, which overlaps a copy of the calldata. */
enum { OK = 0x00, USED = 0x20, RESULT_HASH = 0x40, OUTCOME_BYTES = 0x60 };
enum { OUT_USED = 0x60, OUT_LIMIT = 0x80, OUT_BYTES = 0x40, COPY = 0x80 };

enum { GIVE_UP = 0x08, START = 0x0A, RUN = 0x28, TRY = 0x68, COMPARE = 0xB0, FOUND = 0xC8 };
enum { GROW = 0xD4 };

/* The comments show the stack, top last. `ample` is a hash of the first run's outcome. */
/* clang-format off */
static const uint8_t CODE[] = {
    /* To anyone else, such as a contract that pays a bounty, this is an account without code. */
    OP_CALLER, OP_ADDRESS, OP_EQ, JUMP_IF(START), OP_STOP,
    LABEL(GIVE_UP), OP_STOP,

    LABEL(START),
    OP_CALLDATASIZE, PUSH(0), PUSH(COPY), OP_CALLDATACOPY,
    PUSH(IN_GAS), OP_CALLDATALOAD, JUMP_IF(RUN),
    PUSH(0), PUSH(2), OP_GAS, OP_DIV, JUMP(TRY),                  /* 0, half of the gas */

    /* One run, which reverts with its outcome. A transaction's target starts out warm. */
    LABEL(RUN),
    PUSH(IN_TARGET), OP_CALLDATALOAD, OP_EXTCODESIZE, OP_POP,
    OP_GAS,
    PUSH(0), PUSH(0), PUSH(IN_DATA), OP_CALLDATASIZE, OP_SUB, PUSH_WIDE(COPY + IN_DATA),
    PUSH(IN_VALUE), OP_CALLDATALOAD,
    PUSH(IN_TARGET), OP_CALLDATALOAD, PUSH(IN_GAS), OP_CALLDATALOAD, OP_CALL,
    OP_GAS, OP_SWAP1, PUSH(OK), OP_MSTORE,                        /* gas before, gas after */
    OP_SWAP1, OP_SUB, PUSH(USED), OP_MSTORE,
    OP_RETURNDATASIZE, PUSH(0), PUSH(COPY), OP_RETURNDATACOPY,
    OP_RETURNDATASIZE, PUSH(COPY), OP_KECCAK256, PUSH(RESULT_HASH), OP_MSTORE,
    PUSH(OUTCOME_BYTES), PUSH(OK), OP_REVERT,

    LABEL(TRY),                                                   /* ample, limit */
    OP_DUP1, PUSH(8), OP_DUP2, OP_DIV, OP_ADD, OP_GAS, OP_LT, JUMP_IF(GIVE_UP),
    OP_DUP1, PUSH(COPY + IN_GAS), OP_MSTORE,
    PUSH(OUTCOME_BYTES), PUSH(OK), OP_CALLDATASIZE, PUSH(COPY), PUSH(0), OP_ADDRESS, OP_GAS,
    OP_CALL, OP_POP, OP_RETURNDATASIZE, OP_ISZERO, JUMP_IF(GIVE_UP),
    PUSH(OUTCOME_BYTES), PUSH(OK), OP_KECCAK256,                  /* ample, limit, outcome */
    OP_DUP3, JUMP_IF(COMPARE),
    OP_SWAP2, OP_POP, OP_POP,                                     /* ample */
    PUSH(OK), OP_MLOAD, OP_ISZERO, JUMP_IF(GIVE_UP),
    PUSH(USED), OP_MLOAD, OP_DUP1, PUSH(OUT_USED), OP_MSTORE, JUMP(GROW),

    LABEL(COMPARE),                                               /* ample, limit, outcome */
    OP_DUP3, OP_EQ, JUMP_IF(FOUND),
    OP_DUP1, PUSH(IN_GAS_MAX), OP_CALLDATALOAD, OP_GT, JUMP_IF(GROW),
    PUSH(0), JUMP(FOUND),

    LABEL(FOUND),                                                 /* limit */
    PUSH(OUT_LIMIT), OP_MSTORE, PUSH(OUT_BYTES), PUSH(OUT_USED), OP_RETURN,

    LABEL(GROW),                                                  /* ample, limit */
    PUSH(4), OP_DUP2, OP_DIV, OP_ADD, PUSH_WIDE(STEP_GAS), OP_ADD,
    OP_DUP1, PUSH(IN_GAS_MAX), OP_CALLDATALOAD, OP_GT, JUMP_IF(TRY),
    OP_POP, PUSH(IN_GAS_MAX), OP_CALLDATALOAD, JUMP(TRY),
};
/* clang-format on */

struct bytes gas_probe_code(void) {
    return BYTES_OF(CODE);
}

struct bytes gas_probe_input(struct arena *arena, const struct evm_call *call, int64_t gas_max) {
    uint8_t head[IN_DATA] = {0};
    /* Never 0, which would start another search. */
    wei left = wei_max(gas_max - tx_intrinsic_gas(call->data) - (call->value ? STIPEND_GAS : 0), 1);
    wei_to_big_endian(head + IN_GAS_MAX, WORD_BYTES, left);
    wei_to_big_endian(head + IN_VALUE, WORD_BYTES, call->value);
    memcpy(head + IN_DATA - ADDRESS_BYTES, call->to.bytes, ADDRESS_BYTES);
    struct buffer input = {.arena = arena};
    buffer_append(&input, head, sizeof head);
    buffer_append(&input, call->data.data, call->data.size);
    return bytes_of_buffer(&input);
}

bool gas_probe_read(struct gas_finding *out, const struct evm_call *call, struct bytes output) {
    if (output.size != OUT_BYTES) return false;
    wei used = wei_from_big_endian((struct bytes){output.data, WORD_BYTES});
    wei limit = wei_from_big_endian((struct bytes){output.data + WORD_BYTES, WORD_BYTES});
    if (used == 0 || used > TX_GAS_MAX || limit > TX_GAS_MAX) return false;
    /* Where the first limit served, its quarter is margin. Each nested call holds back a 64th. */
    bool is_ordinary = limit <= used + used / 4 + STEP_GAS;
    if (call->value) {
        used = wei_max(used - (VALUE_GAS - STIPEND_GAS), 1);
        limit += limit ? STIPEND_GAS : 0;
    }
    wei needed = is_ordinary && limit ? wei_min(used + used / 32, limit) : wei_max(used, limit);
    int64_t intrinsic = tx_intrinsic_gas(call->data);
    *out = (struct gas_finding){.used = intrinsic + (int64_t)used,
                                .needed = intrinsic + (int64_t)needed,
                                .limit = limit ? intrinsic + (int64_t)limit : 0};
    return true;
}
