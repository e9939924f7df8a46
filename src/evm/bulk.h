/* Runs many calls in one eth_call, each as if it were alone.
 *
 * The program stands at the sender's own address, so each call sees the sender and the price that
 * it would see alone. It hands each call to a second program, the runner, which reverts with the
 * answer: nothing that one call writes is left for the next, and a view may write. Each call gets
 * a share of the gas, and the program stops before it would run out of gas or answer too much. */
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
};

extern const struct address BULK_RUNNER;
struct bytes bulk_code(void);
struct bytes bulk_runner_code(void);

/* The input is two words: the most gas for a call, and whether to report the base fee. Runs of
 * calls follow. A run is a target, a size and a count (20, 2 and 2 bytes), and then each call's
 * data. */
struct bulk_input {
    struct buffer bytes;
    size_t run; /* Where the last run starts; 0 before the first. */
};

struct bulk_input bulk_begin(struct arena *arena, int64_t share_gas, bool reports_base_fee);
/* The call has 1 to BULK_DATA_BYTES_MAX bytes of data. */
void bulk_add(struct bulk_input *input, const struct address *to, struct bytes data);

/* The output is six words: the marker and the five figures below. Each call that was run follows,
 * as its gas (3 bytes), twice its answer's size plus 1 for success (3 bytes), and its answer. The
 * six bytes are all zero if the answer was too large. */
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
