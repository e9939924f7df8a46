#include "evm/bulk.h"

#include <string.h>

#include "base/wei.h"
#include "evm/opcodes.h"

enum { IN_SHARE = 0x00, IN_REPORTS_BASE_FEE = 0x20, IN_RUNS = 0x40 };
enum { RUN_SIZE = ADDRESS_BYTES, RUN_COUNT = RUN_SIZE + 2, RUN_DATA = RUN_COUNT + 2 };
/* Memory starts with the runner's calldata, a target and its data. The output follows. */
enum { TARGET = 0x00, DATA = 0x20, OUT = DATA + BULK_DATA_BYTES_MAX };
enum { OUT_MARKER, OUT_NUMBER, OUT_TIMESTAMP, OUT_BASE_FEE, OUT_GAS, OUT_SHARE, OUT_WORDS };
enum { ANSWERS = OUT + OUT_WORDS * WORD_BYTES, FIELD_BYTES = 3, HEAD_BYTES = 2 * FIELD_BYTES };

enum { START = 0x08, ALLOT = 0x38, BEGIN = 0x50, RUN = 0x70, EACH = 0xB0, SKIP = 0x110 };
enum { STOP_EARLY = 0x128, END = 0x130 };

/* Nobody has a key for it. */
#define RUNNER_BYTES                                                                               \
    'k', 'e', 'e', 'p', 'w', 'a', 't', 'c', 'h', ' ', 'b', 'u', 'l', 'k', ' ', 'c', 'a', 'l', 'l', \
        's'
const struct address BULK_RUNNER = {{RUNNER_BYTES}};

#define REPORT(word) PUSH_WIDE(OUT + (word) * WORD_BYTES), OP_MSTORE
/* The word that ends at `end` in the run whose start the instruction `dup` copies. */
#define RUN_WORD(end, dup) PUSH(WORD_BYTES - (end)), dup, OP_SUB, OP_CALLDATALOAD
#define NEXT_CALL                                                                                  \
    OP_DUP3, OP_ADD, OP_DUP2, OP_DUP2, OP_LT, JUMP_IF(EACH), OP_SWAP2, OP_POP, OP_POP, JUMP(RUN)

/* The comments show the stack, top last. No call starts with less gas left than `floor`. */
/* clang-format off */
static const uint8_t CODE[] = {
    /* To anyone else, such as a contract that pays a bounty, this is an account without code. */
    OP_CALLER, OP_ADDRESS, OP_EQ, JUMP_IF(START), OP_STOP,

    LABEL(START),
    OP_GAS, REPORT(OUT_GAS), PUSH_LONG(BULK_MARKER), REPORT(OUT_MARKER),
    OP_NUMBER, REPORT(OUT_NUMBER), OP_TIMESTAMP, REPORT(OUT_TIMESTAMP),
    PUSH(IN_REPORTS_BASE_FEE), OP_CALLDATALOAD, OP_ISZERO, JUMP_IF(ALLOT),
    OP_BASEFEE, REPORT(OUT_BASE_FEE), JUMP(ALLOT),

    LABEL(ALLOT),
    PUSH(BULK_SHARES), OP_GAS, OP_DIV,
    OP_DUP1, PUSH(IN_SHARE), OP_CALLDATALOAD, OP_GT, JUMP_IF(BEGIN),
    OP_POP, PUSH(IN_SHARE), OP_CALLDATALOAD, JUMP(BEGIN),

    LABEL(BEGIN),                                       /* share */
    OP_DUP1, REPORT(OUT_SHARE),
    PUSH(32), OP_DUP2, OP_DIV, OP_DUP2, OP_ADD, PUSH_LONG(BULK_RESERVE_GAS), OP_ADD,
    PUSH_WIDE(ANSWERS), PUSH(IN_RUNS), JUMP(RUN),

    /* A transaction's target starts out warm. */
    LABEL(RUN),                                         /* share, floor, out, in */
    OP_CALLDATASIZE, OP_DUP2, OP_LT, OP_ISZERO, JUMP_IF(END),
    RUN_WORD(RUN_SIZE, OP_DUP2), OP_DUP1, PUSH(TARGET), OP_MSTORE, OP_EXTCODESIZE, OP_POP,
    RUN_WORD(RUN_COUNT, OP_DUP2), PUSH_WIDE(0xFFFF), OP_AND,
    RUN_WORD(RUN_DATA, OP_DUP3), PUSH_WIDE(0xFFFF), OP_AND, OP_DUP2, OP_MUL,
    OP_SWAP1, OP_SWAP2, PUSH(RUN_DATA), OP_ADD, OP_SWAP1, OP_DUP2, OP_ADD, OP_SWAP1, JUMP(EACH),

    LABEL(EACH),                                        /* share, floor, out, size, end, in */
    OP_DUP5, OP_GAS, OP_LT, OP_DUP5, PUSH_LONG(OUT + BULK_OUTPUT_BYTES), OP_LT, OP_OR,
    JUMP_IF(STOP_EARLY),
    OP_DUP3, OP_DUP2, PUSH(DATA), OP_CALLDATACOPY,
    PUSH(0), PUSH(0), OP_DUP5, PUSH(DATA), OP_ADD, PUSH(TARGET), OP_PUSH20, RUNNER_BYTES, OP_DUP11,
    OP_DELEGATECALL,
    /* It gives 0, so this takes 1 from the size, and an empty answer wraps around. */
    OP_NOT, OP_RETURNDATASIZE, OP_ADD, PUSH_LONG(HEAD_BYTES + BULK_ANSWER_BYTES_MAX - 1), OP_LT,
    JUMP_IF(SKIP),
    OP_RETURNDATASIZE, PUSH(0), OP_DUP6, OP_RETURNDATACOPY,
    OP_SWAP3, OP_RETURNDATASIZE, OP_ADD, OP_SWAP3, NEXT_CALL,

    LABEL(SKIP),
    OP_SWAP3, PUSH(HEAD_BYTES), OP_ADD, OP_SWAP3, NEXT_CALL,

    LABEL(STOP_EARLY),
    OP_POP, OP_POP, JUMP(END),

    LABEL(END),                                         /* out, anything */
    OP_POP, PUSH_WIDE(OUT), OP_SWAP1, OP_SUB, PUSH_WIDE(OUT), OP_RETURN,
};

