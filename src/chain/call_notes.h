/* Inside src/chain: what one handle has learned about the calls that it runs, so that a call that
 * spoils a bulk call or a request does not do so in every block. All of it may be forgotten. */
#pragma once

#include "base/map.h"
#include "evm/types.h"

enum { CHECKED_TARGETS_MAX = 4 };

/* The contracts at which one kind of answer has lately been checked against a single call. */
struct check_record {
    int64_t until_ms;
    struct address targets[CHECKED_TARGETS_MAX];
    size_t count;
};

/* The calls of one function from one sender with one gas limit, to any contract. */
struct family {
    int64_t gas; /* For a call in bulk, on average. */
    int64_t answer_bytes;
    int64_t samples; /* In those averages. */
    bool is_misled;  /* One has answered differently in bulk than alone. */
    bool may_write;  /* One has had no clear answer to a static call. */
    struct check_record results;
    struct map refusals; /* Check records, by the start of their data. */
};

/* One call with its arguments. */
struct call_note {
    int64_t alone_until_ms;
    int64_t timeouts; /* In a row. */
    int64_t rests_until_ms;
};

/* A zeroed one is ready for use. */
struct call_notes {
    struct arena arena;
    struct map families;
    struct map calls;
    struct map hash_check_records; /* These two are head_hash.c's. */
    int64_t keeps_number_until_ms;
};

struct family *call_notes_family(struct call_notes *call_notes, const struct address *from,
                                 int64_t gas, const uint8_t *selector);
void family_add_sample(struct family *family, int64_t gas, size_t answer_bytes);
struct check_record *family_refusal(struct family *family, struct bytes revert);
struct check_record *call_notes_hash_check_record(struct call_notes *call_notes, struct bytes key);

/* NULL if there is none. */
struct call_note *call_notes_find(struct call_notes *call_notes, struct bytes key);
struct call_note *call_notes_add(struct call_notes *call_notes, struct bytes key);

/* Forgets everything if it has grown too large. That ends all pointers into it. */
void call_notes_trim(struct call_notes *call_notes);
