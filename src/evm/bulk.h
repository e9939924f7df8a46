/* Runs many calls in one eth_call, each as if it were alone.
 *
 * The program stands at the sender's own address, so each call sees the sender and the price that
 * it would see alone. Each call gets a share of the gas, and the program stops before it would run
 * out of gas or answer too much. It comes in two forms. The static one makes static calls, so a
 * call that writes uses up its gas. The other is slower, but lets calls write: it hands each to a
 * second program, the runner, which reverts with the answer and so leaves nothing for the next. */
#pragma once

#include "evm/types.h"

enum {
    BULK_DATA_BYTES_MAX = 0x2000 - WORD_BYTES, /* Of one call. */
    BULK_ANSWER_BYTES_MAX = 64 << 10,          /* Of one call. */
    BULK_OUTPUT_BYTES = 512 << 10,             /* No call starts after this much output. */
    BULK_SHARE_GAS_MAX = 8000000,
    BULK_SHARES = 8, /* One call gets at most this part of the node's gas. */
    BULK_RESERVE_GAS = 200000,
    BULK_MARKER = 0x6B776231,
    BULK_ZERO_WORD = 1 << 23,
};

extern const struct address BULK_RUNNER;
struct bytes bulk_code(bool is_static);
struct bytes bulk_runner_code(void);

struct bulk_span {
    size_t start, end;
};

/* The input is two words: the most gas for a call, and whether to report the base fee. Runs of
 * calls follow. The program keeps one call in memory, as a word for the target followed by the
 * data, and each call sends only the bytes that it changes there. A run is their offset and length,
 * the data's size and a count of calls (2 bytes each), and then those bytes of each call. */
struct bulk_input {
    struct buffer bytes;
    size_t run;            /* Where the last run starts; 0 before the first. */
    struct bulk_span span; /* What that run changes of `call`. */
    uint8_t call[ADDRESS_BYTES + BULK_DATA_BYTES_MAX]; /* As the program will have it. */
};

void bulk_begin(struct bulk_input *out, struct arena *arena, int64_t share_gas,
                bool reports_base_fee);
/* `call` is a target, followed by up to BULK_DATA_BYTES_MAX bytes of data. */
void bulk_add(struct bulk_input *input, struct bytes call);

/* The output is six words: the marker and the five figures below. Each call that was run follows,
 * as its gas (3 bytes), twice its answer's size plus 1 for success (3 bytes), and its answer. The
 * six bytes are all zero if the answer was too large. BULK_ZERO_WORD in the second field stands for
 * the commonest answer, one word of zeros. */
struct bulk_output {
    int64_t number;
    int64_t timestamp;
    wei base_fee;
    int64_t gas;       /* That the program started with. */
    int64_t share_gas; /* That each call was given. */
    struct bytes rest;
};

enum bulk_outcome {
    BULK_RETURNED,
    BULK_REVERTED,
    BULK_UNSURE, /* It answered too much, or used so much gas that more might change its answer. */
    BULK_NOT_RUN,
};

struct bulk_answer {
    enum bulk_outcome outcome;
    int64_t gas;
    struct bytes data;
};

/* False unless the node has run the program. */
MUST_USE bool bulk_read(struct bulk_output *out, struct bytes output);
struct bulk_answer bulk_next(struct bulk_output *output);
