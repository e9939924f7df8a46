#include "evm/bulk.h"

#include <endian.h>
#include <string.h>

#include "base/wei.h"
#include "evm/opcodes.h"

enum { IN_SHARE = 0x00, IN_REPORTS_BASE_FEE = 0x20, IN_RUNS = 0x40 };
enum { RUN_OFFSET = 0, RUN_LENGTH = 2, RUN_SIZE = 4, RUN_COUNT = 6, RUN_BYTES = 8 };
/* Memory starts with the current call: a word for its target, and its data. The output follows. */
enum { TARGET = 0x00, DATA = 0x20, OUT = DATA + BULK_DATA_BYTES_MAX };
enum { OUT_MARKER, OUT_NUMBER, OUT_TIMESTAMP, OUT_BASE_FEE, OUT_GAS, OUT_SHARE, OUT_WORDS };
enum { ANSWERS = OUT + OUT_WORDS * WORD_BYTES, FIELD_BYTES = 3, HEAD_BYTES = 2 * FIELD_BYTES };

enum { START = 0x08, ALLOT = 0x38, BEGIN = 0x50, RUN = 0x70, EACH = 0xC0, WHOLE = 0x130 };
enum { SKIP = 0x170, HEAD_ONLY = 0x178, STOP_EARLY = 0x198, END = 0x1A8 };

/* Nobody has a key for it. */
#define RUNNER_BYTES                                                                               \
    'k', 'e', 'e', 'p', 'w', 'a', 't', 'c', 'h', ' ', 'b', 'u', 'l', 'k', ' ', 'c', 'a', 'l', 'l', \
        's'
const struct address BULK_RUNNER = {{RUNNER_BYTES}};

#define REPORT(word) PUSH_WIDE(OUT + (word) * WORD_BYTES), OP_MSTORE
/* Puts that field of the run below the run's start, which is on top. */
#define RUN_FIELD(at)                                                                              \
    PUSH(WORD_BYTES - 2 - (at)), OP_DUP2, OP_SUB, OP_CALLDATALOAD, PUSH_WIDE(0xFFFF), OP_AND,      \
        OP_SWAP1
/* Moves `out` by the number on top. */
#define NEXT_CALL                                                                                  \
    OP_DUP7, OP_ADD, OP_SWAP6, OP_POP, OP_DUP3, OP_ADD, OP_DUP2, OP_DUP2, OP_LT, JUMP_IF(EACH),    \
        OP_SWAP4, OP_POP, OP_POP, OP_POP, OP_POP, JUMP(RUN)
#define ALIGN_HEAD PUSH(8 * (WORD_BYTES - HEAD_BYTES)), OP_SHL

/* The comments show the stack, top last. No call starts with less gas left than `floor`. The
 * argument makes one call, with the stack of EACH. */