static const uint8_t RUNNER_CODE[] = {
    OP_GAS,
    OP_CALLDATASIZE, PUSH(0), PUSH(TARGET), OP_CALLDATACOPY,
    PUSH(0), PUSH(0), PUSH(DATA), OP_CALLDATASIZE, OP_SUB, PUSH(DATA),
    PUSH(0), PUSH(TARGET), OP_CALLDATALOAD, OP_GAS, OP_CALL,      /* gas before, success */
    OP_RETURNDATASIZE, OP_DUP1, OP_ADD, OP_ADD,
    OP_GAS, OP_DUP3, OP_SUB, PUSH_LONG(1 << 8 * FIELD_BYTES), OP_MUL, OP_ADD, PUSH(0), OP_MSTORE,
    OP_RETURNDATASIZE, PUSH(0), PUSH(WORD_BYTES), OP_RETURNDATACOPY,
    OP_RETURNDATASIZE, PUSH(HEAD_BYTES), OP_ADD, PUSH(WORD_BYTES - HEAD_BYTES), OP_REVERT,
};
/* clang-format on */

struct bytes bulk_code(void) {
    return BYTES_OF(CODE);
}

struct bytes bulk_runner_code(void) {
    return BYTES_OF(RUNNER_CODE);
}

struct bulk_input bulk_begin(struct arena *arena, int64_t share_gas, bool reports_base_fee) {
    uint8_t head[IN_RUNS] = {[IN_RUNS - 1] = reports_base_fee};
    wei_to_big_endian(head + IN_SHARE, WORD_BYTES, wei_min(share_gas, BULK_SHARE_GAS_MAX));
    struct bulk_input input = {.bytes.arena = arena};
    buffer_append(&input.bytes, head, sizeof head);
    return input;
}

static size_t number_at(const uint8_t *bytes, size_t size) {
    size_t number = 0;
    for (size_t i = 0; i < size; i++) number = number << 8 | bytes[i];
    return number;
}

void bulk_add(struct bulk_input *input, const struct address *to, struct bytes data) {
    INVARIANT(data.size > 0 && data.size <= BULK_DATA_BYTES_MAX);
    uint8_t *run = (uint8_t *)input->bytes.data + input->run;
    if (input->run && memcmp(run, to, ADDRESS_BYTES) == 0 &&
        number_at(run + RUN_SIZE, 2) == data.size && number_at(run + RUN_COUNT, 2) < UINT16_MAX) {
        if (++run[RUN_COUNT + 1] == 0) run[RUN_COUNT]++;
    } else {
        uint8_t size_and_count[] = {(uint8_t)(data.size >> 8), (uint8_t)data.size, 0, 1};
        input->run = input->bytes.size;
        buffer_append(&input->bytes, to, ADDRESS_BYTES);
        buffer_append(&input->bytes, size_and_count, sizeof size_and_count);
    }
    buffer_append(&input->bytes, data.data, data.size);
}

static wei word_at(struct bytes output, size_t index) {
    return wei_from_big_endian((struct bytes){output.data + index * WORD_BYTES, WORD_BYTES});
}

static int64_t integer_at(struct bytes output, size_t index) {
    return (int64_t)wei_min(word_at(output, index), INT64_MAX);
}

bool bulk_read(struct bulk_output *out, struct bytes output) {
    size_t head = ANSWERS - OUT;
    if (output.size < head || word_at(output, OUT_MARKER) != BULK_MARKER) return false;
    *out = (struct bulk_output){
        .number = integer_at(output, OUT_NUMBER),
        .timestamp = integer_at(output, OUT_TIMESTAMP),
        .base_fee = word_at(output, OUT_BASE_FEE),
        .gas = integer_at(output, OUT_GAS),
        .share_gas = integer_at(output, OUT_SHARE),
        .rest = {output.data + head, output.size - head},
    };
    return true;
}

struct bulk_answer bulk_next(struct bulk_output *output) {
    struct bytes rest = output->rest;
    if (rest.size < HEAD_BYTES) return (struct bulk_answer){.outcome = BULK_NOT_RUN};
    int64_t gas = (int64_t)number_at(rest.data, FIELD_BYTES);
    size_t field = number_at(rest.data + FIELD_BYTES, FIELD_BYTES), size = field / 2;
    if (size > rest.size - HEAD_BYTES) return (struct bulk_answer){.outcome = BULK_NOT_RUN};
    output->rest = (struct bytes){rest.data + HEAD_BYTES + size, rest.size - HEAD_BYTES - size};
    /* A call that has caught a lack of gas further down has used nearly all of its own. */
    if (!gas || gas > output->share_gas / 2)
        return (struct bulk_answer){BULK_UNSURE, .gas = gas ? gas : output->share_gas / 2};
    return (struct bulk_answer){
        field % 2 ? BULK_RETURNED : BULK_REVERTED, gas, {rest.data + HEAD_BYTES, size}};
}
