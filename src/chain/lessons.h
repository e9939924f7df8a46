/* Inside src/chain: what one handle has learned about the calls that it runs, so that a call that
 * spoils a bulk call or a request does not do so in every block. All of it may be forgotten. */
#pragma once

#include "base/map.h"
#include "evm/types.h"

enum { VOUCHED_TARGETS_MAX = 4 };

/* The contracts at which one kind of answer has lately been checked against a single call. */
struct voucher {
    int64_t until_ms;
    struct address targets[VOUCHED_TARGETS_MAX];
    size_t count;
};

/* The calls of one function from one sender with one gas limit, to any contract. */
struct family {
    int64_t gas; /* For a call in bulk, on average. */
    int64_t answer_bytes;
    int64_t samples; /* In those averages. */
    bool is_misled;  /* One has answered differently in bulk than alone. */
    bool may_write;  /* One has had no clear answer to a static call. */
    struct voucher results;
    struct map refusals; /* Vouchers, by the start of their data. */
};

/* One call with its arguments. */
struct lesson {
    int64_t alone_until_ms;
    int64_t timeouts; /* In a row. */
    int64_t rests_until_ms;
};

/* A zeroed one is ready for use. */
struct lessons {
    struct arena arena;
    struct map families;
    struct map calls;
    struct map hash_vouchers; /* These two are head_hash.c's. */
    int64_t keeps_number_until_ms;
};

struct family *lessons_family(struct lessons *lessons, const struct address *from, int64_t gas,
                              const uint8_t *selector);
void family_add_sample(struct family *family, int64_t gas, size_t answer_bytes);
struct voucher *family_refusal(struct family *family, struct bytes revert);
struct voucher *lessons_hash_voucher(struct lessons *lessons, struct bytes key);

/* NULL if there is none. */
struct lesson *lessons_find(struct lessons *lessons, struct bytes key);
struct lesson *lessons_add(struct lessons *lessons, struct bytes key);

/* Forgets everything if it has grown too large. That ends all pointers into it. */
void lessons_trim(struct lessons *lessons);