/* clang-format off */
#define PROGRAM(...) {                                                                             \
    /* To anyone else, such as a contract that pays a bounty, this is an account without code. */  \
    OP_CALLER, OP_ADDRESS, OP_EQ, JUMP_IF(START), OP_STOP,                                         \
                                                                                                   \
    LABEL(START),                                                                                  \
    OP_GAS, REPORT(OUT_GAS), PUSH_LONG(BULK_MARKER), REPORT(OUT_MARKER),                           \
    OP_NUMBER, REPORT(OUT_NUMBER), OP_TIMESTAMP, REPORT(OUT_TIMESTAMP),                            \
    PUSH(IN_REPORTS_BASE_FEE), OP_CALLDATALOAD, OP_ISZERO, JUMP_IF(ALLOT),                         \
    OP_BASEFEE, REPORT(OUT_BASE_FEE), JUMP(ALLOT),                                                 \
                                                                                                   \
    LABEL(ALLOT),                                                                                  \
    PUSH(BULK_SHARES), OP_GAS, OP_DIV,                                                             \
    OP_DUP1, PUSH(IN_SHARE), OP_CALLDATALOAD, OP_GT, JUMP_IF(BEGIN),                               \
    OP_POP, PUSH(IN_SHARE), OP_CALLDATALOAD, JUMP(BEGIN),                                          \
                                                                                                   \
    LABEL(BEGIN),                       /* share */                                                \
    OP_DUP1, REPORT(OUT_SHARE),                                                                    \
    PUSH(32), OP_DUP2, OP_DIV, OP_DUP2, OP_ADD, PUSH_LONG(BULK_RESERVE_GAS), OP_ADD,               \
    PUSH_WIDE(ANSWERS), PUSH(IN_RUNS), JUMP(RUN),                                                  \
                                                                                                   \
    LABEL(RUN),                         /* share, floor, out, in */                                \
    OP_CALLDATASIZE, OP_DUP2, OP_LT, OP_ISZERO, JUMP_IF(END),                                      \
    RUN_FIELD(RUN_SIZE), RUN_FIELD(RUN_OFFSET), RUN_FIELD(RUN_LENGTH), RUN_FIELD(RUN_COUNT),       \
    PUSH(RUN_BYTES), OP_ADD, OP_SWAP1, OP_DUP3, OP_MUL, OP_DUP2, OP_ADD, OP_SWAP1, JUMP(EACH),     \
                                                                                                   \
    LABEL(EACH),                        /* share, floor, out, size, offset, length, end, in */     \
    OP_DUP7, OP_GAS, OP_LT, OP_DUP7, PUSH_LONG(OUT + BULK_OUTPUT_BYTES), OP_LT, OP_OR,             \
    JUMP_IF(STOP_EARLY),                                                                           \
    OP_DUP3, OP_DUP2, OP_DUP6, OP_CALLDATACOPY,                                                    \
    __VA_ARGS__,                                                                                   \
                                                                                                   \
    LABEL(SKIP),                        /* the same, anything */                                   \
    OP_POP, PUSH(0), JUMP(HEAD_ONLY),                                                              \
                                                                                                   \
    LABEL(HEAD_ONLY),                   /* the same, head */                                       \
    OP_DUP7, OP_MSTORE, PUSH(HEAD_BYTES), NEXT_CALL,                                               \
                                                                                                   \
    LABEL(STOP_EARLY),                                                                             \
    OP_POP, OP_POP, OP_POP, OP_POP, JUMP(END),                                                     \
                                                                                                   \
    LABEL(END),                         /* out, anything */                                        \
    OP_POP, PUSH_WIDE(OUT), OP_SWAP1, OP_SUB, PUSH_WIDE(OUT), OP_RETURN,                           \
}

static const uint8_t STATIC_CODE[] = PROGRAM(
    OP_GAS, PUSH(WORD_BYTES), OP_DUP8, OP_DUP8, PUSH(DATA), PUSH(TARGET), OP_MLOAD, OP_DUP14,
    OP_STATICCALL,                      /* the same, gas before, success */
    OP_RETURNDATASIZE, OP_DUP1, OP_ADD, OP_ADD,
    OP_SWAP1, OP_GAS, OP_SWAP1, OP_SUB, PUSH(8 * FIELD_BYTES), OP_SHL, OP_ADD,
    OP_DUP7, OP_MLOAD, OP_RETURNDATASIZE, PUSH(WORD_BYTES), OP_XOR, OP_OR, JUMP_IF(WHOLE),
    PUSH_LONG(BULK_ZERO_WORD), OP_ADD, ALIGN_HEAD, JUMP(HEAD_ONLY),

    LABEL(WHOLE),                       /* the same, head */
    OP_RETURNDATASIZE, PUSH_LONG(BULK_ANSWER_BYTES_MAX), OP_LT, JUMP_IF(SKIP),
    ALIGN_HEAD, OP_DUP7, OP_MSTORE,
    OP_RETURNDATASIZE, PUSH(0), OP_DUP8, PUSH(HEAD_BYTES), OP_ADD, OP_RETURNDATACOPY,
    OP_RETURNDATASIZE, PUSH(HEAD_BYTES), OP_ADD, NEXT_CALL);

static const uint8_t REVERTING_CODE[] = PROGRAM(
    /* A transaction's target starts out warm. */
    PUSH(TARGET), OP_MLOAD, OP_EXTCODESIZE, OP_POP,
    PUSH(0), PUSH(0), OP_DUP7, PUSH(DATA), OP_ADD, PUSH(TARGET), OP_PUSH20, RUNNER_BYTES, OP_DUP13,
    OP_DELEGATECALL,
    /* It gives 0, so this takes 1 from the size, and an empty answer wraps around. */
    OP_DUP1, OP_NOT, OP_RETURNDATASIZE, OP_ADD, PUSH_LONG(HEAD_BYTES + BULK_ANSWER_BYTES_MAX - 1),
    OP_LT, JUMP_IF(SKIP),
    OP_POP, OP_RETURNDATASIZE, PUSH(0), OP_DUP8, OP_RETURNDATACOPY, OP_RETURNDATASIZE, NEXT_CALL);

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

struct bytes bulk_code(bool is_static) {
    return is_static ? BYTES_OF(STATIC_CODE) : BYTES_OF(REVERTING_CODE);
}

struct bytes bulk_runner_code(void) {
    return BYTES_OF(RUNNER_CODE);
}

void bulk_begin(struct bulk_input *out, struct arena *arena, int64_t share_gas,
                bool reports_base_fee) {
    uint8_t head[IN_RUNS] = {[IN_RUNS - 1] = reports_base_fee};
    wei_to_big_endian(head + IN_SHARE, WORD_BYTES, wei_min(share_gas, BULK_SHARE_GAS_MAX));
    *out = (struct bulk_input){.bytes.arena = arena};
    buffer_append(&out->bytes, head, sizeof head);
}

static size_t number_at(const uint8_t *bytes, size_t size) {
    size_t number = 0;
    for (size_t i = 0; i < size; i++) number = number << 8 | bytes[i];
    return number;
}

/* Where the two differ. It is never empty, since a call must move the program on. */
static struct bulk_span difference(const uint8_t *old, struct bytes call) {
    enum { STRIDE = 8 };
    struct bulk_span span = {0, call.size};
    while (span.start + STRIDE < span.end &&
           memcmp(old + span.start, call.data + span.start, STRIDE) == 0)
        span.start += STRIDE;
    while (span.start + 1 < span.end && old[span.start] == call.data[span.start]) span.start++;
    while (span.start + 1 < span.end && old[span.end - 1] == call.data[span.end - 1]) span.end--;
    return span;
}

static bool continues_run(const struct bulk_input *input, struct bulk_span span, size_t size) {
    const uint8_t *run = (const uint8_t *)input->bytes.data + input->run;
    struct bulk_span sent = input->span;
    return input->run && number_at(run + RUN_SIZE, 2) == size &&
           number_at(run + RUN_COUNT, 2) < UINT16_MAX && sent.start <= span.start &&
           span.end <= sent.end && (sent.end - sent.start) - (span.end - span.start) <= RUN_BYTES;
}

void bulk_add(struct bulk_input *input, struct bytes call) {
    INVARIANT(call.size >= ADDRESS_BYTES && call.size <= sizeof input->call);
    size_t size = call.size - ADDRESS_BYTES;
    struct bulk_span span = difference(input->call, call);
    if (continues_run(input, span, size)) {
        uint8_t *count = (uint8_t *)input->bytes.data + input->run + RUN_COUNT;
        if (++count[1] == 0) count[0]++;
    } else {
        uint16_t fields[] = {htobe16((uint16_t)(DATA - ADDRESS_BYTES + span.start)),
                             htobe16((uint16_t)(span.end - span.start)), htobe16((uint16_t)size),
                             htobe16(1)};
        input->run = input->bytes.size;
        input->span = span;
        buffer_append(&input->bytes, fields, sizeof fields);
    }
    span = input->span;
    memcpy(input->call + span.start, call.data + span.start, span.end - span.start);
    buffer_append(&input->bytes, call.data + span.start, span.end - span.start);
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
    size_t field = number_at(rest.data + FIELD_BYTES, FIELD_BYTES);
    bool is_zero_word = field & BULK_ZERO_WORD;
    size_t size = is_zero_word ? 0 : field / 2;
    if (size > rest.size - HEAD_BYTES) return (struct bulk_answer){.outcome = BULK_NOT_RUN};
    output->rest = (struct bytes){rest.data + HEAD_BYTES + size, rest.size - HEAD_BYTES - size};
    /* A call that has caught a lack of gas further down has used nearly all of its own. */
    if (!gas || gas > output->share_gas / 2)
        return (struct bulk_answer){BULK_UNSURE, .gas = gas ? gas : output->share_gas / 2};
    static const uint8_t ZERO_WORD[WORD_BYTES];
    return (struct bulk_answer){field % 2 ? BULK_RETURNED : BULK_REVERTED, gas,
                                is_zero_word ? BYTES_OF(ZERO_WORD)
                                             : (struct bytes){rest.data + HEAD_BYTES, size}};
}
